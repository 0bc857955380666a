"""How values and column names are written in a table's cells. Exports write them, and label imports read them back."""

import re

from evaltrail.domain.values.typed import Value, as_text

RUN_ID = "run_id"


_CONTROLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def fold_name(name: str) -> str:
    """Names that differ only in letter case or in the spaces around them are one column, as they are to SQLite."""
    return name.strip().casefold()


def cell_text(value: Value) -> str:
    """Control characters, which spreadsheets and databases drop or refuse, become their pictures: ␛, ␀."""
    return _CONTROLS.sub(lambda found: chr(min(0x2400 + ord(found[0]), 0xFFFD)), as_text(value))


_FORMULA = re.compile(r"\s*[=+@-]")


_NUMBER = re.compile(r"\s*[+-](\d+\.?\d*|\.\d+)(e[+-]?\d+)?\s*", re.ASCII | re.IGNORECASE)


def escape_formula(value: Value) -> str:
    """An apostrophe goes before text that a spreadsheet would take for a formula."""
    text = cell_text(value)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
