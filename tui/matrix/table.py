"""Lays out a matrix as a table. If its targets don't all fit, it shows a range of them and every target's mark."""

from collections.abc import Sequence

from rich.cells import cell_len
from rich.text import Text

from evaltrail.engine import Matrix, MatrixRow, RunView
from evaltrail.engine.frontend import matrix_wording
from evaltrail.presentation.literal import one_line
from evaltrail.presentation.matrix_cells import case_width, cell_line, mark_strip
from evaltrail.tui.rendering.target_names import short_names
from evaltrail.tui.widgets.listing import GAP, Cell, Column

_MEASURED_ROWS = 12
_RATE_LABEL = "pass rate"
_NARROWEST, _WHEN_SCROLLING, _BESIDE_INPUT = 12, 18, 28
"""The least width of a target's column: to fit all targets, if only some fit, and to make room for an input."""
_LONGEST_CELL = 200


class MatrixTable:
    def __init__(self, matrix: Matrix, width: int, first: int) -> None:
        """Fit the columns to the first and last rows. `first` is the index of the leftmost target, if not all fit."""
        sample = matrix.page(0, _MEASURED_ROWS)
        sample += matrix.page(max(_MEASURED_ROWS, matrix.count - _MEASURED_ROWS), _MEASURED_ROWS)
        self._matrix, count = matrix, len(matrix.targets)
        self._names = short_names(matrix.run, _NARROWEST)
        self._case_width = max(len(_RATE_LABEL), case_width((row.case for row in sample), width))
        room, wanted = width - self._case_width, self._wanted_width(sample)
        self._overview, self._has_strip = "", count <= room // 3
        self._input = next((name for row in sample for name in matrix.inputs(row)), None)
        if room // (count + 1) - GAP < max(_NARROWEST, min(wanted, _BESIDE_INPUT)):
            self._input = None
        fitting = count
        if count > 1 and room // count - GAP < min(wanted, _NARROWEST):
            self._overview = f"all {count}".ljust(count if self._has_strip else len(f"{count} passed"))
            room -= len(self._overview) + GAP
            fitting = max(1, room // (min(wanted, _WHEN_SCROLLING) + GAP))
        first = max(0, min(first, count - fitting))
        self.shown = range(first, min(count, first + fitting))
        """The indexes of the targets that have a column."""
        self._width = max(1, room // (len(self.shown) + bool(self._input)) - GAP)

    @property
    def scrolls(self) -> bool:
        return len(self.shown) < len(self._matrix.targets)

    def _wanted_width(self, sample: Sequence[MatrixRow]) -> int:
        matrix = self._matrix
        cells = [cell_line(cell, matrix.run, _LONGEST_CELL).plain for row in sample for cell in row.cells]
        return max(map(cell_len, [*cells, *map(self._title, range(len(matrix.targets))), "unscored"]))

    def _title(self, index: int) -> str:
        return self._names[self._matrix.targets[index].name]

    def columns(self) -> list[Column]:
        matrix = self._matrix
        names = _headings(matrix.run, self._width)
        columns = [Column("case", subtitle="whole run" if matrix.filtered else _RATE_LABEL, min_width=self._case_width)]
        columns += [Column(self._input, min_width=self._width)] if self._input else []
        if self._overview:
            in_view = " " * self.shown.start + "▾" * len(self.shown) if self._has_strip else ""
            columns.append(Column(self._overview, subtitle=in_view, min_width=len(self._overview)))
        for target in (matrix.targets[index] for index in self.shown):
            rate = matrix_wording.pass_rate(target)
            columns.append(Column(names[target.name], subtitle=rate, min_width=self._width))
        return columns

    def cells(self, row: MatrixRow) -> list[Cell]:
        cells = [_padded(Text(one_line(row.case, self._case_width)), self._case_width)]
        if self._input:
            text = matrix_wording.gist(row.values[self._input]) if self._input in row.values else ""
            cells.append(_padded(Text.assemble((one_line(text, self._width), "dim")), self._width))
        if self._overview:
            cells.append(self._marks(row))
        shown = (cell_line(row.cells[index], self._matrix.run, self._width) for index in self.shown)
        return [*cells, *(_padded(line, self._width) for line in shown)]

    def _marks(self, row: MatrixRow) -> Text:
        if self._has_strip:
            return mark_strip(row)
        return Text(f"{sum(cell.outcome == 'passed' for cell in row.cells)} passed")


def _headings(run: RunView, width: int) -> dict[str, str]:
    """Map each target's name to a heading that tells it from the others within `width` cells."""
    names = short_names(run, width)
    if all(cell_len(name) <= width for name in names.values()):
        return names
    ends = {target: one_line(name[::-1], width)[::-1] for target, name in names.items()}
    if len(set(ends.values())) == len(ends):
        return ends
    return {target: f"{number} {name}" for number, (target, name) in enumerate(names.items(), 1)}


def _padded(line: Text, width: int) -> Text:
    """Give a cell the whole width of its column, so that the columns are equal whatever their rows hold."""
    line.align("left", width)
    return line
