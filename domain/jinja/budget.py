"""Counts the work of one rendering, so that no template can hang a run or use up its memory."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from evaltrail.domain.errors import Refused
from evaltrail.domain.values.typed import MAX_DIGITS

MAX_STEPS = 1_000_000
"""A step is one turn of a loop, one call, filter or operator, or the handling of about 100 characters."""
MAX_CHARACTERS = 20_000_000

_STEP = 100
"""The cost of a step, in characters."""
_ITEM = 20
_MAX_BITS = MAX_DIGITS * 10 // 3
_WIDENING = {"center", "ljust", "rjust", "zfill", "batch", "slice", "to_bytes"}
_INDENTING = {"indent", "expandtabs", "dump", "tojson"}
_FORMATTING = {"%", "format", "format_map"}
_FIELD = re.compile(r"%[^a-zA-Z%]*|\{[^}]*")


class Budget:
    def __init__(self) -> None:
        self._left = MAX_STEPS * _STEP

    def take_steps(self, count: int = 1) -> None:
        self._spend(count * _STEP)

    def read(self, *values: Any) -> None:
        """Count one step that may look through these values."""
        sizes = (len(each) * (1 if isinstance(each, str) else _ITEM) for each in values if isinstance(each, Collection))
        self._spend(_STEP + sum(sizes) // 10)

    def made(self, value: Any) -> Any:
        """Count a new value by its whole size, and return it. An iterator is returned as a list."""
        if isinstance(value, Iterator) and not hasattr(value, "index0"):  # `loop` is an iterator too.
            value = list(value)
        waiting = [value]
        while waiting:
            item = waiting.pop()
            if isinstance(item, str | bytes):
                check_size(len(item))
                self._spend(len(item))
            elif isinstance(item, range):
                self._spend(len(item) * _ITEM)
            elif isinstance(item, Collection):
                self._spend(len(item) * _ITEM)
                waiting += [*item, *item.values()] if isinstance(item, dict) else item
            elif isinstance(item, int):
                _check_bits(item.bit_length())
        return value

    def _spend(self, cost: int) -> None:
        self._left -= cost
        if self._left < 0:
            raise Refused(f"It takes more than {MAX_STEPS:,} steps.")


def check_size(characters: int) -> None:
    if characters > MAX_CHARACTERS:
        raise Refused(f"It makes a text of more than {MAX_CHARACTERS:,} characters.")


def _check_bits(bits: int) -> None:
    if bits > _MAX_BITS:
        raise Refused(f"It makes a number of more than {MAX_DIGITS:,} digits.")


def check_growth(operation: str, subject: Any, arguments: Sequence[Any]) -> None:
    """Refuse an operator, method or filter beforehand if its result could be far larger than what it is given."""
    size = len(subject) if isinstance(subject, Collection) else 0
    largest = max((abs(each) for each in arguments if isinstance(each, int)), default=0)
    longest = max((len(each) for each in arguments if isinstance(each, Collection)), default=0)
    if operation == "**" and isinstance(subject, int) and abs(subject) > 1:
        _check_bits((subject.bit_length() - 1) * largest)
    elif operation == "round":
        _check_bits(largest)
    elif operation == "*":
        check_size(longest * subject if isinstance(subject, int) else size * largest)
    elif operation in _WIDENING:
        check_size(largest * (_ITEM if operation in ("batch", "slice") else 1))
    elif operation in _INDENTING:
        lines = subject.count("\n") + subject.count("\t") if isinstance(subject, str) else _count_items(subject)
        check_size((lines + 1) * max(largest, longest))
    elif operation == "replace" and isinstance(subject, str | bytes):
        texts: list[Any] = [each for each in arguments if isinstance(each, str | bytes)]
        check_size(subject.count(texts[0]) * len(texts[-1]) if texts else 0)
    elif operation in ("join", "wordwrap", "urlize"):
        check_size(size * longest)
    elif operation in ("trim", "strip", "lstrip", "rstrip"):
        check_size(size * longest // _STEP)  # Each character is looked for among the given ones.
    elif operation == "translate":
        tables = (each.values() if isinstance(each, dict) else each for each in arguments)
        check_size(size * max((len(to) for table in tables for to in table if isinstance(to, str)), default=0))
    elif operation == "sum" and any(isinstance(each, list | tuple) for each in arguments):
        check_size(size * _count_items(subject) // _STEP)  # Adding up lists copies them again and again.
    elif operation in _FORMATTING and isinstance(subject, str | bytes):
        fields = _FIELD.findall(subject if isinstance(subject, str) else subject.decode("latin-1"))
        given = f"{arguments}"
        # A width is written in the field, or else taken from the arguments.
        widths = "".join(fields) + (given if any("*" in each or "{" in each[1:] for each in fields) else "")
        check_size(len(fields) * max([len(given), *(int(each[:12]) for each in re.findall(r"\d+", widths))]))


def _count_items(value: Any) -> int:
    """Return how many items a value has at all depths."""
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
    return sum(1 + _count_items(item) for item in items)
