"""A dry run: all the checks of a run, in a transaction that is rolled back, and a count of its calls."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import cast

from evaltrail.domain.events.runs import RunStarted, TrialExecuted
from evaltrail.domain.suite.model import Case, Suite
from evaltrail.domain.suite.paths import Scope
from evaltrail.domain.suite.variants import with_variants
from evaltrail.engine.calls.run_loop import open_run_loop
from evaltrail.engine.editing.editor import Editor
from evaltrail.engine.project.ids import new_id, now
from evaltrail.engine.project.project import Project
from evaltrail.engine.runner.baseline.choosing import fetched, with_baseline
from evaltrail.engine.runner.cost.baseline_estimate import baseline_forecasts
from evaltrail.engine.runner.cost.estimate import Estimate, Forecast
from evaltrail.engine.runner.cost.forecasting import Count, Earlier, Forecaster
from evaltrail.engine.runner.launch.fingerprints import target_reads, with_code
from evaltrail.engine.runner.launch.start import checked_cases, checked_targets, plan_run
from evaltrail.engine.runner.options import RunOptions
from evaltrail.engine.runner.pipeline.reuse import Reuse, open_reuse
from evaltrail.engine.runner.pipeline.trial import TargetPipeline, Trial, open_pipelines
from evaltrail.engine.suitefile.planning import retry_if_stale
from evaltrail.eventstore import operation_kinds
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import cases, runs, suites

_SAMPLE = 200
"""Cases whose prompts are measured, spread evenly over the suite."""
_EARLIER_RUNS = 20


def estimate_run(project: Project, suite: str, options: RunOptions, *, force: bool = False) -> Estimate:
    options = RunOptions.parse(options.model_dump())

    def attempt() -> Estimate:
        with plan_run(project, suite, force) as plan:
            choice = checked_targets(project, plan.suite, options)
            with open_run_loop(project, choice.suite, timeout=options.timeout, concurrency=1) as run_loop:
                pipelines = run_loop.submit(open_pipelines(choice.targets, run_loop.services)).result()
                with project.writing(dry_run=True) as log:
                    baseline = fetched(project, options.baseline, Editor(log, "run import", project.actor, None))
                    editor = Editor(log, operation_kinds.APPLY, project.actor, None)
                    applied = with_variants(plan.apply(editor), choice.variants)
                    warnings = tuple(dict.fromkeys((*editor.finish().warnings, *choice.warnings)))
                    run = _planned_run(project, applied, pipelines, options)
                    run = replace(with_code(project, run, pipelines, {}), variants=choice.variants)
                    run = with_baseline(log, run, baseline, accept_changes=options.accept_changes)
                    return replace(_estimate(project, applied, pipelines, options, run), warnings=warnings)

    return retry_if_stale(attempt)


def _planned_run(
    project: Project, suite: Suite, pipelines: Sequence[TargetPipeline], options: RunOptions
) -> RunStarted:
    chosen, count = checked_cases(project.log, suite, pipelines, options)
    return RunStarted(
        new_id(),
        number=runs.next_number(project.log),
        suite=suite.id,
        position=project.log.head()[0],
        time=now(),
        targets=[pipeline.target.id for pipeline in pipelines],
        case_count=count,
        iterations=options.iterations,
        concurrency=options.concurrency,
        timeout=options.timeout,
        cases=chosen or None,
        reads=target_reads(pipelines),
    )


def _estimate(
    project: Project, suite: Suite, pipelines: Sequence[TargetPipeline], options: RunOptions, run: RunStarted
) -> Estimate:
    log, chosen, total = project.log, run.cases, run.case_count
    sample: list[Case] = []
    calls: Counter[tuple[str, str | None, bool]] = Counter()
    reuse = open_reuse(project, suite.id, log.head()[0], pipelines, options.iterations) if options.reuse else None
    columns, step = suite.columns_by_id(), -(-total // _SAMPLE)
    every = cases.by_ids(log, suite.id, chosen).values() if chosen else cases.every(log, suite.id)
    for place, case in enumerate(every):
        if place % step == 0:
            sample.append(case)
        for pipeline in pipelines:
            for iteration in range(1, options.iterations + 1) if reuse else (1,):
                trial = Trial("", "", place, case, pipeline, iteration)
                for judge, reused in _calls(trial, Scope(columns, case.values), reuse):
                    calls[pipeline.target.id, judge, reused] += 1 if reuse else options.iterations
    earlier = list(_earlier(log, suite))
    forecasters = {pipeline.target.id: Forecaster(suite, pipeline, sample, earlier) for pipeline in pipelines}
    forecasts = [
        each for pipeline in pipelines for each in _forecasts(forecasters[pipeline.target.id], pipeline, calls)
    ]
    forecasts += baseline_forecasts(project, run, forecasters)
    return Estimate(suite.name, total, total * len(pipelines) * options.iterations, forecasts, options.max_cost)


def _calls(trial: Trial, scope: Scope, reuse: Reuse | None) -> Iterator[tuple[str | None, bool]]:
    """The judge's id, or None for the target, and whether the call would be saved."""
    pipeline = trial.pipeline
    if not pipeline.calls_out and pipeline.judges:
        trial.executed = _recorded(trial)
    if reuse:
        reuse.fill(trial)
    if pipeline.calls_out:
        yield None, trial.executed is not None
    judged = {event.evaluator for event in trial.judged}
    for scorer in (judge.scorer for judge in pipeline.judges):
        if trial.executed:
            asks = not trial.executed.erred and scorer.read(pipeline.scope(trial.case, trial.executed)) is not None
        else:
            asks = scorer.may_apply(scope)
        if asks:
            yield scorer.evaluator.id, scorer.evaluator.id in judged


def _recorded(trial: Trial) -> TrialExecuted:
    """A target that calls nothing never waits, so its execution ends at the first step, with no event loop."""
    try:
        trial.pipeline.execute(trial).send(None)
    except StopIteration as done:
        return cast(TrialExecuted, done.value)
    raise AssertionError("A target that makes no call has waited.")


def _forecasts(
    forecaster: Forecaster, pipeline: TargetPipeline, calls: Counter[tuple[str, str | None, bool]]
) -> Iterable[Forecast]:
    def count(judge: str | None) -> Count:
        return Count(calls[pipeline.target.id, judge, False], calls[pipeline.target.id, judge, True])

    if pipeline.calls_out:
        yield forecaster.of_target(count(None))
    for judge in pipeline.judges:
        yield forecaster.of_judge(judge.scorer, count(judge.scorer.evaluator.id))


def _earlier(log: Log, suite: Suite) -> Iterator[Earlier]:
    for started in (record.started for record in runs.newest_first(log, suite.id, limit=_EARLIER_RUNS)):
        yield Earlier(started.number, suites.of_run(log, started), runs.tallies(log, started))
