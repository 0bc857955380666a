"""The two themes, and the colours of outcomes."""

import os

from rich.text import Text
from textual.theme import Theme

from evaltrail.tui.figures import SYMBOLS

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

# Textual maps these names to a light or a dark palette, as the theme is.
OUTCOME_STYLES = {"passed": "green", "failed": "red", "error": "yellow", "unscored": "dim", "pending": "dim"}


def badge(outcome: str, words: str = "") -> Text:
    """An outcome's colour, never without its symbol. `words` are ours, not a user's."""
    return Text(f"{SYMBOLS[outcome]} {words}".rstrip(), OUTCOME_STYLES[outcome])


def prefers_light() -> bool:
    """Many terminals give their colours in COLORFGBG, as `0;15` for black on white."""
    return os.environ.get("COLORFGBG", "").rpartition(";")[2] in ("7", "15")
