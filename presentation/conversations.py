"""Turns an agent's messages and a judge's model calls into (label, content) pairs for display."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TypeAlias

from evaltrail.domain.events.exchanges import message_delta
from evaltrail.domain.results.figures import duration
from evaltrail.domain.text.jsontext import Json, loads
from evaltrail.domain.values.typed import Value, as_text

Step: TypeAlias = tuple[str, Json]

_KNOWN_KEYS = ("role", "content", "tool_calls", "tool_call_id")


def conversation_in(value: Value) -> list[Json] | None:
    """Return `value` as a list of chat messages, parsing it if it is JSON text. Return None if it is no such list."""
    if isinstance(value, str) and value.lstrip().startswith("["):
        with suppress(ValueError):
            value = loads(value)
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        return None
    messages: list[Json] = value
    return messages if any("role" in message and "content" in message for message in messages) else None


def steps(messages: Sequence[Json]) -> Iterator[Step]:
    """Yield a (label, content) pair to show for each message, tool call and tool result, in any provider's format."""
    tools: dict[str, str] = {}
    for message in messages:
        if not isinstance(message, dict) or "role" not in message:
            yield _part("message", message, tools)
            continue
        role, content, calls = as_text(message["role"]), message.get("content"), message.get("tool_calls") or []
        rest = {key: value for key, value in message.items() if value and key not in _KNOWN_KEYS}
        if role == "tool" and (tool := rest.pop("name", None) or tools.get(as_text(message.get("tool_call_id")))):
            yield f"{as_text(tool)} returns", content
        elif isinstance(content, list) and content:
            yield from (_part(role, part, tools) for part in content)
        elif content or not (calls or rest):
            yield role, content
        yield from ((f"{role} {key}", value) for key, value in rest.items())
        for call in calls if isinstance(calls, list) else [calls]:
            match call:
                case {"function": dict(function)}:
                    yield _call(role, call.get("id"), function.get("name"), function.get("arguments"), tools)
                case _:
                    yield f"{role} calls", call


def _part(role: str, part: Json, tools: dict[str, str]) -> Step:
    """Return the label and content to show for an Anthropic content block or an item of OpenAI's Responses API."""
    match part:
        case {"type": "text" | "input_text" | "output_text", "text": text}:
            return role, text
        case {"type": "tool_use", "name": name}:
            return _call(role, part.get("id"), name, part.get("input"), tools)
        case {"type": "function_call", "name": name}:
            return _call("assistant", part.get("call_id"), name, part.get("arguments"), tools)
        case {"type": "tool_result", "tool_use_id": id, "content": result} | {
            "type": "function_call_output",
            "call_id": id,
            "output": result,
        }:
            return f"{tools.get(as_text(id), 'tool')} {'fails' if part.get('is_error') else 'returns'}", result
    return role, part


def _call(role: str, id: Json, name: Json, arguments: Json, tools: dict[str, str]) -> Step:
    if id:
        tools[as_text(id)] = as_text(name)
    return f"{role} calls {as_text(name)}", arguments


def exchange_steps(calls: Sequence[Json]) -> Iterator[Step]:
    """Yield a judge's model calls as (label, content) pairs to show. A retry shows only what its request changed."""
    before: Json = {}
    for number, call in enumerate(calls, 1):
        request = call["request"]
        answer = f"status {call['status']}" if call.get("status") else "no answer"
        form = request.get("response_format")
        about = [request["model"], form.get("type") if isinstance(form, dict) else form, answer]
        yield f"call {number}", " · ".join(map(as_text, filter(None, [*about, duration(call.get("seconds"))])))
        params = {key: request[key] for key in request if key not in ("model", "messages", "input", "response_format")}
        if params and not before:
            yield "params", params
        _, continued, new = message_delta(before.get("messages", ()), request.get("messages", ()))
        if continued:
            new[0] = new[0] | {"content": f"(as before, but ending:)\n{new[0]['content']}"}
        yield from steps(new)
        if request.get("input") != before.get("input"):
            yield from (("text", text) for text in request.get("input", ()))
        yield from _answer(call)
        before = request


def _answer(call: Json) -> Iterator[Step]:
    match call:
        case {"error": error}:
            yield "error", error
        case {"response": {"choices": [{"message": dict(message)} as choice, *_]}}:
            yield from steps([message | {"role": "reply"}])
            if choice.get("finish_reason") not in ("stop", None):
                yield "ended by", choice["finish_reason"]
        case _:
            yield "response", call.get("response")
