"""Joins an agent's model and tool calls into one list of messages, in OpenAI's chat form."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from evaltrail.domain.messages.calls import ARGUMENTS_UNKNOWN, names_a_call, parsed
from evaltrail.domain.messages.model import INPUT_ROLES, Message, ToolCall, ToolResult, Unknown, known_calls
from evaltrail.domain.spans.attributes import recorded, tokens_of
from evaltrail.domain.spans.model_messages import input_messages, output_messages
from evaltrail.domain.spans.steps import Step, Steps
from evaltrail.domain.spans.tools import tool_arguments, tool_call_id, tool_name, tool_result
from evaltrail.domain.text.jsontext import Json, dumps
from evaltrail.domain.values.typed import quoted

TURN_ON_CONTENT = "Turn on the instrumentation's capture of content."
_NO_AGENT = "Or, if every tool has a span, put the whole call in an `invoke_agent` span."


class AgentMessages(NamedTuple):
    messages: list[Json]
    tool_calls: list[Json]
    gap: str | None
    """Why there may be tool calls besides these, or None if there are none."""


@dataclass(eq=False)
class _Call:
    """A tool call that the model asked for, that a tool's span records, or both."""

    call: ToolCall
    result: ToolResult | None = None


@dataclass
class _Entry:
    role: str
    text: str
    calls: list[_Call] = field(default_factory=list)


def read_agent_messages(steps: Steps) -> AgentMessages:
    """Return the first prompt, and then what the models said and the tools did.

    Tool calls in the first prompt are left out. They are examples or earlier turns, and this call didn't make them.
    """
    builder = _Builder(steps)
    models = [step for step in steps.models if step.kind == "model"]
    for step in sorted([*models, *steps.tools], key=lambda step: step.start):
        if step.kind == "tool":
            builder.add_tool(step)
        else:
            builder.add_model(step)
    if not models:
        builder.add_agent_texts()
    calls = [each.call for entry in builder.entries for each in entry.calls]
    listed = [{"name": call.name} | _arguments(call, call.arguments) for call in calls]
    return AgentMessages(list(_as_messages(builder.entries)), listed, builder.gap())


