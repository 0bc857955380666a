"""The `recorded` target, which takes its output from a column."""

from contextlib import suppress
from typing import ClassVar

from evaltrail.domain.errors import Refused
from evaltrail.domain.suite.model import Target
from evaltrail.domain.suite.paths import Missing, Scope, json_in, parse_path
from evaltrail.domain.text.wording import counted
from evaltrail.domain.values.typed import Value, encode, map_files, quoted
from evaltrail.engine.calls.services import Services
from evaltrail.engine.calls.targets.base import Caller, Reply, TargetKind


class Recorded(TargetKind):
    """Takes each case's output from a column, and calls nothing."""

    kind = "recorded"
    inputs: ClassVar[dict[str, str] | None] = {
        "output": "Where the output is, such as case.old_answer.",
        "outputs": "In place of `output`, a list of attempts. Iteration 1 gets the first item, and so on.",
    }
    calls_out = False

    def check(self, target: Target) -> None:
        if "output" in target.inputs and "outputs" in target.inputs:
            hint = "Keep `output` for one output a case, or `outputs` for a list with one for each iteration."
            raise Refused("A recorded target takes `output` or `outputs`, not both.", hint, field="inputs.outputs")
        if "output" not in target.inputs and "outputs" not in target.inputs:
            hint = "Say where the output is, such as case.old_answer. For a list of attempts, use `outputs`."
            raise Refused("A recorded target needs the input 'output'.", hint, field="inputs.output")

    async def open(self, target: Target, services: Services) -> Caller:
        return _ColumnCaller(target)


def as_list(value: Value) -> list[Value] | None:
    """Return the items of a list, or of a text that spells one, as a CSV cell does. Any other value gives None."""
    if isinstance(value, str) and value.lstrip().startswith("["):
        with suppress(ValueError):
            value = json_in(value)
    return value if isinstance(value, list) else None


class _ColumnCaller(Caller):
    def __init__(self, target: Target) -> None:
        self.reads = {name: parse_path(path) for name, path in target.inputs.items()}

    async def call(self, inputs: dict[str, Value], scope: Scope) -> Reply:
        for name, value in inputs.items():
            if value is None:
                raise Missing(f"{self.reads[name].display(scope.columns)} has no value")
        output = self._attempt(inputs["outputs"], scope) if "outputs" in inputs else inputs["output"]
        return Reply(encode(map_files(output, lambda file: file.path)), 0.0)

    def _attempt(self, outputs: Value, scope: Scope) -> Value:
        if (items := as_list(outputs)) is None:
            problem = f"is {quoted(outputs)}, but `outputs` needs a list with an item for each iteration"
        elif len(items) < scope.iteration:
            problem = f"has {counted(len(items), 'item')}, so there is none for iteration {scope.iteration}"
        elif items[scope.iteration - 1] is None:
            problem = f"has null as its item for iteration {scope.iteration}"
        else:
            return items[scope.iteration - 1]
        raise Missing(f"{self.reads['outputs'].display(scope.columns)} {problem}")
