"""The `chat` target, which sends a prompt to a model, and can answer its tool calls."""

import uuid
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import Field

from evaltrail.domain.errors import Refused, unknown, within
from evaltrail.domain.scoring.kinds import Templated
from evaltrail.domain.scoring.requests import CallFailed
from evaltrail.domain.suite.model import Target
from evaltrail.domain.suite.paths import TURN, Missing, Path, Scope, json_in, parse_path
from evaltrail.domain.suite.templates import parse_template
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.thoughts import asks_for_block, split_thought
from evaltrail.domain.values.typed import Value, encode, plain, quoted
from evaltrail.engine.calls.models.replies import ONLY_A_THOUGHT, Message
from evaltrail.engine.calls.services import Services
from evaltrail.engine.calls.targets.base import Caller, Reply, TargetKind
from evaltrail.engine.calls.targets.structures import ParsedStructure
from evaltrail.engine.calls.tools.answering import Tools
from evaltrail.engine.calls.tools.functions import check_location, open_functions
from evaltrail.engine.calls.tools.loop import ToolLoop, for_request
from evaltrail.engine.calls.tools.results import read_results

if TYPE_CHECKING:  # Every run imports this module, and most need no HTTP client.
    from evaltrail.engine.calls.models.retry import CallResult
from evaltrail.engine.calls.workers.pool import CallFunction

_MESSAGE, _HISTORY = Path(TURN, None, ("message",)), Path(TURN, None, ("history",))


class Chat(TargetKind):
    """Sends a prompt to a model at an OpenAI-compatible endpoint. The output is the reply's text. With
    `tool_results` or `tool_functions`, it answers the model's tool calls and goes on."""

    kind = "chat"
    calls_model = True
    runs_unseen_code = False
    inputs: ClassVar[dict[str, str] | None] = {
        "history": "Earlier messages: a list of role and content.",
        "tool_results": "The case's own results of tools, which replace the option's for those tools.",
    }
    path_options: ClassVar = {"tool_functions": "file", "python": "program"}

    connection: str | None = Field(None, description="A connection's name. Default: OpenAI's usual variables.")
    model: str = Field(min_length=1, description="The model's name, as the endpoint knows it.")
    prompt: Annotated[str | None, Templated()] = Field(None, description="The user's message: Answer {question}")
    system: Annotated[str | None, Templated()] = Field(None, description="The system message, also a template.")
    params: Annotated[dict[str, Any] | None, ParsedStructure] = Field(
        None, description='More fields for the request, such as {"temperature": 0}.'
    )
    tools: Annotated[list[dict[str, Any]] | None, ParsedStructure] = Field(
        None, description="Tools that the model may call, in OpenAI's form."
    )
    json_schema: Annotated[dict[str, Any] | None, ParsedStructure] = Field(
        None, description="A JSON Schema for the reply. The output is then the parsed JSON."
    )
    keep_thought: bool = Field(False, description="Leave a leading <think> block in the output. Default: trace only.")
    tool_results: Annotated[dict[str, Any] | list[Any] | None, ParsedStructure] = Field(
        None, description="What tools return: a map by tool name, or a list of {name, arguments, result}."
    )
    tool_functions: str | None = Field(None, description="A Python file whose functions are the tools: tools.py")
    python: str | None = Field(None, description="The interpreter of `tool_functions`. Default: the project's .venv.")
    max_steps: int = Field(10, gt=0, description="The most requests for one reply, if tool calls are answered.")

    @classmethod
    def runs_project_code(cls, options: Mapping[str, Json]) -> bool:
        return bool(options.get("tool_functions"))

    def check(self, target: Target) -> None:
        if not self.prompt and "history" not in target.inputs and not target.conversation:
            hint = "Give the option 'prompt', the input 'history', or both."
            raise Refused("A chat target has nothing to send.", hint, field="options.prompt")
        for name in self.params or {}:
            if name in ("messages", "stream") or name in self._own_fields():
                hint = "Replies are read whole." if name == "stream" else "The target's other options set it."
                raise Refused(f"`params` can't hold {name!r}.", hint, field=f"options.params.{name}")
        if self.python and not self.tool_functions:
            raise Refused("`python` has no effect without `tool_functions`.", field="options.python")
        if self._answers_tools(target):
            self._check_tools()
        elif "max_steps" in target.options:
            hint = "Give `tool_results` or `tool_functions`."
            raise Refused("`max_steps` has no effect unless tool calls are answered.", hint, field="options.max_steps")

    def _answers_tools(self, target: Target) -> bool:
        return self.tool_results is not None or bool(self.tool_functions) or "tool_results" in target.inputs

    def _check_tools(self) -> None:
        declared = _by_name(self._fields().get("tools") or [])
        if self.tool_functions:
            check_location(self.tool_functions)
        elif not declared:
            hint = "Declare them with the option `tools`."
            raise Refused("`tool_results` is given, but the model is offered no tools.", hint, field="options.tools")
        with within("Option 'tool_results'", "options.tool_results"):
            for name in read_results(self.tool_results or {}):
                if declared and name not in declared:
                    raise unknown("tool", name, declared)

    async def open(self, target: Target, services: Services) -> Caller:
        fields = self._fields()
        if not self._answers_tools(target):
            return _ChatCaller(self, fields, target, services)
        functions = None
        if self.tool_functions:
            functions = await open_functions(self.tool_functions, self.python, services, derive=not fields.get("tools"))
            fields["tools"] = fields.get("tools") or functions.definitions
        tools = Tools(_by_name(fields["tools"]), read_results(self.tool_results or {}), functions, services)
        tools.check(has_case_results="tool_results" in target.inputs)
        return _AgentCaller(self, fields, target, services, tools)

    def _fields(self) -> dict[str, Json]:
        return self._own_fields() | (self.params or {})

    def _own_fields(self) -> dict[str, Json]:
        fields: dict[str, Json] = {"model": self.model}
        if self.tools:
            fields["tools"] = [
                tool if "type" in tool else {"type": "function", "function": tool} for tool in self.tools
            ]
        if (schema := self.json_schema) is not None:
            # OpenAI's wrapper, which can also say `strict`, is taken as it is.
            wrapper = schema if "schema" in schema else {"schema": schema}
            fields["response_format"] = {"type": "json_schema", "json_schema": {"name": "output"} | wrapper}
        return fields


