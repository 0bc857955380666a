"""The Trend tab: a chart of a target's pass rate or a metric over whole runs, above the list of those runs."""

from collections.abc import Sequence
from typing import ClassVar

from rich.console import RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.widget import Widget

from evaltrail.domain.text.wording import counted
from evaltrail.engine import Refused, SuiteView, Trend, TrendPoint
from evaltrail.presentation.literal import literal, one_line
from evaltrail.presentation.times import local_time
from evaltrail.presentation.trend_chart import MARK_STYLES, trend_chart
from evaltrail.tui.base.cycling import next_item
from evaltrail.tui.base.guarded import Guarded
from evaltrail.tui.compare.sides import ChosenSide
from evaltrail.tui.rendering.operations import short_time
from evaltrail.tui.runs.screen import RunScreen
from evaltrail.tui.trend.navigation import show_comparison
from evaltrail.tui.widgets.background import BackgroundReader
from evaltrail.tui.widgets.browser import Browser, Preview
from evaltrail.tui.widgets.listing import Cell, Column, Listing
from evaltrail.tui.widgets.paged_table import PagedTable
from evaltrail.tui.widgets.tabbed_page import Tab

_EMPTY = "A trend shows completed runs of all the cases, and there is none yet.\nPress r to run the suite."


class TrendChart(Guarded, Widget):
    def __init__(self) -> None:
        super().__init__()
        self._shown: tuple[Trend, Sequence[TrendPoint], int | None] | None = None

    def show(self, trend: Trend, points: Sequence[TrendPoint], selected: int | None) -> None:
        self._shown = trend, points, selected
        self.refresh()

    def render(self) -> RenderableType:
        if not self._shown:
            return ""
        trend, points, selected = self._shown
        if all(point.value is None for point in points):
            return literal(
                f"No run of this target has {trend.metric or 'a pass rate'}. m shows the next metric.", "dim"
            )
        return Text("\n", no_wrap=True).join(trend_chart(trend, points, *self.size, selected))


