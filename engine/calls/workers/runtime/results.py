"""Converts what a user's function returns to JSON, tagging types like `$date`."""

from __future__ import annotations

import dataclasses
import json
import math
import os
from collections import deque
from collections.abc import Iterable, Mapping, Sequence, Set
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from numbers import Real
from typing import Any
from uuid import UUID

from .arguments import Reference, References
from .floats import FloatFormat, float_format
from .tables import Column, class_names, is_missing, is_tabular, series_labels, table_columns

MAX_DEPTH = 100
MAX_OUTPUT_MB = 10
"""The largest output of a call. It is defined here because a worker can import no other part of evaltrail."""
_MAX_BITS = 14_000  # Python refuses to print an integer of more than 4,300 digits.
_ARRAY_METHODS = ("as_py", "to_pylist", "tolist", "to_list", "numpy")
_RETURN_METRICS = "Return a bool, such as `bool(re.search(...))`, a number, or a dict of these and of notes as text."
_KEEP_LABELS = "Make the labels unique, or return the values alone, as `.tolist()` or `.reset_index(drop=True)` does."


class Unstorable(Exception):
    """Raised for a result that can't be stored. The message is the trial's error."""

    what = "too much"
    """The value in words, for a message about something other than a function's result."""

    @classmethod
    def value(cls, what: str, hint: str | None = None) -> Unstorable:
        hint = hint or "Return text, numbers, lists, maps, dates, dataclasses or pydantic models."
        error = cls(f"The function returned {what}, which can't be stored. {hint}")
        error.what = what
        return error

    @classmethod
    def too_large(cls) -> Unstorable:
        return cls(f"The function returned more than {MAX_OUTPUT_MB} MB. Return only the part that is scored.")


def valid_text(text: str) -> str:
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


class Converter:
    """Converts one result. It counts the bytes as it goes, so that a huge result is never copied whole."""

    def __init__(self, *, scoring: bool = False, limited: bool = True) -> None:
        self._scoring = scoring
        self._bytes_left = MAX_OUTPUT_MB * 10**6 + len('""') if limited else math.inf
        self._floats: FloatFormat | None = None
        self._in_table = False

    def convert(self, value: Any, depth: int = 0) -> Any:
        """Return the value as JSON. Raises Unstorable."""
        kind = type(value)
        if kind is str:
            return self._text(value)
        if kind is float:
            if not math.isfinite(value):
                return self._missing(depth) if self._in_table and math.isnan(value) else self._tagged(value)
            value = self._floats.shortest(value) if self._floats else value
        elif kind is int:
            if value.bit_length() > _MAX_BITS:
                raise Unstorable.value("an integer of more than 4,200 digits")
        elif value is not None and kind is not bool:
            return self._compound(value, depth)
        self._count(len(repr(value)))
        return value

    def _compound(self, value: Any, depth: int) -> Any:
        kind = type(value)
        if depth >= MAX_DEPTH:
            raise Unstorable.value(f"a value that holds itself, or is nested more than {MAX_DEPTH} levels deep")
        if kind is dict:
            self._count(2 + 2 * len(value))
            converted = {self._text(_key(key)): self.convert(item, depth + 1) for key, item in value.items()}
            if len(converted) < len(value):
                raise Unstorable.value("a map with two keys that are the same as text", "Make the keys differ.")
            return converted
        if kind is list:
            self._count(2 + len(value))
            return [self.convert(item, depth + 1) for item in value]
        if is_missing(value):
            return self._missing(depth)
        if (columns := table_columns(value)) is not None:
            return self._rows(columns, depth)
        if (levels := series_labels(value)) is not None:
            self._check_size(value)
            labels = zip(*(_labels(level) for level in levels))  # noqa: B905
            return self._nested(zip(labels, self._array(value, depth)), "a Series")  # noqa: B905
        if _is_array(value):
            return self._array(value, depth)
        return self.convert(_simplify(value, _RETURN_METRICS if self._scoring else None), depth)

    def _array(self, array: Any, depth: int) -> Any:
        self._check_size(array)
        outer = self._floats, self._in_table
        self._floats, self._in_table = float_format(array), self._in_table or is_tabular(array)
        converted = self.convert(_elements(array), depth)
        self._floats, self._in_table = outer
        return converted

    def _rows(self, columns: Sequence[Column], depth: int) -> list[Any]:
        # pandas pads the labels of a header with several levels with empty texts.
        names = [
            [step for step in name if step != ""] or [""] if type(name) is tuple else [name] for name, _ in columns
        ]
        rows = zip(*(self._array(column.values, depth + 1) for column in columns))  # noqa: B905
        return [self._nested(zip(names, row), "a table") for row in rows]  # noqa: B905

    def _nested(self, entries: Iterable[tuple[Sequence[Any], Any]], what: str) -> dict[str, Any]:
        """Return a map of converted values, with a level of maps for each step of their labels."""
        nested = _Level()
        for label, value in entries:
            *steps, last = keys = [self._text(_key(step)) for step in label]
            level = nested
            for step in steps:
                level = level.setdefault(step, _Level()) if type(level) is _Level else level
            if type(level) is not _Level or last in level:
                raise Unstorable.value(f"{what} that repeats the label {'.'.join(keys)!r}", _KEEP_LABELS)
            level[last] = value
        return nested

    def _missing(self, depth: int) -> Any:
        # As null, an evaluator's missing metric would be dropped, and the trial could pass without it.
        return self._tagged(math.nan) if self._scoring and depth <= 1 else self.convert(None)

    def _tagged(self, value: float) -> dict[str, str]:
        self._count(len('{"$float":"nan"}'))
        return {"$float": str(value)}

    def _text(self, text: str) -> str:
        self._count(len(text) + 2)
        if not text.isascii():
            text = valid_text(text)
            self._count(len(text.encode()) - len(text))
        return text

    def _check_size(self, array: Any) -> None:
        """Refuse a huge array before its elements become Python objects. Each needs a digit and a comma at least."""
        shape = (len(array),) if hasattr(type(array), "to_pylist") else getattr(array, "shape", None)
        if isinstance(shape, tuple) and 2 * math.prod(shape) > self._bytes_left:
            raise Unstorable.too_large()

    def _count(self, size: int) -> None:
        self._bytes_left -= size
        if self._bytes_left < 0:
            raise Unstorable.too_large()


