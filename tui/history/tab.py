"""The History tab: a suite's operations, newest first, with the diff of the one under the cursor."""

import re
from dataclasses import replace
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from evaltrail.engine import OperationFilter, OperationView, Refused, SuiteView
from evaltrail.engine.frontend import UNDO
from evaltrail.presentation.literal import one_line
from evaltrail.tui.base.app import with_undo_hint
from evaltrail.tui.history import maintenance
from evaltrail.tui.history.changed_cases import ChangedCasesPage
from evaltrail.tui.past.page import PastPage
from evaltrail.tui.past.playback import Playback
from evaltrail.tui.rendering.operations import author_of, operation_text, short_time, summary_line
from evaltrail.tui.runs.screen import RunScreen
from evaltrail.tui.widgets.browser import TWO_PANE_WIDTH, Browser, Preview
from evaltrail.tui.widgets.listing import Cell, Column, Listing
from evaltrail.tui.widgets.tabbed_page import Tab

_COLUMNS = (
    Column("#", right=True),
    Column("when", min_width=11),
    Column("who", min_width=6),
    Column("what", min_width=34),
)
_FILTER_HELP = "words, case:NAME, actor:NAME, since:DATE, until:DATE"
_TERM = re.compile(r'(?<!\S)(case|actor|since|until):(?:"([^"]*)"?|(\S*))')


class HistoryTab(Tab):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("v", "view", "past", tooltip="View the suite as it stood after this operation"),
        Binding("o", "open", "open", show=False, tooltip="Open the operation's run, or list its cases"),
        Binding("z", "revert", "revert", tooltip="Revert this operation, keeping those after it"),
        Binding("p", "play", "play", tooltip="Play the operations back from this one, or pause"),
        Binding("less_than_sign", "step(-1)", "earlier", show=False, tooltip="Step to the operation before"),
        Binding("greater_than_sign", "step(1)", "later", show=False, tooltip="Step to the operation after"),
        Binding("V", "verify", "verify", show=False, tooltip=maintenance.VERIFY),
        Binding("B", "back_up", "back up", show=False, tooltip=maintenance.BACK_UP),
        Binding("X", "redact_text", "redact text", show=False, tooltip=maintenance.REDACT_TEXT),
    ]

    def __init__(self, suite: SuiteView) -> None:
        super().__init__(suite)
        self.browser = Browser(self._listing, self._preview, placeholder=_FILTER_HELP)
        self._data_version: object = None
        self._filter = OperationFilter()
        self._previews_run = False
        self._playback = Playback(self, self._play_next, self._refresh_preview)

    def compose(self) -> ComposeResult:
        yield self.browser

    def reload(self) -> None:
        if (data_version := self.app.data_version()) != self._data_version:
            self.browser.reload()
            self._data_version = data_version
        elif self._previews_run:  # a run makes progress without a new operation
            self._refresh_preview()

    def _refresh_preview(self) -> None:
        self.browser.table.move_to(self.browser.table.cursor, reveal=False)

    def show_operation(self, number: int) -> None:
        self.browser.clear_filter()
        self.browser.table.select(number)
        self._show_diff()

    def _show_diff(self) -> None:
        if self.app.size.width < TWO_PANE_WIDTH:
            self.browser.enter_preview()

    def _listing(self, text: str) -> Listing[OperationView]:
        history, name, only = self.workspace.history, self.suite.name, _parse_filter(text)
        try:
            if (terms := replace(only, text="")) != OperationFilter():
                history.count(name, terms)
        except Refused as refusal:  # a name or a date may be half typed
            self.browser.set_title(f"history · ✗ {refusal.message}")
            return Listing.of([], _COLUMNS, _cells, key=lambda operation: operation.operation)
        self._filter = only
        self.browser.set_title("history")
        return Listing(
            columns=_COLUMNS,
            cells=_cells,
            key=lambda operation: operation.operation,
            count=partial(history.count, name, only),
            page=lambda offset, limit: history.list(name, only, offset=offset, limit=limit),
            index_of=lambda number: history.index_of(number, name, only),
        )

    def _preview(self, operation: OperationView) -> Preview:
        detail = self.workspace.history.show(operation.operation, case=self._filter.case)
        self._previews_run = detail.run is not None
        playing = " · ▶ playing, p pauses" if self._playback.playing else ""
        return Preview(f"#{operation.operation} {operation.kind}{playing}", operation_text(detail))

    def _chosen(self) -> OperationView | None:
        self._playback.pause()
        return self.browser.current_or_warn("No operation is listed. Esc clears the filter.")

    def action_view(self) -> None:
        if not (operation := self._chosen()):
            return
        if self.workspace.history.existed(self.suite.id, operation.operation):
            page = PastPage(self.suite, operation.operation)
            self.app.push_screen(page, lambda _: self.browser.table.select(page.at))
        else:
            self.app.warn("This run was imported before the suite was made. o opens the run.")

    def action_open(self) -> None:
        if not (operation := self._chosen()):
            return
        detail = self.workspace.history.show(operation.operation, limit=0)
        if detail.run_deleted:
            self.app.warn("That run has been deleted.")
        elif detail.run:
            self.app.push_screen(RunScreen(detail.run))
        elif detail.case_count:
            self.app.push_screen(ChangedCasesPage(detail))
        else:
            self.app.warn("This operation has neither cases nor a run. v shows the suite it left.")

    def action_step(self, direction: int) -> None:
        if self._chosen():
            self.browser.table.action_cursor_by(-direction)

    def action_play(self) -> None:
        table = self.browser.table
        if self._playback.playing:
            self._playback.pause()
        elif self._chosen():
            table.move_to(table.cursor or table.count - 1)  # from the newest, playback restarts
            self._show_diff()
            self._playback.start()

    def _play_next(self) -> bool:
        self.browser.table.action_cursor_by(-1)
        return self.browser.table.cursor > 0

    def action_revert(self) -> None:
        if operation := self._chosen():
            hint = "u to undo" if operation.kind == UNDO else "U to redo"
            self.app.write(lambda: with_undo_hint(self.workspace.history.undo(operation.operation), hint))

    def action_verify(self) -> None:
        maintenance.verify(self.app)

    def action_redact_text(self) -> None:
        maintenance.redact_text(self.app)

    def action_back_up(self) -> None:
        maintenance.back_up(self.app)


def _parse_filter(text: str) -> OperationFilter:
    terms = {name: quoted or bare or None for name, quoted, bare in _TERM.findall(text)}
    words = " ".join(_TERM.sub("", text).split())
    return OperationFilter(**terms, text=words)


def _cells(operation: OperationView) -> list[Cell]:
    number, who = Text(str(operation.operation), "dim"), one_line(author_of(operation), 14)
    return [number, short_time(operation.time), who, summary_line(operation)]
