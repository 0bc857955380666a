"""Compares two sides slice by slice, and searches the columns with few values for slices that got worse."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

from evaltrail.domain.errors import Refused, within
from evaltrail.domain.results.slices import (
    ComparedSlice,
    SliceCases,
    SliceOrigin,
    compare_slices,
    without_repeats,
    worst_first,
)
from evaltrail.domain.results.verdicts import CaseResults, Grounds
from evaltrail.domain.scoring.evaluation import Outcome
from evaltrail.domain.stats.selection import CaseSelection, Counts
from evaltrail.domain.suite.case_groups import CaseGroups
from evaltrail.domain.suite.conditions import CaseField, bind_condition
from evaltrail.engine.analysis.comparing.sides import pair_parts
from evaltrail.engine.analysis.comparing.verdict import VerdictInputs
from evaltrail.engine.results import case_groups
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import cases, operations

_Fate: TypeAlias = int | Literal["left_out", "absent"]
"""What became of one side's case: an index into the distinct results, or why the other side has no result for it."""


@dataclass(frozen=True)
class SliceSearch:
    """What a comparison looked through for slices that got worse."""

    slices: list[ComparedSlice] = field(default_factory=list)
    """Every slice that was looked at, column by column. The verdicts are corrected for all of them."""
    new_columns: list[str] = field(default_factory=list)
    """The columns with few values that only the later run has. They may describe the earlier run's failures."""

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(each.column for each in self.slices))

    @property
    def worse(self) -> list[ComparedSlice]:
        """The slices that got worse, with the largest drop first."""
        return sorted((each for each in self.slices if each.verdict == "worse"), key=worst_first)


class _SideCases(NamedTuple):
    """One side's cases. Each is an index into a short list of kinds, which makes counting a slice fast."""

    ids: list[str]
    kind_of: list[int]
    kinds: list[tuple[_Fate, Outcome]]


