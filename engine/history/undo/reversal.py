"""Reverts an edit but keeps later changes, by merging three states of its suite: before the edit, after it, and now."""

from collections.abc import Iterator
from dataclasses import replace

from evaltrail.domain.commands.suite_commands import ReplaceSuite, check_not_archived
from evaltrail.domain.commands.validation import MAX_NAME, check_value
from evaltrail.domain.errors import Refused
from evaltrail.domain.events.cases import CaseAdded, CaseBaseRecorded, CaseEdited, CaseEvent, CaseRemoved
from evaltrail.domain.suite.diff import Place
from evaltrail.domain.suite.merge import Merge, is_reordered, same_case
from evaltrail.domain.suite.model import SECTIONS, Case, Column, Suite
from evaltrail.domain.text.jsontext import Json, same
from evaltrail.domain.values.typed import quoted
from evaltrail.engine.editing.drafts import place_in_words
from evaltrail.engine.editing.editor import Editor, decide_change
from evaltrail.engine.history.undo.obstacles import MAX_OBSTACLES, Obstacles
from evaltrail.eventstore import operation_kinds
from evaltrail.eventstore.queries import cases, redactions, reversals, suites
from evaltrail.eventstore.queries.operations import Operation


class Reversal:
    """Reverts one edit of a suite. It appends events before its last checks, so a conflict must roll them back."""

    def __init__(self, editor: Editor, operation: Operation) -> None:
        assert operation.suite
        self._editor, self._log, self._operation, self._id = editor, editor.log, operation, operation.suite
        self._start = self._log.head()[0]
        self._before = suites.by_id(self._log, self._id, operation.first)
        self._after = suites.existing(self._log, self._id, operation.last)
        self._now = suites.existing(self._log, self._id)
        self._names = (self._before or self._after).names() | self._after.names() | self._now.names()
        self._obstacles = Obstacles(self._log, operation, self._id)

    def apply(self) -> None:
        original = reversals.original(self._log, self._operation)
        created = suites.by_id(self._log, self._id, original.first) is None
        if self._before is None or (created and self._operation.kind != operation_kinds.UNDO):
            self._archive(original.number)
            return
        if self._now.archived and not (self._before.archived or self._after.archived):
            check_not_archived(self._now)
        suite = self._merged_suite(self._before)
        self._obstacles.raise_if_any()
        self._editor.restore(self._now, suite)
        for ids in self._touched(self._operation):
            self._editor.append([*self._case_events(suite, ids), *self._base_events(ids)])
        self._obstacles.raise_if_any()
        self._check_cases(suite)
        self._obstacles.raise_if_any()

    def _touched(self, operation: Operation) -> Iterator[list[str]]:
        for ids in reversals.cases_touched(self._log, operation):
            if (redacted := redactions.among(self._log, ids)) and operation == self._operation:
                self._editor.warnings.append("Cases that have been redacted since stay erased.")
            yield [id for id in ids if id not in redacted]

    def _archive(self, number: int) -> None:
        """Undo a suite's creation by archiving it under a new name. It can't be deleted, since its runs need it."""
        if not same(self._now.settings(), self._after.settings()):
            self._obstacles.add("The suite's settings have changed since.", self._obstacles.changers(()))
        for id, then, now in self._cases_changed_since():
            self._add_conflict(("cases", id), now or then)
        self._obstacles.raise_if_any()
        name = f"{self._now.name[: MAX_NAME - 40]} (undone #{number})"
        while suites.by_name(self._log, name):
            name += "'"
        self._editor.restore(self._now, replace(self._now, name=name, archived=True))
        self._editor.warnings.append(f"The suite is now archived as {name!r}, so its name is free.")

    def _merged_suite(self, before: Suite) -> Suite:
        merge, (after, now, wanted) = Merge(), (each.settings() for each in (self._after, self._now, before))
        suite = Suite.from_settings(self._id, merge.suite(after, now, wanted), self._merged_base(before))
        places = [clash.place for clash in merge.clashes]
        for section in SECTIONS:
            base, ours, theirs = (side["order"][section] for side in (after, now, wanted))
            if is_reordered(base, ours) and is_reordered(base, theirs) and is_reordered(ours, theirs):
                self._obstacles.add(f"The {section} have been reordered since.", self._changers("order", section))
        for place in places:
            self._add_conflict(place)
        if (holder := suites.by_name(self._log, suite.name)) and holder.id != self._id:
            causes = self._obstacles.changers(("name",), holder.id)
            self._obstacles.add(f"Another suite is now named {suite.name!r}.", causes)
        if not places and (fault := _validation_error(self._now, suite)):
            self._obstacles.add(fault, self._first_to_break(before))
        return suite

    def _merged_base(self, before: Suite) -> dict[str, Json] | None:
        after, now = self._after.base, self._now.base
        if same(after, now):
            return before.base
        if not (after and now and before.base):
            return now
        merge = Merge()
        merged: dict[str, Json] = merge.suite(after, now, before.base)
        return now if merge.clashes else merged

    def _first_to_break(self, before: Suite) -> list[Operation]:
        """Return the later operation that makes undoing this edit yield invalid settings, as a list of one or none."""
        for later in reversed(reversals.changes_after(self._log, self._id, self._operation.number)):
            then, merge = suites.existing(self._log, self._id, later.first), Merge()
            merged = merge.suite(self._after.settings(), then.settings(), before.settings())
            if merge.clashes or not _validation_error(then, Suite.from_settings(self._id, merged)):
                return [later]
        return []

    def _case_events(self, suite: Suite, ids: list[str]) -> Iterator[CaseEvent]:
        befores = cases.by_ids(self._log, self._id, ids, self._operation.first)
        afters = cases.by_ids(self._log, self._id, ids, self._operation.last)
        nows = cases.by_ids(self._log, self._id, ids)
        typed = [column for column in suite.columns if column.type != "string"]
        for id in ids:
            merge, now = Merge(), nows.get(id)
            merged = merge.case(id, _all_fields(afters.get(id)), ours := _all_fields(now), _all_fields(befores.get(id)))
            for clash in merge.clashes:
                self._add_conflict(clash.place, now or afters.get(id))
            if merge.clashes or same_case(merged, ours):
                continue
            if merged is None:
                yield CaseRemoved(id, self._id)
                continue
            case = Case(id, self._id, **merged)
            self._check_values(case, typed)
            yield (CaseEdited if now else CaseAdded).of(case)

    def _base_events(self, ids: list[str]) -> Iterator[CaseEvent]:
        if not (afters := reversals.case_bases(self._log, ids, self._operation.last)):
            return
        befores = reversals.case_bases(self._log, afters, self._operation.first)
        nows = reversals.case_bases(self._log, afters, self._log.head()[0])
        for id, after in afters.items():
            merge = Merge()
            merged = merge.case(id, after, nows[id], befores.get(id))
            # On a clash, the base that a later `apply` recorded is kept, since it is what the suite file last said.
            if not merge.clashes and not same_case(merged, nows[id]):
                yield CaseBaseRecorded(id, self._id, merged)

    def _check_cases(self, suite: Suite) -> None:
        """Record what would block the undo: duplicate case names, missing sources, and invalid or lost values."""
        for id, name in reversals.name_conflicts(self._log, self._id, self._start, MAX_OBSTACLES):
            self._obstacles.add(f"Another case is now named {quoted(name)}.", self._changers("cases", id, "name"))
        sources = [each.id for each in suite.sources]
        for id, name, source in reversals.orphans(self._log, self._id, sources, MAX_OBSTACLES):
            causes = self._changers("cases", id) + self._changers("sources", source)
            self._obstacles.add(f"The case {quoted(name)} would be left without its source.", causes)
        reading = {column.id: (column.type, column.format) for column in self._now.columns}
        retyped = [each for each in suite.columns if reading.get(each.id) != (each.type, each.format)]
        if retyped := [column for column in retyped if column.type != "string"]:
            for case in cases.every(self._log, self._id):
                self._check_values(case, retyped)
        if dropped := [column.id for column in self._now.columns if suite.part(column.id) is None]:
            for id, then, now in self._cases_changed_since():
                for column in dropped:
                    value = now.values.get(column) if now else None
                    if value is not None and not same(value, then.values.get(column) if then else None):
                        self._add_conflict(("cases", id, "values", column), now)

    def _check_values(self, case: Case, columns: list[Column]) -> None:
        for column in columns:
            try:
                check_value(column, case)
            except Refused as error:
                causes = self._changers("cases", case.id, "values", column.id) + self._changers("columns", column.id)
                self._obstacles.add(error.message, causes)

    def _cases_changed_since(self) -> Iterator[tuple[str, Case | None, Case | None]]:
        """Yield (id, old case, new case) for each case that has changed since the edit that is being undone."""
        for later in reversals.edits_after(self._log, self._id, self._operation.number):
            for ids in self._touched(later) if later.last <= self._start else ():
                thens = cases.by_ids(self._log, self._id, ids, self._operation.last)
                nows = cases.by_ids(self._log, self._id, ids, self._start)
                for id in ids:
                    if not same_case(_all_fields(thens.get(id)), _all_fields(nows.get(id))):
                        yield id, thens.get(id), nows.get(id)

    def _add_conflict(self, place: Place, case: Case | None = None) -> None:
        words = place_in_words(place, self._names | ({case.id: case.name} if case else {})).removeprefix("the ")
        self._obstacles.add(f"The {words} has changed since.", self._changers(*place))

    def _changers(self, *place: str) -> list[Operation]:
        return [each for each in self._obstacles.changers(place) if each.last <= self._start]


def _all_fields(case: Case | None) -> dict[str, Json] | None:
    return case.settings() | {"source": case.source, "key": case.key} if case else None


def _validation_error(now: Suite, wanted: Suite) -> str | None:
    try:
        decide_change(replace(now, archived=False), ReplaceSuite(replace(wanted, archived=False)))
    except Refused as error:
        return error.message
    return None
