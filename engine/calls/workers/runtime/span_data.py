"""Converts a span of the OpenTelemetry SDK to JSON, in the form of `Span` in `domain/spans/model.py`."""

from __future__ import annotations

import math
from base64 import b64encode
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .results import valid_text
from .tracebacks import readable_traceback

_MAX_DEPTH = 20


def span_data(span: Any, began: int, root: Path) -> dict[str, Any]:
    """Return a span without its ids. `began` is the time of the call's start, in nanoseconds."""
    events = [
        {
            "name": _json(event.name),
            "time": _seconds(event.timestamp - began),
            "attributes": _json(event.attributes or {}),
        }
        for event in span.events
    ]
    for event in events:
        if isinstance(stack := event["attributes"].get("exception.stacktrace"), str):
            event["attributes"]["exception.stacktrace"] = readable_traceback(stack, root)
    data = {
        "name": valid_text(str(span.name)),
        "start": _seconds(span.start_time - began),
        "duration": _seconds(max(0, (span.end_time or 0) - span.start_time)),
        "error": None if span.status.is_ok else readable_traceback(_error(span.status.description, events), root),
        "attributes": _json(span.attributes or {}),
        "events": events,
        "scope": valid_text(str(span.instrumentation_scope.name)),
    }
    return data if span.end_time is not None else data | {"unfinished": True}


def _seconds(nanoseconds: int) -> float:
    return round(nanoseconds / 1e9, 6)


def _error(description: str | None, events: list[dict[str, Any]]) -> str:
    exceptions = [event["attributes"] for event in events if event["name"] == "exception"]
    raised = exceptions[-1] if exceptions else {}
    parts = (str(raised[key]) for key in ("exception.type", "exception.message") if raised.get(key))
    return valid_text(description or "") or ": ".join(parts) or "Error"


def _json(value: Any, depth: int = 0) -> Any:
    if isinstance(value, str):
        return valid_text(value)
    if value is None or (isinstance(value, int) and abs(value) < 2**64):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, bytes):
        return b64encode(value).decode()
    if isinstance(value, Mapping) and depth < _MAX_DEPTH:
        # The copy is for a span that is still open, whose attributes another thread may be setting.
        return {valid_text(str(key)): _json(item, depth + 1) for key, item in dict(value).items()}
    if isinstance(value, Sequence) and depth < _MAX_DEPTH:
        return [_json(item, depth + 1) for item in value]
    return valid_text(str(value))
