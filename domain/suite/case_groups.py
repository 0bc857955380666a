"""Groups cases by their values in a column, so that a group has the cases that `--where` gives for its value."""

from collections.abc import Iterable
from datetime import UTC, date, datetime
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from evaltrail.domain.suite.conditions import CaseField, Condition, items_of
from evaltrail.domain.suite.paths import Path
from evaltrail.domain.text.jsontext import Json, dumps, loads
from evaltrail.domain.values.column_types import base_type
from evaltrail.domain.values.locale_parsing import DECIMAL_COMMA
from evaltrail.domain.values.typed import Value, as_text, decode, plain

MAX_FEW_VALUES = 100
MAX_LABEL_LENGTH = 100


class CaseGroup(NamedTuple):
    value: Json
    where: str
    indexes: list[int]


class _Item(NamedTuple):
    value: Value
    indexes: list[int]


class CaseGroups:
    """Collects the indexes of the cases that have each value. A case with a list is in the group of each item."""

    def __init__(self, field: CaseField) -> None:
        self.field = field
        self._items: dict[tuple[str, type], _Item] = {}
        """Each distinct value, by its text in a condition and its type. All numbers have the type `float`."""
        self._without_value: list[int] = []
        self._lists_for = lru_cache(maxsize=1024)(self._find_lists)

    def add(self, indexes: Iterable[int], stored: Iterable[str]) -> None:
        """Add cases. Each is stored as the JSON text `[column's value, null]` or `[null, field's value]`."""
        for index, lists in zip(indexes, map(self._lists_for, stored), strict=True):
            for each in lists:
                each.append(index)

    def _find_lists(self, stored: str) -> list[list[int]]:
        whole, inner = loads(stored)
        items = items_of(self.field.read(whole) if inner is None else decode(inner))
        distinct = {(self._text(item), float if type(item) is int else type(item)): item for item in items}
        found = [self._items.setdefault(key, _Item(item, [])).indexes for key, item in distinct.items()]
        return found or [self._without_value]

    def _text(self, item: Value) -> str:
        """Spell a value for a condition. Equal numbers get one spelling, and so do equal times."""
        if isinstance(item, float):
            text = as_text(int(item) if item.is_integer() else item)
            return text.replace(".", ",") if self.field.column.format == DECIMAL_COMMA else text
        if isinstance(item, datetime) and item.tzinfo and datetime.min.year < item.year < datetime.max.year:
            return as_text(item.astimezone(UTC).replace(tzinfo=None))
        return as_text(item)

    @property
    def value_count(self) -> int:
        return len(self._items)

    @property
    def may_have_few_values(self) -> bool:
        """False once the cases so far have too many values, a long text or a map, none of which is a category."""
        return self.value_count <= MAX_FEW_VALUES and all(
            len(text) <= MAX_LABEL_LENGTH and issubclass(kind, str | int | float | date) for text, kind in self._items
        )

    @property
    def has_few_values(self) -> bool:
        """True if the values are few, have two cases each on average, and give at least two groups of several cases."""
        sizes = [len(item.indexes) for item in self._items.values()]
        divides = sum(size > 1 for size in (*sizes, len(self._without_value))) > 1
        return self.may_have_few_values and divides and sum(sizes) >= 2 * len(sizes)

    def groups(self) -> dict[str, CaseGroup]:
        """Return the groups, by their values as text. The cases with no value are under the empty text."""
        name, found = self._name(), {}
        for (text, kind), (value, indexes) in self._items.items():
            if text not in found:
                condition = Condition(name, "=", text, self.field.column.format)
                # A column of type json can mix types, and then `=1` is met by 1, "1" and true.
                others = (item for (_, own), item in self._items.items() if own is not kind)
                if also := [item.indexes for item in others if condition.holds(item.value)]:
                    indexes = sorted({*indexes, *chain(*also)})
                # Only with quotes does a condition accept a text that doesn't fit the column's type.
                misfits = kind is str and base_type(self.field.column.type) not in ("string", "json")
                found[text] = CaseGroup(plain(value), f"{name}={dumps(text)}" if misfits else str(condition), indexes)
        return found | ({"": CaseGroup(None, f"{name}=", self._without_value)} if self._without_value else {})

    def _name(self) -> str:
        """Return the field's name in a condition, where a column with an operator in its name needs brackets."""
        parts = self.field.column.name, *self.field.steps
        if any(sign in part for part in parts for sign in "=<>!"):
            return "".join(f"[{dumps(part)}]" for part in parts)
        return str(Path("", None, parts)).removeprefix(".") if self.field.steps else parts[0]
