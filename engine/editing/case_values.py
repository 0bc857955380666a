"""Compares incoming case values, and generates keys and names for cases that have none."""

import re
from collections.abc import Mapping

from evaltrail.domain.errors import Refused
from evaltrail.domain.suite.model import Column, Suite
from evaltrail.domain.text.jsontext import Json, digest, same_in_order
from evaltrail.domain.values.column_types import base_type
from evaltrail.domain.values.typed import encode

_NAME_WIDTH = 48


def keep_equivalent_values(suite: Suite, new: Mapping[str, Json], old: Mapping[str, Json]) -> dict[str, Json]:
    """Return a case's `new` values, but keep the `old` value wherever the two mean the same, such as "7" and 7.

    An old value that reads as missing, such as the text `null` in a json column, means the same as no new value.
    """
    columns = suite.columns_by_id()
    kept = {id: value for id, value in old.items() if id in columns and _equivalent(columns[id], new.get(id), value)}
    return {**new, **kept}


def _equivalent(column: Column, first: Json, second: Json) -> bool:
    if base_type(column.type) == "file":  # typed paths and stored paths start at different folders
        return same_in_order(first, second)
    try:
        return same_in_order(first, second) or same_in_order(encode(column.read(first)), encode(column.read(second)))
    except Refused:
        return False


def content_key(fields: Mapping[str, Json]) -> str:
    """Hash a row's non-empty fields, in any order, to identify a row whose table has no key column."""
    return digest({name: value for name, value in fields.items() if value is not None and value != ""})[:20]


def generate_case_name(fields: Mapping[str, Json], key: str) -> str:
    """Generate a case's name from its first text value and its row key, such as `Where is my order? #3fa9c1`."""
    text = next((value for value in fields.values() if isinstance(value, str) and value.strip()), "case")
    words = " ".join(text[: 4 * _NAME_WIDTH].split())
    if len(words) > _NAME_WIDTH:
        words = re.sub(r" \S{0,15}$", "", words[: _NAME_WIDTH + 1])[:_NAME_WIDTH] + "…"
    return f"{words} #{key[:6]}{key[20:]}"
