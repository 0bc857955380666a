"""Reads each side's outcomes, and pairs the cases of one side with those of the other."""

from collections.abc import Iterable
from dataclasses import dataclass
from operator import itemgetter
from typing import NamedTuple, TypeAlias

from evaltrail.domain.scoring.evaluation import OUTCOMES, Outcome, worst
from evaltrail.engine.analysis.comparing.case_values import CaseValues
from evaltrail.engine.analysis.comparing.sides import Side
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import comparing

Outcomes: TypeAlias = tuple[Outcome | None, ...]
"""A case's outcome in each iteration, in order. An iteration that isn't scored has None."""


@dataclass(frozen=True)
class SideResults:
    """The cases of one side that have a scored trial, as parallel lists in the run's order."""

    places: list[int]
    ids: list[str]
    """The cases' ids. For an imported run, these are the ids in the log that it was exported from."""
    outcomes: list[Outcomes]

    def worst_outcomes(self) -> list[Outcome]:
        """Return each case's outcome as the run's totals count it, which is that of its worst iteration."""
        distinct = {each: worst(filter(None, each)) for each in set(self.outcomes)}
        return list(map(distinct.__getitem__, self.outcomes))


@dataclass(frozen=True)
class Pairing:
    """The paired and unpaired cases of two sides, each given by its index in its side's `SideResults`."""

    first: SideResults
    second: SideResults
    pairs: list[tuple[int, int]]
    """The two indexes of each case that both sides scored in the same iteration, in the second side's order."""
    only_first: list[int]
    only_second: list[int]
    values: CaseValues

    @property
    def results(self) -> tuple[SideResults, SideResults]:
        return self.first, self.second

    def places(self, side: int, pairs: Iterable[tuple[int, int]]) -> list[int]:
        places = self.results[side].places
        return [places[pair[side]] for pair in pairs]

    def swapped(self) -> "Pairing":
        pairs = sorted(((b, a) for a, b in self.pairs), key=itemgetter(1))
        return Pairing(self.second, self.first, pairs, self.only_second, self.only_first, self.values.swapped())


class SharedOutcomes(NamedTuple):
    """A case's outcome on each side, over the iterations (counted from 1) that both sides scored."""

    first: Outcome
    second: Outcome
    iterations: tuple[int, ...]


def shared_outcomes(first: Outcomes, second: Outcomes) -> SharedOutcomes:
    """Return a case's worst outcome on each side. For fairness, only the iterations that both sides scored count."""
    both = [(at, old, new) for at, (old, new) in enumerate(zip(first, second, strict=False), 1) if old and new]
    return SharedOutcomes(
        worst(each[1] for each in both), worst(each[2] for each in both), tuple(each[0] for each in both)
    )


def read_results(log: Log, side: Side) -> SideResults:
    with log.reading():
        places, iterations, ranks = comparing.ranks(log, side.run, side.target.id)
        ids = comparing.case_ids(log, side.run, side.target.id)
    if side.run.iterations == 1:  # This shortcut is kept for the speed goal of slices on 100,000 cases.
        single: list[Outcomes] = [(outcome,) for outcome in OUTCOMES]
        return SideResults(places, ids, list(map(single.__getitem__, ranks)))
    by_place: dict[int, list[Outcome | None]] = {place: [None] * side.run.iterations for place in dict.fromkeys(places)}
    for place, iteration, rank in zip(places, iterations, ranks, strict=True):
        by_place[place][iteration - 1] = OUTCOMES[rank]
    distinct: dict[Outcomes, Outcomes] = {}  # Cases with equal outcomes share one tuple.
    outcomes = [distinct.setdefault(each, each) for each in map(tuple, by_place.values())]
    return SideResults(list(by_place), list(dict.fromkeys(ids)), outcomes)


def pair_cases(log: Log, first: Side, second: Side) -> Pairing:
    with log.reading():
        return pair_results(log, CaseValues(log, first, second), read_results(log, first), read_results(log, second))


def pair_results(log: Log, values: CaseValues, old: SideResults, new: SideResults) -> Pairing:
    """Pair two sides' cases by id, then by name if the suites differ. Removed and added cases pair by equal inputs."""
    first, second = values.sides
    left = dict(zip(old.ids, range(len(old.ids)), strict=True))
    partners = [left.pop(id, None) for id in new.ids]
    if left and None in partners and first.suite.id != second.suite.id:
        names = comparing.case_names(log, first.run)
        by_name = {names[id]: index for id, index in left.items() if id in names}
        names = comparing.case_names(log, second.run)
        partners = [
            by_name.get(names[id]) if partner is None and id in names else partner
            for id, partner in zip(new.ids, partners, strict=True)
        ]
    pairs = [(partner, index) for index, partner in enumerate(partners) if partner is not None]
    if len(pairs) < min(len(old.ids), len(new.ids)):
        removed, added = (
            values.absent(side, {index: results.ids[index] for index in _unpaired(results, pairs, side)})
            for side, results in enumerate((old, new))
        )
        pairs = sorted([*pairs, *values.pair_by_inputs(removed, added)], key=itemgetter(1))
    if first.run.iterations > 1 or second.run.iterations > 1:
        pairs = [(a, b) for a, b in pairs if shared_outcomes(old.outcomes[a], new.outcomes[b]).iterations]
    return Pairing(old, new, pairs, _unpaired(old, pairs, 0), _unpaired(new, pairs, 1), values)


def _unpaired(results: SideResults, pairs: list[tuple[int, int]], side: int) -> list[int]:
    if len(pairs) == len(results.ids):
        return []
    return sorted(set(range(len(results.ids))).difference(pair[side] for pair in pairs))
