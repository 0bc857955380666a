"""Reading what an endpoint sent. A 200 proves nothing: it may hold a web page, an error, a refusal or half a reply."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from evaltrail.domain.errors import Refused
from evaltrail.domain.text.jsontext import Json, loads
from evaltrail.domain.values.typed import encode, quoted


class Unusable(Exception):
    """The text says what is wrong with a reply."""


@dataclass(frozen=True, slots=True)
class Message:
    text: str
    tool_calls: list[Json]
    """Each as `{name, arguments}`, with the arguments parsed where they are JSON."""
    sent: dict[str, Json]
    """The assistant's turn, as a conversation holds it."""


def parsed(text: str) -> Json:
    """The JSON in a body, in a form that the log can hold; else the text itself."""
    try:
        return encode(json.loads(text))
    except (ValueError, RecursionError, Refused):
        return text


def complaint(body: Json) -> str:
    """A server's own words for an error."""
    if isinstance(body, list) and body:
        body = body[0]
    for key in ("error", "detail", "message"):
        if isinstance(body, dict) and body.get(key):
            body = body[key]
    return quoted(" ".join(body.split()) if isinstance(body, str) else body, 400)


def usage_of(body: Json, price: Mapping[str, float], *, writes: bool = True) -> dict[str, Json]:
    """Tokens as the server counted them, and their cost. What is unknown is left out. An embedding `writes` none."""
    counted = body.get("usage") if isinstance(body, dict) else None
    if not isinstance(counted, dict):
        return {}
    sides = {"input": counted.get("prompt_tokens")} | ({"output": counted.get("completion_tokens")} if writes else {})
    tokens = {side: count for side, count in sides.items() if type(count) is int and 0 <= count < 2**53}
    usage: dict[str, Json] = {f"{side}_tokens": count for side, count in tokens.items()}
    if all(side in tokens and side in price for side in sides):
        usage["cost"] = sum(count * price[side] for side, count in tokens.items()) / 1e6
    return usage


def tokens_in(body: Json) -> int | None:
    """All that a call took of a limit on tokens, where the server says."""
    return sum(usage.values()) if (usage := usage_of(body, {})) else None


def message_of(body: Json) -> Message:
    match body:
        case {"choices": [{"message": dict(message)} as choice, *_]}:
            pass
        case {"error": error} if error:
            raise Unusable(f"The server answered with an error: {complaint(body)}.")
        case _:
            raise Unusable(f"The reply is not a chat completion: {complaint(body)}. Check the connection's base URL.")
    finish = choice.get("finish_reason")
    if message.get("refusal"):
        raise Unusable(f"The model refused: {quoted(message['refusal'], 400)}.")
    if finish == "length":
        raise Unusable("The reply was cut off at the token limit. Raise the limit in `params`, or shorten the prompt.")
    if finish == "content_filter":
        raise Unusable("The reply was withheld by the server's content filter.")
    if finish == "error":
        raise Unusable(f"The server broke off its reply: {complaint(choice)}.")
    content, calls = message.get("content"), message.get("tool_calls") or []
    if isinstance(content, list):
        parts = [part["text"] for part in content if isinstance(part, dict) and isinstance(part.get("text"), str)]
        content = "".join(parts) if parts else None
    if not isinstance(calls, list) or not (isinstance(content, str) or (content is None and calls)):
        raise Unusable("The reply holds neither text nor a tool call.")
    sent = {"role": "assistant", "content": content} | ({"tool_calls": calls} if calls else {})
    return Message(content or "", [_tool_call(call) for call in calls], sent)


def _tool_call(call: Json) -> Json:
    match call:
        case {"function": {"name": str(name)} as function}:
            arguments = function.get("arguments") or {}
        case {"custom": {"name": str(name)} as custom}:
            arguments = custom.get("input")
        case _:
            raise Unusable(f"The reply holds a tool call with no name: {quoted(call, 200)}.")
    if isinstance(arguments, str):
        # Broken arguments are the model's answer, and for an evaluator to fail.
        with suppress(ValueError, Refused):
            arguments = encode(loads(arguments))
    return {"name": name, "arguments": arguments}
