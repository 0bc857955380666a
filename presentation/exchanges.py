"""Turns a judge's model calls into (label, content) pairs for display."""

from collections.abc import Iterator, Sequence

from evaltrail.domain.events.exchanges import message_delta
from evaltrail.domain.messages.labelling import LabelledPart, messages_of, steps
from evaltrail.domain.messages.reading import read_messages
from evaltrail.domain.results.figures import duration
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import as_text


def exchange_steps(calls: Sequence[Json]) -> Iterator[LabelledPart]:
    """Yield a judge's model calls as (label, content) pairs to show. A retry shows only what its request changed."""
    before: Json = {}
    for number, call in enumerate(map(_as_chat_call, calls), 1):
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
        yield from steps(read_messages(new) or [])
        if request.get("input") != before.get("input"):
            yield from (("text", text) for text in request.get("input", ()))
        yield from _answer(call)
        before = request


def _as_chat_call(call: Json) -> Json:
    """Return a call to the Responses API with its prompt and format where a chat completion has them."""
    match call["request"]:
        case {"input": [dict(), *_] as messages, **request}:
            match request.get("text"):
                case {"format": form, **rest}:
                    del request["text"]
                    request |= {"response_format": form} | ({"text": rest} if rest else {})
            call = call | {"request": request | {"messages": messages}}
    return call


def _answer(call: Json) -> Iterator[LabelledPart]:
    match call:
        case {"error": error}:
            yield "error", error
        case {"response": {"choices": [{"message": dict(message)} as choice, *_]}}:
            yield from steps(messages_of([message | {"role": "reply"}]))
            if choice.get("finish_reason") not in ("stop", None):
                yield "ended by", choice["finish_reason"]
        case {"response": {"status": "completed", "output": [_, *_] as items}} if all(
            isinstance(each, dict) for each in items
        ):
            yield from steps(messages_of([item | {"role": "reply"} if "role" in item else item for item in items]))
        case _:
            yield "response", call.get("response")
