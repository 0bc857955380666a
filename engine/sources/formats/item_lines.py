"""Finds the line on which a row of a JSON or YAML document starts. Reading the rows only numbers them."""

import json
import re
from collections.abc import Iterator
from typing import Any

from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.project.yaml_parsing.yaml_nodes import Map, Seq
from evaltrail.engine.sources.formats.document_rows import find_rows
from evaltrail.engine.sources.formats.reading import Reading

_JSON_TOKEN = re.compile(r'"(?>[^"\\]++|\\.)*+"|[{\[]|[^\s,:{}\[\]"]++')
"""Matches a key, a plain value or an opening bracket, so there is one match for each key and value in a document."""


class _Placed:
    """A value that knows its line. Each subclass is also a JSON type, so rows of any layout can be made of them."""

    line: int


_PLACED: dict[type, type] = {kind: type(kind.__name__, (kind, _Placed), {}) for kind in (dict, list, str, int, float)}


def line_of_item(reading: Reading, item: int, *, is_yaml: bool) -> int | None:
    """Return the line of the row numbered `item`. If the table is stored by column, its first cell counts."""
    text = "".join(reading.lines(limit=reading.file.stat().st_size))
    if is_yaml:
        from evaltrail.engine.project.yaml_parsing.yaml_tree import parse_yaml

        document = _from_yaml(parse_yaml(text), 1)
    else:
        document = _from_json(json.loads(text, object_pairs_hook=tuple), _token_lines(text))
    row = find_rows(reading, document, one_line="\n" not in text.strip())[item - 1]
    return next((each.line for each in (row, *row.values()) if isinstance(each, _Placed)), None)


def _placed(value: Json, line: int) -> Json:
    if kind := _PLACED.get(type(value)):
        value = kind(value)
        value.line = line
    return value


def _from_yaml(node: Json, line: int) -> Json:
    if isinstance(node, Map):
        node = {_placed(key, node.lines[key]): _from_yaml(item, node.lines[key]) for key, item in node.items()}
    elif isinstance(node, Seq):
        node = [_from_yaml(item, node.lines[index]) for index, item in enumerate(node)]
    return _placed(node, line)


def _from_json(node: Any, lines: Iterator[int]) -> Json:
    """Place a parsed value, whose objects are tuples of pairs, by taking a line for each of its tokens."""
    line = next(lines)
    if isinstance(node, tuple):
        node = {_placed(key, next(lines)): _from_json(item, lines) for key, item in node}
    elif isinstance(node, list):
        node = [_from_json(item, lines) for item in node]
    return _placed(node, line)


def _token_lines(text: str) -> Iterator[int]:
    # A JSON string can't hold a line break, so no token spans lines.
    for number, line in enumerate(text.split("\n"), 1):
        yield from (number for _ in _JSON_TOKEN.finditer(line))
