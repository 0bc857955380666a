"""Reads one message: its role, its content, and the tool calls in its other fields."""

from evaltrail.domain.messages.blocks import read_block, read_result
from evaltrail.domain.messages.calls import (
    ARGUMENT_KEYS,
    BOOKKEEPING,
    call_id,
    first,
    names_a_call,
    parsed,
    possible_calls,
    read_call,
    without,
)
from evaltrail.domain.messages.model import (
    INPUT_ROLES,
    Message,
    Other,
    Part,
    Text,
    Thought,
    ToolCall,
    ToolResult,
    Unknown,
)
from evaltrail.domain.messages.text_calls import calls_in_text
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.thoughts import split_thought

_ROLES = {"human": "user", "function": "tool", "ipython": "tool", "tool-response": "tool"} | dict.fromkeys(
    ("ai", "model", "chatbot", "assistant"), "assistant"
)
_ROLES_BY_TYPE = {
    # LangChain
    **{name: name for name in ("human", "ai", "system", "tool", "function")},
    **{f"{name}MessageChunk": name for name in ("Human", "AI", "System", "Tool", "Function")},
    # AutoGen
    **{f"{name}Message": name for name in ("User", "Assistant", "System")},
    **dict.fromkeys(("FunctionExecutionResultMessage", "ToolCallExecutionEvent"), "tool"),
    **dict.fromkeys(("ToolCallRequestEvent", "ToolCallSummaryMessage", "ThoughtEvent"), "assistant"),
    **dict.fromkeys(("TextMessage", "MultiModalMessage", "StopMessage", "HandoffMessage"), "assistant"),
}
CONTENT_KEYS = ("content", "parts", "blocks")
# LangChain repeats a call in several of these, and the earlier ones have the better copy.
CALL_KEYS = (
    *("tool_calls", "toolCalls", "toolInvocations", "invalid_tool_calls"),
    *("function_call", "functionCall", "tool_call_chunks", "tool_outputs"),
)
_THOUGHT_KEYS = ("reasoning_content", "reasoning", "thinking", "thought", "tool_plan")


def role_of(item: dict[str, Json]) -> str | None:
    """Return the role that a map states or that its type implies, or None if it doesn't say that it is a message."""
    if isinstance(role := item.get("role"), str):
        return _ROLES.get(role.lower(), role.lower() if role.lower() in INPUT_ROLES else role)
    if "parts" in item and item.get("kind") in ("request", "response"):  # Pydantic AI
        return "user" if item["kind"] == "request" else "assistant"
    # A call of a user's own format may also have the type `tool` or `function`.
    is_call = item.keys() & {"function", "arguments", "args", "input"}
    if "content" in item and not is_call and (role := _ROLES_BY_TYPE.get(str(item.get("type")))):
        return role_of({"role": "user" if item.get("source") == "user" else role})
    return None


def read_message(item: dict[str, Json], role: str) -> Message:
    # LangChain and LlamaIndex keep the provider's own fields apart.
    provider_fields = kwargs if isinstance(kwargs := item.get("additional_kwargs"), dict) else {}
    unread = without(provider_fields | without(item, "additional_kwargs"), "role", *CONTENT_KEYS, *CALL_KEYS)
    parts: list[Part] = [Thought(unread.pop(key)) for key in _THOUGHT_KEYS if _is_text(unread.get(key))]
    for key in CONTENT_KEYS:
        parts = _merged(parts, _content(item.get(key)))
    if role == "tool" and not (parts and all(isinstance(part, ToolResult) for part in parts)):
        content = first(item, *CONTENT_KEYS, "tool_results")
        parts = [read_result(unread | {"content": content})]
        if first(item, *ARGUMENT_KEYS) is not None and not call_id(item):
            return Message(role, (Unknown(item, "a tool's message has arguments, so it might be a call"),))
        unread = without(unread, "name", "tool_name", "tool_call_id", "tool_results")
    for fields in (item, provider_fields):
        for key in CALL_KEYS:
            parts = _merged(parts, _listed_calls(fields.get(key)))
    if role != "tool" and _is_itself_a_call(item) and not any(isinstance(part, ToolCall) for part in parts):
        parts, unread = [*parts, read_call(item)], without(unread, "name", *ARGUMENT_KEYS)
    if role in INPUT_ROLES:
        parts = [_as_input(part, role) for part in parts]
    else:
        parts = [*_with_text_read(parts), *possible_calls(unread)]
        if names_a_call(role) and not any(isinstance(part, ToolCall) and not part.as_text for part in parts):
            parts.append(Unknown(item, f"a message has the role {role!r}, but no call that can be read"))
    return Message(
        role, tuple(parts), {key: value for key, value in unread.items() if value and key not in BOOKKEEPING}
    )


def _is_itself_a_call(item: dict[str, Json]) -> bool:
    """True for a call that an application has given a role, such as `{"role": "assistant", "type": "tool_use"}`."""
    has_only_arguments = "name" in item and item.keys() & ARGUMENT_KEYS and not first(item, *CONTENT_KEYS)
    return "role" in item and bool(names_a_call(item.get("type")) or has_only_arguments)


def _is_text(value: Json) -> bool:
    return isinstance(value, str) and bool(value)


def _content(content: Json) -> list[Part]:
    if isinstance(content, list):
        return [part for block in content for part in read_block(block)]
    if isinstance(content, dict):
        is_block = content.get("type") == "text" or possible_calls({"content": content})
        return read_block(content) if is_block else [Other(content)]  # Any other map is a structured answer.
    return [] if content in (None, "") else [Text(content) if isinstance(content, str) else Other(content)]


def _listed_calls(value: Json) -> list[Part]:
    calls = parsed(value) or []
    return [part for call in (calls if isinstance(calls, list) else [calls]) for part in _listed_call(call)]


def _listed_call(item: Json) -> list[Part]:
    call = read_call(item)
    # LangChain lists the items of the Responses API's built-in tools, which have no names.
    if isinstance(call, Unknown) and isinstance(item, dict) and str(item.get("type")).endswith("_call"):
        return read_block(item)
    return [call]


def _merged(parts: list[Part], more: list[Part]) -> list[Part]:
    """Return `parts` followed by `more`, without the second copy of anything that is in both."""
    merged, rest = [], list(more)
    for part in parts:
        if copy := next((other for other in rest if _is_copy(part, other)), None):
            rest.remove(copy)
        # A streamed block may have been left without its arguments.
        lacks_arguments = isinstance(part, ToolCall) and not part.arguments
        merged.append(copy if copy and lacks_arguments else part)
    return merged + rest


def _is_copy(one: Part, other: Part) -> bool:
    if isinstance(one, ToolCall) and isinstance(other, ToolCall):
        return one.name == other.name and (one.id == other.id or not one.id or not other.id)
    return one == other


def _as_input(part: Part, role: str) -> Part:
    """Return a part as it counts in a message that the model didn't write."""
    if isinstance(part, ToolCall):
        return Unknown({"name": part.name, "arguments": part.arguments}, f"a call is in a message of the role {role!r}")
    return Other(part.value) if isinstance(part, Unknown) else part


def _with_text_read(parts: list[Part]) -> list[Part]:
    """Split the leading thought from each of a model's texts, and add the calls that are written in them."""
    called = {part.name for part in parts if isinstance(part, ToolCall)}
    found: list[Part] = []
    for part in parts:
        if not isinstance(part, Text):
            found.append(part)
            continue
        thought, answer = split_thought(part.text)
        found += [Thought(thought)] if thought else []
        if answer:
            # An application that parses such a call itself leaves the text beside the parsed call.
            written = [call for call in calls_in_text(answer) if isinstance(call, Unknown) or call.name not in called]
            found += [Text(answer), *written]
    return found
