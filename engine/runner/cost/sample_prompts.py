"""Fills in a chat target's templates for an estimate, without reading a file or running the user's code."""

from collections.abc import Sequence

from evaltrail.domain.suite.model import Column, Target
from evaltrail.domain.suite.paths import Scope
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.content import Content
from evaltrail.domain.values.typed import as_text, files_in
from evaltrail.engine.calls.targets.chat import Chat
from evaltrail.engine.calls.targets.prompts.rendering import PromptTemplates
from evaltrail.engine.calls.targets.prompts.templates import TemplateValues
from evaltrail.engine.calls.targets.registry import check_target


class SamplePrompts:
    def __init__(self, target: Target, columns: Sequence[Column]) -> None:
        options = check_target(target)
        assert isinstance(options, Chat)
        self._templates, self._paths = PromptTemplates(options), options.template_paths(target, columns)
        self._system = options.rules.parse(options.system or "")

    def contents(self, scope: Scope) -> list[Json]:
        """Return the texts that a case would send, or its files if it has any. Raises Missing or Refused."""
        if files := files_in([path.read(scope) for path in self._paths.values()]):
            return [Content(tuple(files))]
        values = TemplateValues(scope, self._paths)
        prompt = self._templates.render(values)
        contents = [each.get("content") for each in prompt] if isinstance(prompt, list) else [prompt]
        return [self._system.text(values), *map(as_text, contents)]
