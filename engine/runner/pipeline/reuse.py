"""Copies earlier outputs and judges' scores into a run's own trials, so that the run doesn't depend on earlier runs."""

from collections.abc import Iterator, Sequence
from functools import cache, partial

from evaltrail.domain.events.runs import RunStarted, TrialEvent, TrialExecuted, TrialJudged, lapse_of
from evaltrail.domain.scoring.outcomes import Objectives
from evaltrail.domain.suite.checks import as_evaluator, is_check, turn_of
from evaltrail.domain.values.typed import Value
from evaltrail.engine.calls.scorers import OpenScorer
from evaltrail.engine.editing.turn_checks import trial_checks
from evaltrail.engine.project.ids import new_id
from evaltrail.engine.project.project import Project
from evaltrail.engine.runner.pipeline.kept_scores import KeptScores
from evaltrail.engine.runner.pipeline.stray_pages import is_stray
from evaltrail.engine.runner.pipeline.target_pipeline import TargetPipeline, Trial
from evaltrail.eventstore.queries import cases, reusable, runs, suites
from evaltrail.eventstore.queries.reusable import DigestIndex


class Reuse:
    """Finds earlier results that a run can reuse. It writes nothing to the log."""

    def __init__(self, project: Project, run: RunStarted, pipelines: Sequence[TargetPipeline]) -> None:
        """Index the results of the runs that the suite had when this run began."""
        self._project, log = project, project.log
        self._objectives: dict[str, dict[str, Objectives]] = {}
        """The objectives of earlier runs, by run id and then by evaluator id."""
        wanted = {
            (each.recipe, each.caller.fingerprint, reads_trace)
            for each in pipelines
            if each.recipe
            for reads_trace in (each.reads_trace, each.reads_trace or bool(run.check_groups))
        }
        self._is_stray = cache(partial(is_stray, log, run.suite))
        with log.reading():
            self._outputs = reusable.index_outputs(log, run.suite, run.position, wanted, run.iterations)
            self._judgements = DigestIndex(())
            if run.check_groups or any(each.judges for each in pipelines):
                self._judgements = reusable.index_judgements(log, run.suite, run.position)

    def execution(self, trial: Trial) -> TrialExecuted | None:
        """Return a copy of an earlier execution with the same settings, code and inputs, if there is one."""
        pipeline = trial.pipeline
        if not pipeline.recipe or not (digest := pipeline.inputs_digest(trial.case)):
            return None
        key = reusable.output_key(pipeline.recipe, trial.iteration, digest, pipeline.reads_trace)
        if not (position := self._outputs.position(key, trial.case.id)):
            return None
        earlier, traceless = reusable.execution_at(self._project.log, position)
        # The execution may have been erased since the index was built.
        if earlier.inputs_digest is None or (traceless and pipeline.reads_trace):
            return None
        if pipeline.has_reply_forms and self._may_be_no_answer(earlier, pipeline.recipe):
            return None
        if "spans" in (earlier.exchange or {}).get("gaps", ()):  # Another call may bring the spans that this one lacks.
            return None
        copied = _copied(earlier, trial, traceless=traceless)
        # Evaluators must see what the target said, so an output with a secret that can't be restored is made anew.
        if (unmasked := pipeline.restore(copied)).executed.masked:
            return None
        trial.unmasked = unmasked
        return copied

    def _may_be_no_answer(self, earlier: TrialExecuted, recipe: str) -> bool:
        """True for a web page from a target that also sends data, and for what may be a page or half a JSON value."""
        if earlier.form:
            return self._is_stray(recipe, earlier.form)
        # Older logs don't record a reply's form.
        return isinstance(earlier.output, str) and earlier.output.lstrip().startswith(("<", "{", "[", '"'))

    def judgement(
        self, judge: OpenScorer, trial: Trial, executed: TrialExecuted, transformed: Value = None
    ) -> TrialJudged | None:
        """Return a judge's earlier result for the same inputs, if any, with the current objectives applied.

        `transformed` is what the code of the judge's transform returned.
        """
        inputs = judge.scorer.read(trial.pipeline.scope(trial, executed), transformed)
        if inputs is None:
            return None
        position = self._judgements.position(judge.inputs_digest(inputs), executed.origin or executed.execution)
        earlier = reusable.judgement_at(self._project.log, position) if position else None
        if not earlier or earlier.inputs_digest is None:
            return None
        evaluation = judge.scorer.reapply_objectives(earlier.metrics, earlier.notes or {}, self._objectives_of(earlier))
        return earlier.replace(
            stream=executed.stream,
            run=executed.run,
            case=executed.case,
            execution=executed.execution,
            evaluator=judge.scorer.evaluator.id,
            lapse=lapse_of(evaluation) or earlier.lapse,
            notes=evaluation.notes or None,
            error=evaluation.error,
            usage=None,
            origin=earlier.origin or earlier.execution,
            lenders=_lenders(earlier, executed.case, executed.lenders or ()),
        )

    def _objectives_of(self, judged: TrialJudged) -> Objectives:
        """Return the objectives that a judge had in the earlier run in which it gave this result."""
        log = self._project.log
        if is_check(judged.evaluator):
            started = runs.existing(log, judged.run).started
            case = cases.by_ids(log, started.suite, [judged.case], started.position)[judged.case]
            checks = case.checks
            if turn_of(judged.evaluator):
                suite = suites.of_run(log, started)
                checks = [check for each in suite.targets for check in trial_checks(suite, each, case)]
            return next(Objectives(as_evaluator(each)) for each in checks if each["id"] == judged.evaluator)
        if judged.run not in self._objectives:
            evaluators = suites.of_run(log, runs.existing(log, judged.run).started).evaluators
            self._objectives[judged.run] = {each.id: Objectives(each) for each in evaluators}
        return self._objectives[judged.run][judged.evaluator]


