"""Fills in what an evaluator leaves to its suite: the default judge, and where each target's output has its answer."""

from collections.abc import Mapping
from dataclasses import replace

from evaltrail.domain.scoring.evaluators.base import EvaluatorKind
from evaltrail.domain.scoring.evaluators.registry import stored_evaluator_kind
from evaltrail.domain.scoring.settings import settings_for_target
from evaltrail.domain.suite.model import Evaluator, Suite
from evaltrail.domain.suite.variants import Variants, with_variants
from evaltrail.domain.text.jsontext import Json


def as_run(suite: Suite, variants: Variants | None = None) -> Suite:
    """Return the suite as a run uses it: with its variants, and with the defaults filled in for each evaluator."""
    suite = with_variants(suite, variants)
    return replace(suite, evaluators=tuple(completed(suite, evaluator) for evaluator in suite.evaluators))


def completed(suite: Suite, evaluator: Evaluator) -> Evaluator:
    """Return an evaluator or a check with the suite's defaults for the settings that it doesn't give itself."""
    kind, evaluator = stored_evaluator_kind(evaluator.kind), with_judge(suite, evaluator)
    for target in suite.targets if kind.default_inputs.get("actual") == "output" else ():
        if not (target.answer and evaluator.scores(target.id)):
            continue
        if not any("actual" in given for given in settings_for_target(evaluator, target.id)):
            own = evaluator.per_target.get(target.id, {})
            own = own | {"inputs": own.get("inputs", {}) | {"actual": target.answer}}
            evaluator = replace(evaluator, per_target=evaluator.per_target | {target.id: own})
    return evaluator


def with_judge(suite: Suite, evaluator: Evaluator) -> Evaluator:
    default = default_options(suite.judge, stored_evaluator_kind(evaluator.kind))
    return replace(evaluator, options=default | evaluator.options) if default else evaluator


def default_options(judge: Mapping[str, Json] | None, kind: type[EvaluatorKind]) -> dict[str, Json]:
    """Return those settings of a default judge that apply to a kind, which is none unless it asks a chat model."""
    if not (judge and kind.paid) or kind.embeds:
        return {}
    return {name: value for name, value in judge.items() if name in kind.parameters()}
