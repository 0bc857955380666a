"""Rewrites a YAML text so that it holds other data, and leaves the text of everything unchanged as it is."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from evaltrail.domain.text.jsontext import Json, same_in_order
from evaltrail.engine.project.yaml_parsing.yaml_tree import parse_yaml
from evaltrail.engine.suitefile.yaml_editing.layout import (
    Replacement,
    Written,
    block_entry_end,
    block_layout,
    flow_layout,
)
from evaltrail.engine.suitefile.yaml_editing.spans import Entry, Node, YamlText, parse_spans
from evaltrail.engine.suitefile.yaml_editing.style import Style, model_entry

_MERGE = "<<"
_BLOCK_HEADER = re.compile(r"[|>][-+\d]*")


class Items(list[Json]):
    """A list that says which item of the old list each of its own replaces. Any other list is matched by position."""

    def __init__(self, items: Iterable[tuple[int | None, Json]]) -> None:
        pairs = list(items)
        super().__init__(item for _, item in pairs)
        self.origins = [origin for origin, _ in pairs]


class Entries(dict[str, Json]):
    """A map some of whose keys are new names for keys of the old map."""

    def __init__(self, entries: Mapping[str, Json], old_keys: Mapping[str, str]) -> None:
        super().__init__(entries)
        self.old_keys = old_keys


def patch_yaml(text: str, wanted: Json, *, is_json: bool = False) -> str:
    """Return `text` changed to hold the map `wanted`. With `is_json`, what is new is written as JSON."""
    ending = "" if text.endswith("\n") else "\r\n" if "\r\n" in text else "\n"
    source = YamlText(text + ending)
    root = parse_spans(source)
    style = Style(source, root, is_json=is_json)
    patched = (patcher := _Patcher(source, style, ())).document(root, wanted)
    if lost := patcher.unresolved - patcher.anchors.keys():
        patched = _Patcher(source, style, lost).document(root, wanted)
    bare = patched.removesuffix(ending)
    # The last line break is part of a block scalar that ends the file.
    return patched if ending and "|" in bare and parse_yaml(bare) != parse_yaml(patched) else bare


class _Slot(NamedTuple):
    """One entry of a collection as it should be, and the index of the existing entry that becomes it."""

    origin: int | None
    key: str | None
    value: Json


class _Patcher:
    """Visits the nodes in their new order, so that it knows what each anchor holds before it reaches an alias."""

    def __init__(self, text: YamlText, style: Style, lost: Collection[str]) -> None:
        """`lost` names the anchors whose nodes are removed. The first alias of each takes its place."""
        self._text, self._style, self._lost = text, style, lost
        self.anchors: dict[str, Json] = {}
        self.unresolved: set[str] = set()

    def document(self, root: Node, wanted: Json) -> str:
        return self._splice(0, len(self._text), self._collection(root, wanted))

    def _splice(self, start: int, end: int, replacements: Iterable[Replacement]) -> str:
        pieces = []
        for each in replacements:
            pieces += [self._text[start : each.start], each.text]
            start = each.end
        return "".join([*pieces, self._text[start:end]])

    def _collection(self, node: Node, wanted: Json) -> Iterator[Replacement]:
        slots = self._map_slots(node, wanted) if isinstance(wanted, dict) else _list_slots(node, wanted)
        if [slot.origin for slot in slots] == list(range(len(node.entries))):
            for entry, slot in zip(node.entries, slots, strict=True):
                yield from self._entry(node, entry, slot)
            return
        written = [Written(slot.origin, self._entry_text(node, slot)) for slot in slots]
        yield (block_layout if node.style == "block" else flow_layout)(self._text, node, written, self._style.newline)

    def _map_slots(self, node: Node, wanted: dict[str, Json]) -> list[_Slot]:
        own = {entry.name: index for index, entry in enumerate(node.entries)}
        merge = own.pop(_MERGE, None)
        inherited = None if merge is None else self._inherited(node.entries[merge].node)
        if inherited is not None and not inherited.keys() <= wanted.keys():
            inherited = None  # No entry can take an inherited key away, so the map gets its own copy of the others.
        old_keys = wanted.old_keys if isinstance(wanted, Entries) else {}
        taken = set(old_keys.values()) - old_keys.keys()
        slots = []
        for key, value in wanted.items():
            origin = own.pop(old_keys.get(key, None if key in taken else key), None)
            if origin is not None or not (inherited and key in inherited and same_in_order(inherited[key], value)):
                slots.append(_Slot(origin, key, value))
        if merge is not None and inherited is not None:
            place = sum(slot.origin is not None and slot.origin < merge for slot in slots)
            slots.insert(place, _Slot(merge, _MERGE, self._merged_value(node.entries[merge].node)))
        return slots

    def _merged_value(self, node: Node) -> Json:
        """Return what the value of a `<<` key holds now that the anchors above it have their new values."""
        if node.style == "alias":
            return self.anchors.get(node.anchor or "", node.value)
        return [self._merged_value(each.node) for each in node.entries] if isinstance(node.value, list) else node.value

    def _inherited(self, node: Node) -> dict[str, Json] | None:
        value = self._merged_value(node)
        maps = value if isinstance(value, list) else [value]
        if not all(isinstance(each, dict) for each in maps):
            return None
        return {key: item for each in reversed(maps) for key, item in each.items()}

    def _entry_text(self, node: Node, slot: _Slot) -> str:
        text, in_block = self._text, node.style == "block"
        if slot.origin is not None:
            entry = node.entries[slot.origin]
            end = block_entry_end(text, entry) if in_block else entry.node.end
            return self._splice(entry.start, end, self._entry(node, entry, slot))
        model, last = model_entry(node, slot.key), node.entries[-1].start
        if in_block:
            return self._style.block_entry(slot.key, slot.value, model, " " * text.column(last))
        wrapped = text.line_start(last) > node.start
        return self._style.flow_entry(slot.key, slot.value, model, text.indentation(last), wrapped=wrapped)

    def _entry(self, parent: Node, entry: Entry, slot: _Slot) -> Iterator[Replacement]:
        node, wanted, in_flow = entry.node, slot.value, parent.style != "block"
        if entry.key and slot.key is not None and slot.key != entry.name:
            yield Replacement(entry.key.start, entry.key.end, self._style.key(slot.key, entry, in_flow=in_flow))
        if node.style == "alias":
            yield from self._alias(entry, wanted)
            return
        is_same = same_in_order(node.value, wanted) and not isinstance(wanted, Items)
        can_descend = node.entries and wanted and isinstance(wanted, dict if node.entries[0].key else list)
        if node.style == "pair":
            can_descend = can_descend and wanted.keys() == node.value.keys()
        if can_descend and (node.has_anchors or not is_same):
            yield from self._collection(node, wanted)
        elif not same_in_order(node.value, wanted):
            yield from self._replace(entry, wanted, in_flow=in_flow)
        if node.anchor:
            self.anchors[node.anchor] = wanted

    def _alias(self, entry: Entry, wanted: Json) -> Iterator[Replacement]:
        node, name = entry.node, entry.node.anchor or ""
        if name in self.anchors and same_in_order(self.anchors[name], wanted):
            return
        written = self._style.inline(wanted, None, self._text.indentation(entry.start))
        if name not in self.anchors:
            self.unresolved.add(name)
            if name in self._lost:
                self.anchors[name], written = wanted, f"&{name} {written}"
        yield Replacement(node.start, node.end, written)

    def _replace(self, entry: Entry, wanted: Json, *, in_flow: bool) -> Iterator[Replacement]:
        text, style, node = self._text, self._style, entry.node
        space = " " if node.start == node.end else ""
        if reworded := style.reworded(node, wanted, in_flow=in_flow):
            yield Replacement(node.start, node.end, reworded)
            return
        if in_flow:
            wrapped = text.indentation(entry.start) == text[text.line_start(entry.start) : entry.start]
            written = style.flow_entry(
                None, wanted, entry._replace(name=None), text.indentation(entry.start), wrapped=wrapped
            )
            yield Replacement(node.start, node.end, space + written)
            return
        last = text.line_end(node.end)
        # A block scalar would take in the indented comments below it.
        has_comments = block_entry_end(text, entry) > last
        indent = " " * text.column(entry.start)
        head, body = style.after_indicator(wanted, node, indent, is_item=not entry.key, block_scalar=not has_comments)
        # The rest of the first line stays, since it may hold a comment.
        if node.style == "block" and text.line_start(node.start) > entry.start:
            start = end = node.after_properties if node.outer < node.start else entry.after_indicator
            space, rest = " ", text.line_end(start)
        elif header := node.style in "|>" and _BLOCK_HEADER.match(text, node.start):
            start, end, rest = node.start, header.end(), text.line_end(node.start)
        else:
            start, end, rest = node.start, node.end, last
        if not head:
            start, space = node.after_properties if node.outer < node.start else entry.after_indicator, ""
        yield Replacement(start, end, space + head)
        yield Replacement(rest, last, body)


def _list_slots(node: Node, wanted: list[Json]) -> list[_Slot]:
    by_position = [index if index < len(node.entries) else None for index in range(len(wanted))]
    origins = wanted.origins if isinstance(wanted, Items) else by_position
    return [_Slot(origin, None, item) for origin, item in zip(origins, wanted, strict=True)]
