"""Draws how the interval of a run that stops once decided has narrowed, against zero and the margin."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from evaltrail.domain.text.wording import counted
from evaltrail.engine.frontend import interval_in_words, margin_in_words
from evaltrail.tui.rendering.interval_line import interval_line

_MAX_AXIS = 61
_FIGURES_WIDTH = 33
_LEAST_REACH = 0.15


def decision_chart(
    intervals: Sequence[tuple[int, float, float]], margin: float, width: int, rows: int
) -> Iterator[Text]:
    """Yield up to `rows` of the intervals, ending with the latest, and a line that labels the axis."""
    last = len(intervals) - 1
    shown = [intervals[at] for at in dict.fromkeys(last * row // rows for row in range(1, rows + 1))]
    half = max(min(width - _FIGURES_WIDTH, _MAX_AXIS) // 2, 6)
    # The axis fits the latest interval with room to spare, and the ends of earlier ones may lie beyond it.
    reach = min(max(abs(shown[-1][1]) * 1.5, abs(shown[-1][2]) * 1.5, margin / 50, _LEAST_REACH), 1)
    limit = min(round(-margin / 100 * half / reach), -1)
    for cases, low, high in shown:
        style = "cyan" if cases == shown[-1][0] else "dim"
        # An interval that lies below zero, or above the margin, must not be rounded onto that mark.
        start = max(round(low * half / reach), limit + 1 if low > -margin / 100 else -half - 1)
        end = min(round(high * half / reach), -1 if high < 0 else half + 1)
        bar = _bar(start, end, half, limit, style)
        yield Text.assemble((f"{counted(cases, 'case'):>13} ", "dim"), bar, (f" {interval_in_words(low, high)}", style))
    yield Text(f"{'':14}╎ −{margin_in_words(margin)}  ┼ no change", "dim")


def _bar(start: int, end: int, half: int, limit: int, style: str) -> Text:
    marks = {}
    if start < -half <= end:
        marks[-half] = "◂", style
    if start <= half < end:
        marks[half] = "▸", style
    marks[limit] = "╎", "yellow"
    return interval_line(range(-half, half + 1), start, end, style, marks, zero=0)
