"""The page that lists a suite's columns, with sample values of each."""

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from evaltrail.domain.results.figures import DASH
from evaltrail.domain.values.typed import as_text
from evaltrail.engine import CaseView, ColumnSpec, Edit, Refused, SuiteView
from evaltrail.presentation.literal import one_line
from evaltrail.tui.base.app import with_undo_hint
from evaltrail.tui.blame import BlamePage
from evaltrail.tui.columns.form import ColumnForm
from evaltrail.tui.widgets.browser import Browser, Preview
from evaltrail.tui.widgets.listing import Cell, Column, Listing
from evaltrail.tui.widgets.page import Page

_COLUMNS = (Column("column", min_width=24), Column("type", min_width=24), Column("example", min_width=16))
_SAMPLE_SIZE = 10
_EMPTY = """No columns yet.

Press a to add one, such as question or expected.
Each case then holds a value for it."""


class ColumnsPage(Page):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("a", "add", "add", tooltip="Add a column"),
        Binding("e", "edit", "edit", tooltip="Change the column's name, type or format"),
        Binding("d", "remove", "remove", tooltip="Remove the column"),
        Binding("J,shift+down", "move(1)", "move", key_display="J/K", tooltip="Move the column down"),
        Binding("K,shift+up", "move(-1)", "move up", show=False, tooltip="Move the column up"),
        Binding("b", "blame", "blame", show=False, tooltip="Show who last changed the column, when and why"),
        Binding("escape", "dismiss", "cases", tooltip="Return to the cases"),
    ]

    def __init__(self, suite: SuiteView) -> None:
        super().__init__()
        self.suite = suite
        self._sample: list[CaseView] = []
        self._operation: int | None = None
        self._browser = Browser(self._listing, self._preview, title="columns")

    def body(self) -> ComposeResult:
        yield self._browser

    def reload(self) -> None:
        self._operation = self.workspace.history.latest()
        self.suite = suite = self.workspace.suites.by_id(self.suite.id)
        self._sample = self.workspace.cases.page(suite.name, 0, _SAMPLE_SIZE)
        self.set_breadcrumbs([suite.name, "columns"], "archived" if suite.archived else "")
        self._browser.reload()

    def _listing(self, text: str) -> Listing[ColumnSpec]:
        found = [column for column in self.suite.columns if text.casefold() in column.name.casefold()]
        return Listing.of(found, _COLUMNS, self._cells, key=lambda column: column.name, empty=_EMPTY)

    def _cells(self, column: ColumnSpec) -> list[Cell]:
        values = (as_text(case.values[column.name]) for case in self._sample if column.name in case.values)
        return [column.name, _type_and_format(column), Text(one_line(next(values, DASH), 200), "dim")]

    def _preview(self, column: ColumnSpec) -> Preview:
        body = Text(one_line(_type_and_format(column)), "bold")
        body = Text.assemble(body, (f"\nFiles call it {one_line(column.field)}." if column.field else "", "dim"), "\n")
        for case in self._sample:
            value = one_line(as_text(case.values[column.name]), 120) if column.name in case.values else DASH
            body.append(f"\n{one_line(case.name, 40)}\n", "dim").append(value)
        if (rest := self.suite.case_count - len(self._sample)) > 0:
            body.append(f"\n\n… and {rest:,} more", "dim")
        return Preview(column.name, body if self._sample else body.append("\nNo cases yet.", "dim"))

    def _chosen(self, verb: str) -> ColumnSpec | None:
        return self._browser.current_or_warn(f"There is no column to {verb}. Press a to add one.")

    def _open(self, form: ColumnForm) -> None:
        def closed(edit: Edit | None) -> None:
            if edit:
                self.reload()
                self._browser.table.select(form.saved_name)

        self.app.push_screen(form, closed)

    def action_add(self) -> None:
        self._open(ColumnForm(self.suite))

    def action_edit(self) -> None:
        if column := self._chosen("edit"):
            self._open(ColumnForm(self.suite, column, self._operation))

    def action_remove(self) -> None:
        remove = self.workspace.columns.remove
        if column := self._chosen("remove"):
            self.app.write(lambda: with_undo_hint(remove(self.current_name(self.suite), column.name)))

    def action_blame(self) -> None:
        if column := self._chosen("blame"):
            self.app.push_screen(BlamePage(self.suite, "column", column.name))

    def action_move(self, by: int) -> None:
        def move(name: str) -> None:
            """Move the column without a toast, since the user sees its row move."""
            # Keys can come faster than the list is read again, so each move counts from the one before.
            suite = self.current_name(self.suite)
            columns = self.workspace.columns.list(suite)
            position = columns.index(self.workspace.columns.get(suite, name)) + 1 + by
            if not 1 <= position <= len(columns):
                raise Refused(f"The column {name!r} is {'first' if by < 0 else 'last'} already.")
            self.workspace.columns.move(suite, name, position)

        if column := self._chosen("move"):
            self.app.write(lambda: move(column.name), in_order=True)


def _type_and_format(column: ColumnSpec) -> str:
    return f"{column.type} {column.format}" if column.format else column.type
