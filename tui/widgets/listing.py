"""What a table lists: its columns, and how to fetch any stretch of its rows."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeAlias, TypeVar

from rich.cells import cell_len
from rich.text import Text

from evaltrail.presentation.literal import one_line

T = TypeVar("T")
Cell: TypeAlias = str | Text
"""A string may be anything that a user wrote. A `Text` is trusted: build it from `one_line`."""

GAP = 2
_WIDEST = 200


@dataclass(frozen=True)
class Column:
    title: str
    note: str = ""
    """Shown faintly after the title, where there is room."""
    right: bool = False
    least: int = 10
    """How narrow it may get. Columns that don't fit even so are left out, from the right."""


@dataclass(frozen=True)
class Listing(Generic[T]):
    columns: Sequence[Column]
    cells: Callable[[T], Sequence[Cell]]
    key: Callable[[T], Hashable]
    count: Callable[[], int]
    page: Callable[[int, int], Sequence[T]]
    """Takes an offset and a limit."""
    index_of: Callable[[Any], int | None]
    """Takes a key."""
    empty: str = "Nothing here yet."
    """Shown in place of no rows. It names the key that fills the list."""
    pending: bool = False
    """Its rows are still being read, so having none says nothing of a filter."""

    @staticmethod
    def of(
        items: Sequence[T],
        columns: Sequence[Column],
        cells: Callable[[T], Sequence[Cell]],
        key: Callable[[T], Hashable],
        empty: str = "Nothing here yet.",
    ) -> Listing[T]:
        """For a list that is short enough to hold."""
        places = {key(item): place for place, item in enumerate(items)}
        return Listing(columns, cells, key, items.__len__, lambda at, n: items[at : at + n], places.get, empty)


def as_line(cell: Cell) -> Text:
    return Text(one_line(cell, _WIDEST)) if isinstance(cell, str) else cell


def heading(column: Column, width: int = _WIDEST) -> Text:
    title = one_line(column.title, _WIDEST)
    fits = column.note and cell_len(f"{title} {column.note}") <= width
    return Text.assemble((title, "bold"), (f" {column.note}" if fits else "", "dim"))


def fit(columns: Sequence[Column], wanted: Sequence[int], room: int) -> list[int]:
    """The widths of the columns that fit. The widest give way first."""
    least = [min(column.least, width) for column, width in zip(columns, wanted, strict=True)]
    while len(least) > 1 and sum(least) + GAP * (len(least) - 1) > room:
        least.pop()
    widths, spare = least, room - sum(least) - GAP * (len(least) - 1)
    while spare > 0 and (short := [at for at, width in enumerate(widths) if width < wanted[at]]):
        widths[min(short, key=widths.__getitem__)] += 1
        spare -= 1
    return widths


def aligned(columns: Sequence[Column], widths: Sequence[int], cells: Sequence[Text]) -> Text:
    fitted = []
    for column, width, cell in zip(columns, widths, cells, strict=False):
        cell = cell.copy()
        cell.truncate(width, overflow="ellipsis")
        padding = " " * (width - cell.cell_len)
        fitted.append(Text.assemble(padding, cell) if column.right else Text.assemble(cell, padding))
    return Text(" " * GAP).join(fitted)
