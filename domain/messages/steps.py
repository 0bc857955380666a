"""Finds the messages that belong to the latest turn of a conversation, among those that a target reported."""

from collections.abc import Iterator, Sequence

from evaltrail.domain.messages.calls import parsed
from evaltrail.domain.messages.model import (
    INPUT_ROLES,
    Message,
    Text,
    Thought,
    ToolCall,
    ToolResult,
    Unknown,
    known_calls,
)
from evaltrail.domain.messages.reading import read_messages
from evaltrail.domain.text.jsontext import Json, dumps
from evaltrail.domain.values.typed import Value, plain


def steps_of_turn(reported: Value, asked: str, *, has_history: bool = True) -> tuple[list[Json] | None, str | None]:
    """Return the messages between the user's message `asked` and the reply, and the text of that reply.

    The steps are None if `reported` holds no messages, and the text is None if the last message is no plain reply.
    Unless `has_history`, all the tool calls are known to be this turn's.
    """
    if (messages := read_messages(reported)) is None:
        return None, None
    start, end = _after(messages, asked), len(messages)
    if not has_history:
        start = min([start, *(at for at, message in enumerate(messages) if known_calls([message]))])
    said = messages[-1].text if start < end and _is_reply(messages[-1]) else None
    own = [at for at in range(start, end - (said is not None)) if messages[at].role not in ("system", "developer")]
    # A provider may need its own messages back exactly as it sent them.
    if isinstance(items := plain(parsed(reported)), list) and all(
        len(read_messages([each]) or ()) == 1 for each in items
    ):
        return [items[at] for at in own], said
    return [step for at in own for step in _in_chat_form(messages[at])], said


def _after(messages: Sequence[Message], asked: str) -> int:
    """Return the index after the user's message. An agent may write later messages under the user's role."""
    texts = {at: message.text for at, message in enumerate(messages, 1) if message.role == "user" and message.text}
    if equal := [at for at, text in texts.items() if text.strip() == asked.strip()]:
        return max(equal)
    # The target reworded the message. One that follows a tool's call or result is the agent's own.
    openings = [at for at in texts if at == 1 or not _is_tool_step(messages[at - 2])]
    return max([at for at in openings if asked in texts[at]] or openings, default=0)


def _is_tool_step(message: Message) -> bool:
    return any(isinstance(part, ToolCall | ToolResult) for part in message.parts)


def _is_reply(message: Message) -> bool:
    return message.role not in INPUT_ROLES and all(isinstance(part, Text | Thought) for part in message.parts)


def _in_chat_form(message: Message) -> Iterator[Json]:
    for part in message.parts:
        match part:
            case Text(text):
                yield {"role": message.role, "content": text}
            case ToolCall(as_text=False):
                call = {"name": part.name, "arguments": dumps(part.arguments or {})}
                yield {"role": "assistant", "tool_calls": [{"id": part.id, "type": "function", "function": call}]}
            case ToolResult():
                known = {"tool_call_id": part.call_id, "name": part.name, "is_error": part.failed}
                yield {"role": "tool", "content": part.content} | {key: each for key, each in known.items() if each}
            case Unknown(value):
                yield value
