"""The `python` target, which calls a user's function in a worker process."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, ClassVar

from pydantic import Field

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.kinds import InputHint
from evaltrail.domain.suite.model import Target
from evaltrail.engine.calls.targets.base import Caller
from evaltrail.engine.calls.targets.code_option import target_code
from evaltrail.engine.calls.targets.prompts.options import PromptedKind
from evaltrail.engine.calls.workers.signature import function_location

if TYPE_CHECKING:
    from evaltrail.engine.calls.services import Services


class Python(PromptedKind):
    """Calls your function, sync or async, in a process of its own. The output is what it returns."""

    kind = "python"
    needs_project_files = True
    times_itself = True
    path_options: ClassVar = {**PromptedKind.path_options, "function": "function"}
    inputs: ClassVar[dict[str, str] | None] = None
    input_help = "A parameter of the function. Left empty, it takes the column of its name."
    inputs_from_signature = True
    runs_unseen_code = False

    function: str | None = Field(None, description="The function, as file.py:name or module:name.")
    code: Annotated[str | None, InputHint("text", lines=True)] = Field(
        None,
        description="An expression or a function's body. It sees `prompt`, `context`, and `function` as `fn`.",
    )
    python: str | None = Field(None, description="The interpreter. Default: the project's .venv, else evaltrail's.")
    isolated: bool = Field(
        default=False, description="Give each call or conversation a new process, and never repeat one after a crash."
    )
    spans: bool = Field(default=False, description="Record each call's OpenTelemetry spans.")

    def uses_language(self, language: str) -> bool:
        return language == "python" or super().uses_language(language)

    def check(self, target: Target) -> None:
        super().check(target)
        if self.function is not None:
            function_location(self.function)
        if self.function is None or self.code is not None:
            target_code("python", self.code, self.function)
        for name in ("isolated", "spans"):
            if self.code and getattr(self, name):
                hint = "Move the code into the function."
                raise Refused(f"`{name}` can't be used with `code`.", hint, field=f"options.{name}")

    async def open(self, target: Target, services: Services) -> Caller:
        from evaltrail.engine.calls.targets.code_calls import open_code_target
        from evaltrail.engine.calls.targets.python_calls import open_function

        if self.code or not self.function:
            return await open_code_target(self, target_code("python", self.code, self.function), target, services)
        pool = await services.pool(self.function, self.python, isolated=self.isolated, spans=self.spans)
        return await open_function(self, pool, target, services)
