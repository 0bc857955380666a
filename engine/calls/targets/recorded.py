"""The `recorded` target, which takes its output from a column."""

from typing import ClassVar

from evaltrail.domain.suite.model import Target
from evaltrail.domain.suite.paths import Missing, Scope, parse_path
from evaltrail.domain.values.typed import Value, encode, map_files
from evaltrail.engine.calls.services import Services
from evaltrail.engine.calls.targets.base import Caller, Reply, TargetKind


class Recorded(TargetKind):
    """Takes each case's output from a column, and calls nothing."""

    kind = "recorded"
    inputs: ClassVar[dict[str, str] | None] = {"output": "Where the output is, such as case.old_answer."}
    required_inputs = ("output",)
    calls_out = False

    async def open(self, target: Target, services: Services) -> Caller:
        return _ColumnCaller(target)


class _ColumnCaller(Caller):
    def __init__(self, target: Target) -> None:
        self.reads = {"output": parse_path(target.inputs["output"])}

    async def call(self, inputs: dict[str, Value], scope: Scope) -> Reply:
        if inputs["output"] is None:
            raise Missing(f"{self.reads['output'].display(scope.columns)} has no value")
        return Reply(encode(map_files(inputs["output"], lambda file: file.path)), 0.0)
