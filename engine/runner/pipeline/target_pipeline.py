"""A target and its evaluators, opened for a run, with methods that execute, judge and score one trial."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from functools import partial

from evaltrail.domain.errors import Refused, Unfinished
from evaltrail.domain.events.exchanges import pack_calls
from evaltrail.domain.events.runs import Lapse, TrialExecuted, TrialJudged, TrialScored, lapse_of
from evaltrail.domain.results.fingerprints import join_digests
from evaltrail.domain.results.spending import reported_usage
from evaltrail.domain.scoring.checks import check_evaluators
from evaltrail.domain.scoring.evaluation import Evaluation, worst
from evaltrail.domain.scoring.outcomes import Objectives
from evaltrail.domain.scoring.predictions import Prediction
from evaltrail.domain.scoring.requests import CallFailed, was_answered
from evaltrail.domain.scoring.scorer import Scorer
from evaltrail.domain.suite.checks import is_check, turn_of
from evaltrail.domain.suite.missing import Missing
from evaltrail.domain.suite.model import Case, Target
from evaltrail.domain.suite.paths import Path, Scope, parse_path
from evaltrail.domain.text.jsontext import Json, digest, dumps, key_orders, valid_text
from evaltrail.domain.values.typed import Value, encode
from evaltrail.engine.calls.awake_clock import awake_clock
from evaltrail.engine.calls.masking import mask_execution, restore_execution
from evaltrail.engine.calls.scorers import OpenScorer, ScoreResult
from evaltrail.engine.calls.services import Services
from evaltrail.engine.calls.targets.base import Caller, Reply
from evaltrail.engine.calls.targets.registry import target_kind
from evaltrail.engine.editing.turn_checks import trial_checks
from evaltrail.engine.project.ids import new_id
from evaltrail.engine.project.variables import Unmasked
from evaltrail.engine.results.trial_view import fill_scope
from evaltrail.engine.runner.pipeline.checks import CheckScorers
from evaltrail.engine.runner.pipeline.scoring_process import ScoringProcess

_LONG_OUTPUT = 50_000
"""Any evaluator may be slow on an output of more characters than this."""


@dataclass(slots=True)
class Trial:
    """One case on one target in one iteration, with the results that it already has."""

    run: str
    stream: str
    place: int
    """The index of the case in the run's order."""
    case: Case
    pipeline: "TargetPipeline"
    iteration: int
    attempt: int = 1
    executed: TrialExecuted | None = None
    """An existing execution. If it is set, the target is not called."""
    execution_logged: bool = False
    """True if `executed` is in this run's log already, as it is when a run is resumed."""
    judged: tuple[TrialJudged, ...] = ()
    """The judges' results that are already in the log for this trial. Those judges are not asked again."""
    unmasked: Unmasked | None = None
    kept: Mapping[str, Evaluation] | None = None
    """Earlier results of the evaluators that can't score the output again because of a masked secret, by id."""


def uncallable(fault: Exception) -> str:
    """Return a trial's error for an exception that its target's kind did not expect."""
    return f"The target can't be called ({type(fault).__name__}: {fault})."


