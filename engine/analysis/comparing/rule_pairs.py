"""Adapts each side's evaluators to the other side's outputs, and finds their equivalents on the other side."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import TypeAlias

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.evaluators.patterns import extract
from evaltrail.domain.suite.missing import Missing
from evaltrail.domain.suite.model import Column
from evaltrail.domain.suite.paths import Path, Scope, parse_path
from evaltrail.engine.analysis.comparing.rules import Rule, rules_of
from evaltrail.engine.analysis.comparing.sides import Side, pair_parts
from evaltrail.engine.calls.scorers import OUTPUT_PARAMETERS
from evaltrail.engine.results.trial_view import fill_scope
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import comparing, reusable

_SHAPE_SAMPLE = 200
"""How many outputs of each side are read to learn whether the outputs' structure differs between the sides."""
_Moves: TypeAlias = dict[str, Path]
"""Maps an evaluator's parameter to its path in the other side's outputs, where those have another structure."""


@dataclass(frozen=True, eq=False)
class AppliedRule:
    """One side's evaluator, prepared for scoring the outputs of both sides."""

    owner: int
    """The side that the evaluator belongs to: 0 for the first, and 1 for the second."""
    own: Rule
    moved: Rule
    """The evaluator with its paths adapted to the structure of the other side's outputs."""
    equals: list[Rule]
    """The other side's evaluators with the same kind, options and output paths as `moved`, best match first."""
    equivalent: Rule | None
    """The other side's evaluator with the same kind, options, paths and code, if any. Objectives may differ."""
    same_paths: bool = False
    """True if all of `equals` read the same values of a case as `moved` does."""

    @property
    def scores_same_outputs_alike(self) -> bool:
        """True if an unedited case with one output on both sides is scored from its stored scores alone."""
        reads_more = self.own.reads_trace or (self.own.when and self.own.when.root == "case")
        return self.moved is self.own and self.same_paths and not reads_more

    def for_side(self, side: int) -> Rule:
        return self.own if side == self.owner else self.moved


def applied_rules(
    log: Log,
    sides: tuple[Side, Side],
    columns: Sequence[tuple[Column, Column]],
    read: Callable[[Log, Side], list[Rule]] = rules_of,
) -> tuple[list[AppliedRule], list[AppliedRule]]:
    """Return each side's evaluators, prepared to score both sides' outputs. `columns` pairs the suites' columns."""
    olds, news = (read(log, side) for side in sides)
    pairs = [(_with_implied(old, new), _with_implied(new, old)) for old, new in _counterparts(olds, news)]
    shapes, found = OutputShapes(log, sides), []
    rules = [_replaced(olds, [old for old, _ in pairs]), _replaced(news, [new for _, new in pairs])]
    for owner in (0, 1):
        theirs = {pair[owner].id: pair[1 - owner] for pair in pairs}
        moves = {pair[owner].id: shapes.moves(*pair, towards=1 - owner) for pair in pairs}
        same_columns = {pair[owner].id: pair[1 - owner].id for pair in columns if read_alike(*pair)}
        applied = []
        for rule in rules[owner]:
            if counterpart := theirs.get(rule.id):
                moved = _per_target(rule, counterpart) or shapes.moved(rule, moves[rule.id], counterpart, owner)
            else:
                common = _common_moves(rule, rules[owner], moves) | shapes.answer_move(rule, owner)
                moved = rule.with_paths(common) if common else rule
            equals = [other for other in rules[1 - owner] if other.signature == moved.signature]
            equals.sort(key=lambda other: (not other.has_objectives_of(rule), other is not counterpart))
            alike = [other for other in equals if _has_same_paths(moved, other, same_columns)]
            equivalent = next(filter(moved.has_only_code_of, alike), None)
            applied.append(AppliedRule(owner, rule, moved, equals, equivalent, same_paths=alike == equals))
        found.append(applied)
    return found[0], found[1]


def _replaced(rules: Sequence[Rule], by: Sequence[Rule]) -> list[Rule]:
    return list(({rule.id: rule for rule in rules} | {rule.id: rule for rule in by}).values())


def _counterparts(olds: Sequence[Rule], news: Sequence[Rule]) -> list[tuple[Rule, Rule]]:
    """Pair two sides' evaluators by id or name, and the rest by kind, in case one was renamed in a suite file."""
    left_old, left_new = ({rule.id: rule for rule in rules} for rules in (olds, news))
    named = pair_parts([rule.evaluator for rule in olds], [rule.evaluator for rule in news])
    pairs = [(left_old.pop(old.id), left_new.pop(new.id)) for old, new in named]
    for new in left_new.values():
        if old := next((rule for rule in left_old.values() if rule.kind is new.kind), None):
            pairs.append((left_old.pop(old.id), new))
    return pairs


def _with_implied(rule: Rule, other: Rule) -> Rule:
    """If the log lacks a Python evaluator's inputs, infer them from `other`, its match on the other side."""
    if not (rule.kind.installed and rule.reads_unknown_columns) or other.kind is not rule.kind:
        return rule
    implied = {column.name: str(Path("case", column.id)) for column in rule.side.suite.columns}
    implied |= dict.fromkeys(OUTPUT_PARAMETERS, "output")
    names = other.evaluator.inputs.keys() & implied.keys() - rule.evaluator.options.keys()
    inputs = {name: implied[name] for name in names} | rule.evaluator.inputs
    return rule.with_evaluator(replace(rule.evaluator, inputs=inputs))


