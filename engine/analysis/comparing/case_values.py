"""Reads the cases of two sides, and tells whether their values and their inputs are equal."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

from evaltrail.domain.scoring.evaluators.judges.base import QUESTION_COLUMNS
from evaltrail.domain.scoring.settings import settings_for_target
from evaltrail.domain.suite.conversations import turns_path
from evaltrail.domain.suite.missing import Missing
from evaltrail.domain.suite.model import Column
from evaltrail.domain.suite.paths import Path, Scope, parse_path, unbind
from evaltrail.domain.text.jsontext import Json, canonical, digest, key_orders, loads, same_in_order
from evaltrail.domain.values.typed import as_text, encode
from evaltrail.engine.analysis.comparing.sides import Side, pair_parts
from evaltrail.engine.editing.turn_checks import turn_checks
from evaltrail.engine.project.chunking import chunks
from evaltrail.engine.results.case_groups import recorded_paths
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import comparing, explaining, revisions

_Paths: TypeAlias = list[tuple[Path, Path]]
"""Pairs of paths that lead to the same value, on the first side and on the second."""


@dataclass(slots=True)
class CaseScope(Scope):
    """A case's values and checks, as one run saw them."""

    checks: Sequence[dict[str, Json]] = ()


class CaseValues:
    """Reads the values that cases had in two sides' runs, and compares them across the sides' paired columns."""

    def __init__(self, log: Log, first: Side, second: Side) -> None:
        self._log, self.sides = log, (first, second)
        self._by_id = first.suite.columns_by_id(), second.suite.columns_by_id()
        self.columns = paired_columns(first, second)
        self.recorded = all(side.recorded_path for side in self.sides)
        """True if both targets take their outputs from columns."""
        old, new = first.recorded_path, second.recorded_path
        self._outputs: _Paths = [(old, new)] if old and new else []
        if self.recorded and all("spans" in side.target.inputs for side in self.sides):
            self._outputs.append((parse_path(first.target.inputs["spans"]), parse_path(second.target.inputs["spans"])))
        self._compared = [pair for pair in self.columns if _column_paths(pair) not in self._outputs]
        self._inputs = self._input_paths()
        self._no_common_input = not self._inputs and all(side.reads and not side.recorded_path for side in self.sides)

    @cached_property
    def revised(self) -> set[str] | None:
        """Return the ids of the cases added, removed or edited between the runs, or None if the suites differ."""
        first, second = self.sides
        if first.suite.id != second.suite.id:
            return None
        between = first.run.position, second.run.position
        return {each[0] for each in revisions.differing(self._log, first.suite.id, *between)}

    def swapped(self) -> "CaseValues":
        return CaseValues(self._log, self.sides[1], self.sides[0])

    def scopes(self, side: int, ids: Sequence[str]) -> Iterator[CaseScope | None]:
        """Yield the values that these cases had in the run of `side` (0 or 1), or None for a redacted case."""
        for chunk in chunks(ids):
            stored = self.sides[side].stored_ids(chunk)
            values, checks = explaining.case_values(self._log, self.sides[side].run, stored), self.checks(side, stored)
            for id in stored:
                text = values.get(id)
                yield None if text is None else CaseScope(self._by_id[side], loads(text), checks=checks.get(id, ()))

    def checks(self, side: int, ids: Sequence[str]) -> dict[str, list[Json]]:
        """Return the checks that these cases and their turns had on one side, by the cases' ids in this log."""
        own = self.sides[side]
        checks = explaining.case_checks(self._log, own.run, ids)
        if own.run.check_groups and turns_path(own.target):
            for id, text in explaining.case_values(self._log, own.run, ids).items():
                checks[id] = [*turn_checks(own.suite, own.target, loads(text or "{}")), *checks.get(id, ())]
        return checks

    def same_path(self, old: Path | None, new: Path | None) -> bool:
        """True if a path of the first side and one of the second lead to the same value of a case, or both are None."""
        return (old, new) in self._on_both(0, old) if old else new is None

    def absent(self, side: int, cases: Mapping[int, str]) -> dict[int, str]:
        """Return those of one side's `cases` (ids by index) that the other side's suite lacks, not just its run."""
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

    def edited(self, old: CaseScope, new: CaseScope) -> bool:
        """True if a case's values or checks differ, recorded outputs aside, or the targets share no input."""
        same_values = all(same_in_order(old.values.get(a.id), new.values.get(b.id)) for a, b in self._compared)
        return self._no_common_input or not (same_values and self.same_checks(old.checks, new.checks))

    def same_checks(self, old: Sequence[Json], new: Sequence[Json]) -> bool:
        """True if a case has the same checks on both sides, where a column may have another id on each."""
        if not (old and new):
            return not (old or new)
        names = {column.id: pair[1].name for pair in self.columns for column in pair}
        return unbind(canonical(old), names) == unbind(canonical(new), names)

    def same_recorded_output(self, old: Scope, new: Scope) -> bool:
        """False only if both targets read their outputs from columns, and the case's output differs between them."""
        return self.same_values(self._outputs, old, new)

    def same_inputs(self, old: Scope, new: Scope) -> bool:
        return not self._no_common_input and self.same_values(self._inputs, old, new)

    def same_values(self, paths: _Paths, old: Scope, new: Scope) -> bool:
        return _read(paths, 0, old) == _read(paths, 1, new)

    def pair_by_inputs(self, olds: Mapping[int, str], news: Mapping[int, str]) -> list[tuple[int, int]]:
        """Pair first-side with second-side cases that have equal inputs, preferring those equal in every column."""
        inputs = self.likely_inputs() if self.recorded and not self._inputs else self._inputs
        if not (inputs and olds and news):
            return []
        whole = list(map(_column_paths, self._compared))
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
        """Return the paths of a case's inputs: those that both targets read or, if none, that either reads.

        A `recorded` target reads no inputs, so the column that judges take for the question stands in for them.
        """
        if self.recorded:
            names = QUESTION_COLUMNS["question"]
            return [_column_paths(pair) for pair in self._compared if pair[1].name.casefold() in names]
        reads = []
        for index, side in enumerate(self.sides):
            paths = () if side.recorded_path else map(parse_path, side.reads.values())
            reads.append({pair for path in paths for pair in self._on_both(index, path)})
        return sorted((reads[0] & reads[1]) or (reads[0] | reads[1]), key=str)

    def _on_both(self, side: int, path: Path) -> _Paths:
        columns = [pair for pair in self.columns if path.column in (None, pair[side].id)] if path.root == "case" else []
        return [(replace(path, column=old.id), replace(path, column=new.id)) for old, new in columns]

    def likely_inputs(self) -> _Paths:
        """Guess the paths of a case's inputs: the columns that hold neither an expected value nor an output."""
        paths = [path for side in self.sides for role, path in _parameter_paths(side).items() if role[-1] != "question"]
        paths += [path for side in self.sides for path in recorded_paths(side.suite)]
        others = {path.column for path in paths}
        return [_column_paths(pair) for pair in self._compared if others.isdisjoint(column.id for column in pair)]


