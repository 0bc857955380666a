"""The `echo` target, whose output is its own prompt."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.kinds import Templated
from evaltrail.domain.suite.model import Target
from evaltrail.domain.suite.paths import Scope
from evaltrail.domain.values.typed import Value
from evaltrail.engine.calls.targets.base import Caller, Reply
from evaltrail.engine.calls.targets.prompts.options import PromptedKind

if TYPE_CHECKING:
    from evaltrail.engine.calls.services import Services
    from evaltrail.engine.calls.targets.prompts.prompter import Prompter


class Echo(PromptedKind):
    """Gives its prompt as the output, with messages as JSON text. It tests a prompt without calling a model."""

    kind = "echo"
    runs_unseen_code = False

    prompt: Annotated[str | None, Templated()] = Field(None, description="The output's template: Answer {question}")

    def check(self, target: Target) -> None:
        super().check(target)
        if not self.has_prompt:
            hint = "Give `prompt`, `messages` or `prompt_function`."
            raise Refused("An echo target has no prompt.", hint, field="options.prompt")

    async def open(self, target: Target, services: Services) -> Caller:
        from evaltrail.engine.calls.targets.prompts.prompter import open_prompter

        return _EchoCaller(await open_prompter(self, target, services))


class _EchoCaller(Caller):
    def __init__(self, prompter: Prompter) -> None:
        self._prompter, self.reads = prompter, {}
        prompter.add_to(self)

    async def call(self, inputs: dict[str, Value], scope: Scope) -> Reply:
        async def reply(prompt: str | None) -> Reply:
            return Reply(prompt, 0.0)

        return await self._prompter.call(scope, lambda values: values.prompt_text, reply)
