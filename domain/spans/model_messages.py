"""Finds the messages that a model's span records, in each of the forms that instrumentations write them."""

from collections.abc import Iterator

from evaltrail.domain.messages.calls import first, parsed, without
from evaltrail.domain.messages.model import Message
from evaltrail.domain.messages.reading import read_messages
from evaltrail.domain.messages.single import role_of
from evaltrail.domain.spans.attributes import in_order, indexed, recorded
from evaltrail.domain.spans.model import Span
from evaltrail.domain.text.jsontext import Json

ROLES_BY_EVENT = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}


def input_messages(span: Span, *, only_new: bool = False) -> list[Message]:
    """Return what a model was given, or an empty list if the span doesn't record it.

    `only_new` leaves out all up to the model's last reply. Each of an agent's spans repeats all the messages so far.
    """
    items = (
        _listed(span, "user", "gen_ai.input.messages", "gen_ai.prompt")
        or list(map(_from_openinference, indexed(span["attributes"], "llm.input_messages")))
        or list(map(_from_indexed, indexed(span["attributes"], "gen_ai.prompt")))
        or [{"role": ROLES_BY_EVENT[name]} | body for name, body in _events(span) if name in ROLES_BY_EVENT]
    )
    if only_new:
        replies = (at for at, item in enumerate(items, 1) if isinstance(item, dict) and role_of(item) == "assistant")
        return _read(items[max(replies, default=0) :], "user")
    messages = _read(items, "user")
    if (instructions := _stated(span, "gen_ai.system_instructions")) and not any(m.role == "system" for m in messages):
        parts = parsed(instructions)
        return _read([{"parts": parts if isinstance(parts, list) else instructions}], "system") + messages
    return messages


def output_messages(span: Span) -> list[Message]:
    """Return what a model replied, or an empty list if the span doesn't record it."""
    match parsed(recorded(span, "output.value")):
        # Only the whole reply of the Responses API has the calls of its built-in tools.
        case {"object": "response", "output": [_, *_] as output}:
            return read_messages(output) or []
    items = (
        _listed(span, "assistant", "gen_ai.output.messages", "gen_ai.completion")
        or list(map(_from_openinference, indexed(span["attributes"], "llm.output_messages")))
        or list(map(_from_indexed, indexed(span["attributes"], "gen_ai.completion")))
        or [_from_choice(body) for name, body in _events(span) if name == "gen_ai.choice"]
    )
    return _read(items, "assistant")


def _read(items: list[Json], default_role: str) -> list[Message]:
    def as_message(item: Json) -> Json:
        if not isinstance(item, dict):
            return item
        if isinstance(parts := item.get("parts"), list):
            # With content capture off, a part may have nothing but its type.
            item = item | {"parts": [part for part in parts if not (isinstance(part, dict) and len(part) == 1)]}
        is_bare = item.keys() & {"content", "parts", "tool_calls", "finish_reason"} and "type" not in item
        return item | {"role": default_role} if is_bare and item.get("role") in (None, "", "unknown") else item

    return read_messages(list(map(as_message, items))) or []


def _stated(span: Span, *names: str) -> Json:
    """Return the value of an attribute of the span, or of one of its events."""
    in_events = (first(event["attributes"], *names) for event in span["events"])
    return recorded(span, *names) or next(filter(None, in_events), None)


def _listed(span: Span, role: str, *names: str) -> list[Json]:
    if not (value := _stated(span, *names)):
        return []
    items = parsed(value)
    if isinstance(items, list):
        return items
    # An attribute of the current convention is always JSON, so there a text is JSON that the SDK cut short.
    return [value] if _stated(span, names[0]) else [{"role": role, "content": value}]


def _from_openinference(item: dict[str, Json]) -> Json:
    if not isinstance(message := item.get("message"), dict):
        return item
    calls = [each.get("tool_call", each) for each in in_order(message.get("tool_calls"))]
    if name := message.get("function_call_name"):
        calls.append({"name": name, "arguments": message.get("function_call_arguments_json")})
    blocks = [each.get("message_content", each) for each in in_order(message.get("contents"))]
    texts = [block.get("text", "") for block in in_order(blocks) if block.get("type") == "text"]
    content = message.get("content") or "\n".join(map(str, texts))
    own = {key: message[key] for key in ("role", "name", "tool_call_id") if key in message}
    return own | {"content": content, "tool_calls": calls}


def _from_indexed(item: dict[str, Json]) -> Json:
    return item | {"tool_calls": in_order(item.get("tool_calls"))}


def _events(span: Span) -> Iterator[tuple[str, dict[str, Json]]]:
    """Yield the name and body of each event. Pydantic AI once kept them all in the attribute `events`."""
    listed = [(str(each.get("event.name")), each) for each in in_order(recorded(span, "events"))]
    for name, attributes in [*((event["name"], event["attributes"]) for event in span["events"]), *listed]:
        body = parsed(attributes.get("gen_ai.event.content"))
        fields = body if isinstance(body, dict) else attributes
        own = {key: value for key, value in fields.items() if "." not in key}
        blocks = parsed(own.get("content"))
        yield name, own | {"content": blocks} if name != "gen_ai.tool.message" and in_order(blocks) else own


def _from_choice(choice: dict[str, Json]) -> Json:
    rest, message = without(choice, "message", "index"), parsed(choice.get("message"))
    if isinstance(message, dict):
        return {"role": "assistant"} | rest | message
    return {"role": "assistant", "content": message if in_order(message) else choice.get("message")} | rest
