"""Makes a target of each provider with each of its prompts."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from evaltrail.domain.errors import Refused
from evaltrail.domain.text.jsontext import Json, dumps
from evaltrail.engine.converting.chat_models import chat_model
from evaltrail.engine.converting.conversations import TURNS
from evaltrail.engine.converting.endpoints import Connections, Model, model_of
from evaltrail.engine.converting.http_services import http_service, is_http
from evaltrail.engine.converting.names import slug, unique
from evaltrail.engine.converting.prompts import Prompt, read_prompts
from evaltrail.engine.converting.providers import Called, Provider
from evaltrail.engine.converting.report import Conversion
from evaltrail.engine.converting.scripts import command_provider, script_provider
from evaltrail.engine.sources.promptfoo import templates
from evaltrail.engine.sources.promptfoo.code import (
    check_context,
    function_of,
    is_python,
    names_script,
    script_of,
    transform_steps,
)
from evaltrail.engine.sources.promptfoo.nodes import Node, Unconverted

_MAKE_TURNS = "Make the tests the `turns` of a conversation."
_ABOUT_TEXT = ("transform", "postprocess", "prefix", "suffix", "transformVars")
"""The options of tests that are not settings of the provider."""


@dataclass
class ConvertedTarget:
    name: str
    called: Called
    provider: Provider
    prompt: Prompt
    model: Model | None
    variables: set[str] = field(default_factory=set)
    """The variables that its templates use."""

    def written(self) -> dict[str, Json]:
        steps = self.called.transform
        transform = {"transform": steps if steps[1:] else steps[0]} if steps else {}
        conversation = {"conversation": {"turns": f"case.{TURNS}"}} if self.prompt.dialogue else {}
        return {"name": self.name, "kind": self.called.kind, "options": self.called.options} | transform | conversation


@dataclass
class TargetMaker:
    config: Node
    base: Path
    shared: Mapping[str, Node]
    """The options that every test has."""
    values: Mapping[str, list[Json]]
    """The values that the tests give each variable."""
    connections: Connections
    report: Conversion

    def make(self) -> list[ConvertedTarget]:
        lost = self.report.unconverted
        targets: list[ConvertedTarget] = []
        prompts = read_prompts(self.config["prompts"], self.base, lost)
        if len({prompt.dialogue and prompt.dialogue.say for prompt in prompts}) > 1:
            error = Refused(
                "The prompt continues a conversation, and the others don't do so alike.", "Convert it alone."
            )
            lost += [prompt.node.unconverted(error) for prompt in prompts if prompt.dialogue]
            prompts = [prompt for prompt in prompts if not prompt.dialogue]
        listed = self.config["providers"] if self.config["providers"].raw else self.config["targets"]
        for entry in listed.items():
            with entry.reporting(lost):
                for node in entry.loaded_items():
                    with node.reporting(lost):
                        targets += self._of_provider(Provider.read(node), prompts)
        taken: set[str] = set()
        for target in targets:
            parts = (slug(target.provider.label or target.called.name), slug(target.prompt.name) if prompts[1:] else "")
            target.name = unique("-".join(filter(None, parts)) or "target", taken)
            taken.add(target.name)
        return targets

    def _of_provider(self, provider: Provider, prompts: list[Prompt]) -> Iterator[ConvertedTarget]:
        if provider.node["prompts"].raw is not None:
            references = [str(each.raw) for each in provider.node["prompts"].items()]
            for reference in (each for each in references if not any(prompt.is_called(each) for prompt in prompts)):
                error = Refused(f"No prompt is called {reference!r}.", "Give the prompt that `label`.")
                self.report.unconverted.append(provider.node["prompts"].unconverted(error))
            prompts = [prompt for prompt in prompts if any(map(prompt.is_called, references))]
        if isinstance(provider.node["prompts"].raw, str):
            self.report.note("A provider got only the prompt that it names. promptfoo 0.126 heeds only a list there.")
        if provider.node["delay"].raw:
            self.report.note("A provider's `delay` was left out. To slow calls down, give its connection a rate limit.")
        for name in provider.unknown_settings():
            self.report.note(f"promptfoo ignores a provider's `{name}` outside its `config`, so it was left out.")
        for prompt in prompts:
            model, called = model_of(provider), self._call(provider, prompt)
            target = ConvertedTarget("", called, provider, prompt, model)
            with prompt.node.reporting(self.report.unconverted):
                self._add_prompt(target)
                self._add_transforms(target)
                yield target

    def _call(self, provider: Provider, prompt: Prompt) -> Called:
        of_tests = {name: node for name, node in self.shared.items() if name not in _ABOUT_TEXT}
        if model := model_of(provider):
            return chat_model(
                provider, model, provider.config | prompt.config | of_tests, self.connections, self.report
            )
        if provider.id == "echo":
            return Called("echo", "echo", may_be_structured=False)
        if is_http(provider):
            return http_service(provider, self.values, self.base, self.report)
        if provider.id.startswith("exec:"):
            return command_provider(provider, self.values, self.base)
        if script_of(provider.id) and not re.match(r"(?!file:|python:)[\w-]{2,}:", provider.id):
            return script_provider(provider, provider.config, self.base, self.report)
        hint = "Call it from a `python` or `http` target, or through a gateway with an OpenAI-compatible endpoint."
        raise Refused(f"evaltrail has no equivalent of the provider {provider.id}.", hint)

    def _add_prompt(self, target: ConvertedTarget) -> None:
        called, prompt = target.called, self._with_affixes(target.prompt)
        if prompt.dialogue and (
            not target.model or self.shared.keys() & _ABOUT_TEXT or target.provider.node["transform"].raw
        ):
            raise Refused("`_conversation` is converted only for a chat model, with no transform.", _MAKE_TURNS)
        if target.model and target.model.service == "anthropic" and prompt.text:
            if re.search(r"(?m)^\s*(system|user|assistant|thinking):", prompt.text):
                hint = "Write it as a JSON or YAML list of messages."
                raise Refused("For Anthropic, promptfoo splits this text into messages at `user:` and the like.", hint)
            self.report.note("Anthropic gets each prompt as it is. promptfoo takes out its blank lines and indents.")
        target.prompt, filters = prompt, self.config["nunjucksFilters"].entries()
        in_prompt = {name for text in prompt.templates for name in templates.variables(text, filters)}
        if "env" in in_prompt:
            raise Refused("The prompt reads an environment variable.", "Make it a variable of the tests.")
        target.variables = in_prompt | (
            {name for text in called.templates for name in templates.variables(text, filters)} - {"env", "prompt"}
        )
        for name in filter(prompt.returns_placeholder, self.values):
            problem = f"The prompt's function seems to return {{{{{name}}}}}, which evaltrail sends as it is."
            called.lost.append(prompt.node.unconverted(Refused(problem, f"Have it insert `vars.{name}` itself.")))
        used = [
            name for name in filters if any(re.search(rf"\|\s*{re.escape(name)}\b", text) for text in prompt.templates)
        ]
        options = {
            "syntax": "jinja"
            if any("{" in text for text in [*prompt.templates, *called.templates])
            or any(isinstance(each, dict) and "$file" in each for each in prompt.options.values())
            else None,
            "values": [*self._computed_values(called.lost)],
            "filters": {name: self._filter(filters[name]) for name in used},
        }
        first = {name: called.options.pop(name) for name in ("connection", "model") if name in called.options}
        called.options = (
            first | prompt.options | {name: value for name, value in options.items() if value} | called.options
        )

    def _with_affixes(self, prompt: Prompt) -> Prompt:
        prefix, suffix = (str(self.shared[name].raw) if name in self.shared else "" for name in ("prefix", "suffix"))
        if not (prefix or suffix):
            return prompt
        if prompt.text is None:
            raise Refused(
                "The tests have a `prefix` or `suffix`, and this prompt is not a text.", "Add it to the prompt."
            )
        text = f"{prefix}{prompt.text}{suffix}"
        return replace(prompt, options={"prompt": text}, templates=[text], text=text)

    def _filter(self, node: Node) -> str:
        if not script_of(node.raw):
            raise Refused(f"`{node.path}` should name a JavaScript file.")
        return function_of(node.raw, node.files, self.base, None)[0]

    def _computed_values(self, lost: list[Unconverted]) -> Iterator[Json]:
        """Yield the steps of the option `values`, for `transformVars` and for the variables that name a script."""
        if node := self.shared.get("transformVars"):
            with node.reporting(lost):
                yield self._transform_of_variables(node)
        for name, values in self.values.items():
            choices = (each for value in values for each in (value if isinstance(value, list) else [value]))
            for reference in dict.fromkeys(filter(names_script, choices)):
                with self.config["tests"].reporting(lost):
                    yield self._variable_from_script(name, reference)

    def _transform_of_variables(self, node: Node) -> Json:
        if names_script(code := str(node.raw).strip()):
            function, source = function_of(code, node.files, self.base, "get_transform")
            check_context(source)
            return {"function": function} | (
                {"python": "fn(context['vars'], {})"} if is_python(function) else {"javascript": "fn(context.vars, {})"}
            )
        check_context(code)
        body = code if re.search(r"\breturn\b", code) else f"return {code}"
        return {"javascript": f"const {{ vars }} = context;\n{body}"}

    def _variable_from_script(self, name: str, reference: str) -> Json:
        """Return a step that runs the script for the cases that name it. A case can't name any other."""
        function, _ = function_of(reference, self.config.files, self.base, "get_var")
        key, named = dumps(name), dumps(reference)
        if is_python(function):
            call = f'fn({key}, "", context["vars"])["output"].strip()'
            return {
                "function": function,
                "python": f'{{{key}: {call}}} if context["vars"].get({key}) == {named} else {{}}',
            }
        call = f'(await fn({key}, "", context.vars)).output.replace(/\\n$/, "")'
        return {"function": function, "javascript": f"context.vars[{key}] === {named} ? {{{key}: {call}}} : {{}}"}

    def _add_transforms(self, target: ConvertedTarget) -> None:
        called = target.called
        of_tests = self.shared.get("transform") or self.shared.get("postprocess")
        for node in (each for each in (target.provider.node["transform"], of_tests) if each and each.raw):
            called.may_be_structured = True
            with node.reporting(called.lost):
                called.transform += transform_steps(node.raw, node.files, self.base)
