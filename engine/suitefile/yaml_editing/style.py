"""Writes new values in the style of the file that they go into."""

import re
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher

from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.project.yaml_parsing.yaml_nodes import BadYaml
from evaltrail.engine.project.yaml_parsing.yaml_tree import parse_yaml
from evaltrail.engine.suitefile.check_text import json_as_yaml
from evaltrail.engine.suitefile.yaml_editing.spans import Entry, Node, YamlText

_PLAIN = re.compile(r"(?:\d+ )?(?:[^\W\d]|\$\w)(?:(?!: | #).)*(?<![ :])")
_NOT_IN_FLOW = re.compile(r"[][{},:?]")
# Readers of YAML 1.1 take more words than we do for something other than text.
_KEYWORDS = frozenset(["true", "false", "null", "yes", "no", "on", "off"])
_MAX_FLOW_WIDTH = 70
_MAX_WORDS = 20_000


class Unquoted(str):
    """Text that YAML should hold without quotes, such as a date, from which a column's type can be inferred."""


class Style:
    """The habits of one file. A `model` is an existing node, if there is one, that a new value should look like."""

    def __init__(self, text: YamlText, root: Node, *, is_json: bool) -> None:
        self._text, self._is_json = text, is_json
        self.newline = "\r\n" if 2 * text.count("\r\n") > text.count("\n") else "\n"
        nested = [*_nested_entries(root)]
        styles = Counter(entry.node.style for entry in nested)
        self._quote = "'" if styles["'"] > styles['"'] else '"'
        self._likes_flow = any(entry.node.style == "flow" and entry.node.entries for entry in nested)
        blocks = [entry for entry in nested if entry.key and entry.node.style == "block"]
        offsets = {
            isinstance(entry.node.value, list): text.column(entry.node.start) - text.column(entry.start)
            for entry in reversed(blocks)
        }
        self._step = " " * offsets.get(False, 2)
        if root.style == "flow" and root.entries:
            self._step = text.indentation(root.entries[0].start) or self._step
        self._dash_offset = " " * offsets.get(True, len(self._step))

    def block_entry(self, key: str | None, value: Json, model: Entry | None, indent: str) -> str:
        """Write a map's entry, or a list's item if `key` is None, whose first character stands after `indent`."""
        node = model.node if model and model.name == key else None
        if key is None and model and node and node.style == "block" and not self._is_wrapped(model.start, node.start):
            inner = indent + " " * (node.start - model.start)
            if self._is_block(value, node):
                return "-".ljust(len(inner) - len(indent)) + self._block(value, node, inner)
        head, body = self.after_indicator(value, node, indent, is_item=key is None)
        return f"{'-' if key is None else self.key(key, model) + ':'}{' ' if head else ''}{head}{body}"

    def after_indicator(
        self, value: Json, model: Node | None, indent: str, *, is_item: bool, block_scalar: bool = True
    ) -> tuple[str, str]:
        """Write the value of a block collection's entry. Return what follows its colon or dash, and the lines below."""
        if self._is_block(value, model) or (is_item and not model and isinstance(value, dict) and value):
            if is_item:
                return self._block(value, model, f"{indent}  "), ""
            inner = indent + (self._dash_offset if isinstance(value, list) else self._step)
            return "", self.newline + inner + self._block(value, model, inner)
        style = model.style if model else "plain"
        if block_scalar and _fits_block_scalar(value) and (style in "|>" or (style == "plain" and "\n" in value)):
            lines = (indent + self._step + line if line else "" for line in value.removesuffix("\n").split("\n"))
            return "|" if value.endswith("\n") else "|-", "".join(self.newline + line for line in lines)
        return self.inline(value, model, indent, in_flow=False), ""

    def _is_block(self, value: Json, model: Node | None) -> bool:
        if not (isinstance(value, dict | list) and value):
            return False
        if model and model.entries:
            return model.style == "block"
        lists_maps = isinstance(value, list) and any(isinstance(item, dict) for item in value)
        if lists_maps or not self._likes_flow:
            return True
        return len(written := self.inline(value, None, "")) > _MAX_FLOW_WIDTH or "\\n" in written

    def _block(self, value: Json, model: Node | None, indent: str) -> str:
        entries = (self.block_entry(key, item, model_entry(model, key), indent) for key, item in _items(value))
        return (self.newline + indent).join(entries)

    def flow_entry(self, key: str | None, value: Json, model: Entry | None, indent: str, *, wrapped: bool) -> str:
        """Write an entry of a flow collection. `wrapped` is True if the collection has a line for each entry."""
        node = model.node if model and model.name == key else None
        written = self.inline(value, node, indent, wrapped=wrapped and self._is_json)
        if key is None:
            return written
        is_tight = self._is_json and model and model.key and model.after_indicator == model.node.start
        return f"{self.key(key, model, in_flow=True)}:{'' if is_tight else ' '}{written}"

    def inline(
        self, value: Json, model: Node | None, indent: str, *, in_flow: bool = True, wrapped: bool = False
    ) -> str:
        """Write a scalar or a flow collection that starts on a line with the indentation `indent`."""
        if not isinstance(value, dict | list):
            return self._scalar(value, model, in_flow=in_flow)
        padding = ""
        if model and model.style == "flow" and model.entries:
            wrapped = self._is_wrapped(model.start, model.entries[0].start)
            padding = " " * (model.entries[0].start > model.start + 1)
        inner = indent + self._step if wrapped else indent
        entries = [
            self.flow_entry(key, item, model_entry(model, key), inner, wrapped=wrapped) for key, item in _items(value)
        ]
        opening, closing = "{}" if isinstance(value, dict) else "[]"
        if wrapped and entries:
            return opening + ",".join(self.newline + inner + each for each in entries) + self.newline + indent + closing
        return opening + (padding + ", ".join(entries) + padding if entries else "") + closing

    def key(self, key: str, model: Entry | None, *, in_flow: bool = False) -> str:
        return self._scalar(key, model.key if model else None, in_flow=in_flow)

    def _scalar(self, value: Json, model: Node | None, *, in_flow: bool) -> str:
        if self._is_json or not isinstance(value, str):
            return json_as_yaml(value)
        quote = model.style if model and model.style in ("'", '"') else None
        if not quote and (isinstance(value, Unquoted) or _can_be_plain(value, in_flow=in_flow)):
            return value
        if (quote or self._quote) == "'" and value.isprintable():
            return "'" + _escaped(value, "'") + "'"
        return json_as_yaml(value)

    def _is_wrapped(self, start: int, end: int) -> bool:
        return self._text.find("\n", start, end) >= 0

    def reworded(self, node: Node, wanted: Json, *, in_flow: bool) -> str | None:
        """Return a scalar of several lines with only some words replaced, or None if that can't give `wanted`."""
        text = self._text
        if not (isinstance(wanted, str) and isinstance(node.value, str) and self._is_wrapped(node.start, node.end)):
            return None
        start, end = {"plain": (0, 0), "'": (1, 1), '"': (1, 1)}.get(
            node.style, (text.line_end(node.start) - node.start, 0)
        )
        start, end = node.start + start, node.end - end
        start += len(text[start:end]) - len(text[start:end].lstrip())
        source, old, new = (re.split(r"([ \t\r\n]+)", each.strip()) for each in (text[start:end], node.value, wanted))
        if len(source) != len(old) or len(old) + len(new) > _MAX_WORDS:
            return None
        pieces = self._reworded_pieces(node, source, old, new)
        written = text[node.start : start] + "".join(pieces) + text[start + len("".join(source)) : node.end]
        try:
            read = parse_yaml(f"- [{written}]\n" if in_flow else f"- {written}\n")
        except BadYaml:
            return None
        return written if read == [[wanted] if in_flow else wanted] else None

    def _reworded_pieces(self, node: Node, source: list[str], old: list[str], new: list[str]) -> Iterator[str]:
        """Yield the words of `new` and the spaces between them, as `source` has them wherever they are unchanged.

        Each list has words at its even indexes, and white space at its odd ones.
        """
        indent = self._text.block_indentation(node)
        for _, old_start, old_end, start, end in SequenceMatcher(None, old[::2], new[::2]).get_opcodes():
            for offset in range(end - start):
                at, was = 2 * (start + offset), 2 * (old_start + offset) if old_start + offset < old_end else None
                if at and was and old[was - 1] == new[at - 1]:
                    yield source[was - 1]
                elif at and (breaks := new[at - 1].count("\n")):
                    # Outside a literal block, one line break reads as a space.
                    yield self.newline * (breaks + (node.style != "|")) + indent + new[at - 1].rpartition("\n")[2]
                elif at:
                    yield new[at - 1]
                yield source[was] if was is not None and old[was] == new[at] else _escaped(new[at], node.style)


