"""Builds a `Trend`: each target's figure in each whole run, with its commit, its message and the test's changes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from evaltrail.domain.errors import Refused, unknown
from evaltrail.domain.results.summary import measure, summarize
from evaltrail.domain.results.trend import Trend, TrendPoint
from evaltrail.domain.suite.measures import MEASURES, OVERALL_FIGURES
from evaltrail.domain.text.wording import listed
from evaltrail.engine.analysis.comparing.sides import Side
from evaltrail.engine.analysis.explaining.setting_changes import SideCache
from evaltrail.engine.analysis.trends.messages import RunMessages
from evaltrail.engine.analysis.trends.suite_changes import suite_changes
from evaltrail.engine.analysis.trends.whole_runs import latest_names, whole_runs
from evaltrail.engine.project.ids import to_seconds
from evaltrail.engine.project.project import Project
from evaltrail.engine.results.classification import stored_figures
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import runs, suites

_PASS_RATE = "pass_rate"


class _Step(NamedTuple):
    target: str
    side: Side
    previous: Side | None


class _Figure(NamedTuple):
    value: float | None = None
    low: float | None = None
    high: float | None = None
    cases: int = 0
    is_rate: bool = True


def read_trend(
    project: Project,
    suite: str,
    *,
    metric: str | None = None,
    target: str | None = None,
    limit: int | None = None,
    until: int | None = None,
    changes: bool = True,
) -> Trend:
    """Read the trend of the suite with this id. `until` is the number of the last run to take."""
    if limit is not None and limit < 1:
        raise Refused(f"The limit is {limit}, and must be at least 1.", "Leave it out for all runs.")
    with (log := project.log).reading():
        whole, now = whole_runs(log, suite, until), suites.existing(log, suite)
        if target is not None and target not in whole.targets:
            raise unknown("target", target, whole.targets)
        steps = _steps([(name, side) for name, side in whole.sides if target in (None, name)])
        numbers = list(dict.fromkeys(step.side.run.number for step in steps))
        shown = set(numbers[-limit:] if limit else numbers)
        names = latest_names([now.evaluators, *(side.suite.evaluators for _, side in reversed(whole.sides))])
        steps = [step for step in steps if step.side.run.number in shown]
        figures = [_figures(log, step.side, names) for step in steps]
        metrics = list(dict.fromkeys(name for each in reversed(figures) for name in each if name != _PASS_RATE))
        metrics.sort(key=lambda name: name in MEASURES)
        chosen = _PASS_RATE if metric is None else _find_metric(metric, metrics) if steps else metric
        values = [each.get(chosen, _Figure()) for each in figures]
        points = list(map(_point, steps, values))
        if changes:
            points = _with_changes(project, steps, points)
    return Trend(
        suite=now.name,
        metric=None if chosen == _PASS_RATE else chosen,
        points=tuple(points),
        is_rate=all(each.is_rate for each in values if each.value is not None),
        metrics=tuple(metrics),
        left_out=whole.left_out,
        earlier=len(numbers) - len(shown),
    )


def _steps(sides: Sequence[tuple[str, Side]]) -> list[_Step]:
    last: dict[str, Side] = {}
    steps = []
    for name, side in sides:
        steps.append(_Step(name, side, last.get(name)))
        last[name] = side
    return steps


def _figures(log: Log, side: Side, names: Mapping[str, str]) -> dict[str, _Figure]:
    """Return all figures of one side, with its evaluators under their latest names so that a rename splits no line."""
    suite = replace(side.suite, evaluators=tuple(replace(each, name=names[each.id]) for each in side.suite.evaluators))
    tally = runs.tallies(log, side.run)[side.target.id]
    # A reused output counts at what it first cost, as it does for the gate.
    summary = replace(summarize(suite, side.target, tally), usage=tally.including_reused().spent())
    metrics = summary.metrics.items()
    found = {name: _Figure(each.mean, each.low, each.high, each.scored, each.boolean) for name, each in metrics}
    for id, stored in stored_figures(side.record.ended, side.target.id).items():
        for name in OVERALL_FIGURES:
            low, high = getattr(stored.overall, f"{name}_interval") or (None, None)
            found[f"{names.get(id, id)}.{name}"] = _Figure(getattr(stored.overall, name), low, high, summary.cases)
    measures = {name: value for name in MEASURES if (value := measure(summary, name)) is not None}
    found |= {name: _Figure(value, cases=summary.cases, is_rate=False) for name, value in measures.items()}
    return found | {_PASS_RATE: _Figure(summary.pass_rate, summary.low, summary.high, summary.cases - summary.unscored)}


def _find_metric(typed: str, metrics: Collection[str]) -> str:
    """Return the full name of a metric. Its own name or its evaluator's is enough, if only one metric has that."""
    if typed in metrics:
        return typed
    if (name := typed.strip().casefold()).replace(" ", "_").replace("-", "_") == _PASS_RATE:
        return _PASS_RATE
    found = [each for each in metrics if name in (each.casefold(), *each.casefold().rsplit(".", 1))]
    if len(found) > 1:
        raise Refused(f"Several metrics are called {typed!r}.", f"Choose from {listed(found, 20)}.")
    if not found:
        raise unknown("metric", typed, metrics)
    return found[0]


def _point(step: _Step, figure: _Figure) -> TrendPoint:
    run = step.side.run
    return TrendPoint(
        run.number,
        step.target,
        figure.value,
        figure.low,
        figure.high,
        figure.cases,
        to_seconds(run.time),
        step.side.target.name,
        previous=step.previous.run.number if step.previous else None,
        commit=run.commit,
        uncommitted=bool(run.uncommitted),
        imported=bool(step.side.record.copied),
    )


def _with_changes(project: Project, steps: Sequence[_Step], points: Sequence[TrendPoint]) -> list[TrendPoint]:
    log, found = project.log, []
    messages, shared = RunMessages(project, [step.side.record for step in steps]), SideCache(log)
    for (_, side, previous), point in zip(steps, points, strict=True):
        parent = runs.by_id(log, side.run.parent) if side.run.parent else None
        message = messages.of(side.record, previous.record if previous else None)
        point = replace(point, message=message, rescores=parent.started.number if parent else None)
        if previous:
            made = suite_changes(log, previous, side, shared)
            changes = (*made.rules, *made.cases)
            point = replace(point, rules_changed=bool(made.rules), cases_changed=bool(made.cases), changes=changes)
        found.append(point)
    return found
