"""Finds the cases on which two sides' outputs can be set against each other, and names the rest."""

import shlex
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from evaltrail.domain.errors import Refused
from evaltrail.domain.history.redacted_cases import ERASED
from evaltrail.domain.stats.selection import CaseSelection
from evaltrail.domain.suite.paths import Path
from evaltrail.engine.analysis.comparing.case_matching import CaseMatching, Pair
from evaltrail.engine.analysis.comparing.case_values import CaseValues
from evaltrail.engine.analysis.comparing.pairing import pair_cases, shared_outcomes
from evaltrail.engine.analysis.comparing.sides import Side, SideRef, resolve_sides
from evaltrail.engine.project.project import Project
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import comparing

Sides: TypeAlias = tuple[Side, Side]

_QUESTION_COLUMNS = ("question", "query", "input", "inputs", "prompt", "instruction", "messages")
_CONTEXT_COLUMNS = ("context", "contexts")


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
    selection: CaseSelection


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


def guessed_inputs(values: CaseValues) -> list[tuple[Path, Path]]:
    """Guess the inputs of targets that read none, as recorded ones do. Return each one's path on both sides."""
    outputs = {side.recorded_path for side in values.sides}

    def named(names: tuple[str, ...]) -> list[tuple[Path, Path]]:
        found = (pair for pair in values.columns if any(column.name.casefold() in names for column in pair))
        paths = ((Path("case", old.id), Path("case", new.id)) for old, new in found)
        return [pair for pair in paths if outputs.isdisjoint(pair)]

    return [*(named(_QUESTION_COLUMNS) or values.likely_inputs()), *named(_CONTEXT_COLUMNS)]


def _with_same_inputs(matching: CaseMatching) -> list[Pair]:
    """Return the matched cases, without those of recorded targets whose guessed inputs were edited."""
    values, edited = matching.values, list(matching.edited if matching.values.recorded else ())
    paths, scopes = guessed_inputs(values), zip(edited, matching.scopes(edited), strict=True)
    changed = {pair for pair, (old, new) in scopes if old and new and not values.same_values(paths, old, new)}
    return sorted((pair for pair in matching.pairs if pair not in changed), key=lambda pair: pair[1])


def match_cases(project: Project, sides: Sides) -> MatchedCases:
    """Pair the sides' cases as the verdict of `run compare` does, so that both outputs answer the same inputs."""
    log = project.log
    matching = CaseMatching(log, project.root, pair_cases(log, *sides))
    (old, new), pairs = matching.pairing.results, _with_same_inputs(matching)
    keys = [
        CaseKey((old.places[a], new.places[b]), shared_outcomes(old.outcomes[a], new.outcomes[b]).iterations)
        for a, b in pairs
    ]
    olds, news = (_unpaired(log, matching, pairs, side) for side in (0, 1))
    both = (set(olds) & set(news)) - {ERASED}
    left_out = [LeftOutCase(name, "changed" if name in both else "only_first") for name in olds]
    left_out += [LeftOutCase(name, "only_second") for name in news if name not in both]
    return MatchedCases(sides, keys, left_out, matching.selection())


def _unpaired(log: Log, matching: CaseMatching, pairs: list[Pair], side: int) -> list[str]:
    ids = matching.pairing.results[side].ids
    if len(ids) == len(pairs):
        return []
    names, paired = comparing.case_names(log, matching.values.sides[side].run), {pair[side] for pair in pairs}
    return [names.get(id, ERASED) for index, id in enumerate(ids) if index not in paired]
