"""Tests a table's rows against the conditions in a source's `where`."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from evaltrail.domain.errors import Refused
from evaltrail.domain.suite.conditions import CaseField, Condition, items_of, parse_condition
from evaltrail.domain.suite.missing import Missing, NotUnderstood
from evaltrail.domain.suite.model import Column
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.wording import counted, listed
from evaltrail.domain.values.column_types import parse_type
from evaltrail.domain.values.typed import ObjectRef, ObjectSet, Value, decode, encode, quoted
from evaltrail.engine.project.specs import FeedSpec
from evaltrail.engine.sources import field_paths
from evaltrail.engine.sources.formats.reading import Record

_EXAMPLES = 8
_DECIMAL = re.compile(r"-?[0-9]+\.[0-9]+")


@dataclass(frozen=True)
class FedColumn:
    """A column that a condition names, as far as that affects which rows match."""

    name: str
    """The name that the condition uses, which may be the column's name from before it was renamed."""
    feeds: tuple[FeedSpec, ...]
    """Where the column's value may come from. The first one that a row has counts."""
    type: str = "string"
    format: str | None = None


def fed_columns(
    where: Sequence[str], columns: Sequence[Column], feeds: Mapping[str, FeedSpec] | None
) -> list[FedColumn | None]:
    """Return the column that each condition names or has a path into, if any. `feeds` is the source's `columns`."""
    if not where:
        return []
    by_name: dict[str, FedColumn] = {name: FedColumn(name, (feed,)) for name, feed in (feeds or {}).items()}
    # A column's own name comes last, so that it wins over another column's old name.
    for name, column in [(each.field, each) for each in columns if each.field] + [(c.name, c) for c in columns]:
        fields = [each for each in (column.field, column.name) if each]
        own = [FeedSpec(field=each) for each in fields] if feeds is None else [feeds[f] for f in fields if f in feeds]
        if own:
            used = tuple(own if feeds is None else own[-1:])
            by_name[name] = FedColumn(name, used, parse_type(column.type), column.format)

    def column_of(name: str) -> FedColumn | None:
        return by_name.get(name) or by_name.get(field_paths.steps_of(name)[0])

    return [column_of(parse_condition(text).name) for text in where]


class RowTest:
    """One condition, with what it has seen so far, so that an error can say why it matched nothing."""

    def __init__(self, text: str, column: FedColumn | None, compute: Callable[[Record], Json] | None) -> None:
        """`compute` gives the column's value if that isn't one of the row's own fields, as with a link."""
        self.condition: Condition = parse_condition(text)
        self._column, self._compute = column, compute
        self._is_column = bool(column and column.name == self.condition.name)
        self._typed = None
        if column and column.type not in ("string", "json"):
            self._typed = CaseField(Column("", column.name, column.type, column.format))
            self.condition = replace(self.condition, format=column.format)
        self.found = False
        """True if any row had the field, even as null."""
        self.matched = 0
        self.broken, self.first_broken = 0, 0
        """The number of rows in which the path led through invalid JSON, and the line of the first."""
        self.near, self.first_near = 0, ""
        """The number of rows whose text differs from the wanted one only in spelling, and the first such text."""
        self._loose = _loosely(self.condition.wanted) if self.condition.operator in ("=", "!=") else ""
        self._examples: dict[str, None] = {}

    @property
    def field(self) -> str:
        """The field or path of the row that the condition reads."""
        own = self._column.feeds[0].field if self._column and self._is_column else None
        return own or self.condition.name

    def holds(self, record: Record) -> bool:
        try:
            value, self.found = self._value(record), True
        except NotUnderstood:
            value, self.broken, self.first_broken = None, self.broken + 1, self.first_broken or record.line
        except Missing:
            value = None
        if not self.matched and len(self._examples) <= _EXAMPLES:
            self._examples |= dict.fromkeys(quoted(item, 40) for item in items_of(value)[: _EXAMPLES + 1])
        self.matched += (holds := self.condition.holds(value))
        if self._loose and holds == (self.condition.operator == "!="):
            texts = (item for item in items_of(value) if isinstance(item, str))
            if near := next((text for text in texts if _loosely(text) == self._loose), None):
                self.near, self.first_near = self.near + 1, self.first_near or near
        return holds

    def visible(self, record: Record) -> field_paths.Fields:
        """Return the row's fields, with the column that the condition has a path into."""
        with suppress(Missing):
            if self._column and not self._is_column:
                return {self._column.name: self._stored(self._column, record)} | record.fields
        return record.fields

    def _value(self, record: Record) -> Value:
        name, column = self.condition.name, self._column
        if column and self._is_column:
            stored = self._stored(column, record)
            return self._typed.read(stored) if self._typed else self._as_tested(stored)
        try:
            return self._as_tested(field_paths.find(record.fields, name))
        except Missing:
            if not column:
                raise
            return self._as_tested(field_paths.find({column.name: self._stored(column, record)}, name))

    def _as_tested(self, stored: Json) -> Value:
        """Decode a value. Blank text is missing, and a text that spells a list, as in a CSV cell, is that list."""
        if not isinstance(stored, str):
            return decode(stored)
        if stored.startswith("[") and stored != self.condition.wanted:
            with suppress(NotUnderstood):
                return decode(field_paths.opened(stored))
        return stored if stored.strip() else None

    def _stored(self, column: FedColumn, record: Record) -> Json:
        if self._compute:
            return self._compute(record) if self._is_column else _without_references(self._compute(record))
        *earlier, last = (feed.field or "" for feed in column.feeds)
        for field in earlier:
            with suppress(Missing):
                return field_paths.find(record.fields, field)
        return field_paths.find(record.fields, last)

    def why_unmet(self) -> str:
        values = [*self._examples]
        if not values:
            return f"{self.condition.name!r} is empty in every row."
        such = "values such as" if len(values) > _EXAMPLES else "only"
        return f"{self.condition.name!r} has {such} {listed(values[:_EXAMPLES], _EXAMPLES)}."


