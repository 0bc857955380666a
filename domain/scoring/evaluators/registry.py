"""Every evaluator kind, by name. A kind's module is imported when the kind is first used."""

from typing import ClassVar

from evaltrail.domain.scoring import evaluators
from evaltrail.domain.scoring.evaluators.base import EvaluatorKind
from evaltrail.domain.scoring.kind_registry import KindRegistry
from evaltrail.domain.scoring.kinds import stand_in

_MODULES = {
    "assertions": "assertions",
    "bleu": "translation",
    "boolean_array_match": "matches",
    "boolean_match": "matches",
    "chrf": "translation",
    "classification": "classification",
    "cost": "expense",
    "datetime_match": "matches",
    "datetime_range": "ranges",
    "exact_match": "matches",
    "float_range": "ranges",
    "integer_range": "ranges",
    "javascript": "code",
    "json_match": "json_match",
    "json_schema": "json_schema",
    "keywords": "keywords",
    "last_number": "last_number",
    "latency": "expense",
    "levenshtein": "texts",
    "number_array_match": "matches",
    "number_match": "matches",
    "object_match": "matches",
    "object_set_contains": "matches",
    "object_set_size": "ranges",
    "python": "python",
    "regex_match": "texts",
    "retrieval": "retrieval",
    "rouge": "rouge",
    "span": "span",
    "starts_with": "starts_with",
    "string_array_match": "matches",
    "string_length": "ranges",
    "string_match": "matches",
    "tool_calls": "tool_calls",
    "unconverted": "unconverted",
    "answer_correctness": "judges.scales",
    "answer_relevance": "judges.scales",
    "custom_judge": "judges.custom",
    "faithfulness": "judges.faithfulness",
    "instruction_following": "judges.scales",
    "judge": "judges.condition",
    "rag": "judges.rag",
    "safety": "judges.scales",
    "semantic_similarity": "judges.similarity",
    "trajectory": "judges.scales",
}
KINDS: KindRegistry[EvaluatorKind] = KindRegistry("evaluator", evaluators.__name__, _MODULES)
"""The evaluator kinds by name, in alphabetical order, but with those that call a model and then plug-ins last."""


class _UnknownEvaluator(EvaluatorKind):
    metrics = None
    default_inputs: ClassVar = {}
    takes_extra = True
    needs_io = True  # so that comparisons look for stored scores, as they do for a judge, and never compute one


def unknown_evaluator_kind(name: str) -> type[EvaluatorKind]:
    return stand_in(_UnknownEvaluator, name)


def stored_evaluator_kind(name: str) -> type[EvaluatorKind]:
    """Return the named evaluator kind, or a stand-in if it isn't installed, so that stored results stay readable."""
    return KINDS.get(name) or unknown_evaluator_kind(name)


def evaluator_kind(name: str) -> type[EvaluatorKind]:
    """Return the named evaluator kind, for saving or running an evaluator. Raises Refused if it isn't installed."""
    return KINDS.require(name)
