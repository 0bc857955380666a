"""The `chat` target, which sends a prompt to a model, and can answer its tool calls."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import Field

from evaltrail.domain.errors import Refused, unknown, within
from evaltrail.domain.scoring.kinds import Templated
from evaltrail.domain.suite.model import Target
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import as_text, quoted
from evaltrail.engine.calls.targets.base import Caller
from evaltrail.engine.calls.targets.prompts.options import PromptedKind
from evaltrail.engine.calls.targets.structures import ParsedStructure
from evaltrail.engine.calls.tools.answering import Tools
from evaltrail.engine.calls.tools.functions import check_location, open_functions
from evaltrail.engine.calls.tools.results import read_results

if TYPE_CHECKING:
    from evaltrail.engine.calls.services import Services


class Chat(PromptedKind):
    """Sends a prompt to a model at an OpenAI-compatible endpoint. The output is the reply's text. With
    `tool_results` or `tool_functions`, it answers the model's tool calls and goes on."""

    kind = "chat"
    calls_model = True
    runs_unseen_code = False
    inputs: ClassVar[dict[str, str] | None] = {
        "history": "Earlier messages: a list of role and content.",
        "tool_results": "The case's own results of tools, which replace the option's for those tools.",
    }
    path_options: ClassVar = {**PromptedKind.path_options, "tool_functions": "file"}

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
    calls_as_output: bool = Field(False, description="Make a reply's tool calls the output, if it has no text.")
    tool_results: Annotated[dict[str, Any] | list[Any] | None, ParsedStructure] = Field(
        None, description="What tools return: a map by tool name, or a list of {name, arguments, result}."
    )
    tool_functions: str | None = Field(None, description="A Python file whose functions are the tools: tools.py")
    max_steps: int = Field(10, gt=0, description="The most requests for one reply, if tool calls are answered.")

    @classmethod
    def runs_project_code(cls, options: Mapping[str, Json]) -> bool:
        return super().runs_project_code(options) or bool(options.get("tool_functions"))

    def uses_language(self, language: str) -> bool:
        return super().uses_language(language) or (language == "python" and bool(self.tool_functions))

    def check(self, target: Target) -> None:
        super().check(target)
        if self.messages and self.system:
            hint = "Make it the first of the messages."
            raise Refused("`system` can't be given with `messages`.", hint, field="options.system")
        if not self.has_prompt and "history" not in target.inputs and not target.conversation:
            hint = "Give the option 'prompt', the input 'history', or both."
            raise Refused("A chat target has nothing to send.", hint, field="options.prompt")
        for name in self.params or {}:
            if name in ("messages", "stream") or name in self._own_fields():
                hint = "Replies are read whole." if name == "stream" else "The target's other options set it."
                raise Refused(f"`params` can't hold {name!r}.", hint, field=f"options.params.{name}")
        if self._answers_tools(target):
            if self.calls_as_output:
                message = "`calls_as_output` has no effect if tool calls are answered."
                raise Refused(message, "Read them at trace.tool_calls.", field="options.calls_as_output")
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
        # Imported here, so that a run which calls no model starts without the HTTP client.
        from evaltrail.engine.calls.targets.chat_calls import AgentCaller, ChatCaller, ChatSettings
        from evaltrail.engine.calls.targets.prompts.prompter import open_prompter

        fields, prompter = self._fields(), await open_prompter(self, target, services)
        settings = ChatSettings(
            self.connection,
            self.rules.parse(self.system) if self.system else None,
            prompter,
            None if self.prompt_function else as_text([self.system, self.prompt, self.messages]),
            self.has_prompt,
            ["messages", "stream", *self._own_fields()],
            self.json_schema is not None,
            self.keep_thought,
            self.calls_as_output,
        )
        if not self._answers_tools(target):
            return ChatCaller(settings, fields, target, services)
        functions = None
        if self.tool_functions:
            functions = await open_functions(self.tool_functions, self.python, services, derive=not fields.get("tools"))
            fields["tools"] = fields.get("tools") or functions.definitions
        tools = Tools(_by_name(fields["tools"]), read_results(self.tool_results or {}), functions, services)
        tools.check(has_case_results="tool_results" in target.inputs)
        return AgentCaller(settings, fields, target, services, tools, self.max_steps)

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
