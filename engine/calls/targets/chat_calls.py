"""Builds the requests of a `chat` target, and reads the replies."""

import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.requests import CallFailed
from evaltrail.domain.suite.missing import Missing
from evaltrail.domain.suite.model import Target
from evaltrail.domain.suite.paths import TURN, Path, Scope, json_in, parse_path
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.thoughts import asks_for_block, split_thought
from evaltrail.domain.values.typed import Value, as_text, encode, plain, quoted
from evaltrail.engine.calls.models.replies import ONLY_A_THOUGHT, Message
from evaltrail.engine.calls.models.retry import CallResult
from evaltrail.engine.calls.services import Services
from evaltrail.engine.calls.targets.base import Caller, Reply
from evaltrail.engine.calls.targets.prompts.prompter import Prompter
from evaltrail.engine.calls.targets.prompts.templates import TargetTemplate, TemplateValues
from evaltrail.engine.calls.tools.answering import Tools
from evaltrail.engine.calls.tools.loop import ToolLoop, for_request
from evaltrail.engine.calls.workers.functions import SessionCall

_MESSAGE, _HISTORY = Path(TURN, None, ("message",)), Path(TURN, None, ("history",))


class ChatSettings(NamedTuple):
    connection: str | None
    system: TargetTemplate | None
    prompter: Prompter
    written: str | None
    """The text of all the templates, or None if a function makes the prompt."""
    has_prompt: bool
    reserved: list[str]
    """The fields of the request that a prompt function can't set."""
    parses_json: bool
    keep_thought: bool
    calls_as_output: bool


class ChatCaller(Caller):
    def __init__(self, options: ChatSettings, fields: dict[str, Json], target: Target, services: Services) -> None:
        self._options, self._fields = options, fields
        self._client = services.client(options.connection)
        self.reads = {name: parse_path(at) for name, at in target.inputs.items()}
        options.prompter.add_to(self)
        of_turn = {path.steps[0] for path in self.reads.values() if path.root == TURN}
        self._adds_earlier_turns = "history" not in of_turn
        # Messages that don't hold the turn's message are the opening of the conversation.
        self._adds_message = not options.has_prompt or ("messages" in target.options and "message" not in of_turn)
        if target.conversation:
            implied = [*([_MESSAGE] if self._adds_message else []), *([_HISTORY] if self._adds_earlier_turns else [])]
            self.reads |= {str(path): path for path in implied}

    async def call(self, inputs: dict[str, Value], scope: Scope) -> Reply:
        return await self._options.prompter.call(scope, partial(self._request, inputs), self._send)

    async def _send(self, request: dict[str, Json]) -> Reply:
        message, sent, result = await self._ask(request)
        try:
            output = self._output(message)
        except CallFailed as failure:
            raise result.failure(str(failure)) from None
        trace = {"messages": [*sent, message.turn], "tool_calls": message.tool_calls, "calls": result.calls}
        return Reply(output, result.seconds, trace, result.usage)

    def _request(self, inputs: dict[str, Value], values: TemplateValues) -> dict[str, Json]:
        scope, own = values.scope, values.prompt
        own = own if isinstance(own, list) else [] if own is None else [{"role": "user", "content": own}]
        if scope.turn and self._adds_message:
            own = [*own, {"role": "user", "content": scope.turn.message}]
        earlier = self._history(inputs.get("history"), scope)
        if scope.turn and self._adds_earlier_turns:
            _check_answered(scope.turn.messages)
            earlier += map(for_request, scope.turn.messages)
        # What was said earlier goes before the user's last message.
        at = max((place for place, each in enumerate(own) if each["role"] == "user"), default=len(own))
        if not (turns := [*own[:at], *earlier, *own[at:]]):
            raise Missing(f"{self.reads['history'].display(scope.columns)} has no messages, and there is no prompt")
        if system := self._options.system:
            # As in the prompt's own template, `prompt` is a column here.
            turns.insert(0, {"role": "system", "content": system.content(replace(values, prompt=None))})
        for name in values.params:
            if name in self._options.reserved:
                raise CallFailed(f"The prompt function's `config` can't hold {name!r}, which the target itself sets.")
        return {**self._fields, **values.params, "messages": turns}

    async def _ask(self, request: dict[str, Json]) -> tuple[Message, list[Json], CallResult]:
        """Send one request, and move a leading thought out of the reply's text."""
        message, sent, result = await self._client.chat(request)
        written = self._options.written or as_text(sent)
        keeps_thought = self._options.keep_thought or asks_for_block(written, message.text)
        thought, answer = (None, message.text) if keeps_thought else split_thought(message.text)
        if thought is not None:
            message = replace(message, text=answer or "", thought=f"{message.thought}\n\n{thought}".strip())
        if (message.thought or thought is not None) and not (message.text.strip() or message.tool_calls):
            raise result.failure(ONLY_A_THOUGHT)
        return message, sent, result

    def _output(self, message: Message) -> Json:
        if self._options.calls_as_output and message.tool_calls and not message.text.strip():
            return message.function_call or message.sent_calls
        if not self._options.parses_json or (message.tool_calls and not message.text):
            return message.text
        try:
            return encode(json_in(message.text))
        except (ValueError, Refused):
            problem = f"The reply is not the JSON that `json_schema` asks for: {quoted(message.text, 200)}."
            raise CallFailed(problem) from None

    def _history(self, value: Value, scope: Scope) -> list[Json]:
        if isinstance(value, str):
            with suppress(ValueError):
                value = json_in(value) if value.strip() else None
        if value is None:
            return []
        if not isinstance(value, list) or not all(isinstance(turn, dict) and "role" in turn for turn in value):
            place = self.reads["history"].display(scope.columns)
            raise Missing(f"{place} is not a list of messages, each with a role and content: {quoted(value)}")
        return list(plain(value))