def paired_columns(first: Side, second: Side) -> list[tuple[Column, Column]]:
    """Pair the sides' columns by id or name, then by the parameter that they are passed to, and last by order."""
    pairs = pair_parts(first.suite.columns, second.suite.columns)
    gone = {column.id: column for column in first.suite.columns if all(column is not old for old, _ in pairs)}
    new = {column.id: column for column in second.suite.columns if all(column is not now for _, now in pairs)}

    def pair_in_order(were: Iterable[str | None], are: Iterable[str | None]) -> None:
        olds, news = ([id for id in left if id in ids] for left, ids in ((gone, set(were)), (new, set(are))))
        if len(olds) == len(news):
            pairs.extend((gone.pop(a), new.pop(b)) for a, b in zip(olds, news, strict=True))

    if gone and new:
        were, are = _parameter_paths(first), _parameter_paths(second)
        for role in (role for role in were if role in are):
            pair_in_order([were[role].column], [are[role].column])
        pair_in_order(*([parse_path(path).column for path in side.reads.values()] for side in (first, second)))
        pair_in_order(gone, new)
    return pairs


def _parameter_paths(side: Side) -> dict[tuple[str, ...], Path]:
    """Map each parameter of the side's target and evaluators to the path that it is read from."""
    roles: dict[tuple[str, ...], str] = {(name,): path for name, path in side.reads.items()}
    for evaluator in side.evaluators:
        implied = (side.run.evaluator_reads or {}).get(side.target.id, {}).get(evaluator.id, {})
        inputs = implied | settings_for_target(evaluator, side.target.id)[0]
        roles |= {(evaluator.name, name): path for name, path in inputs.items()}
    return {role: parse_path(path) for role, path in roles.items()}


def _column_paths(columns: tuple[Column, Column]) -> tuple[Path, Path]:
    return Path("case", columns[0].id), Path("case", columns[1].id)


def _read(paths: _Paths, side: int, scope: Scope) -> list[Json]:
    """Read one side's value at each path. A scalar is read as text, so that retyping its column is not an edit."""
    found = []
    for pair in paths:
        try:
            value = pair[side].read(scope)
        except Missing:
            value = None
        found.append(as_text(value) if isinstance(value, bool | int | float) else encode(value))
        found += key_orders(value)
    return found
