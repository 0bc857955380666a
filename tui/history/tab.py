"""The History tab: a suite's operations, newest first, with the diff of the one under the cursor."""

import re
from dataclasses import replace
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from evaltrail.engine import Edit, OperationFilter, OperationView, Refused, SuiteView
from evaltrail.engine.frontend import UNDO
from evaltrail.presentation.literal import one_line
from evaltrail.tui.history import maintenance
from evaltrail.tui.history.changed_cases import ChangedCasesPage
from evaltrail.tui.past.page import PastPage
from evaltrail.tui.past.playback import Playback
from evaltrail.tui.rendering.operations import author_of, operation_text, short_time, summary_line
from evaltrail.tui.runs.screen import RunScreen
from evaltrail.tui.widgets.browser import TWO_PANES, Browser, Preview
from evaltrail.tui.widgets.listing import Cell, Column, Listing
from evaltrail.tui.widgets.tab import Tab

_COLUMNS = (Column("#", right=True), Column("when", least=11), Column("who", least=6), Column("what", least=34))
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
    ]

    def __init__(self, suite: SuiteView) -> None:
        super().__init__(suite)
        self.browser = Browser(
            self._listing, self._preview, placeholder="words, case:NAME, actor:NAME, since:DATE, until:DATE"
        )
        self._edition: object = None
        self._only = OperationFilter()
        self._previews_run = False
        self._playback = Playback(self, self._play_on, self._show_again)

    def compose(self) -> ComposeResult:
        yield self.browser

    def reload(self) -> None:
        if (edition := self.app.edition()) != self._edition:
            self.browser.reload()
            self._edition = edition
        elif self._previews_run:  # a run makes progress without a new operation
            self._show_again()

    def _show_again(self) -> None:
        self.browser.table.move_to(self.browser.table.cursor, reveal=False)

    def show_operation(self, number: int) -> None:
        self.browser.clear_filter()
        self.browser.table.select(number)
        self._show_diff()

    def _show_diff(self) -> None:
        if self.app.size.width < TWO_PANES:
            self.browser.enter_preview()

    def _listing(self, text: str) -> Listing[OperationView]:
        history, name, only = self.workspace.history, self.suite.name, _filter(text)
        try:
            if (terms := replace(only, text="")) != OperationFilter():
                history.count(name, terms)
        except Refused as refusal:  # a name or a date may be half typed
            self.browser.set_title(f"history · ✗ {refusal.message}")
            listing: Listing[OperationView] = Listing.of([], _COLUMNS, _cells, _number)
        else:
            self._only = only
            self.browser.set_title("history")
            listing = Listing(
                _COLUMNS,
                _cells,
                _number,
                partial(history.count, name, only),
                lambda offset, limit: history.list(name, only, offset=offset, limit=limit),
                lambda number: history.index_of(number, name, only),
            )
        return listing

    def _preview(self, operation: OperationView) -> Preview:
        detail = self.workspace.history.show(operation.operation, case=self._only.case)
        self._previews_run = detail.run is not None
        playing = " · ▶ playing, p pauses" if self._playback.playing else ""
        return Preview(f"#{operation.operation} {operation.kind}{playing}", operation_text(detail))

    def _chosen(self) -> OperationView | None:
        self._playback.pause()
        if self.browser.table.current is None:
            self.notify("No operation is listed. Esc clears the filter.", severity="warning")
        return self.browser.table.current

    def action_view(self) -> None:
        if not (operation := self._chosen()):
            return
        if self.workspace.history.existed(self.suite.id, operation.operation):
            page = PastPage(self.suite, operation.operation)
            self.app.push_screen(page, lambda _: self._select(page.at))
        else:
            self.notify("This run was imported before the suite was made. o opens the run.", severity="warning")

    def _select(self, number: int) -> None:
        self.browser.table.select(number)

    def action_open(self) -> None:
        if not (operation := self._chosen()):
            return
        detail = self.workspace.history.show(operation.operation, limit=0)
        if detail.run_deleted:
            self.notify("That run has been deleted.", severity="warning")
        elif detail.run:
            self.app.push_screen(RunScreen(detail.run))
        elif detail.case_count:
            self.app.push_screen(ChangedCasesPage(detail))
        else:
            self.notify("This operation has neither cases nor a run. v shows the suite it left.", severity="warning")

    def action_step(self, later: int) -> None:
        if self._chosen():
            self.browser.table.action_cursor_by(-later)

    def action_play(self) -> None:
        table = self.browser.table
        if self._playback.playing:
            self._playback.pause()
        elif self._chosen():
            table.move_to(table.cursor or table.count - 1)  # from the newest, it starts over
            self._show_diff()
            self._playback.start()

    def _play_on(self) -> bool:
        self.browser.table.action_cursor_by(-1)
        return self.browser.table.cursor > 0

    def action_revert(self) -> None:
        if not (operation := self._chosen()):
            return

        def revert() -> Edit:
            edit = self.workspace.history.undo(operation.operation)
            way_back = "u to undo" if operation.kind == UNDO else "U to redo"
            return replace(edit, summary=f"{edit.summary} · {way_back}") if edit.changed else edit

        self.app.write(revert)

    def action_verify(self) -> None:
        maintenance.verify(self.app)

    def action_back_up(self) -> None:
        maintenance.back_up(self.app)


def _filter(text: str) -> OperationFilter:
    terms = {name: quoted or bare or None for name, quoted, bare in _TERM.findall(text)}
    words = " ".join(_TERM.sub("", text).split())
    return OperationFilter(terms.get("case"), terms.get("actor"), terms.get("since"), terms.get("until"), words)


def _number(operation: OperationView) -> int:
    return operation.operation


def _cells(operation: OperationView) -> list[Cell]:
    number, who = Text(str(operation.operation), "dim"), one_line(author_of(operation), 14)
    return [number, short_time(operation.time), who, summary_line(operation)]
