"""Fits values to the limits of an Excel cell, and measures how wide they are shown."""

import math
import unicodedata

from evaltrail.domain.values.typed import Value
from evaltrail.engine.results.cells import cell_text

MAX_ROWS = 1_048_576
MAX_COLUMNS = 16_384
MAX_TEXT = 32_767
"""The most text that an Excel cell holds, in UTF-16 code units, so an emoji counts twice."""
MAX_WIDTH = 60
_EXACT = 10**15

SheetValue = str | bool | int | float | None


def sheet_value(value: Value) -> SheetValue:
    """Convert a value for an Excel cell. Long text is cut, and an integer that Excel would round becomes text."""
    if value is None or (isinstance(value, int) and abs(value) < _EXACT):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    text = cell_text(value)
    if len(text) * 2 <= MAX_TEXT or len(units := text.encode("utf-16-le")) <= MAX_TEXT * 2:
        return text
    mark = f"… [cut: {len(text):,} characters in all]"
    return units[: (MAX_TEXT - len(mark)) * 2].decode("utf-16-le", "ignore") + mark


def line_widths(value: SheetValue) -> list[int]:
    """Return the display width of each line of a cell, in characters. Only the start of a long text is measured."""
    text = f"{value:.3f}" if isinstance(value, float) else "" if value is None else str(value)
    return [
        len(line) + (0 if line.isascii() else sum(unicodedata.east_asian_width(each) in "WF" for each in line))
        for line in text[: MAX_WIDTH * 12].split("\n")
    ]
