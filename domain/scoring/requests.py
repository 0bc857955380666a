"""The I/O that an evaluator can request. The evaluator yields a request, and the engine sends the answer back."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

from evaltrail.domain.errors import Unfinished
from evaltrail.domain.scoring.code import Code
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import Value


class CallFailed(Exception):
    """Raised when one call to a function or an endpoint fails. It affects only that trial, and the run goes on."""

    def __init__(
        self,
        message: str,
        trace: dict[str, Value] | None = None,
        usage: dict[str, Value] | None = None,
        *,
        outage: bool = False,
    ) -> None:
        super().__init__(message)
        self.trace = trace or {}
        # A reply that was cut off or refused has still been paid for.
        self.usage = usage or {}
        self.outage = outage
        """True if the service was at fault, as with a timeout or a 503, rather than the code under test."""


_UNAVAILABLE = re.compile(
    r"overloaded|rate.?limit|too many requests|resource.exhausted|unavailable|timed? ?out|server.error", re.IGNORECASE
)


def is_outage(status: int, body: Json) -> bool:
    """True if a response says that the service is failing or busy. Some providers say so in the body of a 200."""
    match body:
        case {"choices": [{"finish_reason": "error", "error": error}, *_]} | {"error": error} | [{"error": error}, *_]:
            fields = error if isinstance(error, dict) else {"message": error}
        case _:
            fields = {}
    # Only the start of a message counts, because it may go on to quote the prompt.
    said = message[:60] if isinstance(message := fields.get("message"), str) else ""
    if 200 <= status < 300:
        codes = [fields.get(key) for key in ("code", "status", "type")]
        if stated := [code for code in codes if type(code) is int and 400 <= code < 600]:
            return is_outage(stated[0], body)
        return any(isinstance(text, str) and _UNAVAILABLE.search(text) for text in [*codes, said])
    # OpenAI also answers 429 to one request that is larger than a whole minute's limit, and no wait helps that.
    return status == 408 or 500 <= status < 600 or (status == 429 and "request too large" not in said.lower())


def was_answered(trace: Mapping[str, Json]) -> bool:
    """True if the last request in a call's trace got a 2xx response. That is paid for, even if it is of no use."""
    calls = trace.get("calls")
    return bool(calls and 200 <= calls[-1].get("status", 0) < 300)


class AbortRun(Unfinished):
    """Stops a run when no call can succeed until the user fixes something. Resuming the run retries the trial."""


class RepeatedFailure(AbortRun):
    """Stops a run after many calls in a row failed. The first of them became errors, so resuming retries errors."""


@dataclass(frozen=True)
class CallFunction:
    """A request to call the user's function. The answer is its return value, with a dataclass or model as a dict."""

    function: str
    python: str | None
    arguments: dict[str, Value]


@dataclass(frozen=True)
class CallCode:
    """A request to call the code of an evaluator, or a step of a transform. The answer is its result."""

    code: Code
    interpreter: str | None
    arguments: tuple[Value, ...] = ()
    """The values of `output` and `context`."""
    scoring: bool = False


@dataclass(frozen=True)
class Chat:
    """A request for a chat completion. The answer is the reply's text."""

    connection: str | None
    model: str
    params: dict[str, Json]
    messages: list[dict[str, Json]]
    """The chat messages. A message's `content` is text, or a `Content` if it holds files."""
    schema: dict[str, Json]
    """The JSON Schema for the reply. Not every server enforces it, so the messages must ask for the format too."""


def object_schema(**properties: Json) -> dict[str, Json]:
    """Return the JSON Schema of an object with exactly these properties, in order, for OpenAI's strict mode."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


@dataclass(frozen=True)
class Embed:
    """A request for embeddings. The answer is one vector for each text."""

    connection: str | None
    model: str
    params: dict[str, Json]
    texts: list[str]


Request: TypeAlias = CallFunction | CallCode | Chat | Embed
