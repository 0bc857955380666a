"""Parses YAML 1.2 into plain data that remembers each item's line, and how each unquoted value was written."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from evaltrail.domain.text.jsontext import MAX_DEPTH, Json, valid_text
from evaltrail.domain.values.typed import MAX_DIGITS
from evaltrail.engine.project.yaml_parsing.yaml_nodes import BadYaml, Map, Seq
from evaltrail.engine.project.yaml_parsing.yaml_runs import RunReader, RunScanner

MAX_REPEATED = 200_000_000
"""The most characters that expanding YAML aliases may add to a file. Each item counts as `_ITEM_WEIGHT` more."""

# An item costs far more than its text once it is copied, so each counts as this many characters.
_ITEM_WEIGHT = 200
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_WORDS |= {spelling: value for word, value in _WORDS.items() for spelling in (word.upper(), word.title())}
# A leading zero marks a code, such as 00420, which a number would lose.
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]*)|0o[0-7]+|0x[0-9a-fA-F]+")
_FLOAT = re.compile(r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_UNBOUNDED = re.compile(r"([-+]?)\.(inf|Inf|INF|nan|NaN|NAN)")
_TEXT_TAGS = ("!", "tag:yaml.org,2002:str")


def _too_deep(line: int) -> BadYaml:
    return BadYaml(line, f"This is nested more than {MAX_DEPTH} levels deep.", "Flatten it.")


class _Scanner(RunScanner):
    """A YAML scanner that rejects deeply nested brackets early, since ruamel takes quadratic time to scan them."""

    def fetch_flow_collection_start(self, TokenClass: Any, to_push: str) -> None:
        if self.flow_level > MAX_DEPTH:
            raise _too_deep(self.reader.line + 1)
        super().fetch_flow_collection_start(TokenClass, to_push)


def parse_yaml(text: str, builder: "Callable[[Iterator[Any]], TreeBuilder] | None" = None) -> Json:
    yaml = YAML(typ="safe", pure=True)
    yaml.Reader, yaml.Scanner = RunReader, _Scanner
    try:
        return (builder or TreeBuilder)(yaml.parse(text)).document()
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        problem = ", ".join(filter(None, (error.context, error.problem)))
        hint = "Indent with spaces, not tabs." if "'\\t'" in problem else "Text that holds : # { or [ needs quotes."
        raise BadYaml(mark.line + 1 if mark else 1, f"This is not valid YAML: {problem}.", hint) from None
    except (YAMLError, ValueError, AssertionError, OverflowError) as error:
        line = text.count("\n", 0, getattr(error, "position", 0)) + 1
        raise BadYaml(line, f"This is not valid YAML: {str(error).splitlines()[0]}.") from None


def _parse_scalar(text: str) -> Json:
    if text in _WORDS:
        return _WORDS[text]
    if len(text) >= MAX_DIGITS // 2:
        return text
    if _INTEGER.fullmatch(text):
        return int(text, 0)
    if _FLOAT.fullmatch(text):
        return float(text)
    return float(found[1] + found[2]) if (found := _UNBOUNDED.fullmatch(text)) else text


class TreeBuilder:
    """Builds `Map`s and `Seq`s from YAML parser events, and rejects a file as soon as it exceeds a limit."""

    def __init__(self, stream: Iterator[Any]) -> None:
        self._stream = stream
        self._anchors: dict[str, tuple[Json, str | None, int, int]] = {}
        self._size = self._repeated = self._deepest = 0

    def document(self) -> Json:
        found = []
        for event in self._stream:
            if isinstance(event, events.NodeEvent) and (value := self._node(event, 0)[0]) is not None:
                found.append(value)
                if len(found) > 1:
                    raise BadYaml(_line(event), "A second document begins here.", "Keep one document in a file.")
        return found[0] if found else None

    def _node(self, event: Any, depth: int) -> tuple[Json, str | None]:
        """Return the node's value, and its text if it is a scalar without quotes."""
        if isinstance(event, events.AliasEvent):
            return self._alias(event, depth)
        if event.tag and event.tag not in _TEXT_TAGS:
            raise BadYaml(_line(event), f"The tag {event.tag} is not supported.", "Put the text in quotes.")
        size, deepest, self._deepest, text = self._size, self._deepest, 0, None
        self._check_depth(event, depth)
        self._size += _ITEM_WEIGHT
        if isinstance(event, events.ScalarEvent):
            self._size += len(event.value)
            text = None if event.style or event.tag else event.value
            value = valid_text(event.value) if text is None else _parse_scalar(text)
        else:
            value = self._map(depth) if isinstance(event, events.MappingStartEvent) else self._seq(depth)
        if event.anchor:
            self._anchors[event.anchor] = value, text, self._size - size, self._deepest - depth
        self._deepest = max(deepest, self._deepest)
        return value, text

    def _alias(self, event: Any, depth: int) -> tuple[Json, str | None]:
        if event.anchor not in self._anchors:
            hint = "Text that begins with * needs quotes."
            raise BadYaml(_line(event), f"*{event.anchor} refers to nothing that stands whole above it.", hint)
        value, text, size, height = self._anchors[event.anchor]
        self._check_depth(event, depth + height)
        self._size += size
        self._repeated += size
        if self._repeated > MAX_REPEATED:
            limit = f"{MAX_REPEATED // _ITEM_WEIGHT:,} items or {MAX_REPEATED // 10**6} million characters"
            raise BadYaml(_line(event), f"Aliases repeat more than {limit}.", "Keep so many cases in a source.")
        return value, text

    def _check_depth(self, event: Any, depth: int) -> None:
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            raise _too_deep(_line(event))

    def _items(self) -> Iterator[Any]:
        while not isinstance(event := next(self._stream), events.CollectionEndEvent):
            yield event

    def _seq(self, depth: int) -> Seq:
        node = Seq()
        for index, event in enumerate(self._items()):
            value, text = self._node(event, depth + 1)
            node.append(value)
            _remember(node, index, _line(event), text)
        return node

    def _map(self, depth: int) -> Map:
        node, inherited, text = Map(), [], None
        for event in self._items():
            previous = text or ""
            key, written = self._node(event, depth + 1)
            if isinstance(key, Map | Seq):
                raise BadYaml(_line(event), "A map or a list stands where a key should.", "Text with { needs quotes.")
            key = key if written is None else written
            value, text = self._node(next(self._stream), depth + 1)
            if text == "" and previous[-1:].isdigit() and (written or "")[:1].isdigit():
                raise BadYaml(_line(event), f"A comma ends the value before {written!r}.", "Put that value in quotes.")
            if written == "<<":
                inherited += value if isinstance(value, Seq) else [value]
                if not all(isinstance(each, Map) for each in inherited):
                    raise BadYaml(_line(event), "`<<` takes a map, or a list of maps.")
            elif key in node:
                raise BadYaml(_line(event), f"The key {key!r} already stands on line {node.lines[key]}.", "Keep one.")
            else:
                node[key] = value
                _remember(node, key, _line(event), text)
        for other in inherited:
            for key in [key for key in other if key not in node]:
                node[key] = other[key]
                _remember(node, key, other.lines[key], other.unquoted.get(key))
        return node


def _remember(holder: Map | Seq, key: Any, line: int, text: str | None) -> None:
    holder.lines[key] = line
    if text is not None:
        holder.unquoted[key] = text


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
