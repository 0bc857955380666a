"""Shows users' text as it is: never as markup, and never as commands to the terminal."""

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from evaltrail.domain.text.control_characters import visible


def editable(text: str) -> str:
    """Escape control characters for a text area. Tabs are kept, or saving would turn them into spaces."""
    return "\t".join(map(visible, text.split("\t")))


def one_line(text: str, width: int | None = None) -> str:
    """Fit text on one line: a line break becomes `↵`, and text wider than `width` cells is cut with `…`."""
    if width is not None:
        if width <= 0:
            return ""
        # Cut first, so that a huge value costs no more than a short one. The margin allows for zero-width characters.
        text = text[: width * 8 + 8]
    line = visible(text.replace("\t", " ")).replace("\n", "↵")
    if width is None or cell_len(line) <= width:
        return line
    return set_cell_size(line, width - 1).rstrip() + "…"


def literal(text: str, style: str = "") -> Text:
    return Text(visible(text), style=style)
