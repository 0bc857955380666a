"""Formats values and column names for table cells. Exports write such cells, and label imports read them back."""

import re

from evaltrail.domain.values.typed import Value, as_text

RUN_ID = "run_id"
_FORMULA = re.compile(r"\s*[=+@-]")
_NUMBER = re.compile(r"\s*[+-](\d+\.?\d*|\.\d+)(e[+-]?\d+)?\s*", re.ASCII | re.IGNORECASE)
_CONTROLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def fold_name(name: str) -> str:
    """Strip and case-fold a column name, so that names which differ only in letter case or outer spaces are equal."""
    return name.strip().casefold()


def cell_text(value: Value) -> str:
    """Return a value as text, with symbols such as ␛ for control characters, which spreadsheets drop or refuse."""
    return _CONTROLS.sub(lambda found: chr(min(0x2400 + ord(found[0]), 0xFFFD)), as_text(value))


def escape_formula(value: Value) -> str:
    """Return a cell's text, with an apostrophe in front if a spreadsheet would take it for a formula."""
    text = cell_text(value)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
