"""A target with its evaluators, ready for trials. Each step turns a trial into one event, and never raises."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from evaltrail.domain.errors import within
from evaltrail.domain.events.exchanges import pack_calls
from evaltrail.domain.events.runs import Lapse, TrialExecuted, TrialJudged, TrialScored, lapse_of
from evaltrail.domain.results.fingerprints import joined
from evaltrail.domain.results.spending import reported
from evaltrail.domain.scoring.evaluation import Evaluation, worst
from evaltrail.domain.scoring.requests import CallFailed
from evaltrail.domain.suite.model import Case, Target
from evaltrail.domain.suite.paths import Missing, Path, Scope, parse_path
from evaltrail.domain.text.jsontext import Json, digest, valid_text
from evaltrail.domain.values.typed import Value, encode
from evaltrail.engine.calls.scorers import OpenScorer, ScoreResult, open_scorer
from evaltrail.engine.calls.services import Services
from evaltrail.engine.calls.settings_digests import target_recipe
from evaltrail.engine.calls.targets.base import Caller, Reply
from evaltrail.engine.calls.targets.registry import open_target, target_kind
from evaltrail.engine.project.ids import new_id
from evaltrail.engine.results.trial_view import fill_scope


@dataclass(slots=True)
class Trial:
    run: str
    stream: str
    place: int
    case: Case
    pipeline: "TargetPipeline"
    iteration: int
    attempt: int = 1
    executed: TrialExecuted | None = None
    """Where it arrives with its execution, the target isn't called."""
    judged: tuple[TrialJudged, ...] = ()
    """Of that execution. These judges aren't asked."""
    unlogged: tuple[TrialExecuted | TrialJudged, ...] = ()
    """Those of `executed` and `judged` that the log lacks, the execution first. They are written with the trial."""


class TargetPipeline:
    def __init__(
        self,
        target: Target,
        caller: Caller,
        scorers: Sequence[OpenScorer],
        services: Services,
        recipe: str | None = None,
    ) -> None:
        """Without a `recipe`, its outputs are never reused."""
        self.recipe = recipe
        self.recall: Callable[[OpenScorer, Scope, TrialExecuted], TrialJudged | None] | None = None
        """Finds a judge's earlier score, in a run that reuses."""
        self.reads_trace = any(_reads_trace(ready, target) for ready in scorers)
        self.target = target
        self.caller = caller
        self.scorers = scorers
        self.calls_out = target_kind(target.kind).calls_out
        self.needs_io = any(ready.scorer.needs_io for ready in scorers)
        self.judges = [ready for ready in scorers if ready.scorer.paid]
        self.calls_functions = any(ready.scorer.needs_io and not ready.scorer.paid for ready in scorers)
        self._columns = services.suite.columns_by_id()
        self._scrub = services.scrub
        self._ids = [ready.scorer.evaluator.id for ready in scorers]
        self._fingerprints = {
            id: joined(each.fingerprint, each.definitions)
            for id, each in zip(self._ids, scorers, strict=True)
            if each.fingerprint
        }

    def inputs_digest(self, case: Case) -> str | None:
        """As `execute` would log it."""
        return digest_inputs(self.caller.reads, Scope(self._columns, case.values))

    def scope(self, case: Case, executed: TrialExecuted) -> Scope:
        return fill_scope(Scope(self._columns, case.values), self.target, executed)

    async def execute(self, trial: Trial) -> TrialExecuted:
        scope, inputs_digest, error, outage = Scope(self._columns, trial.case.values), None, None, False
        try:
            inputs = {name: path.read(scope) for name, path in self.caller.reads.items()}
            inputs_digest = digest(encode(inputs))
            reply = await self.caller.call(inputs, scope)
        except Missing as missing:
            error, reply = f"The input can't be read: {self._scrub(str(missing)).removesuffix('.')}.", Reply(None, 0.0)
        except CallFailed as failure:
            error, reply = str(failure), Reply(None, 0.0, failure.trace, failure.usage, self.caller.fingerprint)
            outage = failure.outage
        return TrialExecuted(
            trial.stream,
            trial.run,
            trial.case.id,
            new_id(),
            trial.place,
            self.target.id,
            trial.iteration,
            trial.attempt,
            erred=error is not None,
            must_pass=trial.case.must_pass or None,
            latency=round(reply.latency, 6) if error is None and self.calls_out else None,
            usage=self._usage(reply, erred=error is not None) or None,
            fingerprint=reply.fingerprint,
            output=reply.output,
            error=error and valid_text(error),
            inputs_digest=inputs_digest,
            exchange=reply.trace or None,
            recipe=self.recipe,
            outage=outage or None,
        )

    def _usage(self, reply: Reply, *, erred: bool) -> dict[str, Json]:
        if reply.usage or not self.calls_out:
            return reply.usage
        if self.target.kind != "chat":
            return reported(reply.output)
        # A model's reply that is of no use has been paid for all the same, at a cost that is unknown.
        calls = reply.trace.get("calls")
        return {"replies": 1} if erred and calls and 200 <= calls[-1].get("status", 0) < 300 else {}

    def score_at_once(self, trials: Sequence[tuple[Case, TrialExecuted]]) -> list[TrialScored]:
        """Where the target erred, or no evaluator needs the run_loop.

        Step by step over all the trials: Python runs a short loop far faster than a long one, which leaves its caches.
        """
        scopes = [self.scope(case, executed) for case, executed in trials if not executed.erred]
        columns = [map(ready.scorer.evaluate, scopes) for ready in self.scorers]
        rows = zip(*map(list, columns), strict=True)
        return [
            TrialScored(executed.stream, executed.run, executed.case, executed.execution, "error", {})
            if executed.erred
            else self._scored(executed, next(rows, ()), {})
            for _, executed in trials
        ]

    async def judge(
        self, judge: OpenScorer, case: Case, executed: TrialExecuted
    ) -> tuple[ScoreResult, TrialJudged | None]:
        """There is no event where it was settled without asking a model."""
        scope = self.scope(case, executed)
        if self.recall and (earlier := self.recall(judge, scope, executed)):
            made = judge.scorer.reapply_objectives(earlier.metrics, {})
            made.skipped, made.unusable = earlier.lapse == "skipped", earlier.lapse == "unusable"
            return ScoreResult(made, asked=True), earlier
        scored = await judge.score(scope)
        if not scored.asked:
            return scored, None
        made = scored.evaluation
        return scored, TrialJudged(
            executed.stream,
            executed.run,
            executed.case,
            executed.execution,
            judge.scorer.evaluator.id,
            made.metrics,
            lapse=lapse_of(made),
            usage=scored.usage or None,
            prompt_version=judge.prompt_version,
            notes=self._scrub(made.notes) or None,
            error=self._scrub(made.error),
            inputs_digest=judge.inputs_digest(made.inputs),
            calls=pack_calls(scored.calls) or None,
            lenders=executed.lenders,
        )

    async def score(self, case: Case, executed: TrialExecuted, judged: Mapping[str, ScoreResult]) -> TrialScored:
        """`judged` holds what each of the `judges` made of it, by evaluator id."""
        if executed.erred or not self.needs_io:
            return self.score_at_once([(case, executed)])[0]
        scope = self.scope(case, executed)
        results = {
            id: judged.get(id) or await ready.score(scope) for id, ready in zip(self._ids, self.scorers, strict=True)
        }
        exchanges = {id: {"calls": each.calls} for id, each in results.items() if each.calls and not each.asked}
        judges = [id for id, each in judged.items() if each.asked]
        return self._scored(executed, [each.evaluation for each in results.values()], exchanges, judges)

    def _scored(
        self,
        executed: TrialExecuted,
        made: Sequence[Evaluation],
        exchanges: dict[str, Json],
        judges: Sequence[str] = (),
    ) -> TrialScored:
        metrics, missed, notes, errors = {}, {}, {}, {}
        lapses: dict[str, Lapse] = {}
        for id, each in zip(self._ids, made, strict=True):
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
            executed.stream,
            executed.run,
            executed.case,
            executed.execution,
            worst([each.outcome for each in made]),
            metrics,
            missed or None,
            lapses or None,
            self._fingerprints or None,
            self._scrub(notes) or None,
            self._scrub(errors) or None,
            exchanges or None,
            list(judges) if judges else None,
            lenders=executed.lenders,
        )


