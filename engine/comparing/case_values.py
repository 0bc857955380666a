"""Reads the cases of two sides, and tells whether their values and their inputs are equal."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TypeAlias

from evaltrail.domain.evaluators.settings import overlaid
from evaltrail.domain.jsontext import Json, digest, loads, same
from evaltrail.domain.paths import Missing, Path, Scope, parse_path
from evaltrail.domain.suite import Column
from evaltrail.domain.values import as_text, encode
from evaltrail.engine.chunking import chunks
from evaltrail.engine.comparing.sides import Side, pair_parts
from evaltrail.engine.targets.registry import target_kind
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import comparing, explaining, revisions

_Paths: TypeAlias = list[tuple[Path, Path]]
"""Paths to the same values, on the first side and on the second."""


class CaseValues:
    """A side is 0 for the first and 1 for the second. Case ids are those of the log where the run was made."""

    def __init__(self, log: Log, first: Side, second: Side) -> None:
        self._log, self.sides = log, (first, second)
        self._by_id = first.suite.columns_by_id(), second.suite.columns_by_id()
        self.columns = paired_columns(first.suite.columns, second.suite.columns)
        self._recorded = _recorded_columns(first) | _recorded_columns(second)
        self._compared = [(old, new) for old, new in self.columns if self._recorded.isdisjoint((old.id, new.id))]
        self._inputs = self._input_paths()
        self.recorded = not any(target_kind(side.target.kind).calls_out for side in self.sides)
        """True if both targets take their outputs from columns."""
        paths = (map(parse_path, side.reads.values()) for side in self.sides)
        self._outputs: _Paths = list(zip(*paths, strict=False)) if self.recorded else []

    @cached_property
    def revised(self) -> set[str] | None:
        """The ids of the cases that were added, removed or edited between the runs. None if the suites are two."""
        first, second = self.sides
        if first.suite.id != second.suite.id:
            return None
        between = first.run.position, second.run.position
        return {each[0] for each in revisions.differing(self._log, first.suite.id, *between)}

    def swapped(self) -> "CaseValues":
        return CaseValues(self._log, self.sides[1], self.sides[0])

    def scopes(self, side: int, ids: Sequence[str]) -> Iterator[Scope | None]:
        """Yield each case's values as that side saw them, or None for a case that was redacted."""
        for chunk in chunks(ids):
            stored = self.sides[side].stored_ids(chunk)
            for text in map(explaining.case_values(self._log, self.sides[side].run, stored).get, stored):
                yield None if text is None else Scope(self._by_id[side], loads(text))

    def absent(self, side: int, cases: Mapping[int, str]) -> dict[int, str]:
        """Those of a side's cases, given as ids by index, that the other side's suite lacks, and not only its run."""
        own, other = self.sides[side], self.sides[1 - side]
        if not cases or (other.record.copied and other.run.cases):  # A bundle holds only the cases that were chosen.
            return {}
        if own.suite.id == other.suite.id:
            found = (comparing.case_sources(self._log, other.run, chunk) for chunk in chunks(cases.values()))
            present = set[str]().union(*found)
            return {index: id for index, id in cases.items() if id not in present}
        ours, theirs = (comparing.case_names(self._log, each.run) for each in (own, other))
        names = set(theirs.values())
        return {index: id for index, id in cases.items() if id not in theirs and ours.get(id) not in names}

    def edited(self, old: Scope, new: Scope) -> bool:
        """Whether a column that both suites have differs. A `recorded` target's column does not count."""
        return not all(same(old.values.get(a.id), new.values.get(b.id)) for a, b in self._compared)

    def same_recorded_output(self, old: Scope, new: Scope) -> bool:
        """True also if the targets are not `recorded` ones."""
        return _read(self._outputs, 0, old) == _read(self._outputs, 1, new)

    def same_inputs(self, old: Scope, new: Scope) -> bool:
        return _read(self._inputs, 0, old) == _read(self._inputs, 1, new)

    def pair_by_inputs(self, olds: Mapping[int, str], news: Mapping[int, str]) -> list[tuple[int, int]]:
        """Pair cases, given as ids by index, whose inputs are equal. Those that are equal in all else go first."""
        inputs = self._inputs or self._likely_inputs()
        if not (inputs and olds and news):
            return []
        whole = [(Path("case", old.id), Path("case", new.id)) for old, new in self._compared]
        pairs = self._matched(olds, news, lambda side, scope: _read([*inputs, *whole], side, scope))
        taken_old, taken_new = ({pair[side] for pair in pairs} for side in (0, 1))
        olds = {index: id for index, id in olds.items() if index not in taken_old}
        news = {index: id for index, id in news.items() if index not in taken_new}
        return pairs + self._matched(olds, news, lambda side, scope: _read(inputs, side, scope))

    def _matched(
        self, olds: Mapping[int, str], news: Mapping[int, str], read: Callable[[int, Scope], Json]
    ) -> list[tuple[int, int]]:
        def keyed(side: int, cases: Mapping[int, str]) -> Iterator[tuple[int, Hashable]]:
            scopes = zip(cases, self.scopes(side, list(cases.values())), strict=True)
            return ((index, digest(read(side, scope))) for index, scope in scopes if scope)

        waiting: defaultdict[Hashable, deque[int]] = defaultdict(deque)
        for index, key in keyed(0, olds if news else {}):
            waiting[key].append(index)
        return [(waiting[key].popleft(), index) for index, key in keyed(1, news if olds else {}) if waiting.get(key)]

    def _input_paths(self) -> _Paths:
        """What both targets read. If they read nothing in common, it is what either reads."""
        reads = []
        for index, side in enumerate(self.sides):
            paths = map(parse_path, side.reads.values()) if target_kind(side.target.kind).calls_out else ()
            reads.append({pair for path in paths for pair in self._on_both(index, path)})
        return sorted((reads[0] & reads[1]) or (reads[0] | reads[1]), key=str)

    def _on_both(self, side: int, path: Path) -> _Paths:
        columns = [pair for pair in self.columns if path.column in (None, pair[side].id)] if path.root == "case" else []
        return [(replace(path, column=old.id), replace(path, column=new.id)) for old, new in columns]

    def _likely_inputs(self) -> _Paths:
        """A `recorded` target has no inputs, so its cases are known by the columns that hold no expected value."""
        expected = {
            parse_path(path).column
            for side in self.sides
            for evaluator in side.evaluators
            for name, path in overlaid(evaluator, side.target.id)[0].items()
            if name != "question"
        }
        columns = [(old.id, new.id) for old, new in self._compared if expected.isdisjoint((old.id, new.id))]
        return [(Path("case", old), Path("case", new)) for old, new in columns]


def paired_columns(olds: Sequence[Column], news: Sequence[Column]) -> list[tuple[Column, Column]]:
    """By id or name. If as many columns are left on each side, they were renamed, and pair in order."""
    pairs = pair_parts(olds, news)
    gone = [column for column in olds if all(column is not old for old, _ in pairs)]
    new = [column for column in news if all(column is not new for _, new in pairs)]
    return pairs + list(zip(gone, new, strict=True)) if len(gone) == len(new) else pairs


def _recorded_columns(side: Side) -> set[str | None]:
    """The columns that hold nothing but a `recorded` target's output."""
    recorded = (target for target in side.suite.targets if not target_kind(target.kind).calls_out)
    paths = (parse_path(path) for target in recorded for path in target.inputs.values())
    read = (path for each in side.evaluators for path in overlaid(each, side.target.id)[0].values())
    return {path.column for path in paths if not path.steps} - {parse_path(path).column for path in read}


def _read(paths: _Paths, side: int, scope: Scope) -> list[Json]:
    """A scalar is read as text, so that retyping its column is no edit."""
    found = []
    for pair in paths:
        try:
            value = pair[side].read(scope)
        except Missing:
            value = None
        found.append(as_text(value) if isinstance(value, bool | int | float) else encode(value))
    return found
