"""The table of what model providers' errors mean, since providers use statuses and codes differently."""

import re
from collections.abc import Container
from dataclasses import dataclass
from typing import Literal, TypeAlias

from evaltrail.domain.scoring.requests import is_outage
from evaltrail.domain.text.jsontext import Json

Meaning: TypeAlias = Literal["key", "quota", "rate_limit", "input"]
"""`input` means that the error is about what one case sent or made the model say, so other cases may succeed."""


@dataclass(frozen=True)
class KnownError:
    """An error matches if it has one of `statuses`, the `header`, and one of `codes` or a match of `starts` or `holds`.

    Whatever is omitted is not checked, and case is ignored.
    """

    meaning: Meaning
    statuses: tuple[int, ...] = ()
    header: str = ""
    codes: tuple[str, ...] = ()
    starts: str = ""
    """A pattern for the start of the message. An error that stops a run needs this, as the rest may quote a prompt."""
    holds: str = ""
    """A pattern for any part of the error, including its details."""

    def matches(self, status: int, error: dict[str, Json], headers: Container[str]) -> bool:
        if (self.statuses and status not in self.statuses) or (self.header and self.header not in headers):
            return False
        message = str(error.get("message") or error.get("Message") or error.get("detail"))
        return bool(
            not (self.codes or self.starts or self.holds)
            or any(code in self.codes for code in _codes(error))
            or (self.starts and re.match(rf"\W*({self.starts})", message, re.IGNORECASE))
            or (self.holds and re.search(self.holds, str(error), re.IGNORECASE))
        )


_KEY_WORDS = (
    r"(your |the )?(api[ _-]?key (is |has )?(not valid|invalid|expired)|(invalid|incorrect|missing) api[ _-]?key)"
)
_TOKEN_WORDS = r"the security token included in the request is (expired|invalid)|(bearer token has|signature) expired"
_TOO_LONG = r"context.(length|window|size|limit)|too long|too large|maximum (number of tokens|(prompt|input) length)"
_FILTERED = r"content.?(filter|policy|management|exists risk)|flagged|moderation|guardrail|data_?inspection"

# In each table, the first match counts. The comments name who sends the error.
OF_ANY_SERVICE = (
    KnownError("rate_limit", (400, 429), holds="#token-limit"),  # DashScope, as `insufficient_quota`
    KnownError("rate_limit", (402,), header="retry-after"),  # OpenRouter, if calls in flight fill the budget
    KnownError("rate_limit", (402,), holds="openrouter_in_flight_budget"),
    KnownError("input", (429,), starts="request too large"),  # OpenAI, if one request exceeds a minute's tokens
    KnownError("quota", (402,)),  # Anthropic, DeepSeek, OpenRouter, Together
    KnownError("quota", codes=("insufficient_quota", "billing_hard_limit_reached", "billing_not_active")),  # OpenAI
    KnownError("quota", starts="your credit balance is too low"),  # Anthropic
    KnownError("rate_limit", (429,)),
)
"""The errors that also count for an `http` target, whose service may pass on its provider's error."""

OF_MODEL_PROVIDERS = (
    KnownError("quota", (400, 429), starts=r"you have reached your (specified )?(workspace )?api usage"),  # Anthropic
    KnownError("quota", (429,), holds=r"'quotaId': '\w*PerDay"),  # Gemini
    KnownError("quota", codes=("arrearage", "allocationquota.freetieronly")),  # DashScope
    KnownError("quota", codes=("budget_exceeded",)),  # LiteLLM
    KnownError("quota", (403, 429), starts=r"your team \S+ has either used all available credits"),  # xAI
    *OF_ANY_SERVICE,
    KnownError("rate_limit", (498,)),  # Groq's flex tier
    KnownError("key", (401,)),
    # A 403 alone says nothing about the key, since content filters and Together's length check answer with it too.
    KnownError("key", (400, 403), codes=("invalid_api_key",), starts=_KEY_WORDS),  # Gemini, xAI
    KnownError("key", (400,), starts=r"(api key not found\. )?please pass a valid api key"),  # Gemini
    KnownError("key", (400, 403), starts=rf"{_TOKEN_WORDS}|authentication failed: please make sure"),  # Bedrock
    KnownError("key", (400,), codes=("no_db_connection",)),  # LiteLLM without a database, for any but its master key
    KnownError("input", (413,)),  # Anthropic, Groq
    KnownError("input", holds=_TOO_LONG),
    KnownError("input", holds=r"range of input length|tokens \+ `max_new_tokens`"),  # DashScope, Together
    KnownError("input", (400, 403, 422), holds=_FILTERED),  # Azure, DashScope, DeepSeek, LiteLLM, OpenAI, OpenRouter
    KnownError("input", codes=("tool_use_failed", "json_validate_failed")),  # Groq, about what the model wrote
    KnownError("input", (500,), starts="error parsing tool call"),  # Ollama, likewise
)

_STATUS_OF_CODE = {
    "invalid_api_key": 401,
    "authentication_error": 401,
    "insufficient_quota": 429,
    "rate_limit_exceeded": 429,
    "rate_limit_error": 429,
    "resource_exhausted": 429,
    "overloaded_error": 503,
    "unavailable": 503,
}


def meaning_of(
    status: int, body: Json, headers: Container[str] = (), table: tuple[KnownError, ...] = OF_MODEL_PROVIDERS
) -> Meaning | None:
    error = error_in(body) or (body if isinstance(body, dict) else {"message": body})
    return next((known.meaning for known in table if known.matches(status, error, headers)), None)


def stated_status(status: int, body: Json) -> int:
    """Return the status that an error in a 2xx response's body stands for. Any other response keeps its status.

    A gateway such as OpenRouter sends its 200 before the model has answered, and so can report a failure only there.
    """
    if not 200 <= status < 300 or not (error := error_in(body)):
        return status
    for code in _codes(error):
        if re.fullmatch(r"[45][0-9][0-9]", code):
            return int(code)
    named = (_STATUS_OF_CODE[code] for code in _codes(error) if code in _STATUS_OF_CODE)
    return next(named, 500 if is_outage(status, {"error": error}) else status)


def error_in(body: Json) -> dict[str, Json] | None:
    """Return the error that a response's body holds, as a map of its fields, or None if it has none."""
    match body:
        case {"error": error} | [{"error": error}, *_] | {"choices": [{"error": error}, *_]} if error:
            return error if isinstance(error, dict) else {"message": error}
        case {"object": "error"}:  # Mistral, and older versions of vLLM
            return dict(body)
    return None


def _codes(error: dict[str, Json]) -> list[str]:
    return [str(error[key]).lower() for key in ("code", "status", "type") if key in error]
