"""The dark and light colour themes."""

import os

from rich.terminal_theme import TerminalTheme
from textual.color import Color
from textual.theme import Theme

DARK = Theme(
    "evaltrail-dark",
    primary="#6ea8fe",
    accent="#6ea8fe",
    foreground="#dde1e8",
    background="#14171c",
    surface="#1c2028",
    panel="#272d38",
    success="#7ec87e",
    warning="#e5b454",
    error="#f07178",
)
LIGHT = Theme(
    "evaltrail-light",
    primary="#1d5fc4",
    accent="#1d5fc4",
    foreground="#1f2430",
    background="#fcfcfa",
    surface="#f1f2f4",
    panel="#e1e4ea",
    success="#217a2b",
    warning="#946200",
    error="#b9252f",
    dark=False,
)


def ansi_palette(theme: Theme) -> TerminalTheme:
    """Map ANSI colour names, such as red, to a theme's colours. Textual's own red is almost black under NO_COLOR."""
    magenta, cyan = ("#c79bf2", "#63c5cf") if theme.dark else ("#8239b3", "#0f7580")
    colours = (theme.background, theme.error, theme.success, theme.warning, theme.primary, magenta, cyan)
    named = [Color.parse(str(colour)).rgb for colour in (*colours, theme.foreground)]
    return TerminalTheme(named[0], named[-1], named)


def prefers_light() -> bool:
    """True if the terminal reports a light background in COLORFGBG, where `0;15` means black on white."""
    return os.environ.get("COLORFGBG", "").rpartition(";")[2] in ("7", "15")
