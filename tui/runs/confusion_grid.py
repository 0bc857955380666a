"""The widget that shows a confusion matrix with a cursor on one cell. It draws only the cells that are in view."""

from dataclasses import dataclass
from typing import ClassVar

from rich.cells import cell_len
from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.widget import Widget

from evaltrail.domain.results.class_wording import CORNER, MatrixAxes, cell_count, column_name, grid_of, mistakes
from evaltrail.domain.results.classification import Classification
from evaltrail.domain.results.figures import SYMBOLS, percent
from evaltrail.domain.scoring.predictions import NO_LABEL
from evaltrail.presentation.literal import one_line
from evaltrail.tui.base.cycling import next_item
from evaltrail.tui.base.guarded import Guarded

_NAME_WIDTH = 26
_NARROWEST_COLUMN = 6
_SCROLLING_COLUMN = 12
_GAP = 1


class ConfusionGrid(Guarded, Widget, can_focus=True):
    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "trials", key_display="enter", tooltip="Open the cell's trials"),
        Binding("down,j", "cursor_by(1, 0)", show=False, tooltip="Next expected class"),
        Binding("up,k", "cursor_by(-1, 0)", show=False, tooltip="Previous expected class"),
        Binding("right,l", "cursor_by(0, 1)", show=False, tooltip="Next predicted class"),
        Binding("left,h", "cursor_by(0, -1)", show=False, tooltip="Previous predicted class"),
        Binding("pagedown", "cursor_page(1)", show=False, tooltip="Next page"),
        Binding("pageup", "cursor_page(-1)", show=False, tooltip="Previous page"),
        Binding("home,g", "cursor_end(-1)", show=False, tooltip="First cell"),
        Binding("end,G", "cursor_end(1)", show=False, tooltip="Last cell"),
        Binding("n", "mistake(1)", "next mistake", tooltip="Go to the next mistake, commonest first"),
        Binding("N", "mistake(-1)", show=False, tooltip="Go to the previous mistake"),
    ]

    @dataclass
    class Opened(Message):
        expected: str
        predicted: str

    def __init__(self) -> None:
        super().__init__(classes="pane")
        self._found: Classification | None = None
        self._grid = MatrixAxes([], [])
        self._row = self._column = self._top = self._left = 0

    @property
    def cell(self) -> tuple[str, str] | None:
        """The expected and the predicted class at the cursor."""
        return (self._grid.rows[self._row], self._grid.columns[self._column]) if self._grid.rows else None

    def show(self, found: Classification) -> None:
        """Show a matrix. The cursor stays on its classes if the matrix has them."""
        cell, self._found, self._grid = self.cell, found, grid_of(found)
        self.styles.height = len(self._grid.rows) + 3  # The borders and the heading take three lines.
        self._go_to(cell)

    def _go_to(self, cell: tuple[str, str] | None) -> None:
        rows, columns = self._grid
        row, column = cell or (None, None)
        self._move(rows.index(row) if row in rows else 0, columns.index(column) if column in columns else 0)

    def _move(self, row: int, column: int) -> None:
        self._row = max(0, min(row, len(self._grid.rows) - 1))
        self._column = max(0, min(column, len(self._grid.columns) - 1))
        (_, _, across), down = self._widths(), max(1, self.size.height - 1)
        self._top = max(min(self._top, self._row, len(self._grid.rows) - down), self._row - down + 1, 0)
        self._left = max(min(self._left, self._column, len(self._grid.columns) - across), self._column - across + 1, 0)
        rows, columns = map(len, self._grid)
        parts = [
            f"rows {self._top + 1}–{self._top + down} of {rows:,}" * (rows > down),
            f"columns {self._left + 1}–{self._left + across} of {columns:,}" * (columns > across),
        ]
        self.border_title = " · ".join(["confusion matrix", *filter(None, parts)])
        self.border_subtitle = Text(self._about_cell())
        self.refresh()

    def _about_cell(self) -> str:
        if not (self._found and self.cell):
            return ""
        row, column = self.cell
        count, support = self._found.confusion[row].get(column, 0), self._found.classes[row].support
        width = max(_NARROWEST_COLUMN, (self.size.width - 34) // 2)
        names = f"{one_line(row, width)} → {one_line(column_name(column), width)}"
        return f"{names}: {count:,} of {support:,} ({percent(count / support)})"

    def _widths(self) -> tuple[int, int, int]:
        """Return the width of the rows' names, the width of each column with its gap, and how many columns fit."""
        rows, columns = self._grid
        names = min(max(map(cell_len, (CORNER, *rows))), _NAME_WIDTH) + _GAP
        room, digits = self.size.width - names, len(f"✓ {self._found.trials if self._found else 0:,}")
        wanted = min(max((cell_len(column_name(each)) for each in columns), default=0), _NAME_WIDTH) + 1
        # Headings are cut short to show all columns at once. If even that fails, they may as well be readable.
        share = room // max(len(columns), 1) - _GAP
        width = max(min(wanted, share if share >= _NARROWEST_COLUMN else _SCROLLING_COLUMN), digits) + _GAP
        return names, width, max(1, room // width)

    def render(self) -> Text:
        if not self._found:
            return Text()
        names, width, across = self._widths()
        columns = self._grid.columns[self._left : self._left + across]
        at_row, at_column = self.cell or (None, None)
        lines = [_padded(CORNER, names, "dim", left=True)]
        for column in columns:
            style = ("bold" if column == at_column else "dim") + " italic" * (column == NO_LABEL)
            lines[0] += _padded(one_line(column_name(column), width - _GAP), width, style)
        for row in self._grid.rows[self._top : self._top + self.size.height - 1]:
            line = _padded(one_line(row, names - _GAP), names, "bold" if row == at_row else "", left=True)
            for column in columns:
                count, style = cell_count(self._found, row, column), "yellow" if column == NO_LABEL else "red"
                if column not in self._found.confusion[row]:
                    style = "dim"
                elif row == column:
                    count, style = f"{SYMBOLS['passed']} {count}", "green"
                if (row, column) == self.cell:
                    style = "bold reverse" if self.has_focus else f"{style} underline"
                line += Text(" " * _GAP) + _padded(count, width - _GAP, style)
            lines.append(line)
        return Text("\n", no_wrap=True).join(lines)

    def on_resize(self) -> None:
        self._move(self._row, self._column)

    def on_click(self, event: events.Click) -> None:
        names, width, _ = self._widths()
        if (at := event.get_content_offset(self)) and at.y > 0 and at.x >= names:
            self._move(self._top + at.y - 1, self._left + (at.x - names) // width)
            if event.chain == 2:
                self.action_open()

    def on_mouse_scroll_down(self) -> None:
        self.action_cursor_by(1, 0)

    def on_mouse_scroll_up(self) -> None:
        self.action_cursor_by(-1, 0)

    def action_cursor_by(self, rows: int, columns: int) -> None:
        self._move(self._row + rows, self._column + columns)

    def action_cursor_page(self, pages: int) -> None:
        self.action_cursor_by(pages * (self.size.height - 1), 0)

    def action_cursor_end(self, direction: int) -> None:
        self.action_cursor_by(direction * len(self._grid.rows), direction * len(self._grid.columns))

    def action_mistake(self, step: int) -> None:
        if not (cells := list(mistakes(self._found)) if self._found else []):
            self.app.warn("The matrix has no mistakes.")
        else:
            self._go_to(next_item(cells, self.cell, step))

    def action_open(self) -> None:
        if self._found and (cell := self.cell) and cell[1] in self._found.confusion[cell[0]]:
            self.post_message(self.Opened(*cell))
        else:
            self.app.warn("This cell has no trials.")


def _padded(text: str, width: int, style: str, *, left: bool = False) -> Text:
    padding = " " * (width - cell_len(text))
    return Text.assemble((text + padding if left else padding + text, style))
