"""Reads a model's reply. Even a 200 may hold a web page, an error, a refusal or half a reply."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from evaltrail.domain.errors import Refused
from evaltrail.domain.text.jsontext import Json, loads
from evaltrail.domain.values.typed import encode, quoted


class UnusableReply(Exception):
    """Raised for a reply that can't be used. The message says what is wrong with it."""


@dataclass(frozen=True, slots=True)
class Message:
    text: str
    tool_calls: list[Json]
    """The model's tool calls as `{name, arguments}`. Arguments that are valid JSON are parsed."""
    turn: dict[str, Json]
    """The reply as an assistant message, to be appended to the conversation."""


def parse_body(text: str) -> Json:
    """Parse a response's body into JSON that the log can store. If that fails, return the text."""
    try:
        return encode(json.loads(text))
    except (ValueError, RecursionError, Refused):
        return text


def error_text(body: Json) -> str:
    """Return the server's own error message from a response's body, quoted and shortened."""
    if isinstance(body, list) and body:
        body = body[0]
    for key in ("error", "detail", "message"):
        if isinstance(body, dict) and body.get(key):
            body = body[key]
    return quoted(" ".join(body.split()) if isinstance(body, str) else body, 400)


def read_usage(body: Json, price: Mapping[str, float], *, has_output: bool = True) -> dict[str, Json]:
    """Return the tokens that the server counted, and their cost. Unknown figures are left out."""
    counted = body.get("usage") if isinstance(body, dict) else None
    if not isinstance(counted, dict):
        return {}
    sides = {"input": counted.get("prompt_tokens")} | (
        {"output": counted.get("completion_tokens")} if has_output else {}
    )
    tokens = {side: count for side, count in sides.items() if type(count) is int and 0 <= count < 2**53}
    usage: dict[str, Json] = {f"{side}_tokens": count for side, count in tokens.items()}
    if all(side in tokens and side in price for side in sides):
        usage["cost"] = sum(count * price[side] for side, count in tokens.items()) / 1e6
    return usage


def total_tokens(body: Json) -> int | None:
    """Return the input and output tokens of a call together, or None if the server doesn't report them."""
    return sum(usage.values()) if (usage := read_usage(body, {})) else None


def read_message(body: Json) -> Message:
    match body:
        case {"choices": [{"message": dict(message)} as choice, *_]}:
            pass
        case {"error": error} if error:
            raise UnusableReply(f"The server answered with an error: {error_text(body)}.")
        case _:
            raise UnusableReply(
                f"The reply is not a chat completion: {error_text(body)}. Check the connection's base URL."
            )
    finish = choice.get("finish_reason")
    if message.get("refusal"):
        raise UnusableReply(f"The model refused: {quoted(message['refusal'], 400)}.")
    if finish == "length":
        raise UnusableReply(
            "The reply was cut off at the token limit. Raise the limit in `params`, or shorten the prompt."
        )
    if finish == "content_filter":
        raise UnusableReply("The reply was withheld by the server's content filter.")
    if finish == "error":
        raise UnusableReply(f"The server broke off its reply: {error_text(choice)}.")
    content, calls = message.get("content"), message.get("tool_calls") or []
    if isinstance(content, list):
        parts = [part["text"] for part in content if isinstance(part, dict) and isinstance(part.get("text"), str)]
        content = "".join(parts) if parts else None
    if not isinstance(calls, list) or not (isinstance(content, str) or (content is None and calls)):
        raise UnusableReply("The reply holds neither text nor a tool call.")
    turn = {"role": "assistant", "content": content} | ({"tool_calls": calls} if calls else {})
    return Message(content or "", [_tool_call(call) for call in calls], turn)


def _tool_call(call: Json) -> Json:
    match call:
        case {"function": {"name": str(name)} as function}:
            arguments = function.get("arguments") or {}
        case {"custom": {"name": str(name)} as custom}:
            arguments = custom.get("input")
        case _:
            raise UnusableReply(f"The reply holds a tool call with no name: {quoted(call, 200)}.")
    if isinstance(arguments, str):
        # Broken arguments are the model's answer, and for an evaluator to fail.
        with suppress(ValueError, Refused):
            arguments = encode(loads(arguments))
    return {"name": name, "arguments": arguments}
