"""The `evaltrail run trend` command."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from evaltrail.cli.declarations import limit_option, option
from evaltrail.cli.options import AsJson, SuiteName, open_workspace
from evaltrail.cli.printing import note, output_width, print_json_list, say
from evaltrail.cli.tables import Cell, print_table
from evaltrail.presentation.literal import one_line
from evaltrail.presentation.times import local_time

if TYPE_CHECKING:
    from evaltrail.engine import Trend, TrendPoint

_CHART_HEIGHT = 11
_LISTED = 20
_METRIC = "Draw this metric, such as close.distance or latency.p95. Default: the pass rate."
_LIMIT = f"Take the latest N whole runs; 0 is all. Default: draw all, and list the latest {_LISTED}."


def trend(
    ctx: typer.Context,
    suite: SuiteName,
    metric: Annotated[str | None, option("--metric NAME", _METRIC)] = None,
    target: Annotated[str | None, option("--target NAME", "Draw only this target.", completes="target")] = None,
    limit: Annotated[int | None, limit_option(_LIMIT)] = None,
    as_json: AsJson = False,
) -> None:
    """Draw the pass rate or a metric over a suite's whole runs, and mark where the test changed.

    A whole run is a completed run of all the suite's cases.
    """
    found = open_workspace(ctx).trends.get(suite, metric, target=target, limit=limit or None)
    if as_json:
        print_json_list(found.as_json())
    elif not found.points:
        whose = "The suite" if target is None else f"The target {target!r}"
        note(f"{whose} has no whole run yet. Start one with `evaltrail run start`.")
    else:
        for place, name in enumerate(found.targets):
            if place:
                say()
            _print_target(found, name, _LISTED if limit is None else None)
        if found.metrics and all(point.value is None for point in found.points) and metric is None:
            note(f"No case passed or failed. Try --metric {found.metrics[0]}.", "dim")
    if found.left_out_sentence:
        note(found.left_out_sentence, "dim")


def _print_target(found: Trend, name: str, most: int | None) -> None:
    from evaltrail.presentation.trend_chart import trend_chart

    points = found.of(name)
    say(found.title(name), "bold")
    if len(points) > 1 and any(point.value is not None for point in points):
        for line in trend_chart(found, points, output_width(), _CHART_HEIGHT):
            line.rstrip()
            say(line)
        say()
    listed = points[-most:] if most else points
    _print_points(found, listed)
    if len(listed) < len(points):
        note(f"The latest {len(listed):,} of {len(points):,} runs. --limit 0 lists all.", "dim")


def _print_points(found: Trend, points: Sequence[TrendPoint]) -> None:
    from rich.text import Text

    from evaltrail.presentation.trend_chart import MARK_STYLES

    columns: dict[str, Sequence[Cell]] = {
        "Run": [str(point.run) for point in points],
        "Pass rate" if found.metric is None else "Value": [found.figure(point.value) for point in points],
        " ": [Text(point.mark, MARK_STYLES[point.mark]) for point in points],
        "95% interval": [found.interval(point) for point in points],
        "Started": [local_time(point.started).partition("-")[2] for point in points],
        "Commit": [point.short_commit for point in points],
        "Message": [point.remark for point in points],
    }
    columns = {heading: cells for heading, cells in columns.items() if any(cells)}
    print_table(list(columns), zip(*columns.values(), strict=True), right=(0, 1), whole=range(len(columns) - 1))
    if changed := [point for point in points if point.changes]:
        say()
    for point in changed:
        say(Text.assemble((point.mark, MARK_STYLES[point.mark]), f" Run {point.run}: {one_line(point.change_words)}."))
