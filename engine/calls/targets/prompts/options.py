"""The options with which a target makes its prompt, and which say how its templates are filled in."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field

from evaltrail.domain.errors import Refused, within
from evaltrail.domain.scoring.code import Code
from evaltrail.domain.scoring.kinds import InputHint, Parameter, Templated
from evaltrail.domain.scoring.transforms import read_steps
from evaltrail.domain.suite.model import Column, Target
from evaltrail.domain.suite.paths import Path, column_ids
from evaltrail.domain.suite.prompt_options import CODE_OPTIONS, PROMPT, PROMPT_OPTIONS, sees_prompt
from evaltrail.domain.suite.templates import texts_in
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.wording import listed
from evaltrail.engine.calls.targets.base import TargetKind
from evaltrail.engine.calls.targets.prompts.message_lists import message_templates
from evaltrail.engine.calls.targets.prompts.syntaxes import TemplateRules
from evaltrail.engine.calls.targets.prompts.templates import Names, TargetTemplate


def _as_list(steps: Json) -> Json:
    return steps if isinstance(steps, list | None) else [steps]


class PromptedKind(TargetKind):
    """The base of the target kinds that can have a prompt."""

    path_options: ClassVar = {
        "prompt_function": "code",
        "values": "code",
        "filters": "named code",
        "python": "program",
        "node": "program",
    }

    prompt: Annotated[str | None, Templated()] = Field(
        None, description="A template, whose text the target is given as `prompt`."
    )
    syntax: Literal["braces", "jinja"] = Field(
        "braces", description="How all its templates are written: {question}, or in Jinja {{ question }}."
    )
    messages: Annotated[list[Any] | str | None, Templated(), InputHint("structure", lines=True)] = Field(
        None, description='Chat messages in place of `prompt`: [{"role": "user", "content": "{question}"}].'
    )
    prompt_function: Annotated[Code | None, InputHint("any")] = Field(
        None, description="Your code that makes the prompt: prompts.py:build"
    )
    values: Annotated[list[Code] | None, BeforeValidator(_as_list)] = Field(
        None, description='Your code that returns a map of more values for the templates: ["load.py:documents"].'
    )
    filters: dict[str, Code] | None = Field(None, description='Your own Jinja filters: {"shout": "text.py:shout"}.')
    python: str | None = Field(None, description="The interpreter of its Python code. Default: the project's .venv.")
    node: str | None = Field(None, description="The Node.js of its JavaScript code. Default: the one on the PATH.")

    @classmethod
    def parameters(cls) -> dict[str, Parameter]:
        """Return the kind's own options first, since pydantic would start with those that it inherits."""
        found = super().parameters()
        return {name: found[name] for name in cls.__annotations__ if name in found} | found

    @classmethod
    def rare_options(cls) -> set[str]:
        own = {name: each for name, each in cls.parameters().items() if name in cls.__annotations__}
        has_templates = any(each.template for each in own.values())
        return cls.parameters().keys() - own.keys() - ({"syntax"} if has_templates else set())

    @classmethod
    def runs_project_code(cls, options: Mapping[str, Json]) -> bool:
        return cls.needs_project_files or any(map(options.get, CODE_OPTIONS))

    @property
    def has_prompt(self) -> bool:
        return any(getattr(self, name) for name in PROMPT_OPTIONS)

    @property
    def rules(self) -> TemplateRules:
        return TemplateRules(self.syntax == "jinja", frozenset(self.filters or ()))

    def uses_language(self, language: str) -> bool:
        """True if the target runs code in this language, so that the option which names its interpreter matters."""
        codes = [self.prompt_function, *(self.values or ()), *(self.filters or {}).values()]
        return any(code and code.language == language for code in codes)

    def interpreter(self, code: Code) -> str | None:
        return self.python if code.language == "python" else self.node

    def templates(self) -> Iterator[tuple[str, TargetTemplate]]:
        """Yield each of the target's templates with its option's name, the system message first. Raises Refused."""
        for name, parameter in sorted(self.parameters().items(), key=lambda pair: pair[0] != "system"):
            if parameter.template and (value := getattr(self, name)) is not None:
                with within(f"Option {name!r}", f"options.{name}"):
                    texts = texts_in(message_templates(value, self.rules) if name == "messages" else value)
                    found = [self.rules.parse(text, has_env="env" in parameter.template.extra) for text in texts]
                yield from ((name, template) for template in found)

    def template_paths(self, target: Target, columns: Sequence[Column]) -> dict[str, Path]:
        """Return the paths that the templates read, by name. Raises Refused for an unknown name."""
        paths: dict[str, Path] = {}
        ids = column_ids(columns)
        for option, template in self.templates():
            names = Names(ids, sees_prompt(option, target.options), bool(target.conversation), bool(self.values))
            with within(f"Option {option!r}", f"options.{option}"):
                paths |= template.reads(names)
        return paths

    def check(self, target: Target) -> None:
        if len(given := [name for name in PROMPT_OPTIONS if getattr(self, name)]) > 1:
            message = f"{listed([f'`{name}`' for name in given])} each give the prompt."
            raise Refused(message, "Keep one of them.", field=f"options.{given[-1]}")
        if given and PROMPT in target.inputs:
            message = f"The input `prompt` and the option `{given[0]}` each give the prompt."
            raise Refused(message, "Keep one of them.", field="inputs.prompt")
        if self.filters and self.syntax != "jinja":
            raise Refused("`filters` has no effect without Jinja.", "Set `syntax` to jinja.", field="options.filters")
        for name in self.filters or ():
            if not name.isidentifier():
                raise Refused(f"A template can't spell the filter name {name!r}.", field="options.filters")
        if self.prompt_function and target.conversation:
            hint = "Write a template that holds the turn's message."
            raise Refused("A `prompt_function` can't see the turns.", hint, field="options.prompt_function")
        of_transform = {step.language for step in read_steps(target.transform) if isinstance(step, Code)}
        for name, language in (("python", "python"), ("node", "javascript")):
            if getattr(self, name) and not (self.uses_language(language) or language in of_transform):
                raise Refused(f"`{name}` has no effect, as the target has no such code.", field=f"options.{name}")
        list(self.templates())