class TrendTab(Tab):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("m", "metric(1)", "metric", tooltip="Draw the next metric"),
        Binding("M", "metric(-1)", "previous metric", show=False, tooltip="Draw the previous metric"),
        Binding("C", "compare", "compare", tooltip="Compare the run with the one before it in the trend"),
        Binding("t", "target", "target", tooltip="Draw the next target"),
        Binding("left,h", "step(1)", show=False, tooltip="Go to the earlier run"),
        Binding("right,l", "step(-1)", show=False, tooltip="Go to the later run"),
    ]

    def __init__(self, suite: SuiteView) -> None:
        super().__init__(suite)
        self._metric: str | None = None
        self._target: str | None = None
        self._trend: Trend | None = None
        self._reader: BackgroundReader[Trend] = BackgroundReader(self, self.reload)
        self._chart = TrendChart()
        self._pane = Vertical(self._chart, classes="pane", id="chart")
        self._browser: Browser[TrendPoint] = Browser(self._listing, self._preview, title="whole runs", opens=True)

    def compose(self) -> ComposeResult:
        yield self._pane
        yield self._browser

    def reload(self) -> None:
        trends, name, metric = self.workspace.trends, self.suite.name, self._metric
        version = self.app.data_version(), tuple(self.workspace.runs.endings(name).items())

        def read() -> Trend:
            try:
                return trends.get(name, metric)
            except Refused:  # The metric's evaluator was renamed, or its runs were deleted.
                return trends.get(name)

        # The old trend stays while the next is read, so that the screen doesn't flicker.
        trend = self._reader.get(metric, version, read) or self._trend
        if trend is None or trend is not self._trend:
            self._trend = trend
            self._show()

    @property
    def _points(self) -> list[TrendPoint]:
        return self._trend.of(self._target) if self._trend and self._target else []

    def _show(self) -> None:
        if (trend := self._trend) and self._target not in trend.targets:
            # A target with a history comes before a variant that ran once.
            self._target = min(trend.targets, key=lambda name: len(trend.of(name)) < 2, default=None)
        self._pane.display = bool(self._points)
        if trend and self._target:
            place = f" · t: target {trend.targets.index(self._target) + 1} of {len(trend.targets)}"
            self._pane.border_title = Text(one_line(trend.title(self._target) + place * (len(trend.targets) > 1), 200))
            left_out = sum(map(len, trend.left_out.values()))
            self._browser.set_title(f"whole runs · {counted(left_out, 'other')} left out" if left_out else "whole runs")
        following = self._browser.table.cursor == 0
        self._browser.reload(keep=not following)

    def _listing(self, text: str) -> Listing[TrendPoint]:
        if not (trend := self._trend):
            return Listing.of([], [], lambda _: (), key=lambda _: None, empty="Reading the runs…", pending=True)
        points = self._points[::-1]
        columns = [
            Column("run", right=True),
            Column("pass rate" if trend.metric is None else "value", right=True),
            Column(""),
            Column("started", min_width=11),
            *([Column("commit")] if any(point.commit for point in points) else []),
            Column("message", min_width=12),
        ]

        def cells(point: TrendPoint) -> list[Cell]:
            figure: list[Cell] = [trend.figure(point.value), Text(point.mark, MARK_STYLES[point.mark])]
            commit: list[Cell] = [Text(point.short_commit, "yellow")] if Column("commit") in columns else []
            words = point.remark or Text(one_line(point.change_words, 200), "dim")
            return [str(point.run), *figure, short_time(point.started), *commit, words]

        def matches(point: TrendPoint) -> bool:
            return any(text.casefold() in str(cell).casefold() for cell in (*cells(point), point.change_words))

        found, empty = list(filter(matches, points)) if text else points, f"{_EMPTY}\n\n{trend.left_out_sentence}"
        return Listing.of(found, columns, cells, key=lambda point: point.run, empty=empty.rstrip())

    def _preview(self, point: TrendPoint) -> Preview:
        if not (trend := self._trend):
            return Preview("", "")
        lines = [Text.assemble((trend.figure(point.value), "bold"), f" over {counted(point.cases, 'case')}")]
        lines += [Text(f"95% interval {trend.interval(point)}", "dim")] if point.low is not None else []
        lines.append(Text(local_time(point.started), "dim"))
        lines += (
            [Text(f"{point.short_commit[:-1]} with uncommitted changes", "dim")]
            if point.commit and point.uncommitted
            else []
        )
        blocks = [Text("\n").join(lines), literal(point.remark, "italic")]
        if point.changes:
            heading = Text(f"{point.mark} Since run {point.previous}:", MARK_STYLES[point.mark])
            blocks.append(Text("\n").join([heading, *map(literal, point.changes)]))
        return Preview(f"run {point.run}", Text("\n\n").join(filter(None, blocks)))

    def on_paged_table_highlighted(self) -> None:
        if self._trend and self._points:
            current = self._browser.table.current
            self._chart.show(self._trend, self._points, current.run if current else None)
            # A narrow screen has no preview, so this is where it says what changed.
            changes = f"{current.mark} run {current.run}: {current.change_words}" if current and current.mark else ""
            self._pane.border_subtitle = Text(one_line(changes or self._trend.legend(self._points), 200))

    def on_paged_table_opened(self, event: PagedTable.Opened) -> None:
        event.stop()
        self.app.push_screen(RunScreen(self.workspace.runs.get(event.item.run)))

    def action_step(self, rows: int) -> None:
        self._browser.table.action_cursor_by(rows)

    def action_metric(self, step: int) -> None:
        if not (self._trend and self._trend.metrics):
            self.app.warn("No whole run has a metric.")
            return
        shown = self._metric if self._metric in self._trend.metrics else None
        self._metric = next_item([None, *self._trend.metrics], shown, step)
        self.reload()

    def action_target(self) -> None:
        if not (self._trend and self._trend.targets[1:]):
            self.app.warn("No other target has a whole run.")
            return
        self._target = next_item(self._trend.targets, self._target)
        self._show()

    def action_compare(self) -> None:
        if not (point := self._browser.current_or_warn("There is no run to compare. Press r to start one.")):
            return
        if before := next((each for each in self._points if each.run == point.previous), None):
            self.app.call_later(show_comparison, self.app, *(ChosenSide(*each.side) for each in (before, point)))
        else:
            self.app.warn(f"Run {point.run} is this target's first whole run, so nothing comes before it.")
