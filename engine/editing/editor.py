"""The entry point for edits: commands become events, which are appended as one operation in one transaction."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

from evaltrail.domain.commands import case_commands, suite_commands
from evaltrail.domain.commands.case_commands import CaseState, RemoveCase, SaveCase
from evaltrail.domain.commands.suite_commands import SuiteCommand
from evaltrail.domain.commands.validation import check_checks, check_value
from evaltrail.domain.errors import Refused, within
from evaltrail.domain.events.base import Event, OperationStarted
from evaltrail.domain.events.cases import CaseRemoved
from evaltrail.domain.events.evolve import changes, evolve
from evaltrail.domain.events.suites import SuiteEvent
from evaltrail.domain.suite.model import Case, Column, Suite
from evaltrail.domain.text.jsontext import canonical, valid_text
from evaltrail.domain.text.wording import counted
from evaltrail.engine.calls.targets.registry import check_target
from evaltrail.engine.editing.authorship.files_read import FilesRead
from evaltrail.engine.editing.jinja_names import check_columns_kept, check_names
from evaltrail.engine.editing.operation_summary import summary_of
from evaltrail.engine.project.chunking import chunks
from evaltrail.engine.project.ids import new_id, now
from evaltrail.engine.project.project import Project
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import cases, operations, suites


@dataclass(frozen=True)
class Selection:
    """How many rows of a file or query were read, met the conditions in `where`, and were taken as cases."""

    table: str
    read: int
    matched: int
    taken: int

    def __str__(self) -> str:
        return f"{self.table}: {counted(self.read, 'row')} read, {self.matched:,} matched, {self.taken:,} taken"


@dataclass(frozen=True)
class Edit:
    """The result of a write. `operation` is None if the write changed nothing or was a dry run."""

    operation: int | None
    suite: str | None
    summary: str
    changed: bool
    added: int = 0
    edited: int = 0
    removed: int = 0
    """The number of cases that were removed. `added` and `edited` count cases too."""
    warnings: tuple[str, ...] = ()
    selections: tuple[Selection, ...] = ()
    """The counts for each table that was read with `where` or `sample`."""


def decide_change(suite: Suite | None, command: SuiteCommand) -> tuple[Suite, list[SuiteEvent]]:
    """Validate a command, including the targets that it changes, and return the new suite and the events to append."""
    events = suite_commands.decide(suite, command)
    after = reduce(evolve, events, suite or Suite("", ""))
    for target in after.targets:
        with within(field=f"targets.{target.name}"):
            if not suite or suite.part(target.id) != target:
                with within(f"Target {target.name!r}"):
                    check_names(check_target(target), target, after)
            elif suite.columns != after.columns:
                check_columns_kept(target, suite, after)
    return after, events


class Editor:
    """Appends the events of one operation to the log. If there are no events, no operation is recorded."""

    def __init__(self, log: Log, kind: str, actor: str, message: str | None, *, reverts: int | None = None) -> None:
        self.log = log
        self.operation: int | None = None
        self.warnings: list[str] = []
        self.selections: list[Selection] = []
        self.files = FilesRead()
        self.result = Edit(None, None, "changed nothing", changed=False)
        self._started = OperationStarted(new_id(), kind, actor, now(), reverts, valid_text(message or "") or None)
        self._suite: Suite | None = None
        self._has_file_options = False
        self._retyped: set[str] = set()
        self._checked_under: Suite | None = None
        """The suite as it was before the operation took away something that a check may use."""
        self._redacted: set[str] = set()

    def append(self, events: Sequence[Event]) -> None:
        # The events are filtered first, so that a sync that finds only a redacted row starts no operation.
        allowed = self.log.without_redacted([event for event in events if event.stream not in self._redacted])
        if len(allowed) < len(events):
            self._redacted |= {event.stream for event in events} - {event.stream for event in allowed}
        if allowed:
            self.operation = self.operation or self.log.begin(self._started)
            self.log.append(self.operation, allowed)

    def set_suite_file(self, suite_file: str) -> None:
        """Record the path of the suite file that the operation applies. Call this before the first event."""
        self._started = self._started.replace(suite_file=valid_text(suite_file))

    def suite(self, name: str) -> Suite:
        self._suite = suites.named(self.log, name)
        return self._suite

    def set_suite(self, suite: Suite) -> None:
        """Set the suite that the resulting `Edit` names, for an operation that loads no suite, such as labelling."""
        self._suite = suite

    def change(self, before: Suite | None, command: SuiteCommand) -> Suite:
        after, events = decide_change(before, command)
        if (holder := suites.by_name(self.log, after.name)) and holder.id != after.id:
            hint = "It is archived: restore it, or choose another name." if holder.archived else "Choose another name."
            raise Refused(f"The suite {after.name!r} already exists.", hint, field="name")
        self.append(events)
        self._has_file_options |= bool(events) and '"$file":' in canonical(after.settings())
        if before:
            self._retyped |= {column.id for column in retyped_columns(before, after) if column.type != "string"}
            for source in before.sources:
                if after.part(source.id) is None:
                    self.drop_cases(after, cases.ids_by_key(self.log, after.id, source.id).values())
            if _may_break_checks(before, after):
                self._checked_under = self._checked_under or before
        self._suite = after
        return after

    def restore(self, now: Suite, wanted: Suite) -> None:
        """Change a suite's settings from `now` to `wanted` without validation. Undo calls this after its own checks."""
        self.append(list(changes(now, wanted)))
        self._suite = wanted

    def save_case(self, suite: Suite, case: Case, *, syncing: bool = False) -> None:
        old = cases.by_ids(self.log, suite.id, [case.id]).get(case.id)
        holder = cases.by_names(self.log, suite.id, [case.name]).get(case.name)
        state = CaseState(suite, old, name_taken=bool(holder and holder.id != case.id))
        self.append(case_commands.decide(state, SaveCase(case, syncing)))

    def add_case(self, suite: Suite, case: Case) -> None:
        """Save a case that the user entered, raising Refused if it matches a redacted case."""
        self.save_case(suite, case)
        if case.id in self._redacted:
            raise Refused("A case with this name, or with just these values, was redacted.", "It can't come back.")

    def remove_case(self, suite: Suite, case: Case) -> None:
        self.append(case_commands.decide(CaseState(suite, case), RemoveCase()))

    def drop_cases(self, suite: Suite, ids: Iterable[str]) -> None:
        """Remove cases without validation. This is for cases whose row or whole source is gone."""
        for chunk in chunks(ids):
            self.append([CaseRemoved(id, suite.id) for id in chunk])

    def finish(self, *, dry_run: bool = False) -> Edit:
        """Return the operation's result, after validating every case against the settings that changed."""
        suite = self._suite
        if suite and (retyped := [column for column in suite.columns if column.id in self._retyped]):
            for case in cases.every(self.log, suite.id):
                for column in retyped:
                    check_value(column, case)
        if suite and self._checked_under:
            for case in cases.with_checks(self.log, suite.id):
                check_checks(suite, case, self._checked_under)
        if self._redacted:
            left_out = counted(len(self._redacted), "redacted case")
            self.warnings.append(f"Left out {left_out}. The text is still in the file or database that was read.")
        name, warnings = suite.name if suite else None, tuple(dict.fromkeys(self.warnings))
        self.result = replace(self.result, suite=name, warnings=warnings, selections=tuple(self.selections))
        if done := self.operation and operations.by_number(self.log, self.operation):
            if not name and done.suite:  # An operation on a run, such as deleting it, loads no suite.
                name = suites.existing(self.log, done.suite).name
            counts: dict[str, Any] = {"added": done.added, "edited": done.edited, "removed": done.removed}
            number, summary = None if dry_run else done.number, summary_of(self.log, done)
            self.result = replace(self.result, operation=number, suite=name, summary=summary, changed=True, **counts)
        return self.result

    def record_commits(self, project: Project) -> None:
        """Record the git commits behind the changes that came from files. Call this last, while the files are open."""
        if self.operation and (self.files.document or self.files.tables or self._has_file_options):
            from evaltrail.engine.editing.authorship.recording import commits_recorded

            done = operations.by_number(self.log, self.operation)
            if done and (event := commits_recorded(project, self.log, done, self._started.stream, self.files)):
                self.log.append(self.operation, [event])


def _may_break_checks(before: Suite, after: Suite) -> bool:
    """True if a column, a connection's name or a setting of the default judge is gone."""

    def usable(suite: Suite) -> set[str]:
        return {*suite.columns_by_id(), *(each.name for each in suite.connections), *(suite.judge or ())}

    return not usable(before) <= usable(after)


def retyped_columns(before: Suite, after: Suite) -> list[Column]:
    """Return the columns of `after` that had another type or format in `before`."""
    was = {column.id: (column.type, column.format) for column in before.columns}
    return [each for each in after.columns if each.id in was and was[each.id] != (each.type, each.format)]


@contextmanager
def editing(project: Project, kind: str, message: str | None, *, dry_run: bool = False) -> Iterator[Editor]:
    """Open a write transaction and yield its editor, whose `result` is set when the block ends."""
    actor = project.actor
    with project.writing(dry_run=dry_run) as log:
        editor = Editor(log, kind, actor, message)
        yield editor
        editor.finish(dry_run=dry_run)
        if not dry_run:
            editor.record_commits(project)
