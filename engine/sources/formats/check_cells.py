"""Reads checks from a table's cell or from typed text. Either holds a list of checks, or a single one."""

import json
import re
from contextlib import suppress

from evaltrail.domain.errors import Refused
from evaltrail.domain.text.jsontext import MAX_DEPTH, Json, valid_text
from evaltrail.domain.values.lists import parse_list
from evaltrail.domain.values.typed import encode
from evaltrail.engine.project.yaml_parsing.yaml_nodes import BadYaml, Map, Seq, all_as_written
from evaltrail.engine.sources.formats.yaml_settings import read_checks

_NOT_A_NUMBER = encode(float("nan"))
_PRINTED_BY_PYTHON = re.compile(r"\[?\{'|\['")
_COMMENT_LINE = re.compile(r"^\s*#.*", re.MULTILINE)


class _Decimal(str):
    """A JSON number with a fraction or an exponent, as it is written."""


def read_cell(cell: Json) -> list[Json]:
    """Return the checks in a cell, each as a suite file has it. Text is parsed as JSON or YAML."""
    if cell == _NOT_A_NUMBER:  # pandas writes this for an empty cell
        return []
    if (tree := _parse(cell) if isinstance(cell, str) else _as_tree(cell)) is None:
        return []
    return read_checks(tree if isinstance(tree, Seq) else _as_tree([tree]))


def _parse(text: str) -> Json:
    # JSON is also YAML, whose parser is a hundred times slower.
    with suppress(ValueError, RecursionError):
        return _as_tree(json.loads(text, parse_float=_Decimal, parse_constant=str, object_pairs_hook=_unique_keys))
    if _PRINTED_BY_PYTHON.match(text):  # pandas saves a list so, and YAML would misread its backslashes
        with suppress(ValueError):
            if items := parse_list(text if text.startswith("[") else f"[{text}]"):
                return _as_tree(encode(items))
    from evaltrail.engine.project.yaml_parsing.yaml_tree import parse_yaml

    try:
        tree = parse_yaml(text)
    except BadYaml as error:
        several = "\n" in text.strip()
        if several and not text.lstrip().startswith(("-", "[", "{")):
            error.hint = "Begin each check with `- `."
        where = f"Line {error.line} of the checks: " if several else ""
        raise Refused(where + error.message, error.hint) from None
    # Otherwise `starts_with: Order #5` would look for just `Order`.
    if _COMMENT_LINE.sub("", text).count("#") > json.dumps(all_as_written(tree)).count("#"):
        raise Refused("In a check, what follows # is a comment.", "Put text that holds # in quotes.")
    return tree


def _unique_keys(pairs: list[tuple[str, Json]]) -> Json:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError  # JSON would keep only the last, and the YAML parser names the key.
    return found


def _as_tree(value: Json, depth: int = 0) -> Json:
    """Return plain data as the YAML parser would, which remembers how each number and boolean is written."""
    if isinstance(value, str):
        return float(value) if isinstance(value, _Decimal) else valid_text(value)
    if isinstance(value, Map | Seq) or not isinstance(value, dict | list):
        return value
    if depth > MAX_DEPTH:
        raise Refused(f"The checks are nested more than {MAX_DEPTH} levels deep.", "Flatten them.")
    node: Map | Seq
    if isinstance(value, dict):
        node, items = Map(), [*value.items()]
        node.update((key, _as_tree(item, depth + 1)) for key, item in items)
    else:
        node, items = Seq(), [*enumerate(value)]
        node.extend(_as_tree(item, depth + 1) for item in value)
    # A float may have been written as 1.5 or as 1.50, so it gets no text, and a parameter for text refuses it.
    node.unquoted = {key: str(item) for key, item in items if isinstance(item, _Decimal)}
    node.unquoted |= {key: json.dumps(item) for key, item in items if isinstance(item, int)}
    return node
