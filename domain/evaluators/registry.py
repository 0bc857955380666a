"""Every evaluator kind, by name."""

from evaltrail.domain.errors import unknown
from evaltrail.domain.evaluators import (
    expense,
    json_schema,
    matches,
    python,
    ranges,
    retrieval,
    rouge,
    texts,
    tool_calls,
)
from evaltrail.domain.evaluators.base import EvaluatorKind
from evaltrail.domain.evaluators.judges import condition, custom, rag, scales, similarity

_ALL: tuple[type[EvaluatorKind], ...] = (
    matches.BooleanMatch,
    matches.StringMatch,
    matches.NumberMatch,
    matches.DatetimeMatch,
    matches.BooleanArrayMatch,
    matches.NumberArrayMatch,
    matches.StringArrayMatch,
    matches.ExactMatch,
    matches.ObjectMatch,
    matches.ObjectSetContains,
    ranges.ObjectSetSize,
    ranges.IntegerRange,
    ranges.FloatRange,
    ranges.DatetimeRange,
    ranges.StringLength,
    texts.RegexMatch,
    texts.Keywords,
    texts.Levenshtein,
    rouge.Rouge,
    texts.LastNumber,
    json_schema.JsonSchema,
    tool_calls.ToolCalls,
    retrieval.Retrieval,
    expense.Latency,
    expense.Cost,
    python.Python,
    condition.Judge,
    scales.AnswerRelevance,
    scales.AnswerCorrectness,
    scales.InstructionFollowing,
    scales.Faithfulness,
    scales.Safety,
    scales.Trajectory,
    custom.CustomJudge,
    similarity.SemanticSimilarity,
    rag.Rag,
)
KINDS: dict[str, type[EvaluatorKind]] = {kind.kind: kind for kind in _ALL}


def evaluator_kind(name: str) -> type[EvaluatorKind]:
    if name not in KINDS:
        raise unknown("evaluator kind", name, KINDS, field="kind")
    return KINDS[name]
