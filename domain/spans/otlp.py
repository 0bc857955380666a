"""Reads spans from OTLP's JSON form, which exporters send and the Collector writes to files."""

import math
import re
from base64 import b64decode
from collections.abc import Iterator
from typing import NamedTuple

from evaltrail.domain.spans.model import Span, SpanEvent
from evaltrail.domain.text.jsontext import Json, valid_text
from evaltrail.domain.values.typed import quoted

MAX_NESTING = 32
NANOSECONDS = 1e9
_HEX = re.compile(r"[0-9a-fA-F]*")
_WHOLE = re.compile(r"-?\d{1,20}", re.ASCII)
_ENTRY_KINDS = (2, 5, "SPAN_KIND_SERVER", "SPAN_KIND_CONSUMER")
_REMOTE_PARENT = 0x200
_SIGNALS = {"resourceSpans", "resourceMetrics", "resourceLogs"}


class NotOtlp(ValueError):
    """Raised for data that breaks OTLP's rules. The message is a clause that says how."""


class Exported(NamedTuple):
    trace: str
    began: int
    """When the span began, in nanoseconds since 1970."""
    span: Span
    """The span, timed from its own start."""
    is_entry: bool
    """True if the span's parent, if it has one, is in another process."""


def is_export(row: Json) -> bool:
    """True for an export of spans, or of the metrics or logs that the Collector may write to the same file."""
    return isinstance(row, dict) and row.keys() <= _SIGNALS and all(isinstance(each, list) for each in row.values())


def spans_in(export: Json) -> Iterator[tuple[dict[str, Json], str]]:
    """Yield the spans of an export, each still in OTLP's form, with the name of the library that made it."""
    if not isinstance(export, dict):
        raise NotOtlp(f"{quoted(export)} is not an object")
    for resource in _objects(export, "resourceSpans"):
        for scope in (*_objects(resource, "scopeSpans"), *_objects(resource, "instrumentationLibrarySpans")):
            library = scope.get("scope") or scope.get("instrumentationLibrary")
            name = _text(library, "name") if isinstance(library, dict) else ""
            yield from ((span, name) for span in _objects(scope, "spans"))


def trace_id(span: dict[str, Json]) -> str:
    return _id(span, "traceId", 16)


def read_span(span: dict[str, Json], scope: str) -> Exported:
    began, ended = _time(span, "startTimeUnixNano"), _whole(span.get("endTimeUnixNano") or 0)
    attributes = _attributes(_objects(span, "attributes"))
    events = [
        SpanEvent(
            name=_text(event, "name"),
            time=(_whole(event.get("timeUnixNano") or began) - began) / NANOSECONDS,
            attributes=_attributes(_objects(event, "attributes")),
        )
        for event in _objects(span, "events")
    ]
    parent = _id(span, "parentSpanId", 8) if span.get("parentSpanId") else ""
    read = Span(
        id=_id(span, "spanId", 8),
        parent=parent if parent.strip("0") else None,
        name=_text(span, "name"),
        start=0.0,
        duration=round(max(ended - began, 0) / NANOSECONDS, 6),
        error=_error(span.get("status") or {}, attributes, events),
        attributes=attributes,
        events=events,
    )
    if scope:
        read["scope"] = scope
    if _whole(span.get("droppedAttributesCount") or 0):
        read["lost_attributes"] = True
    if not ended:
        read["unfinished"] = True
    is_entry = span.get("kind") in _ENTRY_KINDS or bool(_whole(span.get("flags") or 0) & _REMOTE_PARENT)
    return Exported(trace_id(span), began, read, is_entry)


def _objects(holder: dict[str, Json], name: str) -> list[dict[str, Json]]:
    if (items := holder.get(name)) is None:
        return []
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise NotOtlp(f"`{name}` is {quoted(items)}, which is not a list of objects")
    return items


def _text(holder: dict[str, Json], name: str) -> str:
    if not isinstance(text := holder.get(name) or "", str):
        raise NotOtlp(f"`{name}` is {quoted(text)}, which is not text")
    return valid_text(text)


def _id(span: dict[str, Json], name: str, size: int) -> str:
    """Return an id in hex. OTLP writes it so, but protobuf's own conversion to JSON writes Base64."""
    text = _text(span, name)
    if len(text) == 2 * size and _HEX.fullmatch(text):
        return text.lower()
    try:
        if len(data := b64decode(text, validate=True)) == size:
            return data.hex()
    except ValueError:
        pass
    raise NotOtlp(f"a span's `{name}` is {quoted(text)}, which is not {2 * size} hexadecimal digits")


def _whole(value: Json) -> int:
    """Read a 64-bit integer, which OTLP may write as text. A tool such as jq rewrites a large number as a float."""
    if isinstance(value, str) and _WHOLE.fullmatch(value):
        return int(value)
    if type(value) in (int, float) and abs(value) < 2**64 and value == int(value):
        return int(value)
    raise NotOtlp(f"{quoted(value)} is not a whole number")


def _time(span: dict[str, Json], name: str) -> int:
    if not 0 < (time := _whole(span.get(name) or 0)) < 2**64:
        raise NotOtlp(f"a span has no `{name}`")
    return time


def _attributes(pairs: list[dict[str, Json]], depth: int = 0) -> dict[str, Json]:
    return {_text(pair, "key"): _value(pair.get("value"), depth) for pair in pairs}


def _value(value: Json, depth: int) -> Json:
    if depth > MAX_NESTING:
        raise NotOtlp(f"an attribute is nested more than {MAX_NESTING} levels deep")
    match value:
        case {"stringValue": str(text)} | {"bytesValue": str(text)}:
            return valid_text(text)
        case {"boolValue": bool(flag)}:
            return flag
        case {"intValue": str() | int() | float() as number}:
            return _whole(number)
        case {"doubleValue": {"$float": str(number)}} | {"doubleValue": str() | int() | float() as number}:
            return _double(number)
        case {"arrayValue": dict(items)}:
            return [_value(item, depth + 1) for item in _objects(items, "values")]
        case {"kvlistValue": dict(pairs)}:
            return _attributes(_objects(pairs, "values"), depth + 1)
    if value is None or (isinstance(value, dict) and all(each is None for each in value.values())):
        return None
    raise NotOtlp(f'an attribute is {quoted(value)}, which is not written like {{"stringValue": "text"}}')


def _double(written: str | float) -> float | str:
    """Return a number, or the text of one that JSON can't hold, such as NaN."""
    try:
        number = float(written)
    except (ValueError, OverflowError):
        raise NotOtlp(f"{quoted(written)} is not a number") from None
    return number if math.isfinite(number) else str(number)


def _error(status: Json, attributes: dict[str, Json], events: list[SpanEvent]) -> str | None:
    if not isinstance(status, dict):
        raise NotOtlp(f"`status` is {quoted(status)}, which is not an object")
    if status.get("code") in (None, 0, 1, "0", "1", "STATUS_CODE_UNSET", "STATUS_CODE_OK"):
        return None
    if status["code"] not in (2, "2", "STATUS_CODE_ERROR"):
        raise NotOtlp(f"{quoted(status['code'])} is not a status code")
    raised = next((event["attributes"] for event in reversed(events) if event["name"] == "exception"), {})
    exception = ": ".join(str(raised[key]) for key in ("exception.type", "exception.message") if raised.get(key))
    return _text(status, "message").strip() or exception or str(attributes.get("error.type") or "Error")
