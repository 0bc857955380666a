"""Draws spans as the lines of a tree with a timeline."""

import math
from collections.abc import Iterator

from rich.text import Text

from evaltrail.domain.results.figures import SYMBOLS
from evaltrail.domain.results.span_wording import span_position, span_tokens, time_taken
from evaltrail.domain.spans.tree import DEEPEST_INDENT, Node, SpanTree
from evaltrail.domain.text.wording import counted
from evaltrail.presentation.literal import one_line
from evaltrail.presentation.trial_wording import STYLES

_KIND_STYLES = {"model": "magenta", "tool": "cyan", "retrieval": "blue", "embedding": "blue"}
_MAX_NAME_WIDTH = 60
_MIN_BAR_WIDTH, _MAX_BAR_WIDTH = 8, 40


def span_label(node: Node, fold_mark: str = "") -> Text:
    """Return a span's name behind the lines that join it to its parent. A failed span has a cross."""
    label = Text.assemble((_guides(node) + fold_mark, "dim"))
    if position := span_position(node):
        label.append(f"{position} ", "dim")
    name = one_line(node.span["name"], _MAX_NAME_WIDTH) or "(no name)"
    return label.append(f"{SYMBOLS['failed']} {name}", STYLES["failed"]) if node.span["error"] else label.append(name)


def span_bar(tree: SpanTree, node: Node, width: int) -> Text:
    """Return a span's place on a timeline of `width` cells. It is at least one cell, and dashed if unfinished."""
    start, end = tree.extent(node)
    first = min(math.floor(start * width), width - 1)
    length = max(min(round(end * width), width) - first, 1)
    style = STYLES["failed"] if node.span["error"] else _KIND_STYLES.get(node.span.get("kind", ""), "dim")
    stroke = "╍" if node.span.get("unfinished") else "━"
    return Text.assemble(" " * first, (stroke * length, style), " " * (width - first - length))


def outline(tree: SpanTree, most: int, width: int) -> Iterator[Text]:
    """Yield a line of at most `width` cells for each of up to `most` spans, and one for each error's cause."""
    nodes = tree.outline(most)
    labels, times, tokens = list(map(span_label, nodes)), list(map(time_taken, nodes)), list(map(span_tokens, nodes))
    time_width, tokens_width = max(map(len, times)), max(map(len, tokens))
    room = width - time_width - 4
    label_width = max(min(max(label.cell_len for label in labels), room - _MIN_BAR_WIDTH), 1)
    if room - label_width - tokens_width - 2 < 2 * _MIN_BAR_WIDTH:
        tokens_width = 0
    bar_width = max(min(room - label_width - (tokens_width and tokens_width + 2), _MAX_BAR_WIDTH), 1)
    for node, label, time, used in zip(nodes, labels, times, tokens, strict=True):
        label.truncate(label_width, overflow="ellipsis", pad=True)
        line = Text.assemble(label, "  ", (time.rjust(time_width), "dim"), "  ", span_bar(tree, node, bar_width))
        line.append(f"  {used}" if tokens_width else "", "dim")
        line.rstrip()
        yield line
        if node.is_cause:
            under = _guides(node).replace("├ ", "│ ").replace("└ ", "  ") + ("│ " if node.children else "  ")
            yield Text.assemble((under, "dim"), (one_line(node.span["error"] or "", width - len(under)), "red"))
    if rest := len(tree.nodes) - len(nodes):
        yield Text(f"… {counted(rest, 'more span')}", "dim")


def _guides(node: Node) -> str:
    if node.depth > DEEPEST_INDENT:
        return "┆ " * DEEPEST_INDENT
    guides, above = "", node
    while above.parent:
        is_last = above is above.parent.children[-1]
        guides = (("└ " if is_last else "├ ") if above is node else ("  " if is_last else "│ ")) + guides
        above = above.parent
    return guides