class SliceComparer:
    """Compares the slices of two sides. Any thread may use it with its own `log`.

    A case counts under the value that it had in the earlier run. A value that was set after that run may have been
    chosen for the case's outcome in it, and a slice of earlier passes can only get worse, even by chance.
    """

    def __init__(self, inputs: VerdictInputs, grounds: Grounds, *, accept_changes: bool = False) -> None:
        self._matching, self._groups, self._sides = inputs.matching, inputs.results, inputs.scoring.sides
        self._grounds, self._accept_changes = grounds, accept_changes
        self._earlier, self._later = inputs.matching.earlier, 1 - inputs.matching.earlier
        self._side_cases: dict[int, _SideCases] = {}
        self._searched: dict[tuple[CaseField, int], list[SliceCases]] = {}
        """The slices that `search` found, by the earlier side's field and the number of the log's latest operation."""

    def search(self, log: Log) -> SliceSearch:
        """Compare the slices of every column with few values, except the columns that hold recorded outputs."""

        def grouped(side: int, fields: list[CaseField]) -> list[CaseGroups]:
            fields = [each for each in fields if not self._holds_outputs(side, each)]
            return case_groups.group_by_few_values(log, self._sides[side].run, self._cases(side).ids, fields)

        old, new = (list(map(CaseField, self._sides[side].suite.columns)) for side in (self._earlier, self._later))
        slices: list[SliceCases] = []
        for groups in grouped(self._earlier, old):
            name = (self._counterpart(self._earlier, groups.field) or groups.field).column.name
            found = self._searched[groups.field, operations.latest(log)] = [
                *self._slices(log, self._earlier, name, groups)
            ]
            slices += found
        added = [each for each in new if not self._counterpart(self._later, each)]
        new_columns = [each.field.column.name for each in grouped(self._later, added)] if added else []
        return SliceSearch(self._compare(slices), new_columns)

    def by(self, log: Log, name: str) -> list[ComparedSlice]:
        """Compare the slices of one column or path, worst first. Either run's name for the column will do."""
        with log.reading(), within(field="by"):
            found = []
            for side, own in self._fields(name):
                # Not reading the column again is worth 15% of `run compare --by`. A redaction is a new operation.
                if side == self._earlier and (known := self._searched.get((own, operations.latest(log)))):
                    return self._compare([replace(each, origin=replace(each.origin, column=name)) for each in known])
                groups = case_groups.group_by(log, self._sides[side].run, self._cases(side).ids, own, name)
                if groups.value_count:
                    return self._compare(list(self._slices(log, side, name, groups)))
                found.append((side, groups))
            side, groups = found[0]
            if groups.field.steps and self._matching.pairs:
                raise groups.field.not_found(name)
            return self._compare(list(self._slices(log, side, name, groups)))

    def members(self, log: Log, chosen: ComparedSlice) -> tuple[int, set[int]]:
        """Return the side whose values define a slice, and the indexes of its cases in that side's `SideResults`."""
        side = self._later if chosen.new_column else self._earlier
        run, suite = self._sides[side].run, self._sides[side].suite
        where = (bind_condition(chosen.where, suite.columns),)
        ids = set(cases.search(log, suite.id, run.position, where=where).values())
        return side, {index for index, id in enumerate(self._cases(side).ids) if id in ids}

    def _fields(self, name: str) -> list[tuple[int, CaseField]]:
        """Return the field with this name on each side that has it, with the earlier side first."""
        try:
            side, own = self._later, CaseField.named(name, self._sides[self._later].suite.columns)
        except Refused as refusal:
            try:
                side, own = self._earlier, CaseField.named(name, self._sides[self._earlier].suite.columns)
            except Refused:
                raise refusal from None
        fields = {side: own, 1 - side: self._counterpart(side, own)}
        return [(at, found) for at in (self._earlier, self._later) if (found := fields[at])]

    def _counterpart(self, side: int, own: CaseField) -> CaseField | None:
        """Return the other side's field for one of `side`. Columns pair by id or name, and never by a guess."""
        pairs = pair_parts(*(each.suite.columns for each in self._sides))
        return next((replace(own, column=pair[1 - side]) for pair in pairs if pair[side] == own.column), None)

    def _holds_outputs(self, side: int, own: CaseField) -> bool:
        fields = (side, own), (1 - side, self._counterpart(side, own))
        return any(each and case_groups.holds_outputs(each, self._sides[at].suite) for at, each in fields)

    def _compare(self, slices: Sequence[SliceCases]) -> list[ComparedSlice]:
        at_worst, biased = bool(self._grounds.target_change), "biased" in self._grounds.doubts
        found = compare_slices(slices, at_worst=at_worst, biased=biased, accept_changes=self._accept_changes)
        columns = list(dict.fromkeys(each.column for each in found))
        return sorted(found, key=lambda each: (columns.index(each.column), worst_first(each)))

    def _cases(self, side: int) -> _SideCases:
        if side not in self._side_cases:
            results = self._matching.pairing.results[side]
            fates: list[_Fate] = ["left_out"] * len(results.ids)
            for index in self._matching.added if side else self._matching.removed:
                fates[index] = "absent"
            first_with: dict[tuple[CaseResults, CaseResults], int] = {}
            for at, (_, pairs) in enumerate(self._groups):
                fate = first_with.setdefault(self._results[at], at)
                for pair in pairs:
                    fates[pair[side]] = fate
            kinds: dict[tuple[_Fate, Outcome], int] = {}
            kind_of = [kinds.setdefault(each, len(kinds)) for each in zip(fates, results.worst_outcomes(), strict=True)]
            self._side_cases[side] = _SideCases(self._sides[side].stored_ids(results.ids), kind_of, list(kinds))
        return self._side_cases[side]

    @cached_property
    def _results(self) -> list[tuple[CaseResults, CaseResults]]:
        return [(without_repeats(first), without_repeats(second)) for (first, second), _ in self._groups]

    @cached_property
    def _whole(self) -> tuple[CaseSelection, int]:
        """The selection and the number of removed passes, over all cases."""
        return self._matching.selection(), self._matching.count_passed(self._matching.removed)

    def _slices(self, log: Log, side: int, name: str, groups: CaseGroups) -> Iterator[SliceCases]:
        """Yield the evidence for each slice, apart from those that only one run had a reason to run."""
        own, is_earlier = self._cases(side), side == self._earlier
        revised, later = self._later_groups(log, groups.field) if is_earlier else (set(), {})
        run, of_outputs = self._sides[side].run.number, self._holds_outputs(side, groups.field)
        for text, (value, where, indexes) in groups.groups().items():
            results: Counter[tuple[CaseResults, CaseResults]] = Counter()
            outcomes: dict[str, Counter[Outcome]] = {"kept": Counter(), "left_out": Counter(), "absent": Counter()}
            for kind, count in Counter(map(own.kind_of.__getitem__, indexes)).items():
                fate, outcome = own.kinds[kind]
                outcomes["kept" if isinstance(fate, int) else fate][outcome] += count
                if isinstance(fate, int):
                    results[self._results[fate]] += count
            removed = 0 if side else outcomes["absent"].total()
            if not (results or removed):
                continue
            # A case that this side lacks has no known value, so it counts against every slice.
            removed_passing = self._whole[1] if side else outcomes["absent"]["passed"]
            counts = (Counts(each["passed"], each["failed"] + each["error"]) for each in outcomes.values())
            named = bool(self._sides[self._later].run.cases)
            kept, left_out, absent = counts
            selection = CaseSelection(kept, left_out, absent, named, bool(side)) if is_earlier else self._whole[0]
            moved = len(revised.intersection(indexes).difference(later.get(text, ()))) if revised else 0
            origin = SliceOrigin(name, value, where, run, not is_earlier, of_outputs, moved, removed)
            yield SliceCases(origin, results, removed_passing, selection)

    @cached_property
    def _revised_pairs(self) -> list[tuple[int, int]]:
        """The cases that may have other values in the later run, as (earlier index, later index)."""
        pairs = self._matching.possibly_edited(self._matching.pairs)
        return [(pair[self._earlier], pair[self._later]) for pair in pairs]

    def _later_groups(self, log: Log, own: CaseField) -> tuple[set[int], dict[str, list[int]]]:
        """Return the cases that may have changed, and their groups in the later run, as the earlier run's indexes."""
        if not (pairs := self._revised_pairs) or not (other := self._counterpart(self._earlier, own)):
            return set(), {}
        later = self._sides[self._later]
        ids = self._matching.pairing.results[self._later].ids
        [groups] = case_groups.group_cases(log, later.run, later.stored_ids(ids[index] for _, index in pairs), [other])
        found = {text: [pairs[at][0] for at in group.indexes] for text, group in groups.groups().items()}
        return {index for index, _ in pairs}, found
