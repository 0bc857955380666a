"""Summarizes a target's results in a run: its pass rate, its metrics' means, and whether the gate passes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain

from evaltrail.domain.results.class_gate import class_failures, is_run_figure
from evaltrail.domain.results.classification import Classifications, StoredFigures
from evaltrail.domain.results.spending import Spending
from evaltrail.domain.results.tally import Moments, Tally
from evaltrail.domain.scoring.evaluators.base import MetricSpec
from evaltrail.domain.scoring.evaluators.registry import stored_evaluator_kind
from evaltrail.domain.scoring.outcomes import Objectives
from evaltrail.domain.stats.attempts import reliability
from evaltrail.domain.stats.intervals import Interval, student, wilson
from evaltrail.domain.stats.latencies import Latency
from evaltrail.domain.suite.measures import MEASURES, k_of
from evaltrail.domain.suite.model import CheckGroup, Evaluator, Suite, Target
from evaltrail.domain.suite.objectives import Objective
from evaltrail.domain.text.wording import counted


@dataclass(frozen=True)
class MetricSummary:
    """One metric's results for a target. Counts are of cases, and `low` and `high` bound the mean's 95% interval."""

    mean: float | None
    low: float | None
    high: float | None
    scored: int
    errors: int
    skipped: int
    unusable: int
    """The number of cases that got no value because the evaluator couldn't use the output. 0 for a boolean metric."""
    boolean: bool
    objective: str
    decides: bool


@dataclass(frozen=True)
class TargetSummary:
    name: str
    cases: int
    passed: int
    failed: int
    errors: int
    unscored: int
    pass_rate: float | None
    low: float | None
    high: float | None
    metrics: dict[str, MetricSummary]
    gate: bool | None = None
    """Whether the gate passes. None if no case passed, failed or erred and the gate has no conditions to check."""
    gate_failures: tuple[str, ...] = ()
    usage: Spending | None = None
    judge_usage: Spending | None = None
    """The judges' tokens and cost, or None if no model answered. `usage` covers only the target's own calls."""
    latency: Latency | None = None
    """The latency of the target's successful calls, or None if there were none."""
    reused: int = 0
    reused_scores: int = 0
    """The number of judges' scores that were reused from earlier runs. They are not counted in `judge_usage`."""
    user_usage: Spending | None = None
    """The tokens and cost of a conversation's simulated user, or None if no model played one."""
    user_errors: int = 0
    """The number of cases in which the simulated user failed. Such a trial is an error, but not the target's."""
    pass_hat_k: list[float] = field(default_factory=list)
    """The chance that all of k attempts at a case pass, for each k from 1 to the fewest attempts of any case."""
    pass_at_k: list[float] = field(default_factory=list)
    """The chance that any of k attempts at a case passes, for the same k."""
    pass_hat_k_intervals: list[Interval] = field(default_factory=list)
    pass_at_k_intervals: list[Interval] = field(default_factory=list)
    """The 95% interval of each item of `pass_at_k`. The same holds for `pass_hat_k_intervals`."""
    gated_k: tuple[int, ...] = ()
    """Each k at which the gate has a threshold on pass^k or pass@k."""
    classification: Classifications = field(default_factory=Classifications)
    """The accuracy, F1, classes and confusion matrix of each `classification` evaluator, by its name."""

    @property
    def spendings(self) -> list[Spending]:
        """What the target, its judges and its simulated user spent, for each that reported anything."""
        return [each for each in (self.usage, self.judge_usage, self.user_usage) if each]


