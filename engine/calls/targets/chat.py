"""The `chat` target, which sends a prompt to a model."""

from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any, ClassVar

from pydantic import Field

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.kinds import Templated
from evaltrail.domain.suite.model import Target
from evaltrail.domain.suite.paths import Missing, Scope, json_in, parse_path
from evaltrail.domain.suite.templates import parse_template
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.thoughts import asks_for_block, split_thought
from evaltrail.domain.values.typed import Value, encode, plain, quoted
from evaltrail.engine.calls.models.replies import ONLY_A_THOUGHT
from evaltrail.engine.calls.services import Services
from evaltrail.engine.calls.targets.base import Caller, Reply, TargetKind
from evaltrail.engine.calls.targets.structures import ParsedStructure


class Chat(TargetKind):
    """Sends a prompt to a model at an OpenAI-compatible endpoint. The output is the reply's text."""

    kind = "chat"
    calls_model = True
    runs_unseen_code = False
    inputs: ClassVar[dict[str, str] | None] = {"history": "Earlier messages: a list of role and content."}

    connection: str | None = Field(None, description="A connection's name. Default: OpenAI's usual variables.")
    model: str = Field(min_length=1, description="The model's name, as the endpoint knows it.")
    prompt: Annotated[str | None, Templated()] = Field(None, description="The user's message: Answer {question}")
    system: Annotated[str | None, Templated()] = Field(None, description="The system message, also a template.")
    params: Annotated[dict[str, Any] | None, ParsedStructure] = Field(
        None, description='More fields for the request, such as {"temperature": 0}.'
    )
    tools: Annotated[list[dict[str, Any]] | None, ParsedStructure] = Field(
        None, description="Tools that the model may call, in OpenAI's form. They are not run."
    )
    json_schema: Annotated[dict[str, Any] | None, ParsedStructure] = Field(
        None, description="A JSON Schema for the reply. The output is then the parsed JSON."
    )
    keep_thought: bool = Field(False, description="Leave a leading <think> block in the output. Default: trace only.")

    def check(self, target: Target) -> None:
        if not self.prompt and "history" not in target.inputs:
            hint = "Give the option 'prompt', the input 'history', or both."
            raise Refused("A chat target has nothing to send.", hint, field="options.prompt")
        for name in self.params or {}:
            if name in ("messages", "stream") or name in self._own_fields():
                hint = "Replies are read whole." if name == "stream" else "The target's other options set it."
                raise Refused(f"`params` can't hold {name!r}.", hint, field=f"options.params.{name}")

    async def open(self, target: Target, services: Services) -> Caller:
        return _ChatCaller(self, self._own_fields() | (self.params or {}), target, services)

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

    async def call(self, inputs: dict[str, Value], scope: Scope) -> Reply:
        turns = self._history(inputs.get("history"), scope)
        if self._prompt:
            turns.append({"role": "user", "content": self._prompt.content(scope)})
        if not turns:
            raise Missing(f"{self.reads['history'].display(scope.columns)} has no messages, and there is no prompt")
        if self._system:
            turns.insert(0, {"role": "system", "content": self._system.content(scope)})
        message, sent, result = await self._client.chat(self._fields | {"messages": turns})
        keeps_thought = self._keeps_thought or asks_for_block(self._templates, message.text)
        thought, answer = (None, message.text) if keeps_thought else split_thought(message.text)
        if thought is not None:
            message = replace(message, text=answer or "", thought=f"{message.thought}\n\n{thought}".strip())
        if (message.thought or thought is not None) and not (message.text.strip() or message.tool_calls):
            raise result.failure(ONLY_A_THOUGHT)
        output: Json = message.text
        if self._parses_json and (message.text or not message.tool_calls):
            try:
                output = encode(json_in(message.text))
            except (ValueError, Refused):
                problem = f"The reply is not the JSON that `json_schema` asks for: {quoted(message.text, 200)}."
                raise result.failure(problem) from None
        trace = {"messages": [*sent, message.turn], "tool_calls": message.tool_calls, "calls": result.calls}
        return Reply(output, result.seconds, trace, result.usage)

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
