"""From the first run's pass rate to the second's, one cause at a time. Rates are fractions, so it sums exactly."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from evaltrail.domain.evaluation import Outcome, worst
from evaltrail.domain.explaining.explanation import CAUSES, CauseName

_STEPS: tuple[CauseName, ...] = "objectives", "evaluators", "case_edits", "target", "variation"


class Passage(NamedTuple):
    """A trial's outcome in the first run, after each step, and in the second. None where stored data can't tell."""

    first: Outcome
    objectives: Outcome
    evaluators: Outcome | None
    case_edits: Outcome | None
    target: Outcome | None
    second: Outcome


class Journey(NamedTuple):
    """One case: its outcome over all its iterations in each run that has it, and the iterations that both have."""

    first: Outcome | None
    second: Outcome | None
    shared: tuple[Passage, ...] = ()


class Move(NamedTuple):
    cause: CauseName
    before: Outcome | None
    after: Outcome | None


@dataclass(frozen=True)
class Walk:
    rates: tuple[Fraction | None, Fraction | None]
    shares: dict[CauseName, Fraction]
    """Empty unless both rates are defined."""
    merged: frozenset[CauseName] = frozenset()
    """Steps that began or ended with no case judged. What they did together is in the share of `unattributed`."""


def known_worst(outcomes: Iterable[Outcome | None]) -> Outcome | None:
    """One failure settles it, whatever is unknown."""
    seen = set(outcomes)
    return None if None in seen and "failed" not in seen else worst(filter(None, seen))


@lru_cache(maxsize=4096)
def moves(journey: Journey) -> tuple[Move, ...]:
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


def walk(journeys: Mapping[Journey, int]) -> Walk:
    """Each journey comes with the number of cases that made it."""
    standing: Counter[Outcome | None] = Counter()
    steps: dict[CauseName, Counter[Outcome | None]] = {}
    for journey, count in journeys.items():
        standing[journey.first] += count
        for cause, before, after in moves(journey):
            step = steps.setdefault(cause, Counter())
            step[before] -= count
            step[after] += count
    start = rate = _rate(standing)
    shares: dict[CauseName, Fraction] = {}
    merged: set[CauseName] = set()
    adrift = False
    for cause in filter(steps.__contains__, CAUSES):
        standing.update(steps[cause])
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
    return Walk((start, end), {} if start is None or end is None else shares, frozenset(merged))


def _rate(standing: Counter[Outcome | None]) -> Fraction | None:
    judged = standing["passed"] + standing["failed"] + standing["error"]
    return Fraction(standing["passed"], judged) if judged > 0 else None
