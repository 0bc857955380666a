"""Compares each metric that two sides share, over the cases that have a value on both."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import Literal, TypeAlias

from evaltrail.domain.results.tally import Tally
from evaltrail.domain.scoring.outcomes import Objectives
from evaltrail.domain.stats.paired import Verdict, mean_shift, share_shift, verdict_of
from evaltrail.domain.suite.checks import group_of, is_check
from evaltrail.domain.suite.model import Evaluator
from evaltrail.domain.suite.objectives import Direction
from evaltrail.engine.analysis.comparing.pairing import Pairing, SideResults
from evaltrail.engine.analysis.comparing.sides import Side, pair_parts
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import comparing, runs

_Column: TypeAlias = list[float | None]
"""One metric's value in each scored trial of a side."""
_TRIALS_AT_ONCE = 2000


@dataclass(frozen=True)
class MetricComparison:
    """One metric's mean on each side, with the difference, its 95% interval and a verdict."""

    paired: int
    """The number of cases that have a value on both sides. The means cover only these cases."""
    first: float | None
    second: float | None
    delta: float | None
    low: float | None
    high: float | None
    p_value: float
    verdict: Verdict | Literal["changed"]
    """The metric's verdict. It is `changed` if a significant change has no good direction or its evaluator changed."""
    direction: Direction | None
    boolean: bool


def compare_metrics(
    log: Log, first: Side, second: Side, pairing: Pairing
) -> tuple[dict[str, MetricComparison], list[str]]:
    """Compare each shared metric, keyed by its name on the second side. Also list the metrics only one side has."""
    old_tally, new_tally = (runs.tallies(log, side.run)[side.target.id] for side in (first, second))
    common = [
        (old, new, name)
        for old, new in pair_parts(_scorers(first), _scorers(second))
        for name in _metric_names(new_tally, new)
        if name in _metric_names(old_tally, old)
    ]
    old_keys, new_keys = [(old.id, name) for old, _, name in common], [(new.id, name) for _, new, name in common]
    unpaired = [
        f"{evaluator.name}.{name}"
        for side, tally, keys in ((first, old_tally, old_keys), (second, new_tally, new_keys))
        for evaluator in _scorers(side)
        for name in _metric_names(tally, evaluator)
        if (evaluator.id, name) not in keys
    ]
    olds, news = _columns(log, first, pairing.first, old_keys), _columns(log, second, pairing.second, new_keys)
    # With one iteration no means are needed, and skipping them is worth 15% of `run compare` on 50,000 cases.
    trials = _shared_trials(pairing) if common and max(first.run.iterations, second.run.iterations) > 1 else None
    compared = {}
    for (old, new, name), before, after in zip(common, olds, news, strict=True):
        both = old_tally.metrics[old.id][name], new_tally.metrics[new.id][name]
        boolean = all(sums.booleans == sums.count for sums in both)
        objective = Objectives(new).of(name, boolean=boolean)
        values = _paired_values(pairing.pairs, before, after) if trials is None else _case_means(trials, before, after)
        compared[f"{new.name}.{name}"] = _compare_values(*values, boolean, objective.direction if objective else None)
    return compared, list(dict.fromkeys(unpaired))


def _scorers(side: Side) -> list[Evaluator]:
    """Return the side's evaluators, and one that stands for each group of checks."""
    return [*side.evaluators, *(group.evaluators()[0] for group in side.suite.check_groups)]


def _metric_names(tally: Tally, evaluator: Evaluator) -> list[str]:
    return [name for name, sums in tally.metrics.get(evaluator.id, {}).items() if sums.count]


def _columns(log: Log, side: Side, results: SideResults, keys: Sequence[tuple[str, str]]) -> list[_Column]:
    columns: list[_Column] = [[] for _ in keys]
    step = max(_TRIALS_AT_ONCE // side.run.iterations, 1)
    for start in range(0, len(results.places) if keys else 0, step):
        places = results.places[start : start + step]
        distinct, trials = comparing.metrics(log, side.run, side.target.id, places[0], places[-1])
        for column, (evaluator, name) in zip(columns, keys, strict=True):
            values = [_value(metrics, evaluator, name) for metrics in distinct]
            column += [values[index] for index in trials]
    return columns


def _value(metrics: dict[str, dict[str, float]], evaluator: str, name: str) -> float | None:
    """Return a trial's value of a metric. For a group of checks, that is the mean of the case's checks in it."""
    if not is_check(evaluator):
        return metrics.get(evaluator, {}).get(name)
    values = [own[name] for id, own in metrics.items() if group_of(id) == evaluator and name in own]
    return math.fsum(values) / len(values) if values else None


def _shared_trials(pairing: Pairing) -> list[list[tuple[int, int]]]:
    """For each paired case, return a (first side, second side) pair of trial indexes per iteration that both scored."""
    olds, news = map(_trial_indexes, pairing.results)
    return [
        [(old, new) for old, new in zip(olds[a], news[b], strict=False) if old is not None and new is not None]
        for a, b in pairing.pairs
    ]


def _trial_indexes(results: SideResults) -> list[list[int | None]]:
    """For each case and iteration, return the trial's index among the side's scored trials, or None if it isn't one."""
    indexes = count()
    return [[next(indexes) if outcome else None for outcome in outcomes] for outcomes in results.outcomes]


def _paired_values(
    pairs: Sequence[tuple[int, int]], before: _Column, after: _Column
) -> tuple[list[float], list[float]]:
    olds = [old for a, b in pairs if (old := before[a]) is not None and after[b] is not None]
    return olds, [new for a, b in pairs if (new := after[b]) is not None and before[a] is not None]


def _case_means(cases: list[list[tuple[int, int]]], before: _Column, after: _Column) -> tuple[list[float], list[float]]:
    old_means, new_means = [], []
    for trials in cases:
        olds, news = _paired_values(trials, before, after)
        if olds:
            old_means.append(math.fsum(olds) / len(olds))
            new_means.append(math.fsum(news) / len(news))
    return old_means, new_means


def _compare_values(
    olds: list[float], news: list[float], boolean: bool, direction: Direction | None
) -> MetricComparison:
    differences = list(map(operator.sub, news, olds))
    shift = share_shift(differences) if boolean else mean_shift(differences)
    verdict = verdict_of(shift.delta, shift.p_value, direction or "maximize")
    return MetricComparison(
        paired=len(olds),
        first=math.fsum(olds) / len(olds) if olds else None,
        second=math.fsum(news) / len(news) if news else None,
        **vars(shift),
        verdict=verdict if direction or verdict == "inconclusive" else "changed",
        direction=direction,
        boolean=boolean,
    )
