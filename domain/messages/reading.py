"""Finds the messages in a value: a list of them, a provider's whole response, or an agent framework's result."""

from collections.abc import Iterator
from dataclasses import replace

from evaltrail.domain.messages.blocks import UNKNOWN_SHAPE, block_type, read_block
from evaltrail.domain.messages.calls import (
    ARGUMENT_KEYS,
    first,
    is_definition,
    names_a_call,
    parsed,
    possible_calls,
    read_call,
    tool_name,
    without,
)
from evaltrail.domain.messages.model import Message, Other, Text, Thought, ToolCall, ToolResult, Unknown, known_calls
from evaltrail.domain.messages.single import CALL_KEYS, CONTENT_KEYS, read_message, role_of
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import Value, plain

_LIST_KEYS = ("messages", "steps", "intermediate_steps", "chat_history", "output", "outputs")
_HISTORY_KEYS = ("automatic_function_calling_history", "automaticFunctionCallingHistory")
# LangChain accepts a message as a pair, such as ("user", "Hello").
_SHORT_FORM_ROLES = ("system", "user", "human", "assistant", "ai")
_ENDING_KEYS = ("finish_reason", "finishReason", "stop_reason", "stopReason")
_HARMONY_TOOLS = ("functions.", "browser.", "container.")


def read_messages(value: Value) -> list[Message] | None:
    """Read a list or a map, or its JSON text, as messages. Return None for any other value.

    This never raises. What it doesn't understand becomes an Unknown part, which `check_understood` refuses.
    """
    found = plain(parsed(value))
    if isinstance(found, list) and any(isinstance(item, str) for item in found):
        found = [parsed(item) if isinstance(parsed(item), dict) else item for item in found]
        if not any(map(is_message, found)):  # A list of calls may give some by their names alone.
            found = [{"tool_calls": [item]} if isinstance(item, str) else item for item in found]
    if isinstance(found, dict) and found.keys() == {"text"}:  # Outside a list, this is an answer and not a block.
        return [_unknown(found, UNKNOWN_SHAPE)]
    return list(_read(found)) if isinstance(found, list | dict) else None


def is_message(item: Json) -> bool:
    """True if a value says that it is a message, so that it can't be an ordinary record with a `name` or a `role`."""
    if not isinstance(item := _unwrapped(item), dict):
        return False
    has_body = any(key in item for key in (*CONTENT_KEYS, *CALL_KEYS))
    return (has_body and role_of(item) is not None) or item.get("type") == "function_call"


def _unwrapped(item: Json) -> Json:
    """Return the message inside what LangChain's `dumpd` or `messages_to_dict` made of it, or else `item` itself."""
    match item:
        case {"lc": _, "id": [*_, str(name)], "kwargs": dict(fields)}:
            return {"type": name.removesuffix("Message").lower()} | fields
        case {"type": str(kind), "data": {"content": _} as fields} if len(item) == 2:
            return {"type": kind} | fields
    return item


def _read(item: Json) -> Iterator[Message]:
    match item := _unwrapped(item):
        case [str(role), str() | list() as content] if role in _SHORT_FORM_ROLES:
            yield from _read({"role": role, "content": content})
        case [{"tool": str(name), "tool_input": arguments}, result] if not _is_agent_action(result):
            yield Message("assistant", (read_call({"name": name, "args": arguments}), ToolResult(result, name=name)))
        case list():
            yield from _read_list(item)
        case dict():
            messages = list(_read_map(item))
            yield from messages
            details = item["response_metadata"] if isinstance(item.get("response_metadata"), dict) else item
            if names_a_call(ending := first(details, *_ENDING_KEYS)) and not known_calls(messages):
                yield _unknown(item, f"the reply ended with {ending!r}, but has no call that can be read")
        case _:
            yield _unknown(item, UNKNOWN_SHAPE)


def _is_agent_action(item: Json) -> bool:
    """True for the call that LangChain's intermediate steps pair with its result."""
    return isinstance(item, dict) and "tool_input" in item


def _read_list(items: list[Json]) -> Iterator[Message]:
    seen: set[str | None] = set()
    for item in items:
        # AutoGen's summary repeats the calls before it, and an approved MCP call repeats its request.
        match item:
            case {"type": "ToolCallSummaryMessage", "tool_calls": [{"id": str(id)}, *_]} if id in seen:
                item = without(item, "tool_calls")
            case {"type": "mcp_call", "approval_request_id": str(id)} if id in seen:
                item = item | {"type": "mcp_call_output"}
        for message in _read(item):
            seen.update(call.id for call in known_calls([message]))
            yield message


def _read_map(item: dict[str, Json]) -> Iterator[Message]:
    if role := role_of(item):
        yield _framework_message(item, role)
    elif tool_name(item) and any(key in item for key in ARGUMENT_KEYS):
        yield _block_as_message(item)
    else:
        yield from _read_response(item)


def _framework_message(item: dict[str, Json], role: str) -> Message:
    match item:
        case {"type": "ThoughtEvent", "content": str(thought)}:
            return Message(role, (Thought(thought),))
        case {"type": "HandoffMessage"}:  # Its context repeats earlier messages.
            item = without(item, "context")
        case {"type": "ToolCallSummaryMessage"}:  # Its content is its results.
            item = without(item, "results")
        case {"kind": _, "parts": _}:  # Pydantic AI's other fields are all bookkeeping.
            return replace(read_message(item, role), extra={})
        case {"message": str(text)} | {"text": str(text)} if not item.keys() & CONTENT_KEYS:
            item = without(item, "message", "text") | {"content": text}
    return _harmony_message(item, role) if item.keys() & {"recipient", "channel"} else read_message(item, role)


