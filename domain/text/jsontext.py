"""JSON as the log stores it: UTF-8, exact integers, no NaN, bounded nesting."""

import hashlib
import json
from typing import Any, TypeAlias

from pydantic_core import from_json, to_json

Json: TypeAlias = Any
"""A JSON value: None, a boolean, a finite number, a string, or a list or string-keyed dict of such values."""

MAX_DEPTH = 100

_canonical = json.JSONEncoder(sort_keys=True, ensure_ascii=False, separators=(",", ":")).encode


def dumps(value: Json) -> str:
    return to_json(value).decode()


def loads(text: str | bytes) -> Json:
    """Parse JSON text. Raises ValueError for anything that isn't strict JSON, such as NaN."""
    return from_json(valid_text(text) if isinstance(text, str) else text, allow_inf_nan=False)


def canonical(value: Json) -> str:
    return _canonical(value)


def same(first: Json, second: Json) -> bool:
    """True if two JSON values are equal. Unlike with `==`, `true` differs from `1`."""
    if first != second:
        return False
    if type(first) is dict and type(second) is dict:
        return all(type(item) is str or item == [] or same(item, second[key]) for key, item in first.items())
    return type(first) is type(second) is int or canonical(first) == canonical(second)


def key_orders(value: Json) -> list[list[str]]:
    """Return the keys of each map in a value that has several, in their order, which `same` and `digest` ignore."""
    if isinstance(value, dict):
        return ([list(value)] if len(value) > 1 else []) + key_orders(list(value.values()))
    if isinstance(value, list):
        return [keys for item in value if isinstance(item, dict | list) for keys in key_orders(item)]
    return []


def same_in_order(first: Json, second: Json) -> bool:
    """True if two values are the same, with their keys in the same order. In a case's value, a target sees that."""
    return same(first, second) and key_orders(first) == key_orders(second)


def digest(value: Json) -> str:
    # A shortcut for the speed goal on 100,000 cases: pydantic writes the same bytes for a map of texts.
    if type(value) is dict and all(type(item) is str for item in value.values()):
        return hashlib.sha256(to_json(dict(sorted(value.items())))).hexdigest()[:32]
    return hashlib.sha256(canonical(value).encode()).hexdigest()[:32]


def text_or_json(value: Json) -> str:
    """Return a text as it is, and any other value as JSON."""
    return value if isinstance(value, str) else dumps(value)


def valid_text(text: str) -> str:
    """Replace lone Unicode surrogates with U+FFFD, because UTF-8 can't encode them."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
