"""The provider-neutral form of a message, which evaluators and screens share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from evaltrail.domain.errors import Refused
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import quoted

INPUT_ROLES = ("system", "developer", "user", "tool")
"""The roles of the messages that a model is given. Any other role, such as an agent's name, is the model's own."""


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Thought:
    text: str
    """What the model thought. It is empty if the provider withheld it."""


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: Json = None
    """The parsed arguments, or their text if it isn't JSON. None if the call states none."""
    id: str | None = None
    as_text: bool = False
    """True if the model wrote the call into its text, and no server parsed it. Its arguments are then not read."""
    arguments_unknown: bool = False
    """True if the call comes from spans that don't record its arguments by name."""

    def __str__(self) -> str:
        if self.as_text:
            return f"{self.name} (written as text, not as a call)"
        return self.name if self.arguments is None else f"{self.name}({quoted(self.arguments, 120)})"


@dataclass(frozen=True)
class ToolResult:
    content: Json
    call_id: str | None = None
    name: str | None = None
    failed: bool = False


@dataclass(frozen=True)
class Other:
    """A part that is known not to be a tool call, such as an image or a citation."""

    value: Json


@dataclass(frozen=True)
class Unknown:
    """A part that is not understood, and so might be a tool call."""

    value: Json
    problem: str
    """A clause that says what was not understood."""


Part: TypeAlias = Text | Thought | ToolCall | ToolResult | Other | Unknown


@dataclass(frozen=True)
class Message:
    role: str
    """`assistant`, one of INPUT_ROLES, or a role of the application's own."""
    parts: tuple[Part, ...]
    extra: dict[str, Json] = field(default_factory=dict)
    """The message's other fields, such as its author's `name`. Bookkeeping such as ids and usage is left out."""

    @property
    def text(self) -> str:
        """The message's text, without its thoughts."""
        return "\n".join(part.text for part in self.parts if isinstance(part, Text))

    def as_json(self) -> dict[str, Json]:
        parts = [
            {type(part).__name__: {key: value for key, value in vars(part).items() if value}} for part in self.parts
        ]
        return self.extra | {"role": self.role, "parts": parts}


def known_calls(messages: Iterable[Message]) -> list[ToolCall]:
    """Return the tool calls that were recognised. There may be more, unless `check_understood` accepts the messages."""
    return [part for message in messages for part in message.parts if isinstance(part, ToolCall)]


def check_understood(messages: Sequence[Message]) -> None:
    """Raise Refused if the messages might hold a tool call that `known_calls` doesn't return."""
    parts = [part for message in messages for part in message.parts]
    unknown = [part for part in parts if isinstance(part, Unknown)] or _results_without_calls(parts)
    if unknown:
        raise Refused(
            f"The tool calls can't be read: {unknown[0].problem}: {quoted(unknown[0].value, 200)}.",
            "Give the messages as a provider or framework makes them, or the calls as [{name, arguments}].",
        )


def _results_without_calls(parts: Sequence[Part]) -> list[Unknown]:
    calls = [part for part in parts if isinstance(part, ToolCall)]
    ids, names = {call.id for call in calls}, {call.name for call in calls}
    return [
        Unknown(part.content, f"there is a result of {part.name or 'a tool'}, but not its call")
        for part in parts
        if isinstance(part, ToolResult)
        and (not calls or (part.call_id and part.name and part.call_id not in ids and part.name not in names))
    ]


def unknown_arguments(tool: str) -> str:
    """Return the error for an evaluator that needs the arguments of a call which has `arguments_unknown`."""
    return f"The spans don't record the arguments of {tool} by name. Turn on the instrumentation's capture of content."