class TargetPipeline:
    """Calls one target and scores its outputs. A failed call is recorded as the trial's error, and isn't raised."""

    def __init__(
        self,
        target: Target,
        caller: Caller,
        scorers: Sequence[OpenScorer],
        services: Services,
        recipe: str | None = None,
    ) -> None:
        self.target = target
        self.caller = caller
        self.checks = CheckScorers(target.id, services)
        self.recipe = recipe
        """The digest of the target's settings and code. If it is None, the outputs are never reused."""
        self.calls_out = target_kind(target.kind).calls_out
        self.has_reply_forms = target_kind(target.kind).has_reply_forms
        self.scoring_process: ScoringProcess | None = None
        """Where slow built-in evaluators run, if the run times any calls on its event loop."""
        self._may_repeat = not target.options.get("isolated")
        self._calls_model = target_kind(target.kind).calls_model
        self._columns = services.suite.columns_by_id()
        self._last_read: tuple[Case, dict[str, Value], str] | None = None
        self._services = services
        self._secrets = services.secrets
        self._set_scorers(scorers)

    def for_case(self, case: Case) -> "TargetPipeline":
        """Return the pipeline of one case's trials: this one, or a copy that also has the case's checks."""
        suite = self._services.suite
        if not (stored := trial_checks(suite, self.target, case)):
            return self
        checks = map(self.checks.scorer, check_evaluators(suite, stored))
        pipeline = copy(self)
        pipeline._set_scorers([*self.scorers, *checks])
        return pipeline

    def reads_trace_of(self, case: Case) -> bool:
        """Return the `reads_trace` of a case's pipeline, before the case's checks have been validated or opened."""
        suite = self._services.suite
        with suppress(Refused):  # Opening the checks reports it.
            for check in check_evaluators(suite, trial_checks(suite, self.target, case)):
                if _reads_trace(Scorer(check, self.target.id), self.target):
                    return True
        return self.reads_trace

    def _set_scorers(self, scorers: Sequence[OpenScorer]) -> None:
        self.scorers = scorers
        self.reads_trace = any(_reads_trace(opened.scorer, self.target) for opened in scorers)
        self.needs_io = any(opened.scorer.needs_io for opened in scorers)
        self.judges = [opened for opened in scorers if opened.scorer.paid]
        self.calls_functions = any(opened.scorer.needs_io and not opened.scorer.paid for opened in scorers)
        self._has_slow_evaluator = any(opened.scorer.may_be_slow for opened in scorers)
        self._batch: list[tuple[Scope, TrialExecuted]] = []
        self._ids = [opened.scorer.evaluator.id for opened in scorers]
        self._classifiers = [opened.scorer for opened in scorers if opened.scorer.classifies]
        self._check_ids = list(filter(is_check, self._ids))
        self._fingerprints = {
            id: join_digests(opened.fingerprint, opened.definitions)
            for id, opened in zip(self._ids, scorers, strict=True)
            if opened.fingerprint
        }

    def inputs_digest(self, case: Case) -> str | None:
        """Return the digest of the inputs that this case gives the target, or None if one can't be read."""
        try:
            return self._read_inputs(case, Scope(self._columns, case.values))[1]
        except Missing:
            return None

    def _read_inputs(self, case: Case, scope: Scope) -> tuple[dict[str, Value], str]:
        """Return a case's inputs and their digest. Raises Missing if one can't be read."""
        if self._last_read and self._last_read[0] is case:
            return self._last_read[1:]
        inputs = {name: path.read(scope) for name, path in self.caller.reads.items()}
        inputs_digest = _digest_of(inputs)
        # A recorded input may hold every iteration's output. Other targets get values of their own, to change at will.
        if not self.calls_out:
            self._last_read = case, inputs, inputs_digest
        return inputs, inputs_digest

    def scope(self, trial: Trial, executed: TrialExecuted) -> Scope:
        """Return what the evaluators read: the case, and what the target said with its secrets in place."""
        unmasked = trial.unmasked = trial.unmasked or self.restore(executed)
        scope = Scope(self._columns, trial.case.values, secrets=unmasked.secrets)
        return fill_scope(scope, self.target, unmasked.executed)

    def restore(self, executed: TrialExecuted) -> Unmasked:
        return restore_execution(executed, self._services)

    async def execute(self, trial: Trial) -> TrialExecuted:
        """Call the target, and return the event to store, in which secrets are masked."""
        stored, trial.unmasked = await mask_execution(await self.call(trial), self._secrets)
        return stored

    async def call(self, trial: Trial) -> TrialExecuted:
        """Call the target, and return what it said, which must not be stored before its secrets are masked."""
        scope = Scope(self._columns, trial.case.values, iteration=trial.iteration)
        inputs_digest, error, outage = None, None, False
        clock = awake_clock() if self.calls_out else None
        sleeps = clock and clock.sleeps
        try:
            inputs, inputs_digest = self._read_inputs(trial.case, scope)
            call = partial(self.caller.call, inputs, scope)
            reply = await (clock.repeat_after_sleep(call) if clock and self._may_repeat else call())
            if reply.secrets:
                self._secrets.add(reply.secrets)
        except Missing as missing:
            error, reply = missing.about_input, Reply(None, 0.0)
        except CallFailed as failure:
            error, reply = str(failure), Reply(None, 0.0, failure.trace, failure.usage, self.caller.fingerprint)
            outage = failure.outage
        except Unfinished:  # This includes AbortRun. The run ends, and the trial is left to be done.
            raise
        except Exception as fault:
            error = uncallable(fault)
            reply = Reply(None, 0.0, fingerprint=self.caller.fingerprint)
        # These leave the trace for fields of their own, which pruning keeps as it keeps the latency.
        first_token = reply.trace.pop("first_token", None)
        user_usage, user_erred = reply.trace.pop("user_usage", None), reply.trace.pop("user_erred", None)
        is_timed = clock and error is None and clock.sleeps == sleeps
        is_recorded_time = not self.calls_out and error is None and "spans" in reply.trace
        return TrialExecuted(
            stream=trial.stream,
            run=trial.run,
            case=trial.case.id,
            execution=new_id(),
            place=trial.place,
            target=self.target.id,
            iteration=trial.iteration,
            attempt=trial.attempt,
            erred=error is not None,
            must_pass=trial.case.must_pass or None,
            latency=round(reply.latency, 6) if is_timed or is_recorded_time else None,
            usage=self._usage(reply, erred=error is not None) or None,
            fingerprint=reply.fingerprint,
            output=reply.output,
            error=error and valid_text(error),
            inputs_digest=inputs_digest,
            exchange=reply.trace or None,
            recipe=self.recipe,
            outage=outage or None,
            first_token=round(first_token, 6) if first_token is not None and is_timed else None,
            form=reply.form,
            output_text=reply.output_text,
            user_usage=user_usage,
            user_erred=user_erred,
        )

    def _usage(self, reply: Reply, *, erred: bool) -> dict[str, Json]:
        if reply.usage or not self.calls_out:
            return reply.usage
        if not self._calls_model:
            return reported_usage(reply.output)
        # A model's reply that is of no use has been paid for all the same, at a cost that is unknown.
        return {"replies": 1} if erred and was_answered(reply.trace) else {}

    async def judge(
        self, judge: OpenScorer, trial: Trial, executed: TrialExecuted
    ) -> tuple[ScoreResult, TrialJudged | None]:
        """Ask one judge about an output. Return its result and the event to log, or no event if no model was asked."""
        result = await judge.score(self.scope(trial, executed))
        if not result.asked:
            return result, None
        evaluation = result.evaluation
        return result, TrialJudged(
            *_trial_ids(executed),
            evaluator=judge.scorer.evaluator.id,
            metrics=evaluation.metrics,
            lapse=lapse_of(evaluation),
            usage=result.usage or None,
            prompt_version=judge.prompt_version,
            notes=evaluation.notes or None,
            error=evaluation.error,
            inputs_digest=judge.inputs_digest(evaluation.inputs),
            calls=pack_calls(result.calls) or None,
            lenders=executed.lenders,
        )

    async def score(self, trial: Trial, executed: TrialExecuted, judged: Mapping[str, ScoreResult]) -> TrialScored:
        """Score a trial with every evaluator. `judged` holds the judges' results, by evaluator id."""
        if executed.erred:
            # A run's totals can't see the case, so the event says which checks went without an output.
            lapses: dict[str, Lapse] = dict.fromkeys(self._check_ids, "error")
            case = Scope(self._columns, trial.case.values)
            predictions = {
                each.evaluator.id: each.prediction_without_label(case, erred=True) for each in self._classifiers
            }
            return TrialScored(
                *_trial_ids(executed),
                outcome="error",
                metrics={},
                lapses=lapses or None,
                predictions=self._to_store(predictions),
                lenders=executed.lenders if predictions else None,
            )
        scope, process = self.scope(trial, executed), self.scoring_process
        if process and not (self._has_slow_evaluator or len(dumps(executed.output)) > _LONG_OUTPUT):
            process = None
        if not (self.needs_io or process or scope.secrets or scope.masked):
            return await self._score_in_batch(scope, executed)
        known = await self._score_apart(process, scope) if process else {}
        known |= dict(judged) | {id: ScoreResult(evaluation) for id, evaluation in (trial.kept or {}).items()}
        results = {
            id: known.get(id) or await opened.score(scope) for id, opened in zip(self._ids, self.scorers, strict=True)
        }
        exchanges = {id: {"calls": each.calls} for id, each in results.items() if each.calls and not each.asked}
        judges = [id for id, each in judged.items() if each.asked]
        return self._scored_event(executed, [each.evaluation for each in results.values()], exchanges, judges)

    async def _score_apart(self, process: ScoringProcess, scope: Scope) -> dict[str, ScoreResult]:
        """Return the built-in evaluators' results from the scoring process, by evaluator id."""
        evaluators = [opened.scorer.evaluator for opened in self.scorers if not opened.scorer.needs_io]
        evaluations = await process.evaluate(evaluators, self.target.id, scope) if evaluators else []
        pairs = zip(evaluators, evaluations, strict=True)
        return {evaluator.id: ScoreResult(evaluation).masked(self._secrets) for evaluator, evaluation in pairs}

    async def _score_in_batch(self, scope: Scope, executed: TrialExecuted) -> TrialScored:
        """Score a trial in a batch with the others that finish in this turn of the event loop.

        Running each evaluator over a whole batch is faster than scoring trial by trial. It saves 10% of a run of
        100,000 fast calls, and is kept for the speed goal in benchmarks/README.md.
        """
        if not self._batch:
            self._batch_task = asyncio.create_task(self._score_batch())
        index = len(self._batch)
        self._batch.append((scope, executed))
        return (await self._batch_task)[index]

    async def _score_batch(self) -> list[TrialScored]:
        batch, self._batch = self._batch, []
        columns = [[opened.scorer.evaluate(scope) for scope, _ in batch] for opened in self.scorers]
        return [
            self._scored_event(executed, evaluations, exchanges={}, judges=[])
            for (_, executed), *evaluations in zip(batch, *columns, strict=True)
        ]

    def _scored_event(
        self, executed: TrialExecuted, evaluations: Sequence[Evaluation], exchanges: dict[str, Json], judges: list[str]
    ) -> TrialScored:
        """Build a trial's `TrialScored` event. It omits judges' notes and errors, which `TrialJudged` holds."""
        metrics, missed, notes, errors = {}, {}, {}, {}
        lapses: dict[str, Lapse] = {}
        for id, each in zip(self._ids, evaluations, strict=True):
            if each.metrics:
                metrics[id] = each.metrics
            if each.missed:
                missed[id] = each.missed
            if each.notes and id not in judges:
                notes[id] = each.notes
            if each.error and id not in judges:
                errors[id] = each.error
            if lapse := lapse_of(each):
                lapses[id] = lapse
        return TrialScored(
            *_trial_ids(executed),
            outcome=worst([each.outcome for each in evaluations]),
            metrics=metrics,
            missed=missed or None,
            lapses=lapses or None,
            fingerprints=self._fingerprints or None,
            notes=self._secrets.mask(notes) if notes else None,
            errors=self._secrets.mask(errors) if errors else None,
            exchanges=exchanges or None,
            judges=judges or None,
            by_checks=worst(each.outcome for each in evaluations[-len(self._check_ids) :]) if self._check_ids else None,
            predictions=self._predictions(evaluations) if self._classifiers else None,
            lenders=executed.lenders,
        )

    def _predictions(self, evaluations: Sequence[Evaluation]) -> dict[str, list[Json]] | None:
        by_id = dict(zip(self._ids, evaluations, strict=True))
        own = {scorer.evaluator.id: by_id[scorer.evaluator.id] for scorer in self._classifiers}
        # A score that a rescoring kept from an earlier run has no labels, and must not vanish from the counts.
        return self._to_store({id: each.prediction or Prediction() for id, each in own.items() if not each.skipped})

    def _to_store(self, predictions: Mapping[str, Prediction | None]) -> dict[str, list[Json]] | None:
        return self._secrets.mask_message({id: list(each) for id, each in predictions.items() if each}) or None


