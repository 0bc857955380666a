"""Finds the cases on which two sides' outputs can be set against each other, and names the rest."""

import shlex
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from evaltrail.domain.errors import Refused
from evaltrail.domain.history.redacted_cases import ERASED
from evaltrail.domain.stats.selection import Selection
from evaltrail.engine.analysis.comparing.case_matching import CaseMatching
from evaltrail.engine.analysis.comparing.pairing import pair_cases, shared_outcomes
from evaltrail.engine.analysis.comparing.sides import Side, SideRef, resolve_sides
from evaltrail.engine.project.project import Project
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import comparing

Sides: TypeAlias = tuple[Side, Side]


class CaseKey(NamedTuple):
    places: tuple[int, int]
    """The case's index in each side's run."""
    iterations: tuple[int, ...]
    """The iterations that both sides finished."""


@dataclass(frozen=True)
class LeftOutCase:
    case: str
    reason: Literal["only_first", "only_second", "changed", "erased"]
    """A `changed` case has other inputs on each side. An `erased` one lost an output before it was judged."""


@dataclass(frozen=True)
class MatchedCases:
    sides: Sides
    keys: list[CaseKey]
    left_out: list[LeftOutCase]
    selection: Selection


def two_sides(log: Log, first: SideRef, second: SideRef) -> Sides:
    """Resolve references to exactly two different sides, or raise Refused."""
    pairs = resolve_sides(log, first, second)
    old, new = pairs[0]
    if len(pairs) > 1:
        other = pairs[1][1] if old == new else new
        example = shlex.join(f"{side.run.number}:{side.target.name}" for side in (old, other))
        raise Refused("There are several targets to choose from.", f"Name one on each side, as in {example}.")
    if old == new:
        hint = "Give two runs, or two targets of one run."
        raise Refused(f"Both sides are {new.target.name} in run {new.run.number}.", hint)
    return old, new


def match_cases(project: Project, sides: Sides) -> MatchedCases:
    """Pair the sides' cases as the verdict of `run compare` does, so that both outputs answer the same inputs."""
    log = project.log
    matching = CaseMatching(log, project.root, pair_cases(log, *sides))
    old, new = matching.pairing.results
    keys = [
        CaseKey((old.places[a], new.places[b]), shared_outcomes(old.outcomes[a], new.outcomes[b]).iterations)
        for a, b in sorted(matching.pairs, key=lambda pair: pair[1])
    ]
    olds, news = (_unpaired(log, matching, side) for side in (0, 1))
    both = (set(olds) & set(news)) - {ERASED}
    left_out = [LeftOutCase(name, "changed" if name in both else "only_first") for name in olds]
    left_out += [LeftOutCase(name, "only_second") for name in news if name not in both]
    return MatchedCases(sides, keys, left_out, matching.selection())


def _unpaired(log: Log, matching: CaseMatching, side: int) -> list[str]:
    ids = matching.pairing.results[side].ids
    if len(ids) == len(matching.pairs):
        return []
    names, paired = comparing.case_names(log, matching.values.sides[side].run), {pair[side] for pair in matching.pairs}
    return [names.get(id, ERASED) for index, id in enumerate(ids) if index not in paired]
