"""Renders the cells of a matrix for the CLI and the TUI."""

from collections.abc import Iterable

from rich.cells import cell_len
from rich.text import Text

from evaltrail.domain.results.figures import SYMBOLS
from evaltrail.engine import MatrixCell, MatrixRow, RunView
from evaltrail.engine.frontend import matrix_wording
from evaltrail.presentation.literal import one_line
from evaltrail.presentation.trial_wording import STYLES

GAP = 2
_WIDEST_NAME = 32


def case_width(names: Iterable[str], table_width: int) -> int:
    """Return the width of the column of case names, which takes at most a quarter of the table."""
    most = min(_WIDEST_NAME, table_width // 4)
    return max((cell_len(one_line(name, most)) for name in names), default=0)


def cell_line(cell: MatrixCell, run: RunView, width: int) -> Text:
    """Return a cell's mark, and as much of its output as then fits in `width` terminal cells."""
    mark, style = matrix_wording.cell_mark(cell, run), STYLES[cell.outcome or "pending"]
    line = Text.assemble((mark, style))
    if text := one_line(matrix_wording.cell_gist(cell, run), width - len(mark) - 1):
        # A wall of green would hide the failures, so an output that passed keeps the terminal's colour.
        line.append(f" {text}", "" if cell.outcome in ("passed", "unscored") else style)
    return line


def mark_strip(row: MatrixRow) -> Text:
    """Return the mark of each of a row's cells, side by side."""
    outcomes = (cell.outcome or "pending" for cell in row.cells)
    return Text.assemble(*((SYMBOLS[outcome], STYLES[outcome]) for outcome in outcomes))
