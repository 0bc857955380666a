"""Prints tables: fitted to the width of a terminal, or untruncated with one line per row in a pipe."""

import sys
from collections.abc import Collection, Iterable, Sequence
from itertools import chain, islice

from rich.cells import cell_len
from rich.text import Text

from evaltrail.cli.printing import console, note
from evaltrail.presentation.literal import one_line

Cell = str | Text
_GAP = 2
_MEASURED_ROWS = 1000
_WIDEST_PADDING = 60
_NARROWEST = 8


def print_table(
    headers: Sequence[str],
    rows: Iterable[Sequence[Cell]],
    *,
    right: Collection[int] = (),
    whole: Collection[int] = (),
    wrap: bool = False,
    empty: str | None = None,
    indent: int = 0,
) -> None:
    """Print a table, streaming any rows after the first 1,000. If there are no rows, print the message `empty`.

    `right` has the indexes of right-aligned columns, and `whole` those of columns to keep at full width. A cell
    that is too wide for the terminal ends in `…`, or continues on the next line if `wrap` is set.
    """
    rest = iter(rows)
    first = list(islice(rest, _MEASURED_ROWS))
    if not first and empty:
        note(empty)
        return
    heading = [[Text(header, "bold") for header in headers]] if any(headers) else []
    terminal = console() if sys.stdout.isatty() else None
    limit = terminal.width if terminal else _WIDEST_PADDING
    widths = [
        max((cell_len(one_line(str(row[i]), limit)) for row in chain(heading, first)), default=0)
        for i in range(len(headers))
    ]
    if not terminal:
        for row in chain(heading, first, rest):
            padded = [_pad(one_line(str(cell)), widths[i], right=i in right) for i, cell in enumerate(row)]
            sys.stdout.write((" " * indent + (" " * _GAP).join(padded)).rstrip() + "\n")
        return
    widths = _fit_widths(widths, terminal.width - indent, {*right, *whole})
    for row in chain(heading, first, rest):
        cells = [
            list(_cell_text(cell, None).wrap(terminal, max(width, 1))) if wrap else [_cell_text(cell, width)]
            for cell, width in zip(row, widths, strict=False)
        ]
        for level in range(max(map(len, cells))):
            line = Text(" " * indent)
            for i, lines in enumerate(cells):
                part = lines[level] if level < len(lines) else Text()
                part.rstrip()
                part.align("right" if i in right else "left", widths[i])
                line.append_text(part).append(" " * _GAP)
            line.rstrip()
            terminal.print(line, soft_wrap=True)
    if hidden := headers[len(widths) :]:
        note(f"No room for: {', '.join(hidden)}. A pipe or --json shows every column.", "dim")


def print_fields(fields: Iterable[tuple[str, Cell]], *, indent: int = 0) -> None:
    """Print each label with its value beside it."""
    print_table(["", ""], [(Text(label, "dim"), value) for label, value in fields], wrap=True, indent=indent)


def _pad(text: str, width: int, *, right: bool) -> str:
    padding = " " * (width - cell_len(text))
    return padding + text if right else text + padding


def _cell_text(cell: Cell, width: int | None) -> Text:
    line = one_line(str(cell), width)
    if isinstance(cell, str):
        return Text(line)
    return cell.copy() if line == cell.plain else Text(line, cell.style)


def _fit_widths(wanted: list[int], room: int, whole: Collection[int]) -> list[int]:
    """Fit column widths into `room` characters: shrink the widest that aren't in `whole`, then drop the last ones."""

    def within(cap: int) -> list[int]:
        return [width if i in whole else min(width, cap) for i, width in enumerate(wanted)]

    for cap in range(room, _NARROWEST - 1, -1):
        if sum(widths := within(cap)) + _GAP * (len(widths) - 1) <= room:
            return widths
    return _fit_widths(wanted[:-1], room, whole) if len(wanted) > 1 else [max(min(wanted[0], room), 1)]
