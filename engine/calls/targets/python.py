"""The `python` target, which calls a user's function in a worker process."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from evaltrail.domain.suite.model import Target
from evaltrail.domain.suite.paths import TURN, TURN_FIELDS, Path, parse_path
from evaltrail.engine.calls.targets.base import Caller, TargetKind
from evaltrail.engine.calls.workers.signature import function_location

if TYPE_CHECKING:
    from evaltrail.engine.calls.services import Services


class Python(TargetKind):
    """Calls your function, sync or async, in a process of its own. The output is what it returns."""

    kind = "python"
    needs_project_files = True
    times_itself = True
    path_options: ClassVar = {"function": "function", "python": "program"}
    inputs: ClassVar[dict[str, str] | None] = None
    input_help = "A parameter of the function. Left empty, it takes the column of its name."
    inputs_from_signature = True
    runs_unseen_code = False

    function: str = Field(description="The function, as file.py:name or module:name.")
    python: str | None = Field(None, description="The interpreter. Default: the project's .venv, else evaltrail's.")
    isolated: bool = Field(
        default=False, description="Give each call or conversation a new process, and never repeat one after a crash."
    )
    spans: bool = Field(default=False, description="Record each call's OpenTelemetry spans.")

    def check(self, target: Target) -> None:
        function_location(self.function)

    async def open(self, target: Target, services: Services) -> Caller:
        from evaltrail.engine.calls.targets.python_calls import FunctionCaller

        pool = await services.pool(self.function, self.python, isolated=self.isolated, spans=self.spans)
        mapped = {name: parse_path(path) for name, path in target.inputs.items()}
        if target.conversation:
            mapped = {
                name: Path(TURN, None, (name,)) for name in TURN_FIELDS if name in pool.signature.required
            } | mapped
        return FunctionCaller(pool, mapped | pool.signature.implied_inputs(mapped, services.suite.columns), services)
