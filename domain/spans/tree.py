"""Arranges a trace's spans as a tree on a timeline, which the CLI, the TUI and the HTML page all show."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import msgspec

from evaltrail.domain.spans.model import Span
from evaltrail.domain.text.jsontext import Json

DEEPEST_INDENT = 10
"""The deepest level that is indented further than its parent. A deeper span shows its level as a number."""


@dataclass(eq=False)
class Node:
    span: Span
    place: int
    """The span's index in the trace, which identifies it even if its id is not unique."""
    parent: Node | None = field(default=None, repr=False)
    children: list[Node] = field(default_factory=list, repr=False)
    depth: int = 0
    descendants: int = 0
    failed_below: int = 0
    """The number of its descendants that failed."""

    @property
    def seconds(self) -> float:
        """The span's duration. A clock that was set back can make the recorded one negative."""
        return max(self.span["duration"], 0)

    @property
    def end(self) -> float:
        return self.span["start"] + self.seconds

    @property
    def is_cause(self) -> bool:
        """True if the span failed and none below it did. An exception usually marks every span that it leaves."""
        return bool(self.span["error"]) and not self.failed_below


class SpanTree:
    """Every span appears once. A span is a root if its parent is missing, or if it is the earliest in a cycle."""

    def __init__(self, spans: Sequence[Span]) -> None:
        nodes = sorted((Node(span, place) for place, span in enumerate(spans)), key=lambda node: node.span["start"])
        _link(nodes)
        self.roots = [node for node in nodes if node.parent is None]
        self.nodes = list(self.unfolded(()))
        """All the nodes, with each one before its children, and siblings in the order in which they started."""
        for node in self.nodes:
            node.depth = node.parent.depth + 1 if node.parent else 0
        for node in reversed(self.nodes):
            if node.parent:
                node.parent.descendants += node.descendants + 1
                node.parent.failed_below += node.failed_below + bool(node.span["error"])
        # The timeline covers the spans and not the call, since a service's clock may differ from ours.
        self.start = nodes[0].span["start"] if nodes else 0.0
        self.seconds = max((node.end for node in nodes), default=0.0) - self.start
        self.failed = sum(bool(node.span["error"]) for node in nodes)

    def unfolded(self, folded: Collection[int]) -> Iterator[Node]:
        """Yield the nodes in order, without the descendants of those whose `place` is in `folded`."""
        waiting = self.roots[::-1]
        while waiting:
            yield (node := waiting.pop())
            if node.place not in folded:
                waiting += node.children[::-1]

    def outline(self, most: int) -> list[Node]:
        """Return at most `most` nodes in order. Failures and their ancestors are kept first, and then upper levels."""

        def rank(node: Node) -> tuple[bool, bool, int]:
            return not node.is_cause, not (node.span["error"] or node.failed_below), node.depth

        kept = set(sorted(self.nodes, key=rank)[:most])
        return [node for node in self.nodes if node in kept]

    def extent(self, node: Node) -> tuple[float, float]:
        """Return where a span starts and ends, as fractions of the timeline."""
        if not self.seconds:
            return 0.0, 0.0
        return (node.span["start"] - self.start) / self.seconds, (node.end - self.start) / self.seconds


def tree_of(trace: Mapping[str, Json]) -> SpanTree | None:
    """Return the tree of a trace's spans, or None if it has none. A plug-in's own `spans` may be anything else."""
    try:
        spans = msgspec.convert(trace.get("spans") or [], list[Span])
    except msgspec.ValidationError:
        return None
    return SpanTree(spans) if spans else None


def _link(nodes: Sequence[Node]) -> None:
    """Set the parent and the children of each node. The nodes are in the order in which they started."""
    # Of several spans with one id, a child belongs to the last that started before it, or else to the first.
    by_id = {node.span["id"]: node for node in reversed(nodes)}
    for node in nodes:
        node.parent = by_id.get(parent) if (parent := node.span["parent"]) else None
        by_id[node.span["id"]] = node
    order = {node: at for at, node in enumerate(nodes)}
    reached_from: dict[Node, Node] = {}
    for node in nodes:
        path: list[Node] = []
        above: Node | None = node
        while above and above not in reached_from:
            reached_from[above] = node
            path.append(above)
            above = above.parent
        if path and above and reached_from[above] is node:
            min(path[path.index(above) :], key=order.__getitem__).parent = None
    for node in nodes:
        if node.parent:
            node.parent.children.append(node)
