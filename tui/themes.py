"""The two themes."""

import os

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


def prefers_light() -> bool:
    """Many terminals give their colours in COLORFGBG, as `0;15` for black on white."""
    return os.environ.get("COLORFGBG", "").rpartition(";")[2] in ("7", "15")
