"""What a pure evaluator asks of the world. It yields a request, and the engine sends the answer back in."""

from dataclasses import dataclass
from typing import TypeAlias

from evaltrail.domain.errors import Unfinished
from evaltrail.domain.jsontext import Json
from evaltrail.domain.values import Value


class CallFailed(Exception):
    """One call to a function or an endpoint went wrong. It costs that trial, and the run goes on."""

    def __init__(
        self, message: str, trace: dict[str, Value] | None = None, usage: dict[str, Value] | None = None
    ) -> None:
        super().__init__(message)
        self.trace = trace or {}
        # A reply that was cut off or refused has still been paid for.
        self.usage = usage or {}


class Halt(Unfinished):
    """No further call can be made until somebody acts. The run ends resumably, and the trial is left to be done."""


@dataclass(frozen=True)
class CallFunction:
    """Answered with the function's return value; a dataclass or model comes back as a dict."""

    function: str
    python: str | None
    arguments: dict[str, Value]


@dataclass(frozen=True)
class Chat:
    """Answered with the reply's text."""

    connection: str | None
    model: str
    params: dict[str, Json]
    messages: list[dict[str, Json]]
    """A `content` is text or, where it holds files, a `Content`."""
    schema: dict[str, Json]
    """What the reply should fit. Not every server can hold a model to it, so the messages must ask for it too."""


def object_schema(**properties: Json) -> dict[str, Json]:
    """In the form that OpenAI's strict mode wants. Models write the fields in this order."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


@dataclass(frozen=True)
class Embed:
    """Answered with one vector for each text."""

    connection: str | None
    model: str
    params: dict[str, Json]
    texts: list[str]


Request: TypeAlias = CallFunction | Chat | Embed
