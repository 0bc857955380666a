"""Earlier outputs and judges' scores, copied into a run's own trials so that the run stands alone."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from evaltrail.domain.events.runs import RunStarted, TrialEvent, TrialExecuted, TrialJudged, lapse_of
from evaltrail.domain.suite.paths import Scope
from evaltrail.engine.calls.scorers import OpenScorer
from evaltrail.engine.project.ids import new_id
from evaltrail.engine.project.project import Project
from evaltrail.engine.runner.pipeline.trial import TargetPipeline, Trial
from evaltrail.eventstore.queries import reusable, runs
from evaltrail.eventstore.queries.reusable import DigestIndex


class Reuse:
    """Answers whether a trial, or a judge, would be reused. It writes nothing, and any one thread may ask."""

    def __init__(self, project: Project, outputs: DigestIndex, judgements: DigestIndex) -> None:
        self._project = project
        self._outputs = outputs
        self._judgements = judgements

    def fill(self, trial: Trial) -> Trial:
        """The trial with its `executed` and `judged`, as far as earlier runs have them."""
        if not trial.executed and (found := self._execution(trial)):
            trial.executed, trial.unlogged = found, (found,)
        if (executed := trial.executed) and not executed.erred and trial.pipeline.judges:
            scope = trial.pipeline.scope(trial.case, executed)
            done = {event.evaluator for event in trial.judged}
            for judge in trial.pipeline.judges:
                if judge.scorer.evaluator.id not in done and (judged := self.judgement(judge, scope, executed)):
                    trial.judged += (judged,)
                    trial.unlogged += (judged,)
        return trial

    def _execution(self, trial: Trial) -> TrialExecuted | None:
        pipeline = trial.pipeline
        if not pipeline.recipe or not (digest := pipeline.inputs_digest(trial.case)):
            return None
        key = reusable.output_key(pipeline.recipe, trial.iteration, digest, pipeline.reads_trace)
        if not (position := self._outputs.position(key, trial.case.id)):
            return None
        earlier, traceless = reusable.execution_at(self._project.log, position)
        # It may have been erased since the index was made.
        if earlier.inputs_digest is None or (traceless and pipeline.reads_trace):
            return None
        return _copied(earlier, traceless, trial)

    def judgement(self, judge: OpenScorer, scope: Scope, executed: TrialExecuted) -> TrialJudged | None:
        """An earlier score of this judge for the same material, under today's objectives."""
        inputs = judge.scorer.read(scope)
        if inputs is None:
            return None
        position = self._judgements.position(judge.inputs_digest(inputs), executed.origin or executed.execution)
        earlier = reusable.judgement_at(self._project.log, position) if position else None
        if not earlier or earlier.inputs_digest is None:
            return None
        made = judge.scorer.reapply_objectives(earlier.metrics, earlier.notes or {})
        return replace(
            earlier,
            stream=executed.stream,
            run=executed.run,
            case=executed.case,
            execution=executed.execution,
            evaluator=judge.scorer.evaluator.id,
            lapse=lapse_of(made) or earlier.lapse,
            notes=made.notes or None,
            error=made.error,
            usage=None,
            origin=earlier.origin or earlier.execution,
            lenders=_lenders(earlier, executed.case, executed.lenders or ()),
        )


def _copied(earlier: TrialExecuted, traceless: bool, trial: Trial) -> TrialExecuted:
    """As this trial's execution, which cost nothing."""
    return replace(
        earlier,
        stream=trial.stream,
        run=trial.run,
        case=trial.case.id,
        execution=new_id(),
        place=trial.place,
        target=trial.pipeline.target.id,
        attempt=trial.attempt,
        must_pass=trial.case.must_pass or None,
        usage=None,
        origin=earlier.origin or earlier.execution,
        origin_usage=earlier.usage or earlier.origin_usage,
        traceless=traceless or None,
        lenders=_lenders(earlier, trial.case.id),
    )


def _lenders(earlier: TrialEvent, case: str, more: Sequence[str] = ()) -> list[str] | None:
    return sorted({earlier.case, *(earlier.lenders or ()), *more} - {case}) or None


def open_reuse(project: Project, suite: str, at: int, pipelines: Sequence[TargetPipeline], iterations: int) -> Reuse:
    """Of the runs that the suite with this id had at a position."""
    log = project.log
    wanted = {
        (pipeline.recipe, pipeline.caller.fingerprint, pipeline.reads_trace)
        for pipeline in pipelines
        if pipeline.recipe
    }
    with log.reading():
        outputs = reusable.index_outputs(log, suite, at, wanted, iterations)
        judged = any(pipeline.judges for pipeline in pipelines)
        reuse = Reuse(project, outputs, reusable.index_judgements(log, suite, at) if judged else DigestIndex(()))
    for pipeline in pipelines:
        pipeline.recall = reuse.judgement
    return reuse


def with_earlier_results(
    project: Project, run: RunStarted, pipelines: Sequence[TargetPipeline], trials: Iterator[Trial]
) -> Iterator[Trial]:
    """The trials, with all that the run takes from its parent and from other earlier runs."""
    if run.parent:
        trials = _inheriting(project, run, trials)
    if run.reuse:
        trials = map(open_reuse(project, run.suite, run.position, pipelines, run.iterations).fill, trials)
    return trials


def _inheriting(project: Project, run: RunStarted, trials: Iterator[Trial]) -> Iterator[Trial]:
    parent = runs.by_id(project.log, run.parent or "")
    assert parent
    index, heirs = reusable.index_run(project.log, parent.started), run.heirs or {}

    def inherit(trial: Trial) -> Trial:
        if not trial.executed:
            key = reusable.trial_key(heirs.get(trial.case.id, trial.case.id), trial.pipeline.target.id, trial.iteration)
            earlier, traceless = reusable.execution_at(project.log, index.position(key, "") or 0)
            found = _copied(earlier, traceless, trial)
            if not found.erred and (found.inputs_digest is None or (traceless and trial.pipeline.reads_trace)):
                error = "The output or its trace was erased after the run began."
                found = replace(found, erred=True, error=error, output=None, latency=None)
            trial.executed, trial.unlogged = found, (found,)
        return trial

    return map(inherit, trials)
