"""`Workspace.history`, which lists operations, shows diffs and blame, and undoes edits."""

from __future__ import annotations

import builtins
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from evaltrail.domain.errors import Refused
from evaltrail.domain.history.commits import Commit, newest_first
from evaltrail.domain.suite.diff import Diff
from evaltrail.engine.editing.editor import Edit
from evaltrail.engine.editing.operation_summary import summary_of
from evaltrail.engine.history.blame import Blame, blame_case, blame_settings
from evaltrail.engine.history.diff import diff_between, diff_of, diff_of_case
from evaltrail.engine.history.undo.choosing import revert_latest, undo_numbered
from evaltrail.engine.project.chunking import chunks
from evaltrail.engine.project.ids import to_seconds
from evaltrail.engine.project.project import Project
from evaltrail.engine.project.revisions import (
    At,
    operation_number_at,
    operation_numbered,
    parse_time_bound,
    position_at,
)
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import cases, commits, operations, redactions, reversals, revisions, runs, suites
from evaltrail.eventstore.queries.operations import Operation

if TYPE_CHECKING:
    from evaltrail.engine.erasure.text_redacting import TextRedaction
    from evaltrail.engine.results.run_view import RunView


@dataclass(frozen=True)
class OperationFilter:
    """Selects operations. `since` and `until` are inclusive, and a date stands for its whole day."""

    case: str | None = None
    """Select operations that changed the case with this current or last name, even under an earlier name."""
    actor: str | None = None
    """Select operations whose actor or git commit author contains this text, ignoring upper and lower case."""
    since: str | datetime | None = None
    until: str | datetime | None = None
    text: str = ""
    """Text to find in the summary, the message or the actor, or in a commit's hash, author or subject."""
    at: At = None
    """An operation's number or a time. Operations after it are excluded."""


@dataclass(frozen=True)
class OperationView:
    """One entry of the history: everything that one command wrote, with its actor, time and message."""

    operation: int
    time: str
    actor: str
    message: str | None
    summary: str
    kind: str
    suite: str | None
    reverts: int | None
    commits: tuple[Commit, ...] = ()
    """The git commits whose changes the operation applied from files. `actor` is who ran the operation."""
    git_notes: tuple[str, ...] = ()
    """Sentences that explain why a change from a file could not be traced to exactly one git commit."""

    @classmethod
    def of(cls, log: Log, found: Operation) -> OperationView:
        name = suites.name_of(log, found.suite) if found.suite else None
        time, summary = to_seconds(found.time), summary_of(log, found)
        credit = commits.credits_of(log, found).of_operation()
        git = newest_first(credit.commits), credit.notes
        return cls(found.number, time, found.actor, found.message, summary, found.kind, name, found.reverts, *git)


@dataclass(frozen=True)
class OperationDetail:
    """One operation with its diff. `case_count` counts all the cases that it changed, even those not in `diff`."""

    operation: OperationView
    diff: Diff
    """The operation's changes to all settings and to one page of cases. `diff.unlisted` counts later pages' cases."""
    case_count: int
    reverted_by: int | None
    run: RunView | None
    """The run that the operation started or acted on, if any."""
    run_deleted: bool = False


_EVERY = OperationFilter()