def _trial_ids(executed: TrialExecuted) -> tuple[str, str, str, str]:
    return executed.stream, executed.run, executed.case, executed.execution


def stored_result(objectives: Objectives, event: TrialJudged) -> ScoreResult:
    """Rebuild a judge's result from its logged event, applying the evaluator's objectives. Notes are omitted."""
    unusable, erred = event.lapse == "unusable", event.lapse == "error"
    outcome, missed, _ = objectives.apply(event.metrics, unusable=unusable)
    evaluation = Evaluation(
        "error" if erred and outcome != "failed" else outcome,
        event.metrics,
        missed=missed,
        error=(event.error or "The call failed.") if erred else None,
        skipped=event.lapse == "skipped",
        unusable=unusable,
    )
    return ScoreResult(evaluation, asked=True)


def digest_inputs(reads: Mapping[str, Path], scope: Scope, *, in_order: bool = True) -> str | None:
    """Return the digest of a target's inputs, or None if one of them can't be read from the case."""
    try:
        inputs = {name: path.read(scope) for name, path in reads.items()}
    except Missing:
        return None
    return _digest_of(inputs) if in_order else digest(encode(inputs))


def _digest_of(inputs: dict[str, Value]) -> str:
    """Hash a target's inputs, with the order of the keys in any map, since that can change the target's answer."""
    nested = [name for name, value in inputs.items() if type(value) is not str]
    orders = key_orders([inputs[name] for name in sorted(nested)]) if nested else None
    return digest([encode(inputs), orders] if orders else encode(inputs))


def _reads_trace(scorer: Scorer, target: Target) -> bool:
    """True if the evaluator reads a part of the trace that `run prune` erases. Pruning keeps latency and usage."""
    if turn_of(scorer.evaluator.id):
        return True
    when = scorer.evaluator.when
    paths = [*scorer.paths, *([parse_path(when)] if when else [])]
    erasable = [(), ("tool_calls",), ("turns",), ("ended",), ("spans",), ("documents",), ("document_ids",)]
    erasable += [("prompt",), ("values",)]
    erasable += [] if target.messages and not target.conversation else [("messages",)]
    return any(path.root == "trace" and path.steps[:1] in erasable for path in paths)
