"""Prepares the trend that a run's report shows, and writes it as Markdown. `page/trend.html` draws it for HTML."""

from collections.abc import Iterator
from dataclasses import replace

from evaltrail.domain.results.trend import Trend, TrendPoint, sparkline
from evaltrail.engine.analysis.trends.trend import read_trend
from evaltrail.engine.export.reports.markdown_text import Block, code, prose, table
from evaltrail.engine.export.reports.report import Report

_DRAWN_RUNS = 30
_LISTED_RUNS = 10


def trend_of(report: Report) -> Trend:
    """Return the pass rates up to the report's run, for each of its targets that has more than one.

    A run that is no point of the trend has none, since its own result would be missing from the end.
    """
    number = report.run.run
    trend = read_trend(report.project, report.started.suite, limit=_DRAWN_RUNS, until=number)
    own = {point.target for point in trend.points if point.run == number}
    drawn = {name for name in own if sum(point.value is not None for point in trend.of(name)) > 1}
    return replace(trend, points=tuple(point for point in trend.points if point.target in drawn))


def trend_blocks(report: Report) -> Iterator[Block]:
    trend = trend_of(report)
    for name in trend.targets:
        points = trend.of(name)
        listed = points[-_LISTED_RUNS:]
        headings = ["Run", "Pass rate", "95% interval", "Commit", "Message", "Changes to the test"]
        rows = table(headings, (_row(trend, point) for point in listed), right=(0, 1))
        bars = f"`{sparkline(points)}` from run {points[0].run} to run {points[-1].run}"
        yield Block(
            "\n\n".join(filter(None, [f"### Trend of {code(name)}", bars, rows, trend.legend(listed)])), "trend"
        )


def _row(trend: Trend, point: TrendPoint) -> list[str]:
    return [
        str(point.run),
        trend.figure(point.value),
        trend.interval(point),
        point.short_commit and code(point.short_commit),
        point.remark and prose(point.remark, 100),
        point.mark and f"{point.mark} {prose(point.change_words)}",
    ]