class _Level(dict[str, Any]):
    """A map that holds one level of labels, as opposed to a map that is the value of a cell."""


def _key(key: Any) -> str:
    return str(key.value if isinstance(key, Enum) else key)


def _labels(index: Any) -> list[Any]:
    floats = float_format(index)
    return [floats.shortest(label) if floats and type(label) is float else label for label in index.tolist()]


def _is_array(value: Any) -> bool:
    """True for an array, tensor, series or scalar of a library such as NumPy, PyTorch, TensorFlow, polars or Arrow."""
    kind = type(value)
    if dataclasses.is_dataclass(kind) or hasattr(kind, "model_dump") or hasattr(kind, "_asdict"):
        return False
    if not any(hasattr(kind, name) for name in _ARRAY_METHODS):
        return False
    return hasattr(kind, "tolist") or hasattr(value, "dtype") or is_tabular(value)


def _elements(array: Any) -> Any:
    """Return an array's elements as nested lists, or a scalar's value."""
    if not class_names(array).isdisjoint(("numpy.ndarray", "numpy.generic")):
        # At their full precision these come out as a bare count of nanoseconds, or as themselves.
        if (dtype := str(array.dtype)).endswith("64[ns]"):
            array = array.astype(dtype.replace("[ns]", "[us]"))
        elif array.dtype.kind == "f" and array.dtype.itemsize > 8:
            array = array.astype(float)
    return getattr(array, next(name for name in _ARRAY_METHODS if hasattr(type(array), name)))()


def _simplify(value: Any, hint: str | None) -> Any:
    """Convert a value such as an enum or a dataclass to plainer types, one level deep. Raises Unstorable."""
    kind = type(value)
    if isinstance(value, (Reference, References)):
        return value.tagged
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, date):
        return {"$timestamp" if isinstance(value, datetime) else "$date": value.isoformat()}
    if dataclasses.is_dataclass(kind):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    for method in ("model_dump", "_asdict"):
        if hasattr(kind, method):
            return getattr(value, method)()
    if hasattr(kind, "__fields__") and hasattr(kind, "dict"):  # pydantic 1
        return value.dict()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Set):
        # Hash order differs between processes, and equal outputs must be stored alike.
        return sorted(value, key=_sort_key)
    if isinstance(value, (list, tuple, deque)):
        return list(value)
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int) or (isinstance(value, Decimal) and value.is_finite() and value == int(value)):
        return int(value)
    if isinstance(value, (Real, Decimal)):
        return float(value)
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, (time, UUID, os.PathLike)) or class_names(value) & {"pandas.Period", "pandas.Interval"}:
        return str(value)
    raise Unstorable.value(f"a value of type {kind.__name__}", hint)


def _sort_key(item: Any) -> tuple[int, Any]:
    return (0, item) if type(item) in (int, float) else (1, json.dumps(Converter().convert(item), ensure_ascii=False))