def _by_name(tools: Json) -> dict[str, Json]:
    declared = {}
    for tool in tools if isinstance(tools, list) else [tools]:
        match tool:
            case {"type": "function", "function": {"name": str(name)} as function}:
                declared[name] = function
            case {"type": "function", "name": str(name)}:  # as the Responses API writes it
                declared[name] = tool
            case _:
                message = f"Only calls of named functions can be answered, and {quoted(tool, 100)} is not one."
                raise Refused(message, field="options.tools")
    return declared


class _ChatCaller(Caller):
    def __init__(self, options: Chat, fields: dict[str, Json], target: Target, services: Services) -> None:
        self._fields = fields
        self._parses_json = options.json_schema is not None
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

    async def _ask(self, request: dict[str, Json]) -> tuple[Message, list[Json], "CallResult"]:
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


class _AgentCaller(_ChatCaller):
    """A chat target that answers its model's tool calls."""

    def __init__(
        self, options: Chat, fields: dict[str, Json], target: Target, services: Services, tools: Tools
    ) -> None:
        super().__init__(options, fields, target, services)
        self._tools = tools
        self.max_steps = options.max_steps
        self._usages: list[dict[str, Json]] | None = None
        """In a session, the usages that no Reply has reported yet. They outlast a restart, since they were paid for."""
        if tools.functions:
            pool = tools.functions.pool
            self.fingerprint, self.definitions = pool.fingerprint, pool.definitions
            self.definition_files = pool.definition_files

    async def in_session(self, talk: Callable[[Caller], Awaitable[Reply]]) -> Reply:
        usages: list[dict[str, Json]] = []

        def start(call_function: CallFunction | None) -> Awaitable[Reply]:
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
