"""Column types. A value is stored as entered and converted when read, so changing a column's type loses nothing."""

import math
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from typing import TypeVar

from evaltrail.domain.errors import AmbiguousFormat, Refused, unknown
from evaltrail.domain.text.jsontext import Json, loads
from evaltrail.domain.values import locale_parsing, typed
from evaltrail.domain.values.lists import parse_list
from evaltrail.domain.values.locale_parsing import DECIMAL_COMMA, DECIMAL_POINT, MARKS, ORDERS, convention_in
from evaltrail.domain.values.typed import (
    FileRef,
    ModelRef,
    ObjectRef,
    ObjectSet,
    Value,
    as_text,
    decode,
    encode,
    quoted,
)

T = TypeVar("T")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?", re.ASCII)
_TRUTH = {"true": True, "yes": True, "y": True, "t": True, "1": True}
_TRUTH |= {"false": False, "no": False, "n": False, "f": False, "0": False}
_MAX_LIST_DEPTH = 8
EXACT_TYPES: dict[type, str] = {str: "string", bool: "boolean", int: "integer"}
"""Maps a Python class to the column type that reads stored values of that class without converting them."""


def _boolean(value: Value, _format: str | None) -> bool:
    return _TRUTH[as_text(value).strip().lower()]


class _Ambiguous(ValueError):
    pass


def _choose_reading(readings: Mapping[str, T], convention: str | None) -> T:
    if convention:
        return readings[convention]
    if len(set(readings.values())) > 1:
        raise _Ambiguous
    [only] = set(readings.values())
    return only


def _number(value: Value, format: str | None) -> Decimal:
    text = as_text(value).strip()
    mark = convention_in(format, MARKS) if isinstance(value, str) else DECIMAL_POINT
    if mark != DECIMAL_COMMA and len(text) <= 4000 and _NUMBER.fullmatch(text):
        return Decimal(text)
    return _choose_reading(locale_parsing.parse_numbers(text), mark)


def _integer(value: Value, format: str | None) -> int:
    if type(value) is int:
        return value
    number = _number(value, format)
    if number != number.to_integral_value():
        raise ValueError
    return int(number)


def _float(value: Value, format: str | None) -> float:
    number = value if type(value) is float else float(_number(value, format))
    if not math.isfinite(number):
        raise ValueError
    return number


def _timestamp(value: Value, format: str | None) -> datetime:
    if isinstance(value, datetime):
        return value
    if isinstance(value, date):
        return datetime.combine(value, time())
    text = as_text(value).strip()
    if format and "%" in format:
        with suppress(ValueError, re.error):  # what isn't ambiguous is accepted whatever the format
            return datetime.strptime(text, format)
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return _choose_reading(locale_parsing.parse_datetimes(text), convention_in(format, ORDERS))


def _file(value: Value, _format: str | None) -> FileRef:
    tagged = value if isinstance(value, dict) else {"$file": value}
    path, sha256 = tagged["$file"], tagged.get("sha256")
    if not isinstance(path, str) or not isinstance(sha256, str | None) or tagged.keys() - {"$file", "sha256"}:
        raise ValueError
    return FileRef(path if isinstance(value, dict) else path.strip(), sha256)


def _date(value: Value, format: str | None) -> date:
    moment = _timestamp(value, format)
    if moment.time() != time():
        raise ValueError
    return moment.date()


def _parse_json(value: Value) -> Value:
    return decode(encode(loads(value))) if isinstance(value, str) else value


def _reference(kind: type) -> Callable[[Value, str | None], Value]:
    def read(value: Value, _format: str | None) -> Value:
        if kind is ModelRef and isinstance(value, str) and not value.lstrip().startswith("{"):
            return ModelRef(value.strip())
        if not isinstance(reference := _parse_json(value), kind):
            raise ValueError
        return reference

    return read


