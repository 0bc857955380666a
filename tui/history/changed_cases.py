"""The cases that one operation added, edited or removed, however many."""

from functools import lru_cache
from typing import ClassVar, NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from evaltrail.domain.values.typed import as_text
from evaltrail.engine import Difference, OperationDetail
from evaltrail.presentation.diff_text import difference_lines
from evaltrail.tui.widgets.browser import Browser, Preview
from evaltrail.tui.widgets.listing import Cell, Column, Listing
from evaltrail.tui.widgets.page import Page

_COLUMNS = (Column("case", least=20), Column("was", least=7), Column("values", least=20))
_SEARCHED_AT_ONCE = 2_000


class _Row(NamedTuple):
    place: int
    difference: Difference


class ChangedCasesPage(Page):
    AUTO_FOCUS = "PagedTable"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", "history", tooltip="Return to the history")]

    def __init__(self, detail: OperationDetail) -> None:
        super().__init__()
        self._operation, self._count = detail.operation, detail.case_count
        self._history = self.app.workspace.history
        self._edition: object = None
        self._found = lru_cache(maxsize=2)(self._search)
        self._browser = Browser(self._listing, _preview, title=detail.operation.summary)

    def body(self) -> ComposeResult:
        yield self._browser

    def reload(self) -> None:
        # An operation never changes, but a later one may erase its cases' text.
        if (edition := self.app.edition()) != self._edition:
            self._edition = edition
            self._found.cache_clear()
            self.set_crumbs([self._operation.suite or "", "history", f"#{self._operation.operation}"])
            self._browser.reload()

    def _page(self, offset: int, limit: int) -> list[_Row]:
        cases = self._history.show(self._operation.operation, offset=offset, limit=limit).diff.cases
        return [_Row(place, each) for place, each in enumerate(cases, offset)]

    def _search(self, text: str) -> list[int]:
        pages = (self._page(offset, _SEARCHED_AT_ONCE) for offset in range(0, self._count, _SEARCHED_AT_ONCE))
        wanted = text.casefold()
        return [row.place for page in pages for row in page if wanted in " ".join(map(str, _cells(row))).casefold()]

    def _listing(self, text: str) -> Listing[_Row]:
        if not text:
            return Listing(_COLUMNS, _cells, _place, lambda: self._count, self._page, lambda place: place)
        return Listing(
            _COLUMNS,
            _cells,
            _place,
            lambda: len(self._found(text)),
            lambda offset, limit: [self._page(place, 1)[0] for place in self._found(text)[offset : offset + limit]],
            lambda place: self._found(text).index(place) if place in self._found(text) else None,
        )


def _place(row: _Row) -> int:
    return row.place


def _cells(row: _Row) -> list[Cell]:
    case = row.difference
    values = (as_text(change.old if case.verb == "removed" else change.new) for change in case.changes)
    return [case.name or "", Text(case.verb, "dim"), " · ".join(values)]


def _preview(row: _Row) -> Preview:
    return Preview(row.difference.name or "", Text("\n").join(difference_lines(row.difference)))
