"""Decides how to read ambiguous values such as `03/04/2025` or `1,234` from the other values in their column."""

from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal

from evaltrail.domain.errors import AmbiguousFormat
from evaltrail.domain.suite.model import Column
from evaltrail.domain.text.jsontext import Json, text_or_json
from evaltrail.domain.values import locale_parsing
from evaltrail.domain.values.column_types import base_type, format_hint, item_type
from evaltrail.domain.values.lists import parse_list
from evaltrail.domain.values.locale_parsing import DECIMAL_COMMA, DECIMAL_POINT, MARKS, ORDERS, convention_in
from evaltrail.domain.values.typed import quoted, split_convention

_CONVENTIONS = {"integer": MARKS, "float": MARKS, "date": ORDERS, "timestamp": ORDERS}


def conventions_of(type: str) -> tuple[str, ...]:
    return _CONVENTIONS.get(base_type(type), ())


def declared_convention(column: Column) -> str | None:
    return convention_in(column.format, conventions_of(column.type))


def needs_convention(column: Column) -> bool:
    """True if the column holds numbers or dates, and its format doesn't give their decimal mark or date order."""
    return bool(conventions_of(column.type)) and not declared_convention(column)


def _texts(stored: Json, type: str) -> list[str]:
    if (inner := item_type(type)) is None:
        return [stored] if isinstance(stored, str) else []
    try:
        items = parse_list(stored) if isinstance(stored, str) else stored
    except ValueError:
        return []
    return [text for item in items for text in _texts(item, inner)] if isinstance(items, list) else []


def _readings(text: str, type: str) -> dict[str, Decimal] | dict[str, datetime]:
    return locale_parsing.parse_numbers(text) if conventions_of(type) == MARKS else locale_parsing.parse_datetimes(text)


def ambiguous_texts(stored: Json, type: str) -> list[str]:
    """Return the texts in a stored value, such as `03/04/2025`, whose meaning depends on date order or decimal mark."""
    return [text for text in _texts(stored, type) if len(set(_readings(text, type).values())) > 1]


def default_convention(stored: Json, type: str) -> str | None:
    """Return the decimal mark to assume: the point for a float with no ambiguous comma, and otherwise None."""
    plain = base_type(type) == "float" and not any("," in text for text in ambiguous_texts(stored, type))
    return DECIMAL_POINT if plain else None


def with_convention(stored: Json, convention: str) -> Json:
    """Return the JSON that stores an ambiguous text together with its date order or decimal mark."""
    return {"$text": text_or_json(stored), "format": convention}


@dataclass
class FormatEvidence:
    """Collects what one column's values reveal about its date order or decimal mark."""

    type: str
    shown: dict[str, str] = field(default_factory=dict)
    """Maps each date order or decimal mark found in a column to the first value that proves it, with its location."""
    whole: bool = False
    """True if an integer such as `1,234` was seen, whose comma can only separate thousands."""

    def see(self, stored: Json, place: str) -> None:
        stored, convention = split_convention(stored)
        if convention in conventions_of(self.type):
            self.shown.setdefault(str(convention), f"{quoted(stored)} ({place})")
            return
        for text in _texts(stored, self.type):
            readings = _readings(text, self.type)
            if len(readings) == 1 and (only := next(iter(readings))) not in self.shown:
                self.shown[only] = f"{quoted(text)} ({place})"
            elif "," in text and base_type(self.type) == "integer":
                number = readings.get(DECIMAL_COMMA)
                self.whole |= isinstance(number, Decimal) and number != number.to_integral_value()

    def convention(self) -> str | None:
        """Return the date order or decimal mark that the column's values show, if any. Refuses values that disagree."""
        if len(self.shown) > 1:
            both = ", but ".join(f"{value} is {convention}" for convention, value in self.shown.items())
            raise AmbiguousFormat(f"{both}.", f"Write them all one way. {format_hint(self.type)}")
        return next(iter(self.shown), DECIMAL_POINT if self.whole else None)