def _check_answered(messages: list[Json]) -> None:
    """Raise CallFailed if an earlier turn ended in a tool call, because no server goes on from there."""
    answered = {message.get("tool_call_id") for message in messages if message["role"] == "tool"}
    if any(call.get("id") not in answered for each in messages for call in each.get("tool_calls", ())):
        raise CallFailed(
            "The turn before this one ended in a tool call that nothing answered, so the conversation can't go on. "
            "Give the target `tool_results` or `tool_functions`."
        )


class AgentCaller(ChatCaller):
    """A chat target that answers its model's tool calls."""

    def __init__(
        self,
        options: ChatSettings,
        fields: dict[str, Json],
        target: Target,
        services: Services,
        tools: Tools,
        max_steps: int,
    ) -> None:
        self._tools = tools
        self.max_steps = max_steps
        self._usages: list[dict[str, Json]] | None = None
        """In a session, the usages that no Reply has reported yet. They outlast a restart, since they were paid for."""
        if tools.functions:
            pool = tools.functions.pool
            self.fingerprint, self.definitions = pool.fingerprint, pool.definitions
            self.definition_files = pool.definition_files
        super().__init__(options, fields, target, services)

    async def in_session(self, converse: Callable[[Caller], Awaitable[Reply]]) -> Reply:
        usages: list[dict[str, Json]] = []

        def start(call_function: SessionCall | None) -> Awaitable[Reply]:
            caller = copy(self)
            caller._tools, caller._usages = replace(self._tools, call_function=call_function), usages
            return converse(caller)

        return await (functions.pool.in_session(start) if (functions := self._tools.functions) else start(None))

    async def call(self, inputs: dict[str, Value], scope: Scope) -> Reply:
        if self._usages is None:
            # The steps of one reply must reach one worker too, since a tool may read what an earlier one changed.
            return await self.in_session(lambda caller: caller.call(inputs, scope))
        run = partial(self._run_loop, inputs, scope, self._usages)
        return await self._options.prompter.call(scope, partial(self._request, inputs), run)

    async def _run_loop(
        self, inputs: dict[str, Value], scope: Scope, usages: list[dict[str, Json]], request: dict[str, Json]
    ) -> Reply:
        tools = replace(self._tools, session=scope.turn.session if scope.turn else str(uuid.uuid4()))
        if (own := inputs.get("tool_results")) is not None:
            try:
                tools = tools.with_results(own)
            except Refused as error:
                raise Missing(f"{self.reads['tool_results'].display(scope.columns)}: {error}") from None
        loop = ToolLoop(self._ask, tools, scope.turn.messages if scope.turn else (), usages)
        try:
            output = self._output(await loop.run(request, self.max_steps))
        except CallFailed as failure:
            raise CallFailed(str(failure), loop.trace, loop.take_usage(), outage=failure.outage) from None
        fingerprint = tools.functions.pool.fingerprint if tools.functions else None
        return Reply(output, loop.seconds, loop.trace, loop.take_usage(), fingerprint)
