"""Shows users' text as it is: never as markup, and never as commands to the terminal."""

import re

from rich.cells import cell_len, set_cell_size
from rich.text import Text

# Controls but tab and newline, line separators, bidi embeddings, overrides and isolates, and lone surrogates.
_HARMFUL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def _escape(match: re.Match[str]) -> str:
    return match[0].encode("unicode_escape").decode("ascii")


def visible(text: str) -> str:
    """Spells out the characters that a terminal would obey, such as `\\x1b`. Newlines are kept."""
    return _HARMFUL.sub(_escape, text.replace("\r\n", "\n")).expandtabs(4)


def editable(text: str) -> str:
    """As `visible`, for a text area: tabs are kept, or saving would turn them into spaces."""
    return "\t".join(map(visible, text.split("\t")))


def one_line(text: str, width: int | None = None) -> str:
    """Text for a cell or a title: line breaks show as `↵`, and what exceeds `width` cells ends in `…`."""
    if width is not None:
        if width <= 0:
            return ""
        # A huge value costs no more than a short one. The margin is for characters of no width.
        text = text[: width * 8 + 8]
    line = visible(text.replace("\t", " ")).replace("\n", "↵")
    if width is None or cell_len(line) <= width:
        return line
    return set_cell_size(line, width - 1).rstrip() + "…"


def literal(text: str, style: str = "") -> Text:
    return Text(visible(text), style=style)
