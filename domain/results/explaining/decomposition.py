"""Splits the change between two pass rates into causes. Rates are fractions, so the parts sum exactly."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from evaltrail.domain.results.explaining.explanation import CAUSES, CauseName
from evaltrail.domain.scoring.evaluation import Outcome, worst

_STEPS: tuple[CauseName, ...] = "objectives", "evaluators", "case_edits", "target", "variation"
OUTPUT_CAUSES: tuple[CauseName, ...] = "target", "variation"
_RULE_CAUSES = _STEPS[:3]
_BEFORE_TARGET, _REVERSED, _AFTER_TARGET = range(3)
_ORDER: tuple[tuple[CauseName, int], ...] = (
    *((cause, _BEFORE_TARGET) for cause in CAUSES[:-2]),
    *((cause, _REVERSED) for cause in reversed(_RULE_CAUSES)),
    *((cause, _AFTER_TARGET) for cause in _RULE_CAUSES),
    *((cause, _BEFORE_TARGET) for cause in CAUSES[-2:]),
)


class Counterfactual(NamedTuple):
    """A trial's outcome in two runs, and after each kind of change between the runs in turn. None means unknown."""

    first: Outcome
    objectives: Outcome
    evaluators: Outcome | None
    case_edits: Outcome | None
    target: Outcome | None
    second: Outcome


class CaseSteps(NamedTuple):
    """A case's outcome in each of two runs (None if absent), and a `Counterfactual` for each iteration in both."""

    first: Outcome | None
    second: Outcome | None
    shared: tuple[Counterfactual, ...] = ()


class Move(NamedTuple):
    cause: CauseName
    before: Outcome | None
    after: Outcome | None
    phase: int = _BEFORE_TARGET
    """For a change caused by the rules, whether `decompose` applies it before or after the target's changes."""


class CaseMoves(NamedTuple):
    """A case's outcome in each of two runs, and the changes of outcome (*moves*) between them, each with its cause."""

    first: Outcome | None
    second: Outcome | None
    moves: tuple[Move, ...]

    @property
    def is_paired(self) -> bool:
        return self.first is not None and self.second is not None

    def has(self, *causes: CauseName) -> bool:
        return any(move.cause in causes for move in self.moves)

    def is_what_if(self, move: Move) -> bool:
        """True if `move` is only part of the case's change between two runs, so one of its outcomes is hypothetical."""
        return (move.before, move.after) != (self.first, self.second)

    def reversed(self, renamed: Mapping[CauseName, CauseName]) -> "CaseMoves":
        """Return this case's outcome changes with the two runs swapped. `renamed` maps causes to their new names."""
        back = (Move(renamed.get(cause, cause), after, before) for cause, before, after, _ in self.moves[::-1])
        return CaseMoves(self.second, self.first, _with_phase(back, _REVERSED))

    def rules_last(self) -> "CaseMoves":
        """Return a copy in which the outcome changes caused by the rules count after those caused by the target."""
        return self._replace(moves=_with_phase(self.moves, _AFTER_TARGET))


def _with_phase(moves: Iterable[Move], phase: int) -> tuple[Move, ...]:
    return tuple(move._replace(phase=phase) if move.cause in _RULE_CAUSES else move for move in moves)


@dataclass(frozen=True)
class Decomposition:
    rates: tuple[Fraction | None, Fraction | None]
    shares: dict[CauseName, Fraction]
    """How much of the change in the pass rate each cause accounts for. Empty if either run has no pass rate."""
    merged: frozenset[CauseName] = frozenset()
    """The causes counted as `unattributed`, because the pass rate is undefined just before or after applying them."""


def known_worst(outcomes: Iterable[Outcome | None]) -> Outcome | None:
    """Return the worst outcome, or None (unknown) if one of them is None and none of them is `failed`."""
    seen = set(outcomes)
    return None if None in seen and "failed" not in seen else worst(filter(None, seen))


def case_moves(case_steps: CaseSteps) -> CaseMoves:
    """Return each change in a case's outcome between two runs, with its cause.

    The causes are applied one at a time. If the outcome after one is unknown, it and the next causes up to a known
    outcome become one `unattributed` change. That is kept even if the outcome is the same, as they may cancel out.
    """
    first, second, shared = case_steps
    if first is None or second is None:
        return CaseMoves(first, second, (Move("cases_added" if first is None else "cases_removed", first, second),))
    if not shared:
        return CaseMoves(first, second, (Move("iterations", first, second),) if first != second else ())
    start, *states = map(known_worst, zip(*shared, strict=True))
    found, last, lost = [], start, False
    for cause, state in zip(_STEPS, states, strict=True):
        if state is not None:
            if lost or state != last:
                found.append(Move("unattributed" if lost else cause, last, state))
            last = state
        lost = state is None
    found += [Move("iterations", *ends) for ends in ((first, start), (last, second)) if ends[0] != ends[1]]
    return CaseMoves(first, second, tuple(found))


def decompose(routes: Mapping[CaseMoves, int]) -> Decomposition:
    """Split a change in the pass rate into causes. `routes` maps each series of outcome changes to its case count."""
    outcomes: Counter[Outcome | None] = Counter()
    steps: dict[tuple[CauseName, int], Counter[Outcome | None]] = {}
    for route, count in routes.items():
        outcomes[route.first] += count
        for cause, before, after, phase in route.moves:
            step = steps.setdefault((cause, phase), Counter())
            step[before] -= count
            step[after] += count
    start = rate = _rate(outcomes)
    shares: dict[CauseName, Fraction] = {}
    merged: set[CauseName] = set()
    was_undefined = False
    for cause, phase in filter(steps.__contains__, _ORDER):
        outcomes.update(steps[cause, phase])
        reached = _rate(outcomes)
        if undefined := was_undefined or reached is None:
            merged.add(cause)
        if reached is not None:
            if rate is not None:
                owner = "unattributed" if undefined else cause
                shares[owner] = shares.get(owner, Fraction()) + reached - rate
            rate = reached
        was_undefined = reached is None
    end = _rate(outcomes)
    return Decomposition((start, end), {} if start is None or end is None else shares, frozenset(merged))


def _rate(outcomes: Counter[Outcome | None]) -> Fraction | None:
    judged = outcomes["passed"] + outcomes["failed"] + outcomes["error"]
    return Fraction(outcomes["passed"], judged) if judged > 0 else None
