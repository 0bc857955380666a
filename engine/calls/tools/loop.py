"""Asks a model, answers its tool calls and asks again, until it replies without calling a tool."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from itertools import count
from typing import TypeAlias

from evaltrail.domain.messages.calls import parsed
from evaltrail.domain.messages.model import ToolCall, known_calls
from evaltrail.domain.messages.reading import read_messages
from evaltrail.domain.messages.text_calls import calls_in_text
from evaltrail.domain.results.spending import as_one_call
from evaltrail.domain.scoring.requests import CallFailed, was_answered
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.wording import counted, listed
from evaltrail.domain.values.typed import as_text
from evaltrail.engine.calls.models.replies import Message
from evaltrail.engine.calls.models.retry import CallResult
from evaltrail.engine.calls.tools.answering import Tools

Ask: TypeAlias = Callable[[dict[str, Json]], Awaitable[tuple[Message, list[Json], CallResult]]]
"""Sends a chat request, as `ModelClient.chat` does."""

_ECHOED = ("reasoning_content", "reasoning_details")
"""The fields of a reply with tool calls that reasoning models want back with the results."""


def for_request(message: dict[str, Json]) -> dict[str, Json]:
    """Return a message of a trace in the form that servers accept, which has no thought and no mark of failure."""
    content = message.get("content")
    sent = {"role": message["role"], "content": None if content is None else as_text(content)}
    if message["role"] == "tool":
        sent["tool_call_id"] = message["tool_call_id"]
    if calls := message.get("tool_calls"):
        sent["tool_calls"] = [call | {"type": "function", "function": _sendable(call["function"])} for call in calls]
    return sent


def _sendable(function: dict[str, Json]) -> dict[str, Json]:
    # Some servers parse the arguments of earlier calls, and reject the request if they can't.
    arguments = function.get("arguments")
    return {"name": function["name"], "arguments": as_text(arguments) if isinstance(parsed(arguments), dict) else "{}"}


class ToolLoop:
    """The steps that lead to one reply. Whatever happens, `trace` and `usage` cover the steps that were taken."""

    def __init__(self, ask: Ask, tools: Tools, earlier: Sequence[Json], usages: list[dict[str, Json]]) -> None:
        """`earlier` has the messages of a conversation's earlier turns. Each reply's usage is added to `usages`."""
        self._ask, self._tools, self._usages = ask, tools, usages
        self._earlier = known_calls(read_messages(list(earlier)) or ())
        self._messages: list[Json] = []
        self._tool_calls: list[Json] = []
        self._calls: list[Json] = []
        self._written: dict[str, list[str]] = {"printed": [], "traceback": []}
        self.seconds = 0.0

    async def run(self, request: dict[str, Json], max_steps: int) -> Message:
        """Return the model's final reply. Raises CallFailed, to which the caller adds the trace and the usage."""
        ids = {call.id for call in known_calls(read_messages(_with_calls(request["messages"])) or ())}
        for step in count(1):
            message, body = await self._step(request, step)
            message = replace(message, sent_calls=[_with_id(call, ids) for call in message.sent_calls])
            self._messages.append(message.turn)
            self._tool_calls += message.tool_calls
            self._check_readable(message)
            if not message.tool_calls:
                break
            if step == max_steps:
                names = listed(list(dict.fromkeys(call["name"] for call in message.tool_calls)))
                problem = f"The model had no answer after {counted(step, 'step')}, and was still calling {names}."
                raise CallFailed(f"{problem} `max_steps` sets the limit.")
            sent = [for_request(message.turn) | _thoughts(body)]
            # One after another, so that the results don't depend on which of them is faster.
            for call, written in zip(message.tool_calls, message.sent_calls, strict=True):
                sent.append(for_request(await self._answer(ToolCall(call["name"], call["arguments"], written["id"]))))
            request = request | {"messages": [*request["messages"], *sent]}
            if _forces_a_call(request.get("tool_choice")):
                request["tool_choice"] = "auto"
        return message

    @property
    def trace(self) -> dict[str, Json]:
        # Each request repeats the one before it, so the last has all that was sent.
        calls = [{key: value for key, value in call.items() if key != "request"} for call in self._calls[:-1]]
        trace = {"messages": self._messages, "tool_calls": self._tool_calls} if self._messages else {}
        written = {name: "".join(texts) for name, texts in self._written.items() if texts}
        return trace | {"calls": calls + self._calls[-1:]} | written

    def take_usage(self) -> dict[str, Json]:
        """Add up the usages, and empty their list. A reply that states none has been paid for all the same."""
        total = as_one_call([usage or {"replies": 1} for usage in self._usages])
        self._usages.clear()
        return total

    async def _step(self, request: dict[str, Json], step: int) -> tuple[Message, Json]:
        try:
            message, sent, result = await self._ask(request)
        except CallFailed as failure:
            attempts: Json = failure.trace.get("calls", [])
            self._calls += [call | {"step": step} for call in attempts]
            if failure.usage or was_answered(failure.trace):
                self._usages.append(failure.usage)
            raise CallFailed(f"Step {step}: {failure}" if step > 1 else str(failure), outage=failure.outage) from None
        self._messages = self._messages or list(sent)
        self._calls += [call | {"step": step} for call in result.calls]
        self._usages.append(result.usage)
        self.seconds += result.seconds
        return message, result.body

    def _check_readable(self, message: Message) -> None:
        if any("function" not in call for call in message.sent_calls):
            raise CallFailed("The model called a tool that is not a function, which can't be answered.")
        uncalled = self._tools.declared.keys() - {call["name"] for call in message.tool_calls}
        for call in calls_in_text(message.text):
            if not isinstance(call, ToolCall) or call.name in uncalled:
                what = f"its call of {call.name}" if isinstance(call, ToolCall) else "a tool call"
                raise CallFailed(f"The model wrote {what} as text. Turn on the server's tool call parser.")

    async def _answer(self, call: ToolCall) -> dict[str, Json]:
        earlier = [each.arguments or {} for each in self._earlier if each.name == call.name]
        try:
            answer = await self._tools.answer(call.name, call.arguments, earlier)
        except CallFailed as failure:
            self._keep_written(failure.trace)
            raise
        self._earlier.append(call)
        self._keep_written(answer.trace)
        self.seconds += answer.seconds
        result = {"role": "tool", "tool_call_id": call.id, "name": call.name, "content": answer.text}
        self._messages.append(result | {"is_error": True} if answer.failed else result)
        return result

    def _keep_written(self, trace: dict[str, Json]) -> None:
        for name in self._written.keys() & trace.keys():
            self._written[name].append(trace[name])


def _with_calls(messages: Sequence[Json]) -> list[Json]:
    return [message for message in messages if message.get("tool_calls")]


def _with_id(call: dict[str, Json], taken: set[str | None]) -> dict[str, Json]:
    """Return the call with an id that no earlier one has, since some servers send none, or always the same."""
    id = call.get("id")
    if not id or not isinstance(id, str) or id in taken:
        # Mistral accepts only nine letters and digits.
        id = next(new for number in count(len(taken) + 1) if (new := f"call{number:05}") not in taken)
    taken.add(id)
    return call | {"id": id}


def _thoughts(body: Json) -> dict[str, Json]:
    match body:
        case {"choices": [{"message": dict(message)}, *_]}:
            return {name: message[name] for name in _ECHOED if message.get(name)}
    return {}


def _forces_a_call(choice: Json) -> bool:
    """True for a `tool_choice` under which the model could never give its answer."""
    return choice in ("required", "any") or (isinstance(choice, dict) and choice.get("type") == "function")
