"""Describes what a paged table shows: its columns, how to fetch a range of rows, and how to fit them to a width."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeAlias, TypeVar

from rich.cells import cell_len
from rich.text import Text

from evaltrail.presentation.literal import one_line

T = TypeVar("T")
Cell: TypeAlias = str | Text
"""A table cell. A string is escaped for display. A `Text` is not, so build it with `one_line`."""

GAP = 2
_MAX_WIDTH = 200
_EMPTY = "Nothing here yet."


@dataclass(frozen=True)
class Column:
    title: str
    note: str = ""
    """A note that is shown dimmed after the column's title, if there is room."""
    right: bool = False
    min_width: int = 10
    """The width below which a table column isn't shrunk. Columns that still don't fit are dropped, from the right."""
    subtitle: str = ""
    """Text for a second line of the heading, which a table has if any of its columns needs it."""


@dataclass(frozen=True, kw_only=True)
class Listing(Generic[T]):
    columns: Sequence[Column]
    cells: Callable[[T], Sequence[Cell]]
    key: Callable[[T], Hashable]
    count: Callable[[], int]
    page: Callable[[int, int], Sequence[T]]
    """A function that returns one page of the table's rows, given an offset and a limit."""
    index_of: Callable[[Any], int | None]
    """A function that takes a row's unique key and returns the row's index, or None if that row isn't listed."""
    empty: str = _EMPTY
    """The text that a table shows when it has no rows. It should tell the user how to add one."""
    pending: bool = False
    """True while the rows are still loading, so that an empty list isn't reported as "nothing matches"."""

    @staticmethod
    def of(
        items: Sequence[T],
        columns: Sequence[Column],
        cells: Callable[[T], Sequence[Cell]],
        *,
        key: Callable[[T], Hashable],
        empty: str = _EMPTY,
        pending: bool = False,
    ) -> Listing[T]:
        """Return a listing of items that are few enough to hold in memory."""
        return Listing(
            columns=columns,
            cells=cells,
            key=key,
            count=items.__len__,
            page=lambda offset, limit: items[offset : offset + limit],
            index_of={key(item): index for index, item in enumerate(items)}.get,
            empty=empty,
            pending=pending,
        )


def as_line(cell: Cell) -> Text:
    return Text(one_line(cell, _MAX_WIDTH)) if isinstance(cell, str) else cell


def heading(column: Column, width: int = _MAX_WIDTH) -> Text:
    title = one_line(column.title, _MAX_WIDTH)
    fits = column.note and cell_len(f"{title} {column.note}") <= width
    return Text.assemble((title, "bold"), (f" {column.note}" if fits else "", "dim"))


def fit_widths(columns: Sequence[Column], wanted: Sequence[int], available: int) -> list[int]:
    """Return the widths of the columns that fit in `available` cells. The widest columns shrink first."""
    widths = [min(column.min_width, width) for column, width in zip(columns, wanted, strict=True)]
    while (spare := available - sum(widths) - GAP * (len(widths) - 1)) < 0 and len(widths) > 1:
        widths.pop()
    while spare > 0 and (short := [index for index, width in enumerate(widths) if width < wanted[index]]):
        widths[min(short, key=widths.__getitem__)] += 1
        spare -= 1
    return widths


def align_row(columns: Sequence[Column], widths: Sequence[int], cells: Sequence[Text]) -> Text:
    fitted = []
    for column, width, cell in zip(columns, widths, cells, strict=False):
        cell = cell.copy()
        cell.truncate(width, overflow="ellipsis")
        padding = " " * (width - cell.cell_len)
        fitted.append(Text.assemble(padding, cell) if column.right else Text.assemble(cell, padding))
    return Text(" " * GAP).join(fitted)
