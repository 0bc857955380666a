"""Runs evaluators on a trial, making the calls to models and to users' functions that they ask for."""

from collections.abc import Generator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from importlib import import_module

from evaltrail.domain.errors import Refused
from evaltrail.domain.history.erased_text import refuse_erased_text
from evaltrail.domain.results.spending import sum_usages
from evaltrail.domain.scoring.evaluation import Evaluation
from evaltrail.domain.scoring.evaluators.python import Python
from evaltrail.domain.scoring.evaluators.registry import evaluator_kind
from evaltrail.domain.scoring.predictions import Prediction
from evaltrail.domain.scoring.requests import CallCode, CallFailed, CallFunction, Chat, Embed, Request, was_answered
from evaltrail.domain.scoring.scorer import Scorer
from evaltrail.domain.scoring.settings import Settings
from evaltrail.domain.suite.model import Column, Evaluator, Suite, Target
from evaltrail.domain.suite.paths import Path, Scope, parse_path
from evaltrail.domain.text.jsontext import Json, digest
from evaltrail.domain.text.secrets import Secrets
from evaltrail.domain.values.typed import Value, encode
from evaltrail.engine.calls.awake_clock import awake_clock
from evaltrail.engine.calls.code_digests import CodeDigests
from evaltrail.engine.calls.code_requests import (
    call_code,
    open_code,
    open_transform,
    recorded_call,
    send_answers,
)
from evaltrail.engine.calls.services import Services
from evaltrail.engine.calls.settings_digests import hashed_settings
from evaltrail.engine.calls.workers.signature import Signature
from evaltrail.engine.project.extras import requiring_extra

OUTPUT_PARAMETERS = ("actual", "output")


@dataclass(slots=True)
class ScoreResult:
    evaluation: Evaluation
    calls: list[Json] = field(default_factory=list)
    """The evaluator's calls, for the trace. A call to a Python function is listed only if it printed or failed."""
    asked: bool = False
    """True if the evaluator called a model."""
    replies: list[dict[str, Json]] = field(default_factory=list)
    """The token usage of each reply from a model, including unusable replies."""

    @property
    def usage(self) -> dict[str, Json]:
        return sum_usages(self.replies)

    def masked(self, secrets: Secrets) -> "ScoreResult":
        if not secrets.values:
            return self
        made = self.evaluation
        # A Python evaluator may name a metric after a part of the output.
        metrics, missed = secrets.mask([made.metrics, made.missed])
        calls = secrets.mask(self.calls) if self.asked else secrets.mask_message(self.calls)
        notes, error = secrets.mask_message([made.notes, made.error])
        prediction = made.prediction and Prediction(*secrets.mask_message(list(made.prediction)))
        evaluation = replace(made, metrics=metrics, missed=missed, notes=notes, error=error, prediction=prediction)
        return replace(self, evaluation=evaluation, calls=calls)


@dataclass(frozen=True)
class OpenScorer:
    scorer: Scorer
    fingerprint: str | None
    """A digest of the files of the user's code that the evaluator runs, or of a plug-in's package. Else None."""
    services: Services
    definitions: str | None = None
    """A digest of a Python evaluator's function and of the project code that it uses. None for other evaluators."""
    definition_files: Sequence[str] = ()
    """The files of the project code that a Python evaluator uses, relative to the project's root."""
    hides_parameters: bool = False
    """True for a Python evaluator whose function has *args or **kwargs."""

    @property
    def prompt_version(self) -> int | None:
        return evaluator_kind(self.scorer.evaluator.kind).prompt_version

    @cached_property
    def recipe(self) -> str:
        """A digest of the evaluator's settings and prompt version, used to find earlier results to reuse."""
        evaluator = self.scorer.evaluator
        options = {name: encode(value) for name, value in self.scorer.options.items()}
        settings = hashed_settings(evaluator_kind(evaluator.kind), options, self.services)
        return digest([settings, self.prompt_version, evaluator.extract])

    def inputs_digest(self, inputs: Mapping[str, Value]) -> str:
        """Return the cache key of a judge's reply: a digest of the judge's settings and of these inputs."""
        return digest([self.recipe, {name: encode(value) for name, value in inputs.items()}])

    async def transformed(self, scope: Scope) -> Value:
        """Return what the code of the evaluator's transform makes of a trial, or None if there is no such value."""
        if self.scorer.transforms_by_code:
            with suppress(Exception):  # Scoring meets the same exception, and reports it.
                answer = partial(_answer, self.services, ScoreResult(Evaluation()))
                return await send_answers(self.scorer.transform(scope), answer)
        return None

    async def score(self, scope: Scope) -> ScoreResult:
        """Score one trial, and mask the secrets in the result. If a call fails, the evaluation holds the error."""
        if scope.secrets:  # They may come from another machine, or from a variable that the suite no longer names.
            self.services.secrets.add(scope.secrets)
        return await answer_requests(self.scorer.converse(scope), self.services)