class _Builder:
    def __init__(self, steps: Steps) -> None:
        self.entries: list[_Entry] = []
        self._gap: str | None = None
        self._unanswered: list[str] = []
        """The names of the model spans that ended with calls that they don't record, until a tool's span follows."""
        self._steps = steps
        self._not_run: list[_Call] = []
        """The calls that models asked for and that no tool's span has answered, those of the latest reply first."""
        self._has_prompt = False
        self._by_id: dict[str | None, _Call] = {}
        self._open: _Entry | None = None
        """The latest model's message, until a tool has run. A call that it doesn't record is added to it."""
        # An agent framework makes a span for each tool that it runs. A model client's instrumentation doesn't.
        self._tools_have_spans = bool(steps.of_kind("agent", "tool")) or steps.has_chain

    def add_model(self, step: Step) -> None:
        prompts = (input_messages(span, only_new=self._has_prompt) for span in step.spans)
        given = next(filter(None, prompts), [])
        self._take_results(given)
        replies = [output_messages(span) for span in step.spans]
        reply = max(replies, key=lambda each: (len(known_calls(each)), any(message.text for message in each)))
        self._check_reply(step, reply)
        # A model that a tool calls is no party to the conversation, though the tools that it calls in turn count.
        is_inner = any(self._steps.kinds[each["id"]] == "tool" for each in self._steps.ancestors(step.spans[0]))
        if not is_inner:
            self._add_prompt(given)
        asked = [_Call(call) for call in known_calls(reply) if not call.as_text]
        text = "" if is_inner else "\n".join(message.text for message in reply if message.text)
        self._open = _Entry("assistant", text, list(asked))
        self.entries.append(self._open)
        self._not_run[:0] = asked
        self._by_id |= {each.call.id: each for each in asked if each.call.id}
        self._take_results(reply)

    def _add_prompt(self, given: Sequence[Message]) -> None:
        if self._has_prompt:  # Of a later prompt, only a user's last message can add to the messages.
            asked = (each for each in given[-1:] if each.role == "user" and each.text)
            given = [each for each in asked if not any(each.text == entry.text for entry in self.entries)]
        self._has_prompt = True
        for message in given:
            if message.text:
                self.entries.append(_Entry(message.role if message.role in INPUT_ROLES else "assistant", message.text))

    def _take_results(self, messages: Sequence[Message]) -> None:
        """Give the latest calls the results that the model was told, for the tools that have no spans."""
        for result in (part for message in messages for part in message.parts if isinstance(part, ToolResult)):
            if (asked := self._by_id.get(result.call_id)) and not asked.result:
                asked.result = result

    def _check_reply(self, step: Step, reply: Sequence[Message]) -> None:
        name, parts = step.spans[0]["name"], [part for message in reply for part in message.parts]
        if unknown := next((part for part in parts if isinstance(part, Unknown)), None):
            self._gap = f"The reply in the span {quoted(name)} can't be read: {unknown.problem}."
        elif not (known_calls(reply) or step.failed):
            reasons = _finish_reasons(step, "gen_ai.response.finish_reasons")
            # OpenInference's reason can show only that there was a call. It is `stop` for all of the Responses API.
            if any(map(names_a_call, [*reasons, *_finish_reasons(step, "llm.finish_reason")])):
                self._unanswered.append(name)
            elif not (parts or reasons or self._tools_have_spans):
                self._gap = f"{_unnamed_tools(name)} {_NO_AGENT}"

    def gap(self) -> str | None:
        return self._gap or next(map(_unnamed_tools, self._unanswered), None)

    def add_tool(self, step: Step) -> None:
        stated = [tool_arguments(span) for span in step.spans]
        arguments = max(stated, key=lambda each: (isinstance(each, dict), each is not None))
        id = next(filter(None, map(tool_call_id, step.spans)), None)
        ran = ToolCall(tool_name(step.spans[0]), arguments, id, arguments_unknown=not isinstance(arguments, dict))
        if not (made := self._take_request(ran)):
            del self._unanswered[-1:]
            if not self._open:
                self.entries.append(_Entry("assistant", ""))
            self.entries[-1].calls.append(made := _Call(ran))
        elif isinstance(arguments, dict) and not _agrees(made.call.arguments, arguments):
            made.call = replace(ran, id=made.call.id)
        self._open = None
        result = next((each for span in step.spans if (each := tool_result(span)) is not None), None)
        if result is not None or step.error:
            made.result = ToolResult(step.error if result is None else result, failed=bool(step.error))

    def _take_request(self, ran: ToolCall) -> _Call | None:
        """Return the model's request that a tool's span answers. Some servers use the same ids in every reply."""
        named = [each for each in self._not_run if each.call.name == ran.name]

        def likeness(each: _Call) -> tuple[bool, bool]:
            return bool(ran.id) and each.call.id == ran.id, _agrees(each.call.arguments, ran.arguments)

        if found := max(named, key=likeness, default=None):
            self._not_run.remove(found)
        return found

    def add_agent_texts(self) -> None:
        """Take the prompt and the reply from the agent's own span, which is all that a remote agent may have."""
        for span in self._steps.of_kind("agent")[:1]:
            tools, self.entries, reply = self.entries, [], output_messages(span)
            self._add_prompt(input_messages(span))
            if tokens_of(span) and not (tools or reply):  # A model was called out of sight.
                self._gap = _unnamed_tools(span["name"])
            calls = [] if tools else [_Call(call) for call in known_calls(reply) if not call.as_text]
            self.entries += [
                *tools,
                _Entry("assistant", "", calls),
                _Entry("assistant", reply[-1].text if reply else ""),
            ]


def _finish_reasons(step: Step, attribute: str) -> list[Json]:
    stated = filter(None, (parsed(recorded(span, attribute)) for span in step.spans))
    return [reason for each in stated for reason in (each if isinstance(each, list) else [each])]


def _unnamed_tools(span: str) -> str:
    return f"The span {quoted(span)} doesn't say which tools the model called. {TURN_ON_CONTENT}"


def _agrees(asked: Json, given: Json) -> bool:
    """True if a tool got what the model asked for. A framework may add defaults, or record a lone value."""
    if not isinstance(asked, dict):
        return False
    if isinstance(given, dict):
        return all(name in given and given[name] == value for name, value in asked.items())
    return list(asked.values()) == [given]


def _arguments(call: ToolCall, stored: Json) -> dict[str, Json]:
    unknown = {ARGUMENTS_UNKNOWN: True} if call.arguments is None or call.arguments_unknown else {}
    return ({} if call.arguments is None else {"arguments": stored}) | unknown


def _as_text(value: Json) -> str:
    return value if isinstance(value, str) else "" if value is None else dumps(value)


def _as_messages(entries: Sequence[_Entry]) -> Iterator[Json]:
    for number, entry in enumerate(entries):
        calls, results = [], []
        for index, each in enumerate(entry.calls):
            call, id = each.call, each.call.id or f"call_{number}_{index}"
            function = {"name": call.name} | _arguments(call, _as_text(call.arguments))
            calls.append({"id": id, "type": "function", "function": function})
            if each.result:
                result = {
                    "role": "tool",
                    "name": call.name,
                    "tool_call_id": id,
                    "content": _as_text(each.result.content),
                }
                results.append(result | ({"is_error": True} if each.result.failed else {}))
        if entry.text or calls:
            yield {"role": entry.role, "content": entry.text or None} | ({"tool_calls": calls} if calls else {})
        yield from results