class History:
    """Reads the project's operations, and undoes and redoes them."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._summaries: dict[tuple[int, str], str] = {}

    def latest(self) -> int:
        """Return the latest operation's number, or 0. Edit methods take it as `opened`, to detect concurrent edits."""
        return operations.latest(self._project.log)

    def list(
        self, suite: str | None = None, only: OperationFilter = _EVERY, *, offset: int = 0, limit: int | None = None
    ) -> builtins.list[OperationView]:
        """Return operations, newest first. `suite` selects one suite's operations, including its imported runs'."""
        with (log := self._project.log).reading():
            page = self._numbers(log, suite, only)[offset:][:limit]
            return [OperationView.of(log, found) for found in operations.by_numbers(log, page)]

    def count(self, suite: str | None = None, only: OperationFilter = _EVERY) -> int:
        """Count the operations that `list` would return."""
        with (log := self._project.log).reading():
            return len(self._numbers(log, suite, only))

    def index_of(self, operation: int, suite: str | None = None, only: OperationFilter = _EVERY) -> int | None:
        """Return an operation's index in the order of `list`, or None if it isn't listed."""
        with (log := self._project.log).reading():
            numbers = self._numbers(log, suite, only)
        return numbers.index(operation) if operation in numbers else None

    def existed(self, suite_id: str, operation: int) -> bool:
        """True if the suite existed just after this operation."""
        with (log := self._project.log).reading():
            return suites.by_id(log, suite_id, position_at(log, operation)) is not None

    def _numbers(self, log: Log, suite: str | None, only: OperationFilter) -> builtins.list[int]:
        own = None if suite is None else suites.ever_named(log, suite)
        id = own.id if own else None
        numbers = operations.numbers(
            log,
            suites=[own.id, *redactions.imported_copies(log, own.name, None)] if own else [],
            cases=None if only.case is None else _cases_named(log, id, only.case),
            actor=only.actor,
            since=parse_time_bound(only.since, starts=True),
            until=parse_time_bound(only.until, starts=False),
        )
        if (last := operation_number_at(log, only.at)) is not None:
            numbers = [number for number in numbers if number <= last]
        if not (text := only.text.casefold()):
            return numbers
        found = (each for chunk in chunks(numbers) for each in operations.by_numbers(log, chunk))
        return [each.number for each in found if text in self._searchable_text(log, each).casefold()]

    def _searchable_text(self, log: Log, found: Operation) -> str:
        # A search is repeated for each letter typed, and this cache is worth 75% of one over 600 operations.
        if (key := (found.number, found.time)) not in self._summaries:
            self._summaries[key] = summary_of(log, found)
        credited = commits.credits_of(log, found).of_operation().commits
        lines = (f"{each.hash} {each.author} {each.subject}" for each in credited)
        return "\n".join([self._summaries[key], found.message or "", found.actor, *lines])

    def show(self, operation: int, *, offset: int = 0, limit: int = 20, case: str | None = None) -> OperationDetail:
        """Return what an operation did. `offset` and `limit` page through the changed cases, or `case` selects one."""
        with (log := self._project.log).reading():
            found = operation_numbered(log, operation)
            if case is None:
                diff = diff_of(log, found, offset, limit)
                count = 0 if found.run else found.added + found.edited + found.removed
            else:
                diff = diff_of_case(log, found, _cases_named(log, found.suite, case))
                count = len(diff.cases)
            view, reverter = OperationView.of(log, found), reversals.reverter(log, operation)
            record = runs.by_id(log, found.run) if found.run else None
        run = None
        if record:
            from evaltrail.engine.results.run_view import view_run

            run = view_run(self._project, record)
        deleted = bool(record and record.deleted)
        return OperationDetail(view, diff, count, reverter.number if reverter else None, run, deleted)

    def diff(self, suite: str, first: At, second: At = None, *, full: bool = False) -> Diff:
        """Return how a suite differs between two operations or times. `second` may be earlier than `first`.

        If very many cases changed, a few are listed and the rest are counted, unless `full` is set.
        """
        with (log := self._project.log).reading():
            id = suites.ever_named(log, suite).id
            return diff_between(log, id, position_at(log, first), position_at(log, second), full=full)

    def blame(self, suite: str, case: str | None = None, *, at: At = None) -> builtins.list[Blame]:
        """Return who last changed each of the suite's settings, or each value of one of its cases."""
        with (log := self._project.log).reading():
            position = position_at(log, at)
            found = suites.named(log, suite, position)
            if case is None:
                return list(blame_settings(log, found, position))
            ids = revisions.last_named(log, found.id, case, position) or _cases_named(log, found.id, case)
            if current := cases.by_ids(log, found.id, ids, position).get(ids[0]):
                return list(blame_case(log, found, current, position))
            raise Refused(
                f"The case {case!r} is not in the suite {'now' if at is None else 'at that point'}.",
                "`evaltrail history --case NAME` says when it was, and --at reads it as it stood then.",
            )

    def undo(self, operation: int | None = None, *, dry_run: bool = False, message: str | None = None) -> Edit:
        """Undo an operation, by default the actor's latest edit. Raise `Conflict` if later edits prevent that."""
        if operation is None:
            return revert_latest(self._project, message, dry_run=dry_run, forward=False)
        return undo_numbered(self._project, operation, message, dry_run=dry_run)

    def redo(self, *, dry_run: bool = False, message: str | None = None) -> Edit:
        """Reverse the actor's latest undo, unless the actor has made a new edit since."""
        return revert_latest(self._project, message, dry_run=dry_run, forward=True)

    def redact_text(
        self, text: str | None = None, *, variable: str | None = None, dry_run: bool = False, message: str | None = None
    ) -> TextRedaction:
        """Permanently erase a text from the whole log. Give it, or the name of a `variable` that holds it."""
        from evaltrail.engine.erasure.text_redacting import redact_text

        if (text is None) == (variable is None):
            raise Refused("Give either the text or the name of a variable that holds it.", field="text")
        if variable is not None and not (text := self._project.environ().get(variable)):
            # The message doesn't repeat the name, which may be the secret itself, given by mistake.
            raise Refused("No variable of that name is set.", "Give its name, and not its value.", field="variable")
        self._summaries.clear()
        return redact_text(self._project, text or "", message=message, dry_run=dry_run)


def _cases_named(log: Log, suite: str | None, name: str) -> list[str]:
    if ids := revisions.last_named(log, suite, name):
        return ids
    if suite is None:
        raise Refused(f"No suite has had a case named {name!r}.", "Name the suite too, to be told of similar names.")
    return [cases.named(log, suite, name).id]  # This raises Refused, and suggests the nearest name.
