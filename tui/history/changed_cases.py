"""The page that lists the cases that one operation added, edited or removed."""

from collections.abc import Sequence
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

_COLUMNS = (Column("case", min_width=20), Column("was", min_width=7), Column("values", min_width=20))
_SEARCH_BATCH = 2_000


class _Row(NamedTuple):
    position: int
    difference: Difference


class ChangedCasesPage(Page):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", "history", tooltip="Return to the history")]

    def __init__(self, detail: OperationDetail) -> None:
        super().__init__()
        self._operation, self._count = detail.operation, detail.case_count
        self._history = self.workspace.history
        self._data_version: object = None
        self._found = lru_cache(maxsize=2)(self._search)
        self._browser = Browser(self._listing, _preview, title=detail.operation.summary)

    def body(self) -> ComposeResult:
        yield self._browser

    def reload(self) -> None:
        # An operation never changes, but a later one may erase its cases' text.
        if (data_version := self.app.data_version()) != self._data_version:
            self._data_version = data_version
            self._found.cache_clear()
            self.set_breadcrumbs([self._operation.suite or "", "history", f"#{self._operation.operation}"])
            self._browser.reload()

    def _page(self, offset: int, limit: int) -> list[_Row]:
        cases = self._history.show(self._operation.operation, offset=offset, limit=limit).diff.cases
        return [_Row(index, each) for index, each in enumerate(cases, offset)]

    def _search(self, text: str) -> list[int]:
        pages = (self._page(offset, _SEARCH_BATCH) for offset in range(0, self._count, _SEARCH_BATCH))
        wanted = text.casefold()
        return [row.position for page in pages for row in page if wanted in " ".join(map(str, _cells(row))).casefold()]

    def _listing(self, text: str) -> Listing[_Row]:
        def found() -> Sequence[int]:
            return self._found(text) if text else range(self._count)

        def found_page(offset: int, limit: int) -> list[_Row]:
            return [self._page(index, 1)[0] for index in found()[offset : offset + limit]]

        return Listing(
            columns=_COLUMNS,
            cells=_cells,
            key=lambda row: row.position,
            count=lambda: len(found()),
            page=found_page if text else self._page,
            index_of=lambda index: found().index(index) if index in found() else None,
        )


def _cells(row: _Row) -> list[Cell]:
    case = row.difference
    values = (as_text(change.old if case.verb == "removed" else change.new) for change in case.changes)
    return [case.name or "", Text(case.verb, "dim"), " · ".join(values)]


def _preview(row: _Row) -> Preview:
    return Preview(row.difference.name or "", Text("\n").join(difference_lines(row.difference)))
