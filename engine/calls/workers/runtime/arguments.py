"""Converts JSON to the arguments of a user's function. Worker processes can't use evaltrail's codec."""

from __future__ import annotations

import dataclasses
import json
import types
import typing
from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from functools import cache
from pathlib import PurePath
from typing import Any

UNIONS = (typing.Union, getattr(types, "UnionType", typing.Union))


class Reference(dict[str, Any]):
    """The dict that a user's function gets for an `object` or `model` value. `tagged` keeps the original JSON."""

    tagged: Any


class References(list[Reference]):
    tagged: Any


def _reference(content: dict[str, Any], tagged: dict[str, Any]) -> Reference:
    reference = Reference(content)
    reference.tagged = tagged
    return reference


def _object(type: str, key: Any, properties: dict[str, Any] | None) -> Reference:
    tagged = {"$object": type, "key": key, **({"properties": properties} if properties else {})}
    return _reference({"key": key, **(properties or {})}, tagged)


def _from_wire(found: dict[str, Any]) -> Any:
    """Decode a tagged JSON object, such as `{"$date": ...}`, into its Python value. Other objects pass unchanged."""
    tag = next(iter(found), "")
    if tag[:1] != "$" or not isinstance(found[tag], str):
        return found
    text, rest = found[tag], found.keys() - {tag}
    try:
        if tag == "$date" and not rest:
            return date.fromisoformat(text)
        if tag == "$timestamp" and not rest:
            return datetime.fromisoformat(text)
        if tag == "$float" and not rest:
            return float(text)
        if tag == "$model" and rest <= {"params"}:
            return _reference({"name": text, "params": found.get("params", {})}, found)
        if tag == "$object" and rest <= {"key", "properties"}:
            return _object(text, found["key"], found.get("properties"))
        if tag == "$objects" and rest <= {"keys", "properties"}:
            own = found.get("properties") or [None] * len(found["keys"])
            members = References(_object(text, key, own[index]) for index, key in enumerate(found["keys"]))
            members.tagged = found
            return members
    except (LookupError, TypeError, ValueError):
        pass
    return found


decode_arguments = json.JSONDecoder(object_hook=_from_wire).decode


def resolve_hints(annotated: Any) -> dict[str, Any]:
    """Return a function's type hints, skipping any that can't be resolved, such as TYPE_CHECKING imports."""
    resolved: dict[str, Any] = {}
    for name, hint in getattr(annotated, "__annotations__", {}).items():
        try:
            one = types.SimpleNamespace(__annotations__={name: hint})
            resolved.update(typing.get_type_hints(one, annotated.__globals__))
        except Exception:
            continue
    return resolved


@cache
def field_hints(kind: type) -> dict[str, Any]:
    try:
        return typing.get_type_hints(kind)
    except Exception:
        return {}


def as_annotated(value: Any, hint: Any) -> Any:
    """Convert a JSON value to the annotated type, such as a dataclass or an enum. Other values pass unchanged."""
    if value is None:
        return None
    kind, inner = typing.get_origin(hint) or hint, typing.get_args(hint)
    if kind in UNIONS:
        choices = [choice for choice in inner if choice is not type(None)]
        return as_annotated(value, choices[0]) if len(choices) == 1 else value
    if not isinstance(kind, type):
        return value
    if issubclass(kind, Enum) or (issubclass(kind, PurePath) and type(value) is str):
        return kind(value)
    if kind is Decimal and type(value) in (int, float):
        return Decimal(str(value))
    if type(value) is list and kind in (list, set, frozenset, tuple):
        if kind is tuple and len(inner) == len(value) and ... not in inner:
            return tuple(map(as_annotated, value, inner))
        return kind(as_annotated(item, inner[0] if inner else None) for item in value)
    if not isinstance(value, dict):
        return value
    if hasattr(kind, "model_validate"):
        return kind.model_validate(value)
    if hasattr(kind, "parse_obj"):
        return kind.parse_obj(value)
    if dataclasses.is_dataclass(kind):
        names = [field.name for field in dataclasses.fields(kind) if field.init and field.name in value]
        return kind(**{name: as_annotated(value[name], field_hints(kind).get(name)) for name in names})
    if kind is dict and len(inner) == 2 and type(value) is dict:
        return {key: as_annotated(item, inner[1]) for key, item in value.items()}
    return value
