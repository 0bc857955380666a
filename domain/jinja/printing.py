"""Writes the values of a Jinja template as text and as JSON."""

import math
import re
from collections.abc import ItemsView, KeysView, ValuesView
from typing import Any

from jinja2 import Undefined
from jinja2.exceptions import UndefinedError
from pydantic_core import to_json

from evaltrail.domain.errors import Refused
from evaltrail.domain.text.jsontext import Json


def printed(value: Any) -> str:
    """Return a value as `{{ value }}` prints it: text as it is, null as nothing, and anything else as compact JSON."""
    if isinstance(value, str):
        return value
    data = as_json(value)
    return "" if data is None else dump(data)


def dump(value: Any, indent: int | str | None = None) -> str:
    # Unlike the json module, pydantic writes 0.00005 as that, and not as 5e-05.
    if isinstance(indent, str) and indent:
        return re.sub(r"(?m)^ +", lambda spaces: indent * len(spaces[0]), dump(value, 1))
    return to_json(as_json(value), indent=int(indent) if indent else None).decode()


def as_json(value: Any) -> Json:
    """Convert a template's value to JSON, in which 3.0 is 3. Raises Refused for a value such as a method."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        if not math.isfinite(value):
            raise Refused(f"It prints {value}, which is not a finite number.")
        return int(value) if value.is_integer() and abs(value) < 1e21 else value
    if isinstance(value, Undefined):
        if value._undefined_exception is not UndefinedError:  # The sandbox withheld it, which must not pass for empty.
            value._fail_with_undefined_error()
        return None
    if isinstance(value, dict):
        return {printed(key): as_json(item) for key, item in value.items() if not isinstance(item, Undefined)}
    if isinstance(value, list | tuple | range | KeysView | ValuesView | ItemsView):
        return [as_json(item) for item in value]
    if callable(value):
        raise Refused("It prints a method or macro.", "Call it, with () after its name.")
    raise Refused(f"It prints a value of type {type(value).__name__}, which has no text.")
