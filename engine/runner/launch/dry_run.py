"""`run start --dry-run`: makes all the checks of a run in a transaction that is rolled back, and counts its calls."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import cast

from evaltrail.domain.events.runs import RunStarted, TrialExecuted
from evaltrail.domain.scoring.scorer import Scorer
from evaltrail.domain.suite.checks import is_check
from evaltrail.domain.suite.model import Case, Suite
from evaltrail.domain.suite.paths import Scope
from evaltrail.engine.calls.run_loop import open_run_loop
from evaltrail.engine.editing.editor import Editor
from evaltrail.engine.project.project import Project
from evaltrail.engine.results.unread_columns import unread_column_warnings
from evaltrail.engine.runner.baseline.choosing import resolve_baseline, with_baseline
from evaltrail.engine.runner.baseline.stopping_options import with_stopping
from evaltrail.engine.runner.cost.baseline_estimate import baseline_forecasts
from evaltrail.engine.runner.cost.conversation_calls import ConversationCalls
from evaltrail.engine.runner.cost.estimate import Estimate, Forecast
from evaltrail.engine.runner.cost.forecasting import Count, EarlierRun, Forecaster, judge_key
from evaltrail.engine.runner.launch.checks import with_checks
from evaltrail.engine.runner.launch.preflight import attempt_warnings, start_warnings
from evaltrail.engine.runner.launch.run_started import GitState
from evaltrail.engine.runner.launch.start import choose_targets, plan_run, planned_cases, planned_run
from evaltrail.engine.runner.options import RunOptions
from evaltrail.engine.runner.pipeline.opening import open_pipelines
from evaltrail.engine.runner.pipeline.reuse import Reuse
from evaltrail.engine.runner.pipeline.target_pipeline import TargetPipeline, Trial
from evaltrail.engine.suitefile.planning import retry_if_stale
from evaltrail.eventstore import operation_kinds
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import runs, suites

_SAMPLE = 200
"""The most cases whose prompts a dry run measures to estimate the cost. They are spread evenly over its cases."""
_EARLIER_RUNS = 20
_AT_MOST = "The estimate is for all the cases. A run that is decided early makes fewer calls."


def estimate_run(project: Project, suite: str, options: RunOptions, *, force: bool = False) -> Estimate:
    options = RunOptions.parse(options.model_dump())

    def attempt() -> Estimate:
        with plan_run(project, suite, force=force) as plan:
            chosen = choose_targets(project, plan.suite, options)
            timeout, concurrency = options.timeout, options.concurrency
            with open_run_loop(project, chosen.suite, timeout=timeout, concurrency=concurrency) as run_loop:
                pipelines = run_loop.submit(open_pipelines(chosen.targets, run_loop.services)).result()
                with project.writing(dry_run=True) as log:
                    importer = Editor(log, "run import", project.actor, None)
                    baseline = resolve_baseline(project, options.baseline, importer)
                    editor = Editor(log, operation_kinds.APPLY, project.actor, None)
                    applied = plan.apply(editor)
                    at_start = start_warnings(pipelines, run_loop.services, concurrency)
                    warnings = tuple(dict.fromkeys((*editor.finish().warnings, *chosen.warnings, *at_start)))
                    run, of_cases = planned_run(project, applied, chosen, pipelines, options, GitState(None, {}))
                    run = with_checks(log, run, run_loop, pipelines)
                    run = with_baseline(log, run, baseline, accept_changes=options.accept_changes)
                    run, of_stopping = with_stopping(project, run, options)
                    varied = suites.of_run(log, run)
                    warnings += (*of_cases, *of_stopping, *([_AT_MOST] if run.margin else []))
                    warnings += (*unread_column_warnings(log, varied, run), *attempt_warnings(log, varied, run))
                    return replace(_estimate(project, varied, pipelines, run), warnings=warnings)

    return retry_if_stale(attempt)


def _estimate(project: Project, suite: Suite, pipelines: Sequence[TargetPipeline], run: RunStarted) -> Estimate:
    log, total = project.log, run.case_count
    sample: list[Case] = []
    calls: Counter[tuple[str, str | None, bool]] = Counter()
    checks: dict[tuple[str, str], tuple[Scorer, Scope]] = {}
    """The first check that asks each model in each group, with its case, by target id and `judge_key`."""
    conversations = {each.target.id: ConversationCalls() for each in pipelines if each.target.conversation}
    reuse = Reuse(project, run, pipelines) if run.reuse else None
    columns, step = suite.columns_by_id(), math.ceil(total / _SAMPLE)
    for place, case in enumerate(planned_cases(log, run)):
        if place % step == 0:
            sample.append(case)
        for pipeline in (each.for_case(case) for each in pipelines):
            for iteration in range(1, run.iterations + 1) if reuse else (1,):
                trial, scope = Trial("", "", place, case, pipeline, iteration), Scope(columns, case.values)
                for judge, reused in _calls(trial, scope, reuse):
                    key = judge_key(judge.evaluator) if judge else None
                    if judge and key and is_check(judge.evaluator.id):
                        checks.setdefault((pipeline.target.id, key), (judge, scope))
                    calls[pipeline.target.id, key, reused] += (times := 1 if reuse else run.iterations)
                    if pipeline.target.id in conversations and not (judge or reused):
                        conversations[pipeline.target.id].add(pipeline.target, scope, times)
    earlier = list(_earlier(log, suite))
    forecasters = {pipeline.target.id: Forecaster(suite, pipeline, sample, earlier) for pipeline in pipelines}
    forecasts: list[Forecast] = []
    for pipeline in pipelines:
        id = pipeline.target.id
        forecasts += _forecasts(forecasters[id], pipeline, calls, checks, conversations.get(id))
    forecasts += baseline_forecasts(project, run, forecasters)
    return Estimate(suite.name, total, total * len(pipelines) * run.iterations, forecasts, run.max_cost)


def _calls(trial: Trial, scope: Scope, reuse: Reuse | None) -> Iterator[tuple[Scorer | None, bool]]:
    """Yield a pair for each call that a trial needs: the judge (None for the target), and True if it is reused."""
    pipeline, executed = trial.pipeline, None
    if pipeline.calls_out:
        executed = reuse.execution(trial) if reuse else None
        yield None, executed is not None
    elif pipeline.judges and not pipeline.caller.fingerprint:  # A target that has code would have to run it.
        executed = _recorded(trial)
    for judge in pipeline.judges:
        scorer = judge.scorer
        if not executed or (scorer.transforms_by_code and not executed.erred):  # A dry run calls no code.
            if scorer.may_apply(scope):
                yield scorer, False
        elif not executed.erred and scorer.read(pipeline.scope(trial, executed)) is not None:
            yield scorer, bool(reuse and reuse.judgement(judge, trial, executed))


def _recorded(trial: Trial) -> TrialExecuted:
    """Execute a trial whose target makes no call, such as `recorded`. It never waits, so it needs no event loop."""
    try:
        trial.pipeline.call(trial).send(None)
    except StopIteration as done:
        return cast(TrialExecuted, done.value)
    raise AssertionError("A target that makes no call has waited.")


def _forecasts(
    forecaster: Forecaster,
    pipeline: TargetPipeline,
    calls: Counter[tuple[str, str | None, bool]],
    checks: Mapping[tuple[str, str], tuple[Scorer, Scope]],
    conversations: ConversationCalls | None,
) -> Iterable[Forecast]:
    def count(judge: str | None) -> Count:
        return Count(calls[pipeline.target.id, judge, False], calls[pipeline.target.id, judge, True])

    if conversations:
        yield from forecaster.of_conversations(count(None), conversations)
    elif pipeline.calls_out:
        yield forecaster.of_target(count(None))
    for judge in pipeline.judges:
        yield forecaster.of_judge(judge.scorer, count(judge_key(judge.scorer.evaluator)))
    for (target, key), (check, case) in checks.items():
        if target == pipeline.target.id:
            yield forecaster.of_judge(check, count(key), [case])


def _earlier(log: Log, suite: Suite) -> Iterator[EarlierRun]:
    for started in (record.started for record in runs.newest_first(log, suite.id, limit=_EARLIER_RUNS)):
        yield EarlierRun(started.number, suites.of_run(log, started), runs.tallies(log, started))
