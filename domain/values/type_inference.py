"""Infers a column's type from its values, when the user did not give one."""

import math
from datetime import date, datetime

from evaltrail.domain.values.column_types import item_type
from evaltrail.domain.values.typed import ModelRef, ObjectRef, ObjectSet, Value

_INFERRED = {str: "string", bool: "boolean", int: "integer", float: "float", date: "date", datetime: "timestamp"}
_INFERRED |= {ObjectRef: "object", ObjectSet: "object_set", ModelRef: "model"}
_WIDER = {frozenset({"integer", "float"}): "float", frozenset({"date", "timestamp"}): "timestamp"}


def infer_type(value: Value) -> str | None:
    """Return the narrowest column type for a value. Null gives None, and `[]` gives `list[]`, with no item type yet."""
    if value is None:
        return None
    if not isinstance(value, list):
        return "json" if isinstance(value, float) and not math.isfinite(value) else _INFERRED.get(type(value), "json")
    inner = None
    for item in value:
        inner = widen(inner, infer_type(item))
    return "json" if inner == "json" or item_type(inner or "") is not None else f"list[{inner or ''}]"


def widen(first: str | None, second: str | None) -> str | None:
    """Return the narrowest column type that can hold values of both given types."""
    if not first or not second or first == second:
        return first or second
    if item_type(first) is not None and item_type(second) is not None:
        inner = widen(item_type(first), item_type(second))
        return "json" if inner == "json" else f"list[{inner}]"
    return _WIDER.get(frozenset({first, second}), "json")


def final_type(inferred: str | None) -> str:
    """Return a column's type from the one inferred: None becomes `string`, and `list[]` (no items) becomes `json`."""
    return "json" if inferred == "list[]" else inferred or "string"