def model_entry(node: Node | None, key: str | None) -> Entry | None:
    """Return the entry of a collection that a new one should look like: the one with its key, or else the last."""
    entries = node.entries if node else []
    return next((entry for entry in reversed(entries) if entry.name == key), entries[-1] if entries else None)


def _items(value: Json) -> Iterator[tuple[str | None, Json]]:
    return iter(value.items()) if isinstance(value, dict) else ((None, item) for item in value)


def _nested_entries(node: Node) -> Iterator[Entry]:
    for entry in node.entries:
        yield entry
        yield from _nested_entries(entry.node)


def _escaped(text: str, style: str) -> str:
    return text.replace("'", "''") if style == "'" else json_as_yaml(text)[1:-1] if style == '"' else text


def _can_be_plain(text: str, *, in_flow: bool) -> bool:
    is_safe = text.isprintable() and _PLAIN.fullmatch(text) and text.lower() not in _KEYWORDS
    return bool(is_safe and not (in_flow and _NOT_IN_FLOW.search(text)))


def _fits_block_scalar(value: Json) -> bool:
    if not isinstance(value, str):
        return False
    lines = value.removesuffix("\n").split("\n")
    return bool(lines[0][:1].strip() and lines[-1].strip()) and all(line.expandtabs().isprintable() for line in lines)