def _harmony_message(item: dict[str, Json], role: str) -> Message:
    """Read a message of gpt-oss, in which a call is text that is addressed to a tool."""
    if role == "tool" and (name := tool_name(item)):
        item = item | {"name": name.removeprefix("functions.")}
    message, recipient, channel = read_message(item, role), item.get("recipient"), item.get("channel")
    if role != "assistant" or any(not call.as_text for call in known_calls([message])):
        return message
    others = [part for part in message.parts if not isinstance(part, Text)]
    if isinstance(recipient, str) and recipient not in ("", "all", "user", "assistant"):
        if channel in ("analysis", "commentary") or recipient == "python" or recipient.startswith(_HARMONY_TOOLS):
            call = read_call({"name": recipient.removeprefix("functions."), "arguments": message.text})
            return replace(message, parts=(*others, call))
    elif channel == "analysis":
        return replace(message, parts=(*others, Thought(message.text)))
    return message


def _block_as_message(item: dict[str, Json]) -> Message:
    parts = read_block(item)
    if isinstance(parts[0], Text | Other) and not block_type(item) and sum(map(bool, item.values())) > 1:
        return _unknown(item, UNKNOWN_SHAPE)  # An application's own answer may also have a `text` or an `image`.
    if any(isinstance(part, Text) for part in parts):
        return read_message({"content": [item]}, "assistant")
    return Message("tool" if isinstance(parts[0], ToolResult) else "assistant", tuple(parts))


def _read_response(item: dict[str, Json]) -> Iterator[Message]:
    """Read a map that doesn't say that it is a message or a call."""
    match item:
        case {"choices": list(options)} | {"candidates": list(options)}:
            yield from _read(first(item, *_HISTORY_KEYS) or [])
            yield from _unread(item, "choices", "candidates", *_HISTORY_KEYS)
            if len(options) == 1:
                yield from _read(options[0])
            else:
                yield _unknown(options, f"the response has {len(options)} alternative replies, not one")
        case {"content": {"parts": _} as content}:  # a Gemini candidate
            yield from _search_for_grounding(item)
            yield from _read(content)
        case {"object": "response", "output": list(output)}:
            yield from _read(output)
        case {"generation_id": _, "chat_history": [_, *_] as history}:  # Cohere's history ends with the reply.
            yield from _read(history)
        case {"_state": {"message_history": list(history)}}:  # Pydantic AI's result
            yield from _read(history)
        case {"output": {"message": dict(message)}} | {"message": dict(message)}:  # Bedrock, Ollama and others
            yield from _read(message)
            yield from _unread(item, "output", "message")
        case {"response": dict(response), "tool_calls": list(calls)} if is_message(response):  # LlamaIndex's agents
            reply = read_message(response, "assistant")
            said = tuple(part for part in reply.parts if not isinstance(part, ToolCall) or not _is_in(part, calls))
            yield from (read_message({"tool_calls": calls}, "assistant"), replace(reply, parts=said))
        case {"step_number": _, "tool_calls": calls, "observations": result}:  # smolagents' steps
            yield read_message({"content": item.get("model_output"), "tool_calls": calls}, "assistant")
            yield from [Message("tool", (ToolResult(result),))] if calls else []
        case {"task": str(task), "task_images": _}:
            yield Message("user", (Text(task),))
        case {"plan": str(plan), "model_output_message": _}:
            yield Message("assistant", (Thought(plan),))
        case _:
            yield from _read_other(item)


def _read_other(item: dict[str, Json]) -> Iterator[Message]:
    """Read a map of an application's own, which may hold a list of messages or be a message without a role."""
    is_record = "type" not in item and not tool_name(item)
    lists = [key for key in _LIST_KEYS if isinstance(item.get(key), list)] if is_record else []
    has_blocks = any(isinstance(item.get(key), list) for key in CONTENT_KEYS)
    if lists:
        key = next((key for key in lists if item[key]), lists[0])
        yield from _read(item[key])
        yield from _unread(item, key, *_offered_tools(item))
    elif item.keys() & {"tool_calls", "toolCalls"} or (is_record and has_blocks and "tool_use_id" not in item):
        yield read_message(item, "assistant")
    else:
        yield _block_as_message(item)


def _offered_tools(request: dict[str, Json]) -> Iterator[str]:
    """Yield the keys that only say which tools the model may call."""
    for key in ("tools", "functions"):
        if isinstance(tools := parsed(request.get(key)), list) and all(map(is_definition, tools)):
            yield from (key, "tool_choice")


def _is_in(call: ToolCall, listed: list[Json]) -> bool:
    return call in map(read_call, listed)


def _search_for_grounding(candidate: dict[str, Json]) -> Iterator[Message]:
    """Yield the call of Gemini's search tool, which a response records only in its metadata."""
    grounding = first(candidate, "grounding_metadata", "groundingMetadata")
    if isinstance(grounding, dict) and (queries := first(grounding, "web_search_queries", "webSearchQueries")):
        yield Message("assistant", (ToolCall("google_search", {"queries": queries}),))


def _unread(item: dict[str, Json], *read: str) -> Iterator[Message]:
    if unknown := possible_calls(without(item, *read)):
        yield Message("assistant", tuple(unknown))


def _unknown(value: Json, problem: str) -> Message:
    return Message("assistant", (Unknown(value, problem),))
