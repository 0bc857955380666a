"""Tables: fitted to a terminal's width, and whole in a pipe, where a row is always one line."""

import sys
from collections.abc import Collection, Iterable, Sequence
from itertools import chain, islice

from rich.cells import cell_len
from rich.text import Text

from evaltrail.cli.printing import console, note
from evaltrail.presentation.literal import one_line

Cell = str | Text
GAP = 2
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
    """`right` and `whole` are the columns to align right and never to narrow. `empty` is said if there are no rows.

    A cell too wide for the terminal ends in `…`, or with `wrap` goes on below. Rows are printed as they come.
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
            padded = [_padded(one_line(str(cell)), widths[i], i in right) for i, cell in enumerate(row)]
            sys.stdout.write((" " * indent + (" " * GAP).join(padded)).rstrip() + "\n")
        return
    widths = _fitted(widths, terminal.width - indent, {*right, *whole})
    for row in chain(heading, first, rest):
        cells = [
            list(_shown(cell, None).wrap(terminal, max(width, 1))) if wrap else [_shown(cell, width)]
            for cell, width in zip(row, widths, strict=False)
        ]
        for level in range(max(map(len, cells))):
            line = Text(" " * indent)
            for i, lines in enumerate(cells):
                part = lines[level] if level < len(lines) else Text()
                part.rstrip()
                part.align("right" if i in right else "left", widths[i])
                line.append_text(part).append(" " * GAP)
            line.rstrip()
            terminal.print(line, soft_wrap=True)
    if hidden := headers[len(widths) :]:
        note(f"No room for: {', '.join(hidden)}. A pipe or --json shows every column.", "dim")


def print_fields(fields: Iterable[tuple[str, Cell]], *, indent: int = 0) -> None:
    """Labels with their values beside them."""
    print_table(["", ""], [(Text(label, "dim"), value) for label, value in fields], wrap=True, indent=indent)


def _padded(text: str, width: int, right: bool) -> str:
    padding = " " * (width - cell_len(text))
    return padding + text if right else text + padding


def _shown(cell: Cell, width: int | None) -> Text:
    line = one_line(str(cell), width)
    if isinstance(cell, str):
        return Text(line)
    return cell.copy() if line == cell.plain else Text(line, cell.style)


def _fitted(wanted: list[int], room: int, whole: Collection[int]) -> list[int]:
    """The widest columns give way first. Where that isn't enough, the last ones are left out."""

    def within(cap: int) -> list[int]:
        return [width if i in whole else min(width, cap) for i, width in enumerate(wanted)]

    for cap in range(room, _NARROWEST - 1, -1):
        if sum(widths := within(cap)) + GAP * (len(widths) - 1) <= room:
            return widths
    return _fitted(wanted[:-1], room, whole) if len(wanted) > 1 else [max(min(wanted[0], room), 1)]
