"""Words a difference between two values that their quoted forms don't show."""

import unicodedata
from itertools import zip_longest

from evaltrail.domain.text.jsontext import canonical
from evaltrail.domain.text.lookalikes import character_name, is_easily_missed
from evaltrail.domain.values.typed import Value, plain, quoted

_SHOWN = 55
"""About how many characters of a value `quoted` shows."""
_CONTEXT = 20


def hidden_difference(expected: Value, actual: Value) -> str:
    """Return a clause that locates the first difference if it is invisible or past what is quoted, and otherwise ""."""
    if type(expected) is not type(actual) or not isinstance(actual, str | list | dict):
        return ""
    want, have = (value if isinstance(value, str) else canonical(plain(value)) for value in (expected, actual))
    if want == have or (len(want) < _SHOWN and want.isascii() and have.isascii()):
        return ""
    at = next(index for index, pair in enumerate(zip_longest(want, have)) if pair[0] != pair[1])
    place = f"after {quoted(want[max(at - _CONTEXT, 0) : at])}" if at else "at the start"
    if _look_alike(want[at : at + 3], have[at : at + 3]):
        return f"; {place}, expected {_first_letter(want[at:])}, got {_first_letter(have[at:])}"
    if at >= _SHOWN:
        return f"; {place}, expected {quoted(want[at:], _CONTEXT)}, got {quoted(have[at:], _CONTEXT)}"
    return ""


def easily_missed_characters(text: str) -> str:
    """Name the first few distinct characters of the text that are invisible or look like others."""
    return ", ".join([character_name(each) for each in dict.fromkeys(text) if is_easily_missed(each)][:3])


def _look_alike(first: str, second: str) -> bool:
    """True if two texts begin with different characters that a reader may not tell apart."""
    if any(is_easily_missed(text[0]) for text in (first, second) if text):
        return True
    if not first or not second:
        return False
    decomposed = {unicodedata.normalize("NFKD", text)[0] for text in (first, second)}
    # A letter of another script in the same word may be a double, as the Cyrillic `а` is of `a`.
    return len(decomposed) == 1 or (first[0].isascii() != second[0].isascii() and first[1:] == second[1:])


def _first_letter(text: str) -> str:
    """Name the text's first character, and the combining mark after it if there is one."""
    length = 2 if text[1:] and unicodedata.combining(text[1]) else 1
    return " and ".join(map(character_name, text[:length])) or "nothing"