async def answer_requests(conversation: Generator[Request, Value, Evaluation], services: Services) -> ScoreResult:
    """Make each call that a judge or a Python evaluator asks for, and return its result with the secrets masked."""
    scored = ScoreResult(Evaluation())
    scored.evaluation = await send_answers(conversation, partial(_answer, services, scored))
    return scored.masked(services.secrets)


async def _answer(services: Services, scored: ScoreResult, request: Request) -> Value:
    if isinstance(request, CallCode):
        call = partial(call_code, services, request, scored.calls)
    elif isinstance(request, CallFunction):
        call = partial(_call_function, services, request, scored)
    else:
        call = partial(_call_model, services, request, scored)
    return await awake_clock().repeat_after_sleep(call)


async def _call_model(services: Services, request: Chat | Embed, scored: ScoreResult) -> Value:
    client = services.client(request.connection)
    if not scored.asked:
        scored.calls.clear()  # A judge's calls are stored as requests, which those of its transform are not.
    scored.asked = True
    try:
        answer, result = await (client.ask(request) if isinstance(request, Chat) else client.embed(request))
    except CallFailed as failure:
        calls: Json = failure.trace.get("calls", [])
        scored.calls += calls
        if was_answered(failure.trace):
            scored.replies.append(failure.usage)
        raise
    scored.calls += result.calls
    scored.replies.append(result.usage)
    return answer


async def _call_function(services: Services, request: CallFunction, scored: ScoreResult) -> Value:
    pool = await services.pool(request.function, request.python, role="evaluator")
    return await recorded_call(request.function, pool.call(request.arguments, scoring=True), scored.calls)


def check_extra(kind: str) -> None:
    """Raise Refused if an evaluator kind needs an optional dependency that is not installed."""
    if extra := evaluator_kind(kind).needs_extra:
        with requiring_extra(extra.name, f"The {kind} evaluator"):
            import_module(extra.module)


def plugin_fingerprint(kind: str) -> str | None:
    return plugin.fingerprint if (plugin := evaluator_kind(kind).plugin) else None


async def open_scorer(
    evaluator: Evaluator, target_id: str, services: Services, *, columns: Sequence[Column] | None = None
) -> OpenScorer:
    """Prepare an evaluator for a target without scoring anything. Raises Refused if it can't work.

    A Python function's parameters are matched by name with `columns`, which default to the suite's.
    """
    refuse_erased_text([evaluator.options, evaluator.extract, evaluator.per_target.get(target_id), evaluator.transform])
    check_extra(evaluator.kind)
    settings = Settings.of(evaluator, target_id, {})
    settings.check_complete()
    implied, hides_parameters, code = {}, False, CodeDigests(plugin_fingerprint(evaluator.kind))
    if settings.kind is Python:
        pool = await services.pool(settings.options["function"], settings.options.get("python"), role="evaluator")
        implied = _implied_inputs(pool.signature, settings, services.suite, target_id, columns)
        code = CodeDigests.of(pool)
        hides_parameters = pool.signature.hides_parameters
    scorer = Scorer(evaluator, target_id, implied)
    if scorer.paid:
        services.client(scorer.options.get("connection"))
    if scorer.code.own:
        code = CodeDigests.of(await open_code(scorer.code.own, services))
    if scorer.code.transform:
        code = code.joined(await open_transform(scorer.code.transform, services))
    return OpenScorer(scorer, code.fingerprint, services, code.definitions, code.definition_files, hides_parameters)


def _implied_inputs(
    signature: Signature, settings: Settings, suite: Suite, target_id: str, columns: Sequence[Column] | None
) -> dict[str, Path]:
    """Return the paths that feed those parameters of a Python evaluator's function which its settings leave out."""
    fixed = [name for name in settings.options if name not in Python.parameters()]
    if "code" in fixed and "code" not in signature.required and not signature.takes_any:
        hint = "Call it in the code, as in `fn(output, context)`, or take `function` out."
        raise Refused(f"The option `code` doesn't pass the output to {signature.function}.", hint, field="options.code")
    signature.check_accepts(fixed, "options")
    columns = suite.columns if columns is None else columns
    implied = signature.implied_inputs([*settings.reads, *fixed], columns, OUTPUT_PARAMETERS)
    if "actual" in implied and isinstance(target := suite.part(target_id), Target) and target.answer:
        implied["actual"] = parse_path(target.answer)
    return implied