def _loosely(text: str) -> str:
    """Return a text without its letter case, character widths, and the spaces and full stops around it.

    A number also loses the zeros at the end of its decimals, since pandas writes 1 as 1.0 in a column with gaps.
    """
    loose = unicodedata.normalize("NFKC", text).casefold().strip()
    return (loose.rstrip("0") if _DECIMAL.fullmatch(loose) else loose).strip(".")


def _without_references(stored: Json) -> Json:
    """Replace an object, or a set of them, with its fields, so that a path can lead into it."""
    value = decode(stored)
    if isinstance(value, ObjectSet):
        return [encode({"key": each.key} | each.properties) for each in value.objects]
    return encode({"key": value.key} | value.properties) if isinstance(value, ObjectRef) else stored


class RowFilter:
    def __init__(self, tests: Sequence[RowTest]) -> None:
        self.tests = tests

    def matches(self, record: Record) -> bool:
        """True if a row meets every condition. Raises Refused if that depends on a value that can't be compared."""
        matches, problem = True, None
        for test in self.tests:
            try:
                matches &= test.holds(record)
            except Refused as error:
                problem = problem or error
        if matches and problem:
            raise problem
        return matches

    def no_match(self, shown: str, rows: int) -> Refused:
        """Return the error for a table in which no row meets all the conditions."""
        conditions = listed([repr(str(test.condition)) for test in self.tests], len(self.tests))
        unmet = [test.why_unmet() for test in self.tests if not test.matched]
        alone = [f"{counted(test.matched, 'row')} for {str(test.condition)!r}" for test in self.tests]
        hint = " ".join(dict.fromkeys(unmet)) or f"A row must meet them all. Alone, they give {listed(alone)}."
        return Refused(f"{shown} has {counted(rows, 'row')}, but none matches {conditions}.", hint, field="where")

    def warnings(self, shown: str, unit: str) -> list[str]:
        near = [
            f"{shown}: {test.condition.name!r} is spelled a little differently in {counted(test.near, 'row')}, as in "
            f"{quoted(test.first_near)}. That is not equal to {quoted(test.condition.wanted)}."
            for test in self.tests
            if test.near
        ]
        return near + [
            f"{shown}: {test.condition.name!r} leads through text that is not valid JSON in "
            f"{counted(test.broken, 'row')}, first on {unit} {test.first_broken}. It counts as empty there."
            for test in self.tests
            if test.broken
        ]
