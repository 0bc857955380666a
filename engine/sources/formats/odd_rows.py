"""Recognizes the rows of a sheet or CSV file that are probably not data: units, a second header, or totals.

A row is given as the stripped text of each of its cells.
"""

import re
from collections.abc import Sequence
from itertools import zip_longest

_TOTAL = re.compile(r"(grand |sub-?)?totals?:?|sum:?", re.IGNORECASE)
_MARKED_UNIT = re.compile(r"[-–—]|[(\[](?=[^\d\"])[^\"',]{1,12}[)\]]|units?:?", re.IGNORECASE)
_NUMBER = re.compile(r"[-+−(]?[$€£¥]?\s?[.,]?\d[\d.,:/'’\sT+-]*(e[-+]?\d+)?[%$€£¥)Z]?", re.IGNORECASE)
_NO_VALUE = re.compile(r"n/?a|nan|none|null|unknown|tbd|\?+", re.IGNORECASE)
_MAX_UNIT_LENGTH = 20


def is_total(row: Sequence[str]) -> bool:
    """True if a word such as "Total" is the row's first filled cell or its only cell with letters."""
    texts = [text for text in row if text]
    words = [text for text in texts if any(map(str.isalpha, text))]
    return bool(words and _TOTAL.fullmatch(words[0]) and (words[0] == texts[0] or len(words) == 1))


def is_units(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """True if a row has only units, such as `(kg)`, or has a short label above each column of numbers or dates."""
    unmarked = {index for index, text in enumerate(row) if text and not _MARKED_UNIT.fullmatch(text)}
    numeric = {index for index in range(len(row)) if _are_numbers([each[index] for each in below if index < len(each)])}
    if not all(_is_label(row[index]) for index in unmarked):
        return False
    # Text above text is what a case looks like, so such a row needs more evidence than one whose text cells are empty.
    return unmarked <= numeric or (len(below) > 1 and bool(numeric & unmarked) and all(row[i] for i in numeric))


def continues_header(header: Sequence[str], row: Sequence[str]) -> bool:
    """True if a row of names seems to be the lower half of a header, whose upper cells were merged or repeated."""
    pairs = list(zip_longest(header, row, fillvalue=""))
    if all(name == text for name, text in pairs if text):
        return True
    # A title that spans several columns leaves gaps to its right, under which the lower row has names.
    return any(text and not name and any(header[:index]) for index, (name, text) in enumerate(pairs))


def _is_label(text: str) -> bool:
    is_value = text.endswith(("?", "？")) or _NUMBER.fullmatch(text) or _NO_VALUE.fullmatch(text)
    return len(text) <= _MAX_UNIT_LENGTH and not is_value


def _are_numbers(texts: Sequence[str]) -> bool:
    values = [text for text in texts if text and text != "-" and not _NO_VALUE.fullmatch(text)]
    return bool(values) and all(map(_NUMBER.fullmatch, values))