def _per_target(rule: Rule, other: Rule) -> Rule | None:
    """If the sides are two targets that share this evaluator, return it with the other target's inputs, else None."""
    definition = rule.side.suite.part(rule.id)
    if definition != other.side.suite.part(other.id) or rule.side.target.id == other.side.target.id:
        return None
    ours, theirs = rule.evaluator, other.evaluator
    options = {name: value for name, value in theirs.options.items() if name in ours.inputs}
    options |= {name: value for name, value in ours.options.items() if name not in theirs.inputs}
    return rule.with_evaluator(replace(ours, inputs=theirs.inputs, options=options))


def _common_moves(rule: Rule, peers: Sequence[Rule], moves: Mapping[str, _Moves]) -> _Moves:
    """Return the paths at which `rule` should read the other side's outputs, where its side's evaluators all agree."""
    found = {}
    for name, path in rule.output_paths.items():
        new = {
            moves[peer.id].get(key, path)
            for peer in peers
            for key, read in peer.output_paths.items()
            if read == path and peer.id in moves
        }
        if len(new) == 1 and path not in new:
            found[name] = new.pop()
    return found


def read_alike(old: Column, new: Column) -> bool:
    return (old.type, old.format) == (new.type, new.format)


def _has_same_paths(rule: Rule, other: Rule, same_columns: Mapping[str, str]) -> bool:
    def same_path(ours: Path | None, theirs: Path | None) -> bool:
        if ours is None or theirs is None or ours.root != "case":
            return ours == theirs
        if ours.column is None:
            return theirs == ours and rule.side.suite.columns == other.side.suite.columns
        return (same_columns.get(ours.column, ""), ours.steps) == (theirs.column, theirs.steps)

    paths = [(rule.when, other.when), *((path, other.paths[name]) for name, path in rule.paths.items())]
    return all(same_path(*pair) for pair in paths)


class OutputShapes:
    """Samples both sides' outputs, to tell if an evaluator's path was edited because the outputs' structure changed."""

    def __init__(self, log: Log, sides: tuple[Side, Side]) -> None:
        self._log, self._sides = log, sides
        self._outputs, self._finds = cache(self._read_outputs), cache(self._find)
        self._answers = [parse_path(side.target.answer or "output") for side in sides]

    @cached_property
    def answer_moved(self) -> bool:
        """True if the sides' answers are at different paths only because their outputs have different structures."""
        first, second = self._sides
        two_targets = first.suite.id == second.suite.id and first.target.id != second.target.id
        return self._answers[0] != self._answers[1] and (two_targets or self.is_move(*self._answers))

    def answer_move(self, rule: Rule, owner: int) -> _Moves:
        """Return the path of the other side's answer, if the rule reads its own side's and the answer has moved."""
        follows = rule.paths.get("actual") == self._answers[owner] and self.answer_moved
        return {"actual": self._answers[1 - owner]} if follows else {}

    def has(self, side: int, path: Path) -> bool:
        return self._finds(side, path)

    def moves(self, old: Rule, new: Rule, *, towards: int) -> _Moves:
        """Map each evaluator input that sits at different paths in the two sides' outputs to its path on `towards`."""
        found = {}
        for name in old.output_paths.keys() & new.output_paths.keys():
            paths = old.output_paths[name], new.output_paths[name]
            if self.is_move(*paths):
                found[name] = paths[towards]
        return found

    def is_move(self, old: Path, new: Path) -> bool:
        """True if the first side's outputs have `old` and the second's have `new`, and they don't both have both."""
        own = old != new and self._finds(0, old) and self._finds(1, new)
        return own and not (self._finds(0, new) and self._finds(1, old))

    def moved(self, rule: Rule, moves: _Moves, other: Rule, owner: int) -> Rule:
        """Return the evaluator with the paths in `moves`, so that it can read the other side's outputs.

        An `extract` pattern stays, unless the second side dropped it for a field that holds the bare value.
        """
        if not moves:
            return rule
        old, new = (other, rule) if owner else (rule, other)
        dropped = {
            name: pattern
            for name, pattern in old.evaluator.extract.items()
            if name in moves and name not in new.evaluator.extract and not self._finds(1, new.paths[name], pattern)
        }
        own = rule.evaluator.extract
        patterns = own | dropped if owner else {name: own[name] for name in own.keys() - dropped}
        return rule.with_evaluator(replace(rule.with_paths(moves).evaluator, extract=patterns))

    def _find(self, side: int, path: Path, pattern: str | None = None) -> bool:
        for scope in self._outputs(side):
            with suppress(Missing, Refused, ValueError):
                value = path.read(scope)
                if pattern:
                    extract(pattern, value)
                return True
        return False

    def _read_outputs(self, index: int) -> list[Scope]:
        side = self._sides[index]
        positions = comparing.sample_executions(self._log, side.run, side.target.id, _SHAPE_SAMPLE)
        return [fill_scope(Scope({}, {}), side.target, reusable.execution_at(self._log, at)[0]) for at in positions]
