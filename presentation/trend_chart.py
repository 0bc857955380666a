"""Draws one target's trend for a terminal: a line with each point's interval, and marks where the test changed.

plotille places the dots. It is given no colours, since it would decide for itself whether to send terminal codes. Each
layer has a canvas of its own instead, and Rich styles it, so the chart follows the theme and reads well without colour.
"""

from collections.abc import Sequence
from itertools import groupby, pairwise

from plotille import Canvas
from rich.text import Text

from evaltrail.domain.results.trend import CASES_MARK, RULES_MARK, Trend, TrendPoint

MARK_STYLES = {RULES_MARK: "bold yellow", CASES_MARK: "cyan", "": ""}
_BLANKS = " \u2800"
_WIDEST_STEP = 16
"""The most columns from one point to the next, so that two runs don't stretch over a whole screen."""
_DOTS_ACROSS, _DOTS_UP = 2, 4


def trend_chart(
    trend: Trend, points: Sequence[TrendPoint], width: int, height: int, selected: int | None = None
) -> list[Text]:
    """Return `height` lines: the plot, its axis with the marks, and the runs' numbers. `selected` is a run to mark."""
    rows = max(height - 2, 2)
    low, high = trend.axis(points)
    labels = {0: trend.tick(high), rows - 1: trend.tick(low)}
    labels |= {rows // 2: trend.tick((low + high) / 2)} if rows % 2 and rows > 3 else {}
    margin = max(map(len, labels.values()))
    room = max(width - margin - 2, 4)
    # One column stays free at each end.
    step = min((room - 3) / max(len(points) - 1, 1), _WIDEST_STEP)
    step = int(step) if step >= 4 else step
    columns = [1 + round(index * step) for index in range(len(points))]
    plot = _Plot(min(room, columns[-1] + 3), rows, low, high)
    plot.draw(points, columns, selected, crowded=step < 2)
    lines = [
        Text.assemble((f"{labels.get(row, ''):>{margin}} {'┤' if row in labels else '│'}", "dim"), line)
        for row, line in enumerate(plot.lines())
    ]
    axis = Text.assemble((f"{'└':>{margin + 2}}", "dim"), _axis(points, columns, plot.width))
    numbers = Text.assemble((f"{'run':>{margin}}  ", "dim"), _run_numbers(points, columns, room, selected))
    return [*lines, axis, numbers]


class _Plot:
    def __init__(self, width: int, rows: int, low: float, high: float) -> None:
        self.width, self._rows, self._low, self._high = width, rows, low, high
        self._layers = {
            style: Canvas(width, rows, xmax=width * _DOTS_ACROSS, ymax=rows * _DOTS_UP)
            for style in ("bold", "bold blue", "blue", "dim")
        }
        """A canvas for each style, from the top layer down. Their coordinates count dots."""

    def draw(
        self, points: Sequence[TrendPoint], columns: Sequence[int], selected: int | None, *, crowded: bool
    ) -> None:
        cursor, dots, line, intervals = self._layers.values()
        placed = [(column * _DOTS_ACROSS, point) for column, point in zip(columns, points, strict=True)]
        for x, point in placed:
            if point.low is not None and point.high is not None:
                for row in range(self._y(point.low) // _DOTS_UP, self._y(point.high) // _DOTS_UP + 1):
                    intervals.point(x, row * _DOTS_UP, marker="░" if crowded else "│")
            if point.value is not None:
                line.point(x, self._y(point.value))
                if point.run == selected:
                    cursor.point(x, self._y(point.value), marker="◉")
                elif not crowded:
                    dots.point(x, self._y(point.value), marker="●")
        # A run that lacks the value leaves a gap in the line.
        for (left, first), (right, second) in pairwise(placed):
            if first.value is not None and second.value is not None:
                line.line(left, self._y(first.value), right, self._y(second.value))

    def _y(self, value: float) -> int:
        """Return a value's height in dots. The axis's bounds are in the middle of the first and last rows."""
        share = (value - self._low) / (self._high - self._low)
        return round(share * (self._rows - 1) * _DOTS_UP + (_DOTS_UP - 1) / 2)

    def lines(self) -> list[Text]:
        layers = [canvas.plot("\n").split("\n") for canvas in self._layers.values()]
        return [_styled([self._top(cell) for cell in zip(*row, strict=True)]) for row in zip(*layers, strict=True)]

    def _top(self, cell: Sequence[str]) -> tuple[str, str]:
        return next((each for each in zip(cell, self._layers, strict=True) if each[0] not in _BLANKS), (" ", ""))


def _styled(cells: Sequence[tuple[str, str]]) -> Text:
    runs = groupby(cells, key=lambda cell: cell[1])
    return Text.assemble(*(("".join(character for character, _ in own), style) for style, own in runs))


def _axis(points: Sequence[TrendPoint], columns: Sequence[int], width: int) -> Text:
    cells = [("─", "dim")] * width
    for mark in (CASES_MARK, RULES_MARK):  # Where runs share a column, a change of rules wins.
        for column in (column for column, point in zip(columns, points, strict=True) if point.mark == mark):
            cells[column] = mark, MARK_STYLES[mark]
    return _styled(cells)


def _run_numbers(points: Sequence[TrendPoint], columns: Sequence[int], width: int, selected: int | None) -> Text:
    """Write as many runs' numbers as fit, with the selected, the last and the first placed before the others."""
    cells = [(" ", "")] * width
    placed = list(zip(points, columns, strict=True))
    for point, column in [*(each for each in placed if each[0].run == selected), placed[-1], *placed]:
        text = str(point.run)
        start = max(min(column - (len(text) - 1) // 2, width - len(text)), 0)
        gap = len(text)
        if all(character == " " for character, _ in cells[max(start - gap, 0) : start + len(text) + gap]):
            style = "bold reverse" if point.run == selected else "dim"
            cells[start : start + len(text)] = [(character, style) for character in text]
    line = _styled(cells)
    line.rstrip()
    return line
