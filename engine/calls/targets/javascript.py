"""The `javascript` target, which runs the user's JavaScript in Node.js."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, ClassVar

from pydantic import Field

from evaltrail.domain.scoring.kinds import InputHint
from evaltrail.domain.suite.model import Target
from evaltrail.engine.calls.targets.base import Caller
from evaltrail.engine.calls.targets.code_option import target_code
from evaltrail.engine.calls.targets.prompts.options import PromptedKind

if TYPE_CHECKING:
    from evaltrail.engine.calls.services import Services


class JavaScript(PromptedKind):
    """Calls your JavaScript function in Node.js, as fn(vars), or as fn(prompt, context) if the target has a prompt.
    The output is what it returns."""

    kind = "javascript"
    needs_project_files = True
    times_itself = True
    runs_unseen_code = False
    path_options: ClassVar = {**PromptedKind.path_options, "function": "function"}
    inputs: ClassVar[dict[str, str] | None] = None
    input_help = "A key of `vars`. Left empty, it is the column of its name."

    function: str | None = Field(None, description="The function, as file.js for the default export or file.js:name.")
    code: Annotated[str | None, InputHint("text", lines=True)] = Field(
        None,
        description="An expression or a function's body. It sees `prompt`, `context`, and `function` as `fn`.",
    )

    def uses_language(self, language: str) -> bool:
        return language == "javascript" or super().uses_language(language)

    def check(self, target: Target) -> None:
        super().check(target)
        target_code("javascript", self.code, self.function)

    async def open(self, target: Target, services: Services) -> Caller:
        from evaltrail.engine.calls.targets.code_calls import open_code_target

        return await open_code_target(self, target_code("javascript", self.code, self.function), target, services)
