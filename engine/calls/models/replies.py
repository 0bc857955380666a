"""Reads a chat or embeddings reply. Even a 200 may hold a web page, an error, a refusal or half a reply."""

import json
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from evaltrail.domain.errors import Refused
from evaltrail.domain.text.jsontext import Json, loads
from evaltrail.domain.text.wording import counted
from evaltrail.domain.values.typed import encode, quoted

_LONGEST_TRACED_VECTOR = 8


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
    match body:
        case {"choices": [{"error": error}, *_]} if error:
            return error_text({"error": error})
        # OpenRouter's own message is only "Provider returned error".
        case {"error": {"message": str(message), "metadata": {"raw": cause}}} if cause:
            body = f"{message}: {cause}"
    for key in ("error", "detail", "message", "Message"):
        if isinstance(body, dict) and body.get(key):
            body = body[key]
    return quoted(" ".join(body.split()) if isinstance(body, str) else body, 400)


def read_usage(body: Json, price: Mapping[str, float], *, has_output: bool = True) -> dict[str, Json]:
    """Return the token counts in a model's reply, and their cost. Unknown figures are omitted."""
    reported = body.get("usage") if isinstance(body, dict) else None
    if not isinstance(reported, dict):
        return {}
    sides = {"input": reported.get("prompt_tokens")}
    if has_output:
        sides["output"] = reported.get("completion_tokens")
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


def read_vectors(body: Json, count: int) -> list[list[float]]:
    """Return the reply's `count` vectors in the order of the texts that were sent. Raises UnusableReply."""
    match body:
        case {"data": list(items)} if all(isinstance(item, dict) for item in items):
            pass
        case {"error": error} if error:
            raise UnusableReply(f"The server answered with an error: {error_text(body)}.")
        case _:
            shown = error_text(without_vectors(body))
            raise UnusableReply(f"The reply holds no embeddings: {shown}. Check the connection's base URL.")
    if len(items) != count:
        raise UnusableReply(f"The reply holds {counted(len(items), 'embedding')} for {counted(count, 'text')}.")
    indexes = [place if item.get("index") is None else item["index"] for place, item in enumerate(items)]
    if not all(index in indexes for index in range(count)):
        raise UnusableReply("The reply's indexes don't say which embedding belongs to which text.")
    vectors = [items[indexes.index(index)].get("embedding") for index in range(count)]
    if not all(isinstance(vector, list) and vector and all(map(_is_finite, vector)) for vector in vectors):
        raise UnusableReply("An embedding in the reply is not a list of finite numbers.")
    if len({len(vector) for vector in vectors}) > 1:
        raise UnusableReply("The embeddings in the reply differ in length.")
    return [list(map(float, vector)) for vector in vectors]


def without_vectors(body: Json) -> Json:
    """Replace each embedding vector in a reply with its length, since one vector takes about 30 kB in the trace."""
    if isinstance(body, dict):
        return {key: without_vectors(item) for key, item in body.items()}
    if not isinstance(body, list):
        return body
    if len(body) > _LONGEST_TRACED_VECTOR and any(map(_is_finite, body)):
        return f"[{counted(len(body), 'number')}]"
    return [without_vectors(item) for item in body]


def _is_finite(value: Json) -> bool:
    return type(value) in (int, float) and abs(value) <= sys.float_info.max
