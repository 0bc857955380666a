"""Lays out labelled rows with a column for each of two sides."""

from collections.abc import Iterator
from itertools import zip_longest

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from evaltrail.engine.frontend import TextPiece
from evaltrail.presentation.literal import one_line

MAX_LABEL_WIDTH = 16
_RULE = " │ "


def pieces_text(pieces: list[TextPiece], colour: str = "") -> Text:
    styles = {"plain": "", "changed": f"bold underline {colour}", "note": "dim"}
    return Text.assemble(*((piece.text, styles[piece.kind]) for piece in pieces))


class Grid:
    """Lays out a label and two equal columns. A Rich table would be several times slower."""

    def __init__(self, console: Console, label: int, width: int) -> None:
        self._console, self._label = console, label + 2
        self._column = max(6, (width - self._label - len(_RULE)) // 2)

    def rule(self) -> Text:
        return Text(" " * self._label + "─" * self._column + "─┼─" + "─" * self._column, "dim")

    def across(self, label: str, body: Text) -> Iterator[Text]:
        return self._labelled(label, self._wrapped(body, 2 * self._column + len(_RULE)))

    def beside(self, label: str, first: Text, second: Text) -> Iterator[Text]:
        columns = (self._wrapped(body, self._column) for body in (first, second))
        lines = [
            Text.assemble(left, " " * (self._column - left.cell_len), (_RULE, "dim"), right)
            for left, right in zip_longest(*columns, fillvalue=Text())
        ]
        return self._labelled(label, lines)

    def _wrapped(self, body: Text, width: int) -> list[Text]:
        return list(body.wrap(self._console, width, overflow="fold"))

    def _labelled(self, label: str, lines: list[Text]) -> Iterator[Text]:
        label, room = one_line(label, 60), max(1, self._label - 2)
        heads = self._wrapped(Text(label.replace(".", ".\n", 1) if cell_len(label) > room else label, "dim"), room)
        for head, line in zip_longest(heads, lines, fillvalue=Text()):
            yield Text.assemble(head, " " * (self._label - head.cell_len), line, no_wrap=True, overflow="crop")
