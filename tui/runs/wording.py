"""What a run's results say, on a screen and on the command line alike. It must not import Textual."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from evaltrail.domain.jsontext import Json
from evaltrail.domain.values import Value, as_text

if TYPE_CHECKING:
    from evaltrail.engine import Check

STYLES = {"passed": "green", "failed": "red", "error": "yellow", "unscored": "dim", "pending": "dim"}
_PLACED = ("role", "content", "tool_calls", "tool_call_id")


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
