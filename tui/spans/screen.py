"""Lists a trial's spans as a foldable tree with a timeline, beside the selected span's details."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import ClassVar, NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static

from evaltrail.domain.results.span_wording import span_time, time_taken, tree_summary
from evaltrail.domain.spans.tree import Node, SpanTree
from evaltrail.domain.text.jsontext import dumps
from evaltrail.engine import TrialDetail, TrialKey, Workspace
from evaltrail.engine.frontend import parts_of
from evaltrail.presentation.literal import literal, one_line
from evaltrail.presentation.span_lines import span_bar, span_label
from evaltrail.presentation.trial_wording import STYLES
from evaltrail.tui.base.app import BaseApp
from evaltrail.tui.rendering.marks import outcome_mark
from evaltrail.tui.spans.report import SpanReport
from evaltrail.tui.widgets.browser import TWO_PANE_WIDTH, Browser, Preview
from evaltrail.tui.widgets.listing import Cell, Column, Listing
from evaltrail.tui.widgets.page import Page

SPANS_KEY = Binding("T", "spans", "spans", show=False, tooltip="Open the trial's spans as a tree")
_OTHER_CELLS = 18
"""The width of the list that is neither a name nor the timeline: borders, gaps and the time taken."""
_MARK_CELLS = 8


class TracedTrial(NamedTuple):
    name: str
    """Where the trial is from, such as `run 3`."""
    read: Callable[[], TrialDetail]


def stored_trial(workspace: Workspace, run: int, key: TrialKey) -> TracedTrial:
    return TracedTrial(f"run {run}", partial(workspace.trials.get, run, key))


def open_spans(app: BaseApp, *trials: TracedTrial) -> None:
    """Show the spans of the first trial that has any. A key switches to the others."""
    details = [trial.read() for trial in trials]
    if traced := [trial for trial, detail in zip(trials, details, strict=True) if parts_of(detail).spans]:
        app.push_screen(SpansScreen(traced))
    else:
        why = details[0].erasure or parts_of(details[0]).spans_note or "A target records them with `spans: true`."
        app.warn(f"This trial has no spans. {why}")


class SpansScreen(Page):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "toggle_fold", show=False, tooltip="Fold the span, or unfold it"),
        Binding("left,h", "fold", "fold", key_display="←", tooltip="Fold the span, or go to its parent"),
        Binding("right,l", "unfold", "unfold", key_display="→", tooltip="Unfold the span"),
        Binding("z", "fold_all", "fold all", tooltip="Fold every span, or unfold them all"),
        Binding("n", "failure(1)", "failure", tooltip="Go to the next span that failed"),
        Binding("N", "failure(-1)", show=False, tooltip="Go to the previous span that failed"),
        Binding("S", "swap", "other side", tooltip="Show the spans of the comparison's other side"),
        Binding("plus", "more", "more", show=False, tooltip="Show more of this span's long values"),
        Binding("escape", "dismiss", "back", tooltip="Return to the trial"),
    ]
    optional_keys = ("u", "z", "slash")

    def __init__(self, trials: Sequence[TracedTrial]) -> None:
        super().__init__()
        self._trials = list(trials)
        self._detail: TrialDetail | None = None
        self._tree = SpanTree([])
        self._label_width = 0
        self._folded: set[int] = set()
        self._expanded: Node | None = None
        self._summary = Static(id="span-summary")
        self._browser: Browser[Node] = Browser(
            self._listing, self._preview, title="spans", placeholder="part of a name, an error or an attribute"
        )

    def body(self) -> ComposeResult:
        yield self._summary
        yield self._browser

    def reload(self) -> None:
        if not (detail := self.read_or_close(self._trials[0].read)):
            return
        if self._detail and self._detail.trace == detail.trace:
            return
        parts, trial = parts_of(detail), detail.trial
        self._detail, self._tree, self._folded = detail, parts.spans or SpanTree([]), set()
        self._label_width = max((span_label(node).cell_len for node in self._tree.nodes), default=0)
        self.set_breadcrumbs([self._trials[0].name, trial.target, trial.case, "spans"])
        note = parts.spans_note or detail.erasure
        lines = [Text(tree_summary(self._tree))]
        lines += [outcome_mark("error").append(" ").append(literal(note, STYLES["error"]))] if note else []
        self._summary.update(Text("\n").join(lines))
        self._browser.reload(keep=False)
        if cause := next((node for node in self._tree.nodes if node.is_cause), None):
            self._browser.table.select(cause.place)

    def on_resize(self) -> None:
        self._browser.reload()

    def _listing(self, text: str) -> Listing[Node]:
        tree, sought, screen = self._tree, text.casefold(), self.app.size.width
        nodes = [node for node in tree.nodes if sought in dumps(node.span).casefold()] if text else None
        room = (screen if screen < TWO_PANE_WIDTH else screen // 2) - _OTHER_CELLS
        width = max(room - self._label_width - _MARK_CELLS, room // 3, 10)
        axis = f"0 {span_time(tree.seconds):>{width - 2}}"
        columns = Column("span", min_width=16), Column("took", right=True, min_width=8), Column(axis, min_width=width)

        def cells(node: Node) -> list[Cell]:
            folded = node.place in self._folded and not text
            label = span_label(node, "· " if not node.children else "▸ " if folded else "▾ ")
            if folded:
                label.append(f" +{node.descendants:,}", "dim")
                label.append(f" {outcome_mark('failed', f'{node.failed_below:,}')}" if node.failed_below else "", "red")
            # The padding keeps the timeline from moving when a folded span gets its counts.
            label.pad_right(max(room - width - label.cell_len, 0))
            return [label, Text(time_taken(node), "dim"), span_bar(tree, node, width)]

        listed = list(tree.unfolded(self._folded)) if nodes is None else nodes
        return Listing.of(listed, columns, cells, key=lambda node: node.place, empty="The spans are gone.")

    def _preview(self, node: Node) -> Preview:
        return Preview(one_line(node.span["name"], 200), SpanReport(self._tree, node, expanded=node is self._expanded))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return len(self._trials) > 1 if action == "swap" else True

    def _refold(self, folded: set[int], at: Node) -> None:
        self._folded = folded
        self._browser.reload()
        self._browser.table.select(at.place)

    def action_toggle_fold(self) -> None:
        if (node := self._browser.table.current) and node.children:
            self._refold(self._folded ^ {node.place}, node)
        else:
            self.app.warn("This span has no spans inside it.")

    def action_fold(self) -> None:
        if (node := self._browser.table.current) and node.children and node.place not in self._folded:
            self._refold(self._folded | {node.place}, node)
        elif node and node.parent:
            self._browser.table.select(node.parent.place)

    def action_unfold(self) -> None:
        if node := self._browser.table.current:
            self._refold(self._folded - {node.place}, node)

    def action_fold_all(self) -> None:
        if not (node := self._browser.table.current):
            return
        folded = set() if self._folded else {each.place for each in self._tree.nodes if each.children}
        while folded and node.parent:
            node = node.parent
        self._refold(folded, node)

    def action_failure(self, step: int) -> None:
        nodes, current = self._tree.nodes[::step], self._browser.table.current
        at = nodes.index(current) + 1 if current else 0
        if not (failed := next((node for node in nodes[at:] + nodes[:at] if node.span["error"]), None)):
            self.app.warn("No span failed.")
            return
        folded, above = set(self._folded), failed.parent
        while above:
            folded.discard(above.place)
            above = above.parent
        self._browser.clear_filter()
        self._refold(folded, failed)

    def action_swap(self) -> None:
        self._trials.reverse()
        self._detail = None
        self.reload()

    def action_more(self) -> None:
        if self._expanded is self._browser.table.current:
            self.notify("A screen shows no more. The rest is in: evaltrail run results --full --json")
        self._expanded = self._browser.table.current
        self._browser.reload()
