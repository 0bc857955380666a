"""Draws an estimate and its confidence interval on one line."""

from collections.abc import Mapping
from math import copysign

from rich.text import Text


def rate_line(low: float, rate: float, high: float, width: int, style: str = "") -> Text:
    """Draw a rate on an axis from 0 to 100% that is `width` cells wide."""
    start, dot, end = (round(each * (width - 1)) for each in (low, rate, high))
    return interval_line(range(width), start, end, style, {dot: ("●", style)})


def change_line(low: float, delta: float, high: float, half: int, reach: float, style: str = "") -> Text:
    """Draw a change on an axis with `half` cells on each side of zero. The axis just holds a change of `reach`."""
    scale = (half - 1) / (reach or 1)
    # A value that isn't zero must not be rounded onto the zero mark.
    start, dot, end = (round(each * scale) or (int(copysign(1, each)) if each else 0) for each in (low, delta, high))
    return interval_line(range(-half, half + 1), start, end, style, {dot: ("●", style)}, zero=0)


def interval_line(
    places: range, start: int, end: int, style: str, marks: Mapping[int, tuple[str, str]], zero: int | None = None
) -> Text:
    """Draw an axis with a bar from `start` to `end`. `marks` gives the symbol and style to draw at some places."""
    line = Text()
    for place in places:
        if place in marks:
            line.append(*marks[place])
        elif start <= place <= end:
            line.append("┿" if place == zero else "━", style)
        else:
            line.append("┼" if place == zero else "┄", "dim")
    return line
