"""Ranks the targets of one run, and tests which of them are significantly behind the leader."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import combinations
from typing import Literal, NamedTuple

from evaltrail.domain.results.summary import TargetSummary
from evaltrail.domain.stats.paired import mcnemar, verdict_of
from evaltrail.domain.text.jsontext import Json


class Entrant(NamedTuple):
    summary: TargetSummary
    passed: int
    missed: int
    """A bit set of the cases that the target failed or erred on. `passed` is a bit set of those that it passed."""
    cost: float | None = None


@dataclass(frozen=True)
class Standing:
    place: int | None
    """The target's rank, counting from 1, or None if it has no pass rate or mean to rank by. Ties share a rank."""
    target: str
    value: float | None
    """The target's pass rate, or its mean of the ranking's metric. `low` and `high` bound the 95% interval."""
    low: float | None
    high: float | None
    cost: float | None
    """The cost of the target's own calls in US dollars, including calls whose outputs were reused."""
    verdict: Literal["leader", "better", "worse", "inconclusive"] | None = None
    """How this target compares with the top-ranked one, or None if no significance test was made."""
    regressed: int | None = None
    improved: int | None = None
    p_value: float | None = None
    adjusted_p_value: float | None = None


@dataclass(frozen=True)
class Ranking:
    standings: list[Standing]
    metric: str | None = None
    """The metric by which the targets are ranked if none has a pass rate."""
    pairs: int = 0
    """The number of pairs of targets that were tested. The adjusted p-values correct for this many tests."""

    def as_json(self) -> Json:
        return asdict(self)


def holm(p_values: Sequence[float]) -> list[float]:
    """Return Holm-adjusted p-values in the order given. They bound the family-wise error under any dependence."""
    adjusted, highest = [1.0] * len(p_values), 0.0
    for step, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[index] = highest = max(highest, min(1.0, (len(p_values) - step) * p_values[index]))
    return adjusted


def rank(entrants: Sequence[Entrant]) -> Ranking:
    """Rank targets by pass rate, or by a metric if none has a pass rate. P-values are Holm-adjusted for all pairs."""
    rated = sorted((each for each in entrants if each.passed | each.missed), key=lambda e: -(e.summary.pass_rate or 0))
    if not rated:
        return _by_metric(entrants)
    p_values = [mcnemar(*_disagreements(first, second)) for first, second in combinations(rated, 2)]
    adjusted, rates = holm(p_values), [each.summary.pass_rate for each in rated]
    standings = []
    for index, each in enumerate(rated):
        summary, leader = each.summary, rated[0]
        own = rates.index(summary.pass_rate) + 1, summary.name, summary.pass_rate, summary.low, summary.high, each.cost
        if not index:
            standings.append(Standing(*own, "leader"))
        elif (each.passed | each.missed) & (leader.passed | leader.missed):
            # The leader's pairs come first among the combinations.
            (regressed, improved), p_value = _disagreements(leader, each), adjusted[index - 1]
            verdict = verdict_of(improved - regressed, p_value)
            standings.append(Standing(*own, verdict, regressed, improved, p_values[index - 1], p_value))
        else:
            standings.append(Standing(*own))
    return Ranking(standings + [_unplaced(each) for each in entrants if each not in rated], pairs=len(p_values))


def _disagreements(first: Entrant, second: Entrant) -> tuple[int, int]:
    return (first.passed & second.missed).bit_count(), (first.missed & second.passed).bit_count()


def _unplaced(entrant: Entrant) -> Standing:
    return Standing(place=None, target=entrant.summary.name, value=None, low=None, high=None, cost=entrant.cost)


def _by_metric(entrants: Sequence[Entrant]) -> Ranking:
    """Rank targets by the first metric that has values and whose objective is `maximize` or `minimize`."""
    signs = {"maximize": -1, "minimize": 1}
    directed = (
        (name, signs[metric.objective])
        for each in entrants
        for name, metric in each.summary.metrics.items()
        if metric.objective in signs and metric.mean is not None
    )
    name, sign = next(directed, ("", 0))
    measured = [(each, found) for each in entrants if (found := each.summary.metrics.get(name)) and found.scored]
    measured.sort(key=lambda pair: sign * (pair[1].mean or 0))
    means = [metric.mean for _, metric in measured]
    standings = [
        Standing(means.index(metric.mean) + 1, each.summary.name, metric.mean, metric.low, metric.high, each.cost)
        for each, metric in measured
    ]
    placed = {standing.target for standing in standings}
    return Ranking(standings + [_unplaced(each) for each in entrants if each.summary.name not in placed], name or None)
