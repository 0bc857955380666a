"""What a run's results say, on a screen and on the command line alike. It must not import Textual."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from evaltrail.domain.jsontext import Json
from evaltrail.domain.values import Value, as_text
from evaltrail.tui.figures import DASH, interval, number, percent

if TYPE_CHECKING:
    from evaltrail.engine import Check, MetricSummary, TargetSummary

STYLES = {"passed": "green", "failed": "red", "error": "yellow", "unscored": "dim", "pending": "dim"}
_PLACED = ("role", "content", "tool_calls", "tool_call_id")


def metric_figures(metric: MetricSummary) -> dict[str, str]:
    """A row of the metric table, by column."""
    return {
        "mean": percent(metric.mean) if metric.boolean else number(metric.mean),
        "95% interval": interval(metric.low, metric.high, metric.boolean),
        "objective": metric.objective or DASH,
        "scored": f"{metric.scored:,}",
        "erred": f"{metric.errors:,}",
        "skipped": f"{metric.skipped:,}",
    }


def case_counts(target: TargetSummary) -> dict[str, str]:
    """By outcome, for those that any case has."""
    counts = {"passed": target.passed, "failed": target.failed, "error": target.errors, "unscored": target.unscored}
    return {name: f"{count:,} {'erred' if name == 'error' else name}" for name, count in counts.items() if count}


def measured(value: float) -> str:
    return as_text(value) if isinstance(value, bool) else number(value)


def other_inputs(check: Check, output: Value) -> dict[str, Value]:
    """All but the output, which is shown already."""
    return {name: value for name, value in check.inputs.items() if name != "actual" or value != output}


def message_parts(message: Json) -> Iterator[tuple[str, Json]]:
    """What was said and each tool call, with its label. An agent's own messages may have any shape."""
    if not isinstance(message, dict) or "role" not in message:
        yield "message", message
        return
    role, calls = as_text(message["role"]), message.get("tool_calls") or []
    rest = {key: value for key, value in message.items() if value and key not in _PLACED}
    if message.get("content") or not (calls or rest):
        yield role, message.get("content")
    for key, value in rest.items():
        yield f"{role} {key}", value
    for call in calls if isinstance(calls, list) else [calls]:
        function = call.get("function") if isinstance(call, dict) else None
        if isinstance(function, dict):
            yield f"{role} calls {as_text(function.get('name'))}", function.get("arguments")
        else:
            yield f"{role} calls", call
