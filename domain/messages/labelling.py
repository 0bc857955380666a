"""Turns messages into (label, content) pairs for display."""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

from evaltrail.domain.messages.calls import parsed
from evaltrail.domain.messages.model import Message, Other, Text, Thought, ToolCall, ToolResult, Unknown
from evaltrail.domain.messages.reading import is_message, read_messages
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import Value

LabelledPart: TypeAlias = tuple[str, Json]


def conversation_in(value: Value) -> list[Message] | None:
    """Return the messages of a list of chat messages or of its JSON text, or None for any other value."""
    if isinstance(value, str) and value.lstrip().startswith("["):
        value = parsed(value)
    return read_messages(value) if isinstance(value, list) and any(map(is_message, value)) else None


def messages_of(value: Value) -> list[Message]:
    """Read a value that is meant to hold messages. If it holds none, it is shown as one message."""
    return read_messages(value) or [Message("message", (Other(value),))]


def steps(messages: Sequence[Message]) -> Iterator[LabelledPart]:
    """Yield a (label, content) pair to show for each text, thought, tool call and tool result."""
    tools: dict[str | None, str] = {}
    for message in messages:
        role = message.role
        if not message.parts and not message.extra:
            yield role, ""
        for part in message.parts:
            match part:
                case Text(content) | Other(content):
                    yield role, content
                case Thought(text):
                    yield f"{role} thinks", text or "(withheld)"
                case ToolCall(as_text=False):
                    tools |= {part.id: part.name} if part.id else {}
                    yield f"{role} calls {part.name}", part.arguments
                case ToolResult():
                    name = part.name or tools.get(part.call_id, "tool")
                    yield f"{name} {'fails' if part.failed else 'returns'}", part.content
                case Unknown(value):
                    yield "not understood", value
        yield from ((f"{role} {key}", value) for key, value in message.extra.items())
