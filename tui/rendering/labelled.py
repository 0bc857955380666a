"""Lays out sections of labelled values, as in the report of a trial or of a span."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeAlias

from rich.console import Console
from rich.text import Text

from evaltrail.domain.values.typed import Value, as_text
from evaltrail.presentation.literal import literal, one_line

MAX_ROWS = 60
_LABEL_WIDTH = 18
Row: TypeAlias = tuple[str, Text]
Section: TypeAlias = tuple[Text, Iterable[Row]]


def section_lines(
    console: Console, sections: Iterable[Section], width: int, most: int = _LABEL_WIDTH
) -> Iterator[Text]:
    """Yield each section after a blank line. A label wider than `most` cells goes above its value."""
    kept = [(title, limit_rows(rows)) for title, rows in sections]
    label_width = min(most, max((Text(label).cell_len for _, rows in kept for label, _ in rows), default=0))
    for title, rows in kept:
        yield Text()
        yield title
        for name, body in rows:
            yield from _labelled_lines(console, name, label_width, body, width)


def shortened(value: Value, limit: int, *, keep_end: bool = False) -> Text:
    """Return at most `limit` characters of a value, with a note of how many more it has."""
    text = "null" if value is None else as_text(value)
    if not isinstance(value, str) and 60 < len(text) <= limit:
        text = as_text(value, 2)
    if not text:
        return Text("(empty)", "dim")
    # Lines cost more to lay out than characters do.
    max_lines = limit // 40
    if keep_end:
        kept = "\n".join(text[-limit:].split("\n")[-max_lines:])
    else:
        kept = "\n".join(text[:limit].split("\n")[:max_lines])
    shown = literal(kept.rstrip("\n"))
    if not (rest := len(text) - len(kept)):
        return shown
    notice = Text(f"… {rest:,} more characters", "dim")
    return Text("\n").join([notice, shown] if keep_end else [shown, notice])


def limit_rows(rows: Iterable[Row]) -> list[Row]:
    kept = [(one_line(label, 60), body) for label, body in islice(rows, 2 * MAX_ROWS + 1)]
    return [*kept[:-1], ("", Text("… the rest is left out", "dim"))] if len(kept) > 2 * MAX_ROWS else kept


def _labelled_lines(console: Console, label: str, label_width: int, body: Text, width: int) -> Iterator[Text]:
    """Yield a label with a body that wraps beside it. A Rich table would be several times slower."""
    head = Text.assemble("  ", (label, "dim"))
    indent = label_width + 4 if label else 2
    if head.cell_len > label_width + 2:
        yield head
        head = Text()
    head.align("left", indent)
    lines = body.wrap(console, max(8, width - indent), overflow="fold")
    yield Text("\n" + " " * indent, no_wrap=True, overflow="crop").join([head + lines[0], *lines[1:]])
