"""Conditions such as `category=billing` or `meta.level>=3`, which choose among cases or among a file's rows."""

import operator
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time
from functools import lru_cache

from evaltrail.domain.errors import AmbiguousFormat, Refused, within
from evaltrail.domain.suite.missing import Missing
from evaltrail.domain.suite.model import Column
from evaltrail.domain.suite.paths import Path, bind_path, parse_path, walk
from evaltrail.domain.text.jsontext import Json, loads, valid_text
from evaltrail.domain.values.column_types import base_type, convert
from evaltrail.domain.values.typed import ObjectRef, ObjectSet, Value, as_text, quoted

# The name ends at the first operator that is not inside brackets, as the one in `meta["a=b"]` is.
_CONDITION = re.compile(r"""((?:\["(?:[^"\\]|\\.)*"\]|\[(?!")|[^=<>\[])*?)(==|!=|<>|<=|>=|=|<|>)(.*)""", re.DOTALL)
_SPELLINGS = {"==": "=", "<>": "!="}
_ORDERS: dict[str, Callable[[Value, Value], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_CHECKED_TYPES = {"boolean": "boolean", "integer": "float", "float": "float", "date": "date", "timestamp": "timestamp"}
_HINT = "Write it as COLUMN=VALUE, or with !=, <, <=, > or >=. In a shell, quote it: 'level>=3'."


@dataclass(frozen=True)
class Condition:
    """A test of one value. A list meets it if any item does, and meets `!=` if no item is equal."""

    name: str
    """The column, field or path on the left of the operator, as it was written."""
    operator: str
    wanted: str
    """The text on the right of the operator. If it is empty, `=` looks for a missing value."""
    format: str | None = None
    """The column's format, by which an ambiguous number or date in `wanted` is read."""

    def __str__(self) -> str:
        needs_quotes = self.wanted != self.wanted.strip() or self.wanted.startswith(tuple("\"'=<>"))
        return f"{self.name}{self.operator}{quoted(self.wanted, 10**9) if needs_quotes else self.wanted}"

    def holds(self, value: Value) -> bool:
        """Test a value, which is None if it is missing. Raises Refused if `<` or the like can't compare it."""
        items = items_of(value)
        if order := _ORDERS.get(self.operator):
            return any(order(*self._ordered_pair(item)) for item in items)
        equal = any(map(self._equals, items)) if self.wanted else not items
        return equal == (self.operator == "=")

    def _equals(self, item: Value) -> bool:
        if isinstance(item, bool):
            return item is _parsed(self.wanted, "boolean", None)
        if isinstance(item, int | float | date) and (pair := self._typed_pair(item)):
            return bool(pair[0] == pair[1])
        # A CSV cell is text, and each tool that writes one spells a boolean in its own letter case.
        if (word := self.wanted.lower()) in ("true", "false"):
            return as_text(item).lower() == word
        return as_text(item) == self.wanted

    def _ordered_pair(self, item: Value) -> tuple[Value, Value]:
        """Return the item and the wanted value as numbers or times if the latter is one, or else as text."""
        value = item
        if isinstance(item, str):
            types = [type for type in ("float", "timestamp") if _parsed(self.wanted, type, self.format) is not None]
            if not types:
                return item, self.wanted
            value = _number(item, self.format) if types[0] == "float" else _parsed(item, "timestamp", self.format)
        if pair := self._typed_pair(value):
            return pair
        raise Refused(f"{self}: the value {quoted(item)} can't be compared with {quoted(self.wanted)}.")

    def _typed_pair(self, item: Value) -> tuple[Value, Value] | None:
        if isinstance(item, int | float) and not isinstance(item, bool):
            return None if (number := _number(self.wanted, self.format)) is None else (item, number)
        if not isinstance(item, date) or (moment := _parsed(self.wanted, "timestamp", self.format)) is None:
            return None
        own = item if isinstance(item, datetime) else datetime.combine(item, time())
        if moment.time() == time() and ":" not in self.wanted:  # A date stands for its whole day.
            return own.date(), moment.date()
        return own.replace(tzinfo=own.tzinfo or UTC), moment.replace(tzinfo=moment.tzinfo or UTC)


@lru_cache(maxsize=256)
def _parsed(text: str, type: str, format: str | None) -> Value:
    """Return the text as a value of a column type, or None if it isn't one. Raises Refused if it is ambiguous."""
    try:
        return convert(text, type, format)
    except AmbiguousFormat:
        hint = "Write a date as 2026-01-05, and a number as 1234.5."
        raise Refused(f"{quoted(text)} can be read in two ways.", hint) from None
    except Refused:
        return None


def _number(text: str, format: str | None) -> Value:
    # An integer comes first, since a float can't tell long ids apart.
    return _parsed(text, "float", format) if (whole := _parsed(text, "integer", format)) is None else whole


def items_of(value: Value) -> list[Value]:
    """Return a list's items, or a single value as the only item. None and empty text are no items."""
    if isinstance(value, ObjectSet):
        value = list(value.objects)
    if isinstance(value, list):
        return [item for inner in value for item in items_of(inner)]
    return [] if value is None or value == "" else [value.key if isinstance(value, ObjectRef) else value]


def parse_condition(text: str) -> Condition:
    """Parse `NAME=VALUE`. Spaces around either side don't count, unless the value is in quotes."""
    found = _CONDITION.fullmatch(valid_text(text))
    if not found or not found[1].strip() or found[3].startswith(("=", "<", ">")):
        raise Refused(f"{quoted(text)} is not a condition.", _HINT)
    sign, wanted = _SPELLINGS.get(found[2], found[2]), found[3].strip()
    if re.fullmatch(r"'[^']*'", wanted):
        wanted = wanted[1:-1]
    elif wanted.startswith('"'):
        with suppress(ValueError):
            wanted = loads(wanted)
    if sign in _ORDERS and not wanted:
        raise Refused(f"{quoted(text)} has nothing to compare with.", _HINT)
    return Condition(found[1].strip(), sign, wanted)


@dataclass(frozen=True)
class CaseField:
    """A column of a suite, or a path into one, by which cases are chosen or grouped."""

    column: Column
    steps: tuple[str, ...] = ()

    @classmethod
    def named(cls, name: str, columns: Sequence[Column]) -> "CaseField":
        """Find `category` or `meta.level`, with or without `case.` before it. A column of that very name wins."""
        by_name = {column.name: column for column in columns}
        if name in by_name:
            return cls(by_name[name])
        has_root = name.startswith(("case.", "case[")) and "case" not in by_name
        written = name if has_root else f"case{name}" if name.startswith("[") else f"case.{name}"
        try:
            path: Path = parse_path(bind_path(written, columns))
        except Refused as refusal:
            refusal.message = refusal.message.removeprefix(f"{written}: ")
            raise
        return cls(next(column for column in columns if column.id == path.column), path.steps)

    def read(self, stored: Json) -> Value:
        """Return the field's value, given what a case stores for the column. It is None if the case lacks it."""
        value = self.column.read_leniently(stored)
        try:
            return walk(value, self.steps)
        except Missing:
            return None

    def not_found(self, name: str) -> Refused:
        """Return the error for a path at which no case has a value. `name` is the path as the user wrote it."""
        hint = f"`evaltrail case show` prints a case's {self.column.name!r}."
        return Refused(f"No case has a value at {name}.", hint, tui_hint=f"Look at a case's {self.column.name!r}.")


@dataclass(frozen=True)
class CaseCondition:
    field: CaseField
    condition: Condition

    def holds(self, values: Mapping[str, Json]) -> bool:
        """Test a case, given its stored values by column id."""
        return self.condition.holds(self.field.read(values.get(self.field.column.id)))


def bind_condition(text: str, columns: Sequence[Column]) -> CaseCondition:
    """Parse a condition on a suite's cases. Refuses an unknown column, and a value that the column can't hold."""
    condition = parse_condition(text)
    with within(text.strip()):
        field = CaseField.named(condition.name, columns)
        # Quotes choose a value that doesn't fit its column, as some don't after the column's type has changed.
        is_checked = condition.wanted and not (condition.operator in ("=", "!=") and text.rstrip().endswith('"'))
        if is_checked and (type := _CHECKED_TYPES.get(base_type(field.column.type))):
            convert(condition.wanted, "timestamp" if type == "date" else type, field.column.format)
    return CaseCondition(field, replace(condition, format=field.column.format))
