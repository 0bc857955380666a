"""Tables of how providers say why a reply ended and how many tokens it took. The comments name who sends what."""

import re
from collections.abc import Mapping
from typing import Literal, NamedTuple, TypeAlias

from evaltrail.domain.text.jsontext import Json

Ending: TypeAlias = Literal["finished", "cut", "filtered", "broken"]

_FINISH_REASONS: dict[Ending, tuple[str, ...]] = {
    "finished": (
        *("stop", "tool_calls", "function_call"),  # OpenAI
        "completed",  # the Responses API
        *("eos", "eos_token", "stop_sequence"),  # Together, TGI and watsonx
        *("end_turn", "tool_use", "complete", "tool_call"),  # Anthropic and Cohere, behind a gateway
    ),
    "cut": (
        "length",  # OpenAI
        "max_output_tokens",  # the Responses API
        "model_length",  # Mistral
        "limit",  # llama.cpp
        "error_limit",  # Cohere
        *("max_tokens", "model_context_window_exceeded"),  # Anthropic, Cohere and Gemini, behind a gateway
    ),
    "filtered": (
        "content_filter",  # OpenAI and Azure. Gemini appends the cause, as in "content_filter: RECITATION".
        "sensitive",  # Z.ai
        "error_toxic",  # Cohere
        *("refusal", "guardrail_intervened", "content_filtered"),  # Anthropic and Bedrock, behind a gateway
        *("safety", "recitation", "prohibited_content"),  # Gemini, behind a gateway
    ),
    "broken": (
        "error",  # OpenRouter, Mistral and vLLM
        *("failed", "cancelled", "incomplete", "in_progress", "queued"),  # the Responses API
        *("abort", "repetition"),  # vLLM
        *("insufficient_system_resource", "aborted"),  # DeepSeek
        "network_error",  # Z.ai
        "user_cancel",  # Cohere
        *("malformed_function_call", "malformed_response"),  # Gemini, behind a gateway
        *("unexpected_tool_call", "too_many_tool_calls"),  # the same
    ),
}
_ENDINGS = {reason: ending for ending, reasons in _FINISH_REASONS.items() for reason in reasons}

# The places in `usage` where each count may be. The first that is there counts.
_INPUT = ("prompt_tokens",), ("input_tokens",)
_OUTPUT = ("completion_tokens",), ("output_tokens",)
_TOTAL = (("total_tokens",),)
_CACHED = (
    ("prompt_tokens_details", "cached_tokens"),  # OpenAI, and most others
    ("input_tokens_details", "cached_tokens"),  # the Responses API
    ("prompt_cache_hit_tokens",),  # DeepSeek
    ("cached_tokens",),  # Moonshot and Together
    ("cache_read_input_tokens",),  # Anthropic, behind a gateway
)
_CACHE_WRITES = (("cache_creation_input_tokens",),)
_ANTHROPIC_FIELDS = ("cache_read_input_tokens", "cache_creation_input_tokens")
_OLLAMA_RESPONSE_ID = re.compile(r"resp_\d{1,6}")


class Tokens(NamedTuple):
    input: int | None = None
    """All tokens of the prompt, including the cached ones."""
    output: int | None = None
    """All tokens that the model wrote, including its thoughts."""
    cached: int = 0


def ending_of(reason: Json) -> Ending | None:
    """Classify a reply's `finish_reason` or `status`. Return None if it is unknown."""
    return _ENDINGS.get(reason.partition(":")[0].lower()) if isinstance(reason, str) else None


def count_tokens(body: Json) -> Tokens:
    """Return the token counts in a reply's body. A count that the server doesn't report is None."""
    usage = body.get("usage") if isinstance(body, dict) else None
    if not isinstance(usage, dict):
        return Tokens()
    read, written, total = _count(usage, _INPUT), _count(usage, _OUTPUT), _count(usage, _TOTAL)
    if read is None:
        return Tokens(None, written)
    cached, stored = _count(usage, _CACHED) or 0, _count(usage, _CACHE_WRITES) or 0
    # Some gateways keep Anthropic's way of counting the cache apart from the prompt.
    adds_up = not usage.keys().isdisjoint(_ANTHROPIC_FIELDS) and total == read + cached + stored + (written or 0)
    if adds_up or cached + stored > read:
        read += cached + stored
    if total is not None and total > read:
        written = max(written or 0, total - read)  # Gemini and xAI count thoughts only in the total.
    return Tokens(read, written, cached)


def cost_of(tokens: Tokens, price: Mapping[str, float]) -> float:
    """Return the US dollars that tokens cost at a connection's price for their model."""
    saved = tokens.cached * (price["input"] - price.get("cached_input", price["input"]))
    return ((tokens.input or 0) * price["input"] + (tokens.output or 0) * price.get("output", 0) - saved) / 1e6


def is_ollama(body: Json) -> bool:
    match body:
        case {"system_fingerprint": "fp_ollama"}:
            return True
        case {"object": "response", "id": str(id)}:
            return bool(_OLLAMA_RESPONSE_ID.fullmatch(id))
    return False


def _count(usage: dict[str, Json], places: tuple[tuple[str, ...], ...]) -> int | None:
    for place in places:
        found: Json = usage
        for key in place:
            found = found.get(key) if isinstance(found, dict) else None
        if type(found) is int and 0 <= found < 2**53:
            return found
    return None
