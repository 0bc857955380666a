"""`run resume`: finishes a run's remaining calls and scoring, using the suite as it was when the run started."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from evaltrail.domain.errors import Refused
from evaltrail.domain.events.runs import RunResumed, RunStarted, TrialExecuted
from evaltrail.domain.history.redacted_cases import ERASED
from evaltrail.domain.results.fingerprints import code_difference
from evaltrail.engine.calls.run_loop import open_run_loop
from evaltrail.engine.calls.workers.signature import advising_callers
from evaltrail.engine.editing.editor import Editor, editing
from evaltrail.engine.export.outputs.adding import add_to_output
from evaltrail.engine.project.ids import new_id, now
from evaltrail.engine.project.project import Project
from evaltrail.engine.project.run_locks import holding_run_lock, is_running
from evaltrail.engine.project.run_refs import RunRef, find_run
from evaltrail.engine.results.run_view import RunView, view_run
from evaltrail.engine.runner.cost.budget import check_left, check_priced
from evaltrail.engine.runner.launch.checks import checked_cases, open_checks
from evaltrail.engine.runner.launch.start import planned_trials, run_pipelines
from evaltrail.engine.runner.launch.supervisor import Supervisor
from evaltrail.engine.runner.options import ResumeOptions
from evaltrail.engine.runner.pipeline.opening import open_scoring_pipelines
from evaltrail.engine.runner.pipeline.target_pipeline import TargetPipeline, Trial
from evaltrail.eventstore import operation_kinds
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import resuming, runs, suites
from evaltrail.eventstore.queries.resuming import ResumableExecution
from evaltrail.eventstore.queries.runs import RunRecord

if TYPE_CHECKING:
    from evaltrail.engine.calls.callables.host import Host


def resume_run(
    project: Project,
    run: RunRef,
    options: ResumeOptions,
    *,
    message: str | None,
    on_progress: Callable[[RunView], None] | None,
    host: "Host | None" = None,
) -> RunView:
    options = ResumeOptions.parse(options.model_dump())
    record = _resumable(project, run)
    started, last = record.started, record.resumed or record.started
    complete = record.is_completed
    if complete and not (options.errors and resuming.has_errors(project.log, started)):
        return _finish_output(project, record, message)
    suite = suites.of_run(project.log, started)
    targets = [next(target for target in suite.targets if target.id == id) for id in started.targets]
    concurrency, timeout = options.concurrency or last.concurrency, options.timeout or last.timeout
    limit = None if options.no_max_cost else options.max_cost or last.max_cost
    if limit is not None:
        check_priced(suite, targets, pinned=True, rescoring=bool(started.parent))
        check_left(started.number, view_run(project, record).targets, suite, limit)
    actor = project.actor
    retry_errors = options.errors or (record.ended and record.ended.retry_errors)
    earlier_errors = resuming.failed_calls(project.log, started) if retry_errors or record.retrying else 0
    with ExitStack() as held, advising_callers(f"resume={started.number}{', errors=True' if options.errors else ''}"):
        run_loop = held.enter_context(
            open_run_loop(
                project, suite, timeout=timeout, concurrency=concurrency, earlier_errors=earlier_errors, host=host
            )
        )
        if started.parent and options.cluster is not None:
            raise Refused(f"Run {started.number} is a rescoring, which runs on this machine alone.", field="cluster")
        if started.parent:
            pipelines = run_loop.submit(open_scoring_pipelines(targets, run_loop.services)).result()
        else:
            pipelines = held.enter_context(run_pipelines(project, run_loop, targets, options.cluster))
        if started.check_groups:
            open_checks(checked_cases(project.log, started, pipelines), run_loop, pipelines)
        # A run changes hands only under the log's write lock, so of two resumes at once, one is refused.
        with project.writing() as log:
            _resumable(project, started.stream)
            _check_code(log, started, pipelines)
            scored = sum(tally.finished for tally in runs.tallies(log, started).values())
            editor = Editor(log, operation_kinds.RUN_RESUME, actor, message)
            resumed = RunResumed(
                started.stream,
                time=now(),
                scored=scored,
                concurrency=concurrency,
                timeout=timeout,
                errors=retry_errors or None,
                max_cost=limit,
            )
            editor.append([resumed])
            held.enter_context(holding_run_lock(project, started.stream))
        supervisor = Supervisor(project, started.stream, run_loop, on_progress=on_progress, operation=editor.operation)
        remaining = partial(_remaining, project, find_run(project.log, started.stream), pipelines)
        # A run that has had its answer is resumed in order to run the rest of its cases.
        if started.margin and not runs.has_had_verdict(project.log, started):
            return supervisor.run_until_decided(pipelines, remaining)
        return supervisor.run(pipelines, remaining())


def _resumable(project: Project, run: RunRef) -> RunRecord:
    record = find_run(project.log, run)
    number = record.started.number
    if record.copied:
        raise Refused(f"Run {number} was imported, so it can't be resumed here.", "Resume it where it was made.")
    if is_running(project, record.started.stream):
        raise Refused(
            f"Run {number} is still going.",
            f"`evaltrail run show {number}` says how far it has come.",
            tui_hint="Its page shows how far it has come.",
        )
    return record


def _finish_output(project: Project, record: RunRecord, message: str | None) -> RunView:
    """Append a completed run to its suite's output file or table, unless it was appended successfully before."""
    started = record.started
    suite = suites.of_run(project.log, started)
    if suite.output and (not record.output or record.output.error):
        tried, _ = add_to_output(project, started.stream, suite)
        if tried != record.output:
            with editing(project, operation_kinds.RUN_OUTPUT, message) as editor:
                editor.append([tried])
    return view_run(project, find_run(project.log, started.stream))


def _check_code(log: Log, run: RunStarted, pipelines: Sequence[TargetPipeline]) -> None:
    for pipeline in pipelines:
        code, name = pipeline.caller.fingerprint, pipeline.target.name
        earlier = code and resuming.fingerprint(log, run, pipeline.target.id)
        # Whoever resumes a callable vouches for its unseen state, as they do for a service's.
        difference = code_difference(earlier, code) if code and earlier else None
        if difference == "code":
            raise Refused(
                f"The code of the target {name!r} has changed since run {run.number} called it.",
                "One run tests one version. Put the code back, or start a new run.",
            )
        if difference == "values":
            raise Refused(
                f"A value that the target {name!r} uses has changed since run {run.number} began.",
                "One run tests one version. Set its variables and objects up as they were, or start a new run.",
            )


def _remaining(
    project: Project, record: RunRecord, pipelines: Sequence[TargetPipeline], places: Mapping[str, int] | None = None
) -> Iterator[Trial]:
    """Yield the trials of a resumed run that are unfinished or are to be retried, in the run's order."""
    log, started, retrying = project.log, record.started, record.retrying or 0
    logged = resuming.trial_progress(log, started, retrying)
    progress = next(logged, None)
    for trial in planned_trials(project, started, pipelines, places):
        key = trial.place, started.targets.index(trial.pipeline.target.id), trial.iteration
        while progress and progress.key < key:
            progress = next(logged, None)
        if not progress or progress.key != key:
            yield _to_execute(trial)
        elif progress.to_retry or not progress.scored:
            yield from _continued(trial, resuming.execution(log, progress.executed, retrying), scored=progress.scored)


def _continued(trial: Trial, found: ResumableExecution, *, scored: bool) -> Iterator[Trial]:
    """Yield an already executed trial, to be scored or called again. Yield nothing if erased data prevents a retry."""
    executed = found.executed
    trial = replace(trial, stream=executed.stream, attempt=executed.attempt)
    lost = _is_redacted(trial) or found.lost_content or (found.lost_trace and trial.pipeline.reads_trace)
    if not (executed.erred or lost):
        yield replace(trial, executed=executed, execution_logged=True, judged=found.judged)
    elif not scored or (executed.erred and not _is_redacted(trial)):
        yield _to_execute(replace(trial, attempt=executed.attempt + 1))


def _is_redacted(trial: Trial) -> bool:
    return trial.case.name == ERASED and not trial.case.values


def _to_execute(trial: Trial) -> Trial:
    """Return the trial unchanged or, if its case was redacted, with a failed execution so that no call is made."""
    if not _is_redacted(trial):
        return trial
    which = trial.place, trial.pipeline.target.id, trial.iteration, trial.attempt
    ids = trial.stream, trial.run, trial.case.id, new_id()
    # The error says nothing about the target, so a verdict must not count it as a regression.
    executed = TrialExecuted(*ids, *which, erred=True, outage=True, must_pass=trial.case.must_pass or None)
    return replace(trial, executed=executed)