def digest_inputs(reads: Mapping[str, Path], scope: Scope) -> str | None:
    """None where one can't be read."""
    try:
        return digest(encode({name: path.read(scope) for name, path in reads.items()}))
    except Missing:
        return None


def _reads_trace(ready: OpenScorer, target: Target) -> bool:
    """Whether it reads the part that `run prune` erases. Latency and usage stay."""
    when = ready.scorer.evaluator.when
    paths = [*ready.scorer.reads.values(), *([parse_path(when)] if when else [])]
    erasable = [(), ("tool_calls",), *([] if target.messages else [("messages",)])]
    return any(path.root == "trace" and path.steps[:1] in erasable for path in paths)


async def open_pipelines(targets: Sequence[Target], services: Services) -> list[TargetPipeline]:
    """Raises Refused where a target or an evaluator can't work. It makes no call."""
    opened = await asyncio.gather(*(_open_pipeline(target, services) for target in targets), return_exceptions=True)
    pipelines = []
    for pipeline in opened:
        if isinstance(pipeline, BaseException):
            raise pipeline
        pipelines.append(pipeline)
    return pipelines


class _Unopened(Caller):
    """Stands for a target in a run whose trials all arrive with their executions."""

    def __init__(self) -> None:
        self.reads = {}

    async def call(self, inputs: dict[str, Value], scope: Scope) -> Reply:
        raise CallFailed("A run that rescores calls no target.")


async def open_scoring_pipelines(targets: Sequence[Target], services: Services) -> list[TargetPipeline]:
    """Only the evaluators are opened, so the targets need neither their code nor their keys."""
    return [TargetPipeline(target, _Unopened(), await _open_scorers(target, services), services) for target in targets]


async def _open_pipeline(target: Target, services: Services) -> TargetPipeline:
    with within(f"Target {target.name!r}", f"targets.{target.name}"):
        caller = await open_target(target, services)
    recipe = target_recipe(target, caller.fingerprint, services) if target_kind(target.kind).calls_out else None
    return TargetPipeline(target, caller, await _open_scorers(target, services), services, recipe)


async def _open_scorers(target: Target, services: Services) -> list[OpenScorer]:
    scorers = []
    for evaluator in services.suite.evaluators:
        if evaluator.scores(target.id):
            with within(f"Evaluator {evaluator.name!r} on target {target.name!r}", f"evaluators.{evaluator.name}"):
                scorers.append(await open_scorer(evaluator, target.id, services))
    return scorers