_READERS: dict[str, tuple[Callable[[Value, str | None], Value], str]] = {
    "string": (lambda value, _format: as_text(value), ""),
    "boolean": (_boolean, "Write true or false."),
    "integer": (_integer, "Write a whole number, such as 42."),
    "float": (_float, "Write a number, such as 3.5."),
    "date": (_date, "Write it as 2026-01-05, or give the column a `format` such as %d/%m/%Y."),
    "timestamp": (_timestamp, "Write it as 2026-01-05T09:30:00Z, or give the column a `format`."),
    "json": (lambda value, _format: value, ""),
    "object": (_reference(ObjectRef), 'Write it as {"$object": "orders", "key": 7}.'),
    "object_set": (_reference(ObjectSet), 'Write it as {"$objects": "items", "keys": [1, 2]}.'),
    "model": (_reference(ModelRef), 'Write a model\'s name, or {"$model": "small", "params": {}}.'),
    "file": (_file, "Write the path of a file in the project."),
}
TYPES = (*_READERS, "list[string]", "list[integer]", "list[float]", "list[boolean]", "list[json]", "list[file]")
"""The column types that menus offer. Lists of the other types, such as `list[date]`, are valid too."""


def parse_type(text: str) -> str:
    """Return the canonical spelling of a column type's name. Raises Refused for an unknown type."""
    name = inner = text.lower().replace(" ", "")
    for _ in range(_MAX_LIST_DEPTH):
        inner = item_type(inner) or inner
    if inner not in _READERS:
        raise unknown("type", text, TYPES, field="type")
    return name


def item_type(type: str) -> str | None:
    return type[5:-1] if type.startswith("list[") and type.endswith("]") else None


def check_format(format: str | None) -> str | None:
    if format and "%" not in format and format not in (*ORDERS, *MARKS):
        hint = f"Choose from {', '.join((*ORDERS, *MARKS))}, or write a pattern for dates, such as %d/%m/%y."
        raise Refused(f"{quoted(format)} is not a format.", hint, field="format")
    return format or None


def base_type(type: str) -> str:
    """Return the type of a list's innermost items, or the type itself if it is not a list."""
    return type.replace("list[", "").rstrip("]")


def format_hint(type: str) -> str:
    first, second = MARKS if base_type(type) in ("integer", "float") else ORDERS
    places = "in its form, in the suite file, or with `column retype --format`"
    return f"Give the column a `format`, {first} or {second}: {places}."


def convert(stored: Json, type: str, format: str | None = None) -> Value:
    """Convert a stored value to a column's type. Blank text is a missing value in every type but `string`."""
    if EXACT_TYPES.get(stored.__class__) == type:
        return stored
    if isinstance(stored, dict | list):
        stored, convention = typed.split_convention(stored)
        format = convention or format
        if base_type(type) == "string":
            stored = typed.stored_paths(stored)
    if isinstance(stored, str):
        if type == "string":
            return stored
        if type == "json":
            try:
                return _parse_json(stored)
            except ValueError:
                return stored if stored.strip() else None
    return _read(decode(stored), type, format)


def _read(value: Value, type: str, format: str | None) -> Value:
    if value is None or (type not in ("string", "json") and isinstance(value, str) and not value.strip()):
        return None
    if inner := item_type(type):
        return [_read(item, inner, format) for item in _items(value, type)]
    reader, hint = _READERS[type]
    try:
        return reader(value, format)
    except _Ambiguous:
        raise AmbiguousFormat(f"{quoted(value)} can be read in two ways.", format_hint(type)) from None
    except (KeyError, ValueError):
        if format and type in ("integer", "float", "date", "timestamp"):
            hint = f"The column's format is {format}. {hint.replace('3.5', '3,5') if format == DECIMAL_COMMA else hint}"
        raise Refused(f"{quoted(value)} is not a valid {type}.", hint) from None


def _items(value: Value, type: str) -> list[Value]:
    hint = 'Write a JSON list, such as ["a", "b"].'
    try:
        items = parse_list(value) if isinstance(value, str) else value
    except ValueError as error:
        raise Refused(f"{error}.", hint) from None
    if not isinstance(items, list):
        raise Refused(f"{quoted(value)} is not a valid {type}.", hint)
    return items


def as_entered(value: Value, type: str) -> Json:
    """Return the JSON to store for a value. In a json column, a string such as "7" is tagged so that it stays text."""
    stored = encode(value)
    if type == "json" and isinstance(stored, str) and convert(stored, type) != stored:
        return {"$text": stored}
    return stored