def summarize(
    suite: Suite,
    target: Target,
    tally: Tally,
    *,
    calls_model: bool = False,
    figures: Mapping[str, StoredFigures] | None = None,
) -> TargetSummary:
    """Summarize a target's totals. `figures` has what the run stored of its classifications, by evaluator id."""
    passed, failed, errors, unscored = (tally.outcomes.get(key, 0) for key in ("passed", "failed", "error", "unscored"))
    judged = passed + failed + errors
    evaluators = [evaluator for evaluator in suite.evaluators if evaluator.scores(target.id)]
    metrics = dict(row for evaluator in evaluators for row in _metrics(suite, evaluator, tally))
    metrics |= dict(row for group in suite.check_groups for row in _check_metrics(suite, group, tally))
    low, high = wilson(passed, judged) or (None, None)
    rate = passed / judged if judged else None
    summary = TargetSummary(
        name=target.name,
        cases=judged + unscored,
        passed=passed,
        failed=failed,
        errors=errors,
        unscored=unscored,
        pass_rate=rate,
        low=low,
        high=high,
        metrics=metrics,
        user_usage=tally.spent("user_usage"),
        user_errors=tally.user_errors,
        **vars(reliability(tally.cases_by_attempts())),
        gated_k=tuple(sorted({k for name in suite.gate.metrics if (k := k_of(name))})),
    )
    gated = {
        f"{evaluator.name}.{metric}": Objective.from_json(stored)
        for evaluator in evaluators
        for metric, stored in _gated(suite, evaluator).items()
    }
    usage, judge_usage = tally.spent(billed=calls_model), tally.spent("judge_usage")
    summary = replace(summary, usage=usage, judge_usage=judge_usage, latency=tally.latencies.summary())
    limits = {name: Objective.from_json(stored) for name, stored in suite.gate.metrics.items() if name in MEASURES}
    of_classes = [
        reasons for each in evaluators for reasons in class_failures(suite, each, (figures or {}).get(each.id)).values()
    ]
    failures = (
        *_gate_failures(suite, summary, gated, tally.must_pass_missed),
        *_measure_failures(replace(summary, usage=tally.including_reused().spent()), limits, tally.target_errors),
        *_attempt_failures(suite, summary, tally),
        *chain.from_iterable(of_classes),
    )
    gate = not failures if failures or judged or gated or limits or of_classes else None
    return replace(summary, gate=gate, gate_failures=failures, reused=tally.reused, reused_scores=tally.reused_scores)


def measure(summary: TargetSummary, name: str) -> float | None:
    """Return one of `MEASURES`, such as `latency.p95`, or None if it is unknown."""
    what, _, figure = name.partition(".")
    if what == "latency":
        return float(getattr(summary.latency, figure)) if summary.latency else None
    if not (usage := summary.usage) or usage.cost is None:
        return None
    return usage.cost / usage.replies if figure == "mean" else usage.cost


def _measure_failures(summary: TargetSummary, limits: dict[str, Objective], erred: int) -> Iterator[str]:
    for name, objective in limits.items():
        # A call that timed out has no latency, and ignoring it would make the figures look too good.
        if erred:
            yield f"{name} has {counted(erred, 'error')}"
        if (value := measure(summary, name)) is None:
            yield f"{name} is unknown, and should be {objective}"
        elif not objective.met(value):
            yield f"{name} is {objective.format_miss(value)}, and should be {objective}"


def _attempt_failures(suite: Suite, summary: TargetSummary, tally: Tally) -> Iterator[str]:
    """Check the thresholds on pass^k and pass@k. Errors are already in those figures, as failed attempts."""
    for name, stored in suite.gate.metrics.items():
        if not (k := k_of(name)):
            continue
        objective, values = Objective.from_json(stored), getattr(summary, name.partition(".")[0])
        if not values:
            yield f"no case passed or failed, and {name} should be {objective}"
        elif k > len(values):
            short = sum(count for (_, made), count in tally.cases_by_attempts().items() if made < k)
            yield f"{name} is unknown, because {counted(short, 'case')} had fewer than {k:,} attempts with an outcome"
        elif not objective.met(values[k - 1]):
            yield f"{name} is {objective.format_miss(values[k - 1], 4)}, and should be {objective}"


def _gated(suite: Suite, evaluator: Evaluator) -> dict[str, object]:
    """Return the gate's thresholds on the means of an evaluator's metrics."""
    prefix = evaluator.id + "."
    own = {key.removeprefix(prefix): stored for key, stored in suite.gate.metrics.items() if key.startswith(prefix)}
    return {metric: stored for metric, stored in own.items() if not is_run_figure(evaluator, metric)}


