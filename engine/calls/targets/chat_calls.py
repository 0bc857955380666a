"""Builds the requests of a `chat` target, and reads the replies."""

import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from copy import copy
from dataclasses import replace
from typing import NamedTuple

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.requests import CallFailed
from evaltrail.domain.suite.missing import Missing
from evaltrail.domain.suite.model import Target
from evaltrail.domain.suite.paths import TURN, Path, Scope, json_in, parse_path
from evaltrail.domain.suite.templates import parse_template
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.thoughts import asks_for_block, split_thought
from evaltrail.domain.values.typed import Value, encode, plain, quoted
from evaltrail.engine.calls.models.replies import ONLY_A_THOUGHT, Message
from evaltrail.engine.calls.models.retry import CallResult
from evaltrail.engine.calls.services import Services
from evaltrail.engine.calls.targets.base import Caller, Reply
from evaltrail.engine.calls.tools.answering import Tools
from evaltrail.engine.calls.tools.loop import ToolLoop, for_request
from evaltrail.engine.calls.workers.functions import SessionCall

_MESSAGE, _HISTORY = Path(TURN, None, ("message",)), Path(TURN, None, ("history",))


class ChatSettings(NamedTuple):
    connection: str | None
    system: str | None
    prompt: str | None
    parses_json: bool
    keep_thought: bool


class ChatCaller(Caller):
    def __init__(self, options: ChatSettings, fields: dict[str, Json], target: Target, services: Services) -> None:
        self._fields = fields
        self._parses_json = options.parses_json
        self._keeps_thought = options.keep_thought
        self._templates = f"{options.system or ''}{options.prompt or ''}"
        self._client = services.client(options.connection)
        self._system = parse_template(options.system) if options.system else None
        self._prompt = parse_template(options.prompt) if options.prompt else None
        paths = [path for template in (self._system, self._prompt) if template for path in template.paths]
        self.reads = {str(path): path for path in paths} | {name: parse_path(at) for name, at in target.inputs.items()}
        self._adds_talk = not any(path.root == TURN and path.steps[:1] == ("history",) for path in self.reads.values())
        if target.conversation:
            implied = [*([] if self._prompt else [_MESSAGE]), *([_HISTORY] if self._adds_talk else [])]
            self.reads |= {str(path): path for path in implied}

    async def call(self, inputs: dict[str, Value], scope: Scope) -> Reply:
        message, sent, result = await self._ask(self._request(inputs, scope))
        try:
            output = self._output(message)
        except CallFailed as failure:
            raise result.failure(str(failure)) from None
        trace = {"messages": [*sent, message.turn], "tool_calls": message.tool_calls, "calls": result.calls}
        return Reply(output, result.seconds, trace, result.usage)

    def _request(self, inputs: dict[str, Value], scope: Scope) -> dict[str, Json]:
        turns = self._history(inputs.get("history"), scope)
        if scope.turn and self._adds_talk:
            _check_answered(scope.turn.messages)
            turns += map(for_request, scope.turn.messages)
        if self._prompt:
            turns.append({"role": "user", "content": self._prompt.content(scope)})
        elif scope.turn:
            turns.append({"role": "user", "content": scope.turn.message})
        if not turns:
            raise Missing(f"{self.reads['history'].display(scope.columns)} has no messages, and there is no prompt")
        if self._system:
            turns.insert(0, {"role": "system", "content": self._system.content(scope)})
        return self._fields | {"messages": turns}

    async def _ask(self, request: dict[str, Json]) -> tuple[Message, list[Json], CallResult]:
        """Send one request, and move a leading thought out of the reply's text."""
        message, sent, result = await self._client.chat(request)
        keeps_thought = self._keeps_thought or asks_for_block(self._templates, message.text)
        thought, answer = (None, message.text) if keeps_thought else split_thought(message.text)
        if thought is not None:
            message = replace(message, text=answer or "", thought=f"{message.thought}\n\n{thought}".strip())
        if (message.thought or thought is not None) and not (message.text.strip() or message.tool_calls):
            raise result.failure(ONLY_A_THOUGHT)
        return message, sent, result

    def _output(self, message: Message) -> Json:
        if not self._parses_json or (message.tool_calls and not message.text):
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


def _check_answered(talk: list[Json]) -> None:
    """Raise CallFailed if an earlier turn ended in a tool call, because no server takes a talk that goes on from it."""
    answered = {message.get("tool_call_id") for message in talk if message["role"] == "tool"}
    if any(call.get("id") not in answered for each in talk for call in each.get("tool_calls", ())):
        raise CallFailed(
            "The turn before this one ended in a tool call that nothing answered, so the talk can't go on. "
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
        super().__init__(options, fields, target, services)
        self._tools = tools
        self.max_steps = max_steps
        self._usages: list[dict[str, Json]] | None = None
        """In a session, the usages that no Reply has reported yet. They outlast a restart, since they were paid for."""
        if tools.functions:
            pool = tools.functions.pool
            self.fingerprint, self.definitions = pool.fingerprint, pool.definitions
            self.definition_files = pool.definition_files

    async def in_session(self, talk: Callable[[Caller], Awaitable[Reply]]) -> Reply:
        usages: list[dict[str, Json]] = []

        def start(call_function: SessionCall | None) -> Awaitable[Reply]:
            caller = copy(self)
            caller._tools, caller._usages = replace(self._tools, call_function=call_function), usages
            return talk(caller)

        return await (functions.pool.in_session(start) if (functions := self._tools.functions) else start(None))

    async def call(self, inputs: dict[str, Value], scope: Scope) -> Reply:
        if self._usages is None:
            # The steps of one reply must reach one worker too, since a tool may read what an earlier one changed.
            return await self.in_session(lambda caller: caller.call(inputs, scope))
        request = self._request(inputs, scope)
        tools = replace(self._tools, session=scope.turn.session if scope.turn else str(uuid.uuid4()))
        if (own := inputs.get("tool_results")) is not None:
            try:
                tools = tools.with_results(own)
            except Refused as error:
                raise Missing(f"{self.reads['tool_results'].display(scope.columns)}: {error}") from None
        loop = ToolLoop(self._ask, tools, scope.turn.messages if scope.turn else (), self._usages)
        try:
            output = self._output(await loop.run(request, self.max_steps))
        except CallFailed as failure:
            raise CallFailed(str(failure), loop.trace, loop.take_usage(), outage=failure.outage) from None
        return Reply(output, loop.seconds, loop.trace, loop.take_usage(), self.fingerprint)
