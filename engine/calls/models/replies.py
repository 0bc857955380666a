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
from evaltrail.engine.calls.models.providers import cost_of, count_tokens, ending_of, is_ollama

ONLY_A_THOUGHT = "The reply is only a thought, with no answer after it. The model may need more tokens in `params`."

_LONGEST_TRACED_VECTOR = 8
_THOUGHT_FIELDS = ("reasoning_content", "reasoning", "thinking", "reasoning_details")


class UnusableReply(Exception):
    """Raised for a reply that can't be used. The message says what is wrong with it."""


@dataclass(frozen=True, slots=True)
class Message:
    text: str
    thought: str
    """The reasoning that the server sent apart from the text, or ""."""
    tool_calls: list[Json]
    """The model's tool calls as `{name, arguments}`. Arguments that are valid JSON are parsed."""
    sent_calls: list[Json]
    """The same calls in the form of a chat completion."""
    function_call: Json = None
    """The one call of a reply to the older `functions` API, as it was sent."""

    @property
    def turn(self) -> dict[str, Json]:
        """The reply as an assistant message, to be appended to the conversation."""
        turn = {"role": "assistant", "content": (self.text or None) if self.sent_calls else self.text}
        more = {"reasoning": self.thought, "tool_calls": self.sent_calls}
        return turn | {key: value for key, value in more.items() if value}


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
    tokens = count_tokens(body)
    sides = {"input": tokens.input, "output": tokens.output} if has_output else {"input": tokens.input}
    known = {side: count for side, count in sides.items() if count is not None}
    usage: dict[str, Json] = {f"{side}_tokens": count for side, count in known.items()}
    if all(side in known and side in price for side in sides):
        usage["cost"] = cost_of(tokens if has_output else tokens._replace(output=None), price)
    return usage


def total_tokens(body: Json) -> int | None:
    """Return the input and output tokens of a call together, or None if the server doesn't report them."""
    return sum(usage.values()) if (usage := read_usage(body, {})) else None


def read_message(body: Json) -> Message:
    """Read a chat completion. Raises UnusableReply unless the model finished its reply."""
    match body:
        case {"choices": [dict(choice), *_]} if isinstance(choice.get("message"), dict) or choice.get("finish_reason"):
            pass
        case {"error": error} if error:
            raise UnusableReply(f"The server answered with an error: {error_text(body)}.")
        case _:
            raise UnusableReply(
                f"The reply is not a chat completion: {error_text(body)}. Check the connection's base URL."
            )
    message = choice["message"] if isinstance(choice.get("message"), dict) else {}
    if message.get("refusal"):
        raise UnusableReply(f"The model refused: {quoted(message['refusal'], 400)}.")
    reason = choice.get("finish_reason")
    match choice:
        # OpenRouter and LiteLLM report some failures as "stop", and keep the provider's own reason beside it.
        case {"native_finish_reason": native} | {"provider_specific_fields": {"native_finish_reason": native}}:
            reason = reason if ending_of(native) in ("finished", None) else native
    if choice.get("error") or (not reason and is_ollama(body)):  # Ollama gives no reason if its model stopped running.
        reason = "error"
    check_ending(reason, choice if choice.get("error") else reason)
    return read_turn(message)


def check_ending(reason: Json, detail: Json) -> None:
    """Raise UnusableReply unless the model is known to have finished, or the server gives no reason at all."""
    match ending_of(reason):
        case "cut":
            hint = "Raise the limit in `params`, or shorten the prompt."
            raise UnusableReply(f"The reply was cut off at the token limit. {hint}")
        case "filtered":
            raise UnusableReply("The reply was withheld by the server's content filter.")
        case "broken":
            raise UnusableReply(f"The server broke off its reply: {error_text(detail)}.")
        case None if reason:
            raise UnusableReply(f"The reply ended for the unknown reason {quoted(reason)}, so it may be incomplete.")


def read_turn(message: dict[str, Json]) -> Message:
    """Read an assistant message's text, thoughts and tool calls. Raises UnusableReply."""
    content, calls = message.get("content"), message.get("tool_calls") or []
    if function_call := None if calls else message.get("function_call"):
        calls = [{"type": "function", "function": function_call}]
    thoughts = [next((text for key in _THOUGHT_FIELDS if (text := _text_in(message.get(key)))), "")]
    if isinstance(content, list):
        texts = []
        for part in content:
            match part:
                case {"type": "thinking" | "reasoning" | "reasoning_text" | "redacted_thinking"} | {"thought": True}:
                    thoughts.append(_text_in([part.get(key) for key in ("text", "summary", *_THOUGHT_FIELDS)]))
                case {"type": "refusal"}:
                    raise UnusableReply(f"The model refused: {quoted(part.get('refusal'), 400)}.")
                case {"type": "tool_use"} if not message.get("tool_calls"):
                    function = {"name": part.get("name"), "arguments": part.get("input")}
                    calls = [*calls, {"id": part.get("id"), "type": "function", "function": function}]
                case {"text": str(text)}:
                    texts.append(text)
        content = "".join(texts) if texts else None
    thought = _text_in(thoughts)
    if not isinstance(calls, list) or not (isinstance(content, str) or (content is None and calls)):
        raise UnusableReply(ONLY_A_THOUGHT if thought else "The reply holds neither text nor a tool call.")
    return Message(content or "", thought, [_tool_call(call) for call in calls], calls, function_call)


def _text_in(thought: Json) -> str:
    """Return the text of a thought, which may be text, a part with `text`, or a list of those."""
    if isinstance(thought, list):
        return "\n\n".join(filter(None, map(_text_in, thought)))
    text = thought.get("text") if isinstance(thought, dict) else thought
    return text.strip() if isinstance(text, str) else ""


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
