"""Fills in what an evaluator leaves to its suite: the default judge, and where each target has its answer and steps."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Protocol

from evaltrail.domain.scoring.evaluators.base import EvaluatorKind
from evaltrail.domain.scoring.evaluators.registry import stored_evaluator_kind
from evaltrail.domain.scoring.settings import settings_for_target
from evaltrail.domain.suite.model import Evaluator, Suite
from evaltrail.domain.suite.variants import Variants, with_variants
from evaltrail.domain.text.jsontext import Json


class TargetSettings(Protocol):
    """A stored target, or one as users write it."""

    @property
    def kind(self) -> str: ...
    @property
    def options(self) -> Mapping[str, Json]: ...
    @property
    def inputs(self) -> Mapping[str, str]: ...
    @property
    def conversation(self) -> object: ...


def as_run(suite: Suite, variants: Variants | None = None) -> Suite:
    """Return the suite as a run uses it: with its variants, and with the defaults filled in for each evaluator."""
    suite = with_variants(suite, variants)
    return replace(suite, evaluators=tuple(completed(suite, evaluator) for evaluator in suite.evaluators))


def completed(suite: Suite, evaluator: Evaluator) -> Evaluator:
    """Return an evaluator or a check with the suite's defaults for the settings that it doesn't give itself."""
    kind, evaluator = stored_evaluator_kind(evaluator.kind), with_judge(suite, evaluator)
    for target in (each for each in suite.targets if evaluator.scores(each.id)):
        answer = {"actual": target.answer} if target.answer and _scores_output(kind, evaluator, target.id) else {}
        if not (defaults := answer | trace_inputs(target, kind)):
            continue
        given = {name for settings in settings_for_target(evaluator, target.id) for name in settings}
        if added := {name: path for name, path in defaults.items() if name not in given}:
            own = evaluator.per_target.get(target.id, {})
            own = own | {"inputs": own.get("inputs", {}) | added}
            evaluator = replace(evaluator, per_target=evaluator.per_target | {target.id: own})
    return evaluator


def _scores_output(kind: type[EvaluatorKind], evaluator: Evaluator, target: str) -> bool:
    return kind.with_options(settings_for_target(evaluator, target)[1]).default_inputs.get("actual") == "output"


def trace_inputs(target: TargetSettings, kind: type[EvaluatorKind]) -> dict[str, str]:
    """Return the inputs that an evaluator of this kind reads from a target's trace, unless it says otherwise."""
    if not kind.trace_inputs:
        return {}
    has_turns, spans = target.conversation is not None, records_spans(target)
    given = {*target.options, *target.inputs}
    runs_tools = target.kind == "chat" and bool(given & {"tool_results", "tool_functions"})
    has = {
        "trace.documents": spans or has_turns or runs_tools,
        "trace.document_ids": spans,
        # A conversation's messages lack the calls of a target that reports none, and hold those of earlier turns.
        # A chat target's messages hold those of its `history`.
        "trace.tool_calls": has_turns or runs_tools,
    }
    return {name: path for name, path in kind.trace_inputs.items() if has[path]}


def records_spans(target: TargetSettings) -> bool:
    if target.kind == "recorded":
        return "spans" in target.inputs
    return target.kind in ("python", "http", "command") and bool(target.options.get("spans"))


def as_validated(suite: Suite, evaluator: Evaluator) -> Evaluator:
    """Return an evaluator with the settings that it need not give. A run refuses a target for which it lacks one."""
    kind, evaluator = stored_evaluator_kind(evaluator.kind), with_judge(suite, evaluator)
    scored = (target for target in suite.targets if evaluator.scores(target.id))
    defaults = {name: path for target in scored for name, path in trace_inputs(target, kind).items()}
    inputs = {name: path for name, path in defaults.items() if name not in evaluator.options}
    return replace(evaluator, inputs=inputs | evaluator.inputs)


def with_judge(suite: Suite, evaluator: Evaluator) -> Evaluator:
    default = default_options(suite.judge, stored_evaluator_kind(evaluator.kind))
    return replace(evaluator, options=default | evaluator.options) if default else evaluator


def default_options(judge: Mapping[str, Json] | None, kind: type[EvaluatorKind]) -> dict[str, Json]:
    """Return those settings of a default judge that apply to a kind, which is none unless it asks a chat model."""
    if not (judge and kind.paid) or kind.embeds:
        return {}
    return {name: value for name, value in judge.items() if name in kind.parameters()}