def _metrics(suite: Suite, evaluator: Evaluator, tally: Tally) -> Iterator[tuple[str, MetricSummary]]:
    kind = stored_evaluator_kind(evaluator.kind)
    declared = {spec.name: spec for spec in kind.metrics or ()}
    seen, lapses = tally.metrics.get(evaluator.id, {}), tally.lapses.get(evaluator.id, {})
    given = [name for name, spec in declared.items() if spec.always or name in seen]
    # User code that never gave a metric still gets a row, under the evaluator's name, so that its errors show.
    for name in dict.fromkeys([*given, *seen, *evaluator.objectives, *_gated(suite, evaluator)]) or [""]:
        sums = seen.get(name, Moments())
        spec = declared.get(name)
        if not spec or (kind.plugin and not _fits(sums, spec)):
            spec = MetricSpec(name, boolean=0 < sums.count == sums.booleans)
        objective = Objectives(evaluator).of(name, boolean=spec.boolean)
        low, high = _interval(sums, spec)
        summary = MetricSummary(
            mean=sums.mean,
            low=low,
            high=high,
            scored=sums.count,
            errors=tally.target_errors + lapses.get("error", 0),
            skipped=lapses.get("skipped", 0),
            unusable=0 if spec.boolean else lapses.get("unusable", 0),
            boolean=spec.boolean,
            objective=str(objective or ("" if kind.installed else "unknown")),
            decides=bool(objective and objective.decides),
        )
        yield f"{evaluator.name}.{name}" if name else evaluator.name, summary


def _check_metrics(suite: Suite, group: CheckGroup, tally: Tally) -> Iterator[tuple[str, MetricSummary]]:
    """Yield the metrics of a group of checks. Its checks may be of several kinds, and have different objectives."""
    rows: dict[str, MetricSummary] = {}
    for evaluator in group.evaluators():
        declared = {f"{group.name}.{spec.name}" for spec in stored_evaluator_kind(evaluator.kind).metrics or ()}
        own = _metrics(suite, evaluator, replace(tally, target_errors=0))
        rows |= {name: summary for name, summary in own if name in declared or name not in rows}
    for name, summary in rows.items():
        if name != group.name or len(rows) == 1:
            yield name, replace(summary, objective="by case", decides=True) if group.objectives is None else summary


def _fits(sums: Moments, spec: MetricSpec) -> bool:
    """False if a metric's values aren't of its declared type or range, as after an upgrade of its plug-in."""
    if sums.mean is None:
        return True
    return spec.boolean == (sums.booleans == sums.count) and Objective(at_least=spec.low, at_most=spec.high).met(
        sums.mean
    )


def _interval(sums: Moments, spec: MetricSpec) -> tuple[float | None, float | None]:
    if (mean := sums.mean) is None:
        return None, None
    found = wilson(mean * sums.count, sums.count) if spec.boolean else student(mean, sums.variance, sums.count)
    if found is None:
        return None, None
    return (
        found.low if spec.low is None else max(found.low, spec.low),
        found.high if spec.high is None else min(found.high, spec.high),
    )


def _gate_failures(suite: Suite, summary: TargetSummary, gated: dict[str, Objective], missed: int) -> Iterator[str]:
    least = suite.gate.min_pass_rate
    if least is None and not suite.gate.metrics:
        if summary.failed:
            yield f"{counted(summary.failed, 'case')} failed"
        if summary.errors:
            yield f"{counted(summary.errors, 'case')} erred"
    elif least is not None and summary.pass_rate is None:
        yield f"no case passed or failed, and the pass rate should be at least {least * 100:g}%"
    elif least is not None and summary.pass_rate is not None and not Objective(at_least=least).met(summary.pass_rate):
        rate = Objective(at_least=least * 100).format_miss(summary.pass_rate * 100, 4)
        yield f"the pass rate is {rate}%, and should be at least {least * 100:.12g}%"
    if missed:
        yield f"{counted(missed, 'must-pass case')} did not pass"
    for name, objective in gated.items():
        metric = summary.metrics[name]
        if metric.errors:
            yield f"{name} has {counted(metric.errors, 'error')}"
        if metric.unusable:
            yield f"{name} could not be measured on {counted(metric.unusable, 'output')}"
        if metric.mean is None:
            yield f"{name} has no values"
        elif not objective.met(metric.mean):
            yield f"the mean of {name} is {objective.format_miss(metric.mean, 4)}, and should be {objective}"