def _copied(earlier: TrialExecuted, trial: Trial, *, traceless: bool) -> TrialExecuted:
    """Return a copy of an earlier execution with this trial's ids. Its `usage` is empty, since reuse is free."""
    return earlier.replace(
        stream=trial.stream,
        run=trial.run,
        case=trial.case.id,
        execution=new_id(),
        place=trial.place,
        target=trial.pipeline.target.id,
        attempt=trial.attempt,
        must_pass=trial.case.must_pass or None,
        usage=None,
        user_usage=None,
        origin=earlier.origin or earlier.execution,
        origin_usage=earlier.usage or earlier.origin_usage,
        traceless=traceless or None,
        lenders=_lenders(earlier, trial.case.id),
    )


def _lenders(earlier: TrialEvent, case: str, more: Sequence[str] = ()) -> list[str] | None:
    """Return the other cases that a reused result came from, so that redacting one of them erases the result too."""
    return sorted({earlier.case, *(earlier.lenders or ()), *more} - {case}) or None


def with_parent_outputs(project: Project, run: RunStarted, trials: Iterator[Trial]) -> Iterator[Trial]:
    """For a rescore, give each trial the execution that it had in the original run, so that no target is called."""
    parent = runs.by_id(project.log, run.parent or "")
    assert parent
    index, heirs = reusable.index_run(project.log, parent.started), run.heirs or {}
    kept_scores = KeptScores(project, run)

    def with_output(trial: Trial) -> Trial:
        if not trial.executed:
            key = reusable.trial_key(heirs.get(trial.case.id, trial.case.id), trial.pipeline.target.id, trial.iteration)
            earlier, traceless = reusable.execution_at(project.log, index.position(key, "") or 0)
            found = _copied(earlier, trial, traceless=traceless)
            if not found.erred and (found.inputs_digest is None or (traceless and trial.pipeline.reads_trace)):
                error = "The output or its trace was erased after the run began."
                found = found.replace(erred=True, error=error, output=None, latency=None)
            trial.executed = found
        trial.unmasked = trial.pipeline.restore(trial.executed)
        if trial.unmasked.executed.masked:
            trial.kept = kept_scores.of(trial, trial.executed)
        return trial

    return map(with_output, trials)
