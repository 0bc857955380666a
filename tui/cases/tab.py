"""A suite's cases: a column for each of the suite's, and the whole of one beside them."""

from functools import partial
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from evaltrail.domain.values import Value, as_text
from evaltrail.domain.wording import listed
from evaltrail.engine import CaseView, ColumnSpec, SuiteView
from evaltrail.tui.figures import DASH
from evaltrail.tui.literal import literal, one_line
from evaltrail.tui.tab import Tab
from evaltrail.tui.widgets.browser import Browser, Preview
from evaltrail.tui.widgets.listing import Cell, Column, Listing

_NUMBERS = ("integer", "float")
_LONGEST_SHOWN = 10_000
_EMPTY = """No cases yet.

Add some with `evaltrail case add` or `evaltrail case import`,
and they appear here at once."""


class CasesTab(Tab):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("R", "run_chosen", "run case", tooltip="Run the marked cases, or this one"),
    ]

    def __init__(self, suite: SuiteView) -> None:
        super().__init__(suite)
        self.browser = Browser(self._listing, self._preview, title="cases", markable=True)
        self._operation: int | None = None

    def compose(self) -> ComposeResult:
        yield self.browser

    def reload(self) -> None:
        # A run writes all the time, but cases change only with a new operation. Filtering many of them is slow.
        if (operation := self.workspace.history.latest()) == self._operation:
            return
        files = listed([source.path for source in self.suite.sources], 2)
        self.browser.set_title(f"cases · linked to {files}" if files else "cases")
        self.browser.reload()
        self._operation = operation

    def action_run_chosen(self) -> None:
        if chosen := self.browser.table.chosen():
            self.post_message(self.RunWanted([case.name for case in chosen]))
        else:
            self.notify("There is no case to run.", severity="warning")

    def _listing(self, text: str) -> Listing[CaseView]:
        cases, suite = self.workspace.cases, self.suite
        typed = [_column(column) for column in suite.columns]
        return Listing(
            columns=[Column("case", least=16), *typed, *([Column("origin")] if suite.sources else [])],
            cells=partial(_cells, suite),
            key=lambda case: case.id,
            count=partial(cases.count, suite.name, text=text),
            page=partial(cases.page, suite.name, text=text),
            index_of=partial(cases.index_of, suite.name, text=text),
            empty=_EMPTY,
        )

    def _preview(self, case: CaseView) -> Preview:
        body = Text()
        for column in self.suite.columns:
            body.append(one_line(column.name), "bold").append(f" {one_line(column.type)}\n", "dim")
            body.append(_whole(case.values.get(column.name))).append("\n\n")
        if case.must_pass:
            body.append("★ Must pass, or the gate fails.\n")
        path = next((source.path for source in self.suite.sources if source.name == case.source), case.source)
        return Preview(case.name, body.append(literal(f"From {path}." if path else "Kept in the suite.", "dim")))


def _column(column: ColumnSpec) -> Column:
    """A few columns that can be read beat many that can't: the preview has them all."""
    return Column(column.name, "" if column.type == "string" else column.type, column.type in _NUMBERS, least=26)


def _cells(suite: SuiteView, case: CaseView) -> list[Cell]:
    values = [case.values.get(column.name) for column in suite.columns]
    origin = [Text(one_line(case.source or "suite", 40), "dim")] if suite.sources else []
    shown: list[Cell] = [Text(DASH, "dim") if value is None else as_text(value) for value in values]
    return [f"★ {case.name}" if case.must_pass else case.name, *shown, *origin]


def _whole(value: Value) -> Text:
    if value is None or value == "":
        return Text(DASH if value is None else "(empty)", "dim")
    text = as_text(value, indent=2)
    shown = literal(text[:_LONGEST_SHOWN])
    if (rest := len(text) - _LONGEST_SHOWN) > 0:
        shown.append(f"\n… and {rest:,} more characters: `evaltrail case show` prints them all", "dim")
    return shown
