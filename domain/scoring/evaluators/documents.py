"""Parses retrieved documents from a table's cell."""

import ast
import json
import re
from contextlib import suppress

from evaltrail.domain.values.typed import Value, as_text, quoted

# A text may well begin with `[1]` or `[Source: FAQ]`. One that begins like this was meant as a list.
_MEANT_AS_LIST = re.compile(r"""\[\s*(?:["'“”‘’{]|\\"|\w+\(\w+=)""")
_ESCAPE = r"""\\[\\'"nrtxuU]"""
_QUOTED = rf"""(?:'(?:[^'\\\n]|{_ESCAPE})*+'|"(?:[^"\\\n]|{_ESCAPE})*+")"""
# The commas are insisted on: Python would join `['a' 'b']` into one text.
_PYTHON_LIST = re.compile(rf"\[\s*+{_QUOTED}(?:\s*+,\s*+{_QUOTED})*+\s*+,?\s*+\]")


def read_documents(value: Value) -> list[str]:
    """Parse a cell as a list of documents. It may hold nothing, one text, or a list in JSON or Python syntax."""
    items = _items_in(value) if isinstance(value, str) else value
    if isinstance(items, dict) or (isinstance(items, list) and not all(isinstance(item, str) for item in items)):
        raise ValueError(f"{quoted(value)} is not a text or a list of texts")
    return [text for text in (items if isinstance(items, list) else [as_text(items)]) if text.strip()]


def _items_in(text: str) -> Value:
    if not (bare := text.strip()).startswith("["):
        return text
    with suppress(ValueError, RecursionError):
        return json.loads(bare, strict=False)  # a line break typed into a cell is not escaped
    if _PYTHON_LIST.fullmatch(bare):
        with suppress(ValueError, SyntaxError):
            return ast.literal_eval(bare)
    if _MEANT_AS_LIST.match(bare):
        raise ValueError(f"{quoted(text)} begins like a list, but is not a valid one")
    return text
