"""The maps and lists that parsed YAML is made of. They know their items' lines, and how each scalar was written."""

from typing import Any

from evaltrail.domain.errors import Refused
from evaltrail.domain.text.jsontext import Json


class Map(dict[str, Json]):
    def __init__(self) -> None:
        self.lines: dict[Any, int] = {}
        self.unquoted: dict[Any, str] = {}


class Seq(list[Json]):
    def __init__(self) -> None:
        self.lines: dict[Any, int] = {}
        self.unquoted: dict[Any, str] = {}


def as_written(holder: Map | Seq, key: Any) -> Json:
    """Return `holder[key]`, but with unquoted scalars other than null, such as `1.50`, as their source text."""
    value = holder[key]
    if isinstance(value, Seq):
        return [as_written(value, index) for index in range(len(value))]
    return value if value is None else holder.unquoted.get(key, value)


def all_as_written(node: Json) -> Json:
    """Return a copy of a node in which every unquoted scalar other than null, at any depth, is its source text."""
    if not isinstance(node, Map | Seq):
        return node

    def item(key: Any) -> Json:
        return all_as_written(node[key]) if isinstance(node[key], Map | Seq) else as_written(node, key)

    return {key: item(key) for key in node} if isinstance(node, Map) else list(map(item, range(len(node))))


class BadYaml(Refused):
    def __init__(self, line: int, message: str, hint: str | None = None) -> None:
        super().__init__(message, hint)
        self.line = line
