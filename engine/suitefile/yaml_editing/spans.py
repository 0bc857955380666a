"""Parses YAML into nodes that know their style and their place in the text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

from ruamel.yaml import events

from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.project.yaml_parsing.yaml_tree import TreeBuilder, parse_yaml

NodeStyle: TypeAlias = Literal["plain", "'", '"', "|", ">", "alias", "block", "flow", "pair"]
"""A "pair" is a map without braces inside a flow list, as in `[judge: It is polite]`."""

_BLANK = re.compile(r"(?:\s|#[^\r\n]*)*")
_PROPERTIES = re.compile(r"[&!]\S*(?:\s+[&!]\S*)?")
_LINE_END = re.compile(r"\r?\n|\Z")


@dataclass(slots=True)
class Node:
    style: NodeStyle
    anchor: str | None
    """The name of the node's anchor or, for an alias, of the anchor that it refers to."""
    outer: int
    """The offset of the node's anchor or tag, or else `start`."""
    after_properties: int
    start: int
    end: int
    value: Json = None
    entries: "list[Entry]" = field(default_factory=list)
    has_anchors: bool = False
    """True if the node is, or contains, an anchor or an alias."""


class Entry(NamedTuple):
    """A map's key with its value, or a list's item. In a block list, it starts at the dash."""

    start: int
    key: Node | None
    name: str | None
    after_indicator: int
    """The offset after the entry's colon or dash."""
    node: Node


class YamlText(str):
    """A YAML text, with the line arithmetic that editing it needs. All arguments are offsets."""

    def line_start(self, at: int) -> int:
        return self.rfind("\n", 0, at) + 1

    def line_end(self, at: int) -> int:
        return found.start() if (found := _LINE_END.search(self, at)) else len(self)

    def column(self, at: int) -> int:
        return at - self.line_start(at)

    def indentation(self, at: int) -> str:
        """Return the white space at the start of the line that holds `at`."""
        line = self[self.line_start(at) : at]
        return line[: len(line) - len(line.lstrip())]

    def skip_blank(self, at: int) -> int:
        """Return the first offset from `at` on that is neither white space nor in a comment."""
        return found.end() if (found := _BLANK.match(self, at)) else at

    def block_indentation(self, node: Node) -> str:
        """Return the indentation of the first line of a block scalar, or of the second of another scalar."""
        found = re.search(r"\n( *)\S", self[node.start : node.end])
        return found[1] if found else ""


def parse_spans(text: YamlText) -> Node:
    """Return the root of a text that holds one document. Raises BadYaml."""
    roots: list[Node] = []
    parse_yaml(str(text), lambda stream: _SpanBuilder(stream, text, roots))
    return next(root for root in roots if root.value is not None)


class _SpanBuilder(TreeBuilder):
    def __init__(self, stream: Iterator[Any], text: YamlText, roots: list[Node]) -> None:
        super().__init__(map(self._note_end, stream))
        self._text, self._siblings, self._end = text, roots, 0

    def _note_end(self, event: Any) -> Any:
        self._end = event.end_mark.index
        return event

    def _node(self, event: Any, depth: int) -> tuple[Json, str | None]:
        siblings, children = self._siblings, list[Node]()
        self._siblings = children
        value, written = super()._node(event, depth)
        self._siblings = siblings
        siblings.append(node := self._span(event, children))
        node.value, node.has_anchors = value, bool(node.anchor) or any(child.has_anchors for child in children)
        return value, written

    def _span(self, event: Any, children: list[Node]) -> Node:
        text, outer, end = self._text, event.start_mark.index, self._end
        if isinstance(event, events.AliasEvent):
            return Node("alias", event.anchor, outer, outer, outer, end)
        properties = _PROPERTIES.match(text, outer) if event.anchor or event.tag else None
        after = properties.end() if properties else outer
        start = text.skip_blank(after) if properties else outer
        if isinstance(event, events.ScalarEvent):
            node = Node(event.style or "plain", event.anchor, outer, after, min(start, end), end)
            if node.style in "|>":
                # The parser counts the blank lines after a block scalar as part of it, but only `+` makes them content.
                times = "?" if "+" in text[start : start + 3] else "*"
                blank_lines = rf"(?:\r?\n {{0,{len(text.block_indentation(node))}}}){times}\Z"
                node.end = start + len(re.sub(blank_lines, "", text[start:end]))
            return node
        style: NodeStyle = "block" if not event.flow_style else "flow" if text[start] in "[{" else "pair"
        is_map = isinstance(event, events.MappingStartEvent)
        entries = [*(self._pairs(children) if is_map else self._list_items(children, start, style))]
        return Node(
            style, event.anchor, outer, after, start, end if style == "flow" else children[-1].end, None, entries
        )

    def _pairs(self, children: list[Node]) -> Iterator[Entry]:
        for key, node in zip(children[::2], children[1::2], strict=True):
            name = self._text[key.start : key.end] if key.style == "plain" else key.value
            colon = self._text.skip_blank(key.end)
            after = colon + 1 if self._text.startswith(":", colon) else key.end
            yield Entry(key.outer, key, name, after, _placed(node, after))

    def _list_items(self, children: list[Node], at: int, style: NodeStyle) -> Iterator[Entry]:
        for node in children:
            if style == "block":
                dash = self._text.skip_blank(at)
                yield Entry(dash, None, None, dash + 1, _placed(node, dash + 1))
                at = node.end
            else:
                yield Entry(node.outer, None, None, node.outer, node)


def _placed(node: Node, after_indicator: int) -> Node:
    """Put an empty value right after its colon or dash. The parser puts it wherever the next token starts."""
    if node.outer == node.end:
        node.outer = node.after_properties = node.start = node.end = after_indicator
    return node
