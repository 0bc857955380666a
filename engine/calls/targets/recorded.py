"""The `recorded` target, which takes its output from a column."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, ClassVar

import msgspec

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.requests import CallFailed
from evaltrail.domain.spans.model import Span
from evaltrail.domain.suite.missing import Missing
from evaltrail.domain.suite.model import Target
from evaltrail.domain.suite.paths import Scope, json_in, parse_path
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.wording import counted
from evaltrail.domain.values.typed import Value, encode, map_files, plain, quoted
from evaltrail.engine.calls.targets.base import Caller, Reply, TargetKind

if TYPE_CHECKING:
    from evaltrail.engine.calls.services import Services


class Recorded(TargetKind):
    """Takes each case's output from a column, and calls nothing."""

    kind = "recorded"
    inputs: ClassVar[dict[str, str] | None] = {
        "output": "Where the output is, such as case.old_answer.",
        "outputs": "In place of `output`, a list of attempts. Iteration 1 gets the first item, and so on.",
        "spans": "The spans of an imported trace, such as case.spans. They give the steps, tokens, cost and latency.",
    }
    calls_out = False

    def check(self, target: Target) -> None:
        if "output" in target.inputs and "outputs" in target.inputs:
            hint = "Keep `output` for one output a case, or `outputs` for a list with one for each iteration."
            raise Refused("A recorded target takes `output` or `outputs`, not both.", hint, field="inputs.outputs")
        if "spans" in target.inputs and "outputs" in target.inputs:
            hint = "Spans are those of one attempt, so use them with `output`."
            raise Refused("A recorded target takes `spans` or `outputs`, not both.", hint, field="inputs.spans")
        if not target.inputs:
            hint = (
                "Say where the output is, such as case.old_answer. For a list of attempts, use `outputs`, and for "
                "imported traces, `spans`."
            )
            raise Refused("A recorded target needs the input 'output'.", hint, field="inputs.output")

    async def open(self, target: Target, services: Services) -> Caller:
        return _ColumnCaller(target, services)


def as_list(value: Value) -> list[Value] | None:
    """Return the items of a list, or of a text that spells one, as a CSV cell does. Any other value gives None."""
    if isinstance(value, str) and value.lstrip().startswith("["):
        with suppress(ValueError):
            value = json_in(value)
    return value if isinstance(value, list) else None


def _stored(output: Value) -> Json:
    return encode(map_files(output, lambda file: file.path))


class _ColumnCaller(Caller):
    def __init__(self, target: Target, services: Services) -> None:
        self._services = services
        self.reads = {name: parse_path(path) for name, path in target.inputs.items()}

    async def call(self, inputs: dict[str, Value], scope: Scope) -> Reply:
        if "spans" in inputs:
            return self._replay(inputs, scope)
        ((name, value),) = inputs.items()
        if value is None:
            raise Missing(f"{self.reads[name].display(scope.columns)} has no value")
        return Reply(_stored(self._attempt(value, scope) if name == "outputs" else value), 0.0)

    def _replay(self, inputs: dict[str, Value], scope: Scope) -> Reply:
        """Return the reply that a call with these spans would have had."""
        from evaltrail.domain.spans.outcome import outcome_of, why_incomplete  # Reading spans takes many modules.
        from evaltrail.engine.calls.spans.traces import read_spans

        place = self.reads["spans"].display(scope.columns)
        if (items := as_list(inputs["spans"])) == [] or inputs["spans"] is None:
            raise Missing(f"{place} has no value")
        try:
            spans = msgspec.convert(plain(items or inputs["spans"]), list[Span])
        except msgspec.ValidationError as error:
            raise Missing(f"{place} is not the list of spans that importing an OTLP file gives: {error}") from None
        trace, usage = read_spans(spans, self._services, incomplete=why_incomplete(spans))
        if (output := inputs.get("output")) is None:
            outcome = outcome_of(spans)
            output = None if "output" in inputs else outcome.output
            if output is None and outcome.error:
                raise CallFailed(f"The recorded call failed: {outcome.error}", trace, usage)
            if "output" in inputs:
                problem = f"The input can't be read: {self.reads['output'].display(scope.columns)} has no value."
                raise CallFailed(problem, trace, usage)
        seconds = max(span["start"] + span["duration"] for span in spans) - min(span["start"] for span in spans)
        return Reply(_stored(output), seconds, trace, usage)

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
