"""Retrieved documents as a table's cell holds them, and the rule that a data set has references throughout or none."""

import ast
import json
import re
from collections.abc import Iterable
from contextlib import suppress

from evaltrail.domain.errors import Refused
from evaltrail.domain.evaluators.parameters import misfit, parsed
from evaltrail.domain.values import Value, quoted
from evaltrail.domain.wording import listed

# A text may well begin with `[1]` or `[Source: FAQ]`. One that begins like this was meant as a list.
_MEANT_AS_LIST = re.compile(r"""\[\s*(?:["'“”‘’{]|\\"|\w+\(\w+=)""")  # noqa: RUF001
_ESCAPE = r"""\\[\\'"nrtxuU]"""
_QUOTED = rf"""(?:'(?:[^'\\\n]|{_ESCAPE})*+'|"(?:[^"\\\n]|{_ESCAPE})*+")"""
# The commas are insisted on: Python would join `['a' 'b']` into one text.
_PYTHON_LIST = re.compile(rf"\[\s*+{_QUOTED}(?:\s*+,\s*+{_QUOTED})*+\s*+,?\s*+\]")


def is_blank(value: Value) -> bool:
    return value is None or value == [] or (isinstance(value, str) and not value.strip())


def read_documents(value: Value) -> tuple[Value, ...]:
    """One document or a list, less the blank ones. Whether none will do is the kind's matter."""
    items = _items_in(value) if isinstance(value, str) else value
    if not isinstance(items, list) or (items is not value and not all(isinstance(i, str | dict | None) for i in items)):
        items = [value]
    if any(isinstance(item, bool) for item in items):
        raise misfit(value, "a text or a list of texts")
    return tuple(item for item in items if not is_blank(item))


def _items_in(text: str) -> Value:
    """A list may be written out as JSON, or as Python prints it."""
    if not (bare := text.strip()).startswith("["):
        return text
    with suppress(ValueError, RecursionError):
        # Not strict, since a line break that is typed into a cell is not escaped.
        if isinstance(items := parsed(json.dumps(json.loads(bare, strict=False))), list):
            return items
    if _PYTHON_LIST.fullmatch(bare):
        with suppress(ValueError, SyntaxError):
            return ast.literal_eval(bare)
    if _MEANT_AS_LIST.match(bare):
        raise ValueError(f"{quoted(text)} begins like a list, but is not a valid one")
    return text


def check_references(rows: Iterable[tuple[str, Value]]) -> None:
    """Each row is its place, such as `row 7`, and its reference."""
    having: list[str] = []
    lacking: list[str] = []
    for place, reference in rows:
        (lacking if is_blank(reference) else having).append(place)
    if having and lacking:
        raise Refused(
            f"Rows with and without a reference are mixed. With one: {listed(having)}. Without: {listed(lacking)}.",
            "The two sorts get different metrics. Give every row a reference or none, or evaluate them apart.",
        )
