"""From the first run's pass rate to the second's, one cause at a time. Rates are fractions, so it sums exactly."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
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
    """A trial's outcome in the first run, after each step, and in the second. None where stored data can't tell."""

    first: Outcome
    objectives: Outcome
    evaluators: Outcome | None
    case_edits: Outcome | None
    target: Outcome | None
    second: Outcome


class CaseSteps(NamedTuple):
    """One case: its outcome over all its iterations in each run that has it, and the iterations that both have."""

    first: Outcome | None
    second: Outcome | None
    shared: tuple[Counterfactual, ...] = ()


class Move(NamedTuple):
    cause: CauseName
    before: Outcome | None
    after: Outcome | None
    phase: int = _BEFORE_TARGET
    """A change of the rules can come before the target's step or after it. Every other cause has one place."""


class CaseMoves(NamedTuple):
    """One case's outcome in each run that has it, and the moves that lead from the one to the other."""

    first: Outcome | None
    second: Outcome | None
    moves: tuple[Move, ...]

    @property
    def is_paired(self) -> bool:
        return self.first is not None and self.second is not None

    def has(self, *causes: CauseName) -> bool:
        return any(move.cause in causes for move in self.moves)

    def is_what_if(self, move: Move) -> bool:
        """Whether the move begins or ends at an outcome that the case did not have in that run."""
        return (move.before, move.after) != (self.first, self.second)

    def reversed(self, renamed: Mapping[CauseName, CauseName]) -> "CaseMoves":
        """The same way back, on which the rules change after the target. `renamed` gives some causes other names."""
        back = (Move(renamed.get(cause, cause), after, before) for cause, before, after, _ in self.moves[::-1])
        return CaseMoves(self.second, self.first, _with_phase(back, _REVERSED))

    def rules_last(self) -> "CaseMoves":
        """For a case that the target did not move, so that the target's step meets the first run's outcomes."""
        return self._replace(moves=_with_phase(self.moves, _AFTER_TARGET))


def _with_phase(moves: Iterable[Move], phase: int) -> tuple[Move, ...]:
    return tuple(move._replace(phase=phase) if move.cause in _RULE_CAUSES else move for move in moves)


@dataclass(frozen=True)
class Decomposition:
    rates: tuple[Fraction | None, Fraction | None]
    shares: dict[CauseName, Fraction]
    """Empty unless both rates are defined."""
    merged: frozenset[CauseName] = frozenset()
    """Steps that began or ended with no case judged. What they did together is in the share of `unattributed`."""


def known_worst(outcomes: Iterable[Outcome | None]) -> Outcome | None:
    """One failure settles it, whatever is unknown."""
    seen = set(outcomes)
    return None if None in seen and "failed" not in seen else worst(filter(None, seen))


def case_moves(journey: CaseSteps) -> CaseMoves:
    return CaseMoves(journey.first, journey.second, moves(journey))


@lru_cache(maxsize=4096)
def moves(journey: CaseSteps) -> tuple[Move, ...]:
    """Steps that can't be told apart make one move, even to the same outcome: they may have cancelled out."""
    first, second, shared = journey
    if first is None or second is None:
        return (Move("cases_added" if first is None else "cases_removed", first, second),)
    if not shared:
        return (Move("iterations", first, second),) if first != second else ()
    start, *states = map(known_worst, zip(*shared, strict=True))
    found, last, lost = [], start, False
    for cause, state in zip(_STEPS, states, strict=True):
        if state is not None:
            if lost or state != last:
                found.append(Move("unattributed" if lost else cause, last, state))
            last = state
        lost = state is None
    found += [Move("iterations", *ends) for ends in ((first, start), (last, second)) if ends[0] != ends[1]]
    return tuple(found)


def decompose(routes: Mapping[CaseMoves, int]) -> Decomposition:
    """Each route comes with the number of cases that took it."""
    standing: Counter[Outcome | None] = Counter()
    steps: dict[tuple[CauseName, int], Counter[Outcome | None]] = {}
    for route, count in routes.items():
        standing[route.first] += count
        for cause, before, after, phase in route.moves:
            step = steps.setdefault((cause, phase), Counter())
            step[before] -= count
            step[after] += count
    start = rate = _rate(standing)
    shares: dict[CauseName, Fraction] = {}
    merged: set[CauseName] = set()
    adrift = False
    for cause, phase in filter(steps.__contains__, _ORDER):
        standing.update(steps[cause, phase])
        reached = _rate(standing)
        if undefined := adrift or reached is None:
            merged.add(cause)
        if reached is not None:
            if rate is not None:
                owner = "unattributed" if undefined else cause
                shares[owner] = shares.get(owner, Fraction()) + reached - rate
            rate = reached
        adrift = reached is None
    end = _rate(standing)
    return Decomposition((start, end), {} if start is None or end is None else shares, frozenset(merged))


def _rate(standing: Counter[Outcome | None]) -> Fraction | None:
    judged = standing["passed"] + standing["failed"] + standing["error"]
    return Fraction(standing["passed"], judged) if judged > 0 else None
