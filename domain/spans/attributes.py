"""Reads what a span is, and its model and tokens, from the attributes of the GenAI and OpenInference conventions."""

from collections.abc import Mapping
from typing import NamedTuple

from evaltrail.domain.messages.calls import parsed
from evaltrail.domain.spans.model import Span, SpanKind
from evaltrail.domain.text.jsontext import MAX_DEPTH, Json

OPENINFERENCE_KIND = "openinference.span.kind"

_HIDDEN = "__REDACTED__"
"""What OpenInference puts in place of content that it was told not to record."""
_MODEL_OPERATIONS = ("chat", "text_completion", "generate_content", "completion")
_KINDS: dict[str, dict[str, SpanKind]] = {
    OPENINFERENCE_KIND: {
        "llm": "model",
        "tool": "tool",
        "agent": "agent",
        "retriever": "retrieval",
        "reranker": "retrieval",
        "embedding": "embedding",
    },
    "gen_ai.operation.name": {
        **dict.fromkeys(_MODEL_OPERATIONS, "model"),
        **dict.fromkeys(("execute_tool", "tool", "tool_call", "call_tool"), "tool"),
        "invoke_agent": "agent",
        "invoke_workflow": "agent",
        "retrieval": "retrieval",
        "embeddings": "embedding",
    },
    # OpenLLMetry used these two before the GenAI conventions had a name for each operation.
    "traceloop.span.kind": {"tool": "tool", "agent": "agent"},
    "llm.request.type": {**dict.fromkeys(_MODEL_OPERATIONS, "model"), "embedding": "embedding"},
}
_INPUT_TOKENS = ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt")
_OUTPUT_TOKENS = ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion")
_TOTAL_TOKENS = ("gen_ai.usage.total_tokens", "llm.usage.total_tokens", "llm.token_count.total")
_CACHED_TOKENS = (
    "gen_ai.usage.cache_read.input_tokens",
    "gen_ai.usage.cache_read_input_tokens",
    "gen_ai.usage.details.cache_read_tokens",
    "llm.token_count.prompt_details.cache_read",
)
_CACHE_WRITES = (
    "gen_ai.usage.cache_creation.input_tokens",
    "gen_ai.usage.cache_creation_input_tokens",
    "llm.token_count.prompt_details.cache_write",
)


class SpanTokens(NamedTuple):
    input: int
    """All tokens of the prompt, including the cached ones."""
    output: int | None
    cached: int = 0


def recorded(span: Span, *names: str) -> Json:
    """Return the value of the first of these attributes that a span has, or None."""
    values = (span["attributes"].get(name) for name in names)
    return next((value for value in values if value is not None and value != _HIDDEN), None)


def recorded_text(span: Span, *names: str) -> str | None:
    return next((value for name in names if isinstance(value := recorded(span, name), str) and value.strip()), None)


def kind_of(span: Span) -> SpanKind:
    stated = [(kinds, name.lower()) for key, kinds in _KINDS.items() if (name := recorded_text(span, key))]
    names_tool = recorded(span, "tool.name", "gen_ai.tool.name")
    if kind := next((kinds[name] for kinds, name in stated if name in kinds), None):
        # The Agents SDK hands off through a tool of another name, so this span would count as a second call.
        is_handoff = span["name"].partition(" to ")[0] == "handoff" and not names_tool
        return "other" if kind == "tool" and is_handoff else kind
    if stated:
        return "other"
    # The GenAI conventions begin a span's name with its operation, which is all that a hand-written span may have.
    operation = span["name"].partition(" ")[0]
    if names_tool or operation == "execute_tool":
        return "tool"
    if recorded(span, "gen_ai.agent.name") or operation == "invoke_agent":
        return "agent"
    return "model" if model_names(span) else "other"


def may_be_model(span: Span) -> bool:
    """True if a span counts tokens, and doesn't say that it is anything but a model's call. It may hold totals."""
    if not any(_count(span, names) for names in (_INPUT_TOKENS, _OUTPUT_TOKENS, _TOTAL_TOKENS)):
        return False
    if recorded(span, OPENINFERENCE_KIND, "traceloop.span.kind"):
        return False
    # Some applications put the agent's name on all of its spans.
    is_only_named = not (recorded(span, "gen_ai.operation.name") or span["name"].startswith("invoke_agent"))
    return (kind := kind_of(span)) == "other" or (kind == "agent" and is_only_named and bool(model_names(span)))


def states_no_tokens(span: Span) -> bool:
    """True if a span gives 0 as both of its counts, rather than leaving them out."""
    return _count(span, _INPUT_TOKENS) == _count(span, _OUTPUT_TOKENS) == 0


def model_names(span: Span) -> list[str]:
    """Return the names of a span's model: first as the reply gave it, and then as it was asked for."""
    keys = ("gen_ai.response.model", "llm.model_name", "embedding.model_name", "gen_ai.request.model")
    names = [recorded_text(span, key) for key in keys]
    if isinstance(request := parsed(recorded(span, "llm.invocation_parameters")), dict):
        names.append(request.get("model"))
    return list(dict.fromkeys(name for name in names if name and isinstance(name, str)))


def tokens_of(span: Span) -> SpanTokens | None:
    """Return the tokens that a span states. No prompt is empty, so 0 input tokens means that none were counted."""
    read, written, total = (_count(span, names) for names in (_INPUT_TOKENS, _OUTPUT_TOKENS, _TOTAL_TOKENS))
    cached, stored = _count(span, _CACHED_TOKENS) or 0, _count(span, _CACHE_WRITES) or 0
    if read is None or not read + cached + stored:
        return None
    # Some instrumentations keep Anthropic's way of counting the cache apart from the prompt.
    if cached + stored > read or total == read + cached + stored + (written or 0):
        read += cached + stored
    if total is not None and total > read:
        written = max(written or 0, total - read)  # Gemini counts thoughts only in the total.
    return SpanTokens(read, written, cached)


def _count(span: Span, names: tuple[str, ...]) -> int | None:
    number = parsed(recorded(span, *names))
    return int(number) if type(number) in (int, float) and 0 <= number < 2**53 else None


def indexed(attributes: Mapping[str, Json], prefix: str) -> list[dict[str, Json]]:
    """Return the maps that attributes such as `PREFIX.0.role` spell out, in the order of their indexes."""
    tree: dict[str, Json] = {}
    for name, value in attributes.items():
        if name.startswith(f"{prefix}.") and value != _HIDDEN:
            *steps, last = name[len(prefix) + 1 :].split(".", MAX_DEPTH)
            node = tree
            for step in steps:
                if not isinstance(node.get(step), dict):
                    node[step] = {}
                node = node[step]
            node[last] = dict(value) if isinstance(value, dict) else value
    return in_order(tree)


def in_order(items: Json) -> list[dict[str, Json]]:
    """Return the maps in a list, in its JSON text, or in a map whose keys are indexes."""
    if isinstance(items := parsed(items), dict):
        items = [items[key] for key in sorted(filter(str.isdecimal, items), key=lambda key: (len(key), key))]
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []
