"""The fields of a trace that paths can read, some of which are derived, and some of which may be unknown."""

import json
from collections.abc import Sequence

from evaltrail.domain.errors import Refused
from evaltrail.domain.messages.calls import ARGUMENTS_UNKNOWN, without
from evaltrail.domain.messages.model import ToolResult, check_understood, known_calls, unknown_arguments
from evaltrail.domain.messages.reading import read_messages
from evaltrail.domain.suite.missing import Missing, NotUnderstood
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import Value, as_text, plain, quoted

TRACE_FIELDS = (
    "latency",
    "first_token",
    "prompt",
    "values",
    "messages",
    "tool_calls",
    "documents",
    "document_ids",
    "spans",
    "turns",
    "ended",
    "input_tokens",
    "output_tokens",
    "cost",
)
COMPUTED = "computed"
"""The field of a pytest test's trace that holds the arguments which the test computed for its checks."""
TURN_ON_SPANS = "Set `spans: true` among the target's options, or `spans=True` on a pytest marker."


def trace_with(steps: Sequence[str], trace: dict[str, Value]) -> dict[str, Value]:
    """Return a trace in which these steps can be taken. Some fields are worked out only when they are asked for."""
    name = steps[0]
    # Messages that lack a tool call would let a forbidden one pass.
    if name != "cost" and (gap := trace.get("gaps", {}).get("tool_calls" if name == "messages" else name)):
        raise NotUnderstood(f"trace.{name} is unknown. {gap}")
    if name == "spans" and (gap := trace.get("gaps", {}).get("other_spans")):
        raise NotUnderstood(f"trace.spans is unknown. {gap}")
    if name == "documents" and name not in trace:
        return {name: texts} if (texts := _tool_results(trace)) else trace
    if name == "prompt":
        return trace if (prompt := prompt_of(trace)) is None else {name: prompt}
    if name == "spans" and name not in trace:
        raise NotUnderstood(f"The trial has no spans. {TURN_ON_SPANS}")
    if name not in ("messages", "tool_calls"):
        return trace
    if name not in trace and "messages" not in trace:
        raise Missing(
            f"trace.{name}: the trial has no messages. Set the target's `messages` to the place in its output that "
            "holds them, such as `output` or `output.steps`, or record its `spans`"
        )
    if name == "messages":
        return trace
    if "turns" in trace and name not in trace:
        raise NotUnderstood(
            "The tool calls are unknown, because a turn has no steps that can be read. Give the target `spans: true`, "
            "or set its `messages` to the place in its output that holds them."
        )
    if (messages := read_messages(trace.get("messages", []))) is None:
        raise Missing(f"trace.tool_calls: {quoted(trace['messages'])} is not a list of messages")
    if name in trace:  # A chat target lists the calls of its reply, which is its last message.
        messages = messages[-1:]
    try:
        check_understood(messages)
    except Refused as error:
        raise NotUnderstood(str(error)) from None
    calls = known_calls(messages)
    if unparsed := next((call for call in calls if call.as_text), None):
        raise NotUnderstood(f"The call of {unparsed.name} is written as text. Turn on the server's tool call parser.")
    trace = {name: [{"name": call.name, "arguments": call.arguments or {}} for call in calls]} | trace
    for index, call in enumerate(trace[name]) if steps[1:] and steps[2:] != ("name",) else ():
        if call.get(ARGUMENTS_UNKNOWN) and steps[1] in ("*", str(index), str(index - len(trace[name]))):
            raise NotUnderstood(unknown_arguments(call["name"]))
    return trace


def with_messages(trace: dict[str, Value], messages: Value) -> dict[str, Value]:
    """Return a trace with the messages at a target's `messages` path, in place of what its spans say of tool calls."""
    if "spans" not in trace:
        return trace | {"messages": messages}
    gaps = without(trace.get("gaps", {}), "tool_calls")
    return without(trace, "tool_calls", "gaps") | {"messages": messages} | ({"gaps": gaps} if gaps else {})


def _tool_results(trace: dict[str, Value]) -> list[Value]:
    """Return what an agent's tools gave it, which serves as its documents if no span is of a retrieval."""
    if gap := trace.get("gaps", {}).get("tool_calls"):
        raise NotUnderstood(f"trace.documents is unknown. {gap}")
    messages = read_messages(trace.get("messages"))
    results = [part for message in messages or () for part in message.parts if isinstance(part, ToolResult)]
    return [as_text(each.content) for each in results if each.content is not None and not each.failed]


def prompt_of(trace: dict[str, Value]) -> Value:
    """Return the prompt that a target was given. A chat request is its only message's text, or its messages as JSON."""
    match trace:
        case {"prompt": prompt}:
            return prompt
        case {"calls": [*_, {"request": {"model": _}}], "messages": [*sent, _]}:
            while sent and (sent[-1].get("role") == "tool" or sent[-1].get("tool_calls")):
                sent.pop()  # These are steps on the way to the reply.
            match sent:
                case [{"role": "user", "content": str(text)}]:
                    return text
            return messages_as_text(plain(sent))
    return None


def messages_as_text(messages: Json) -> str:
    """Return a prompt's messages as the text that code, judges and targets without a model get."""
    return json.dumps(messages, indent=2, ensure_ascii=False)
