"""`evaltrail run list`."""

from collections.abc import Iterable
from typing import Annotated

import typer
from rich.text import Text

from evaltrail.cli.declarations import argument, limit_option
from evaltrail.cli.options import AsJson, At, open_workspace
from evaltrail.cli.printing import print_json_list
from evaltrail.cli.tables import Cell, print_table
from evaltrail.domain.results.figures import (
    DASH,
    percent,
    total_cost,
)
from evaltrail.engine import (
    RunView,
)
from evaltrail.presentation.times import local_time
from evaltrail.presentation.trial_wording import STYLES


def list_runs(
    ctx: typer.Context,
    suite: Annotated[str | None, argument("SUITE", "List only this suite's runs.", completes="suite")] = None,
    limit: Annotated[int | None, limit_option("List the latest N; 0 is all.")] = None,
    at: At = None,
    as_json: AsJson = False,
) -> None:
    """List runs, newest first. With --at, list only those started by that operation or time, with current results."""
    runs = open_workspace(ctx).runs.list(suite, limit=limit or None, at=at)
    if as_json:
        print_json_list(run.as_json(classes=False) for run in runs)
        return
    _print_runs(runs, past=at is not None)


def _print_runs(runs: Iterable[RunView], *, past: bool) -> None:
    def row(run: RunView) -> list[Cell]:
        gate = {True: Text("holds", STYLES["passed"]), False: Text("fails", STYLES["failed"]), None: Text(DASH)}
        rates = ", ".join(f"{each.name} {percent(each.pass_rate)}" for each in run.targets)
        rates += f" · cost {cost}" if (cost := total_cost(run.targets)) else ""
        rates += f" · {run.chosen_in_words}" if run.chosen else ""
        rates += f" · after {run.scored:,} of {run.trials:,} trials" if run.status == "decided" else ""
        suite = f"{run.suite} (imported)" if run.imported else run.suite
        rates += " · changes accepted" if run.accepts_changes else ""
        return [str(run.run), suite, local_time(run.started), run.status, gate[run.passed], rates]

    print_table(
        ["#", "Suite", "Started", "Status", "Gate", "Pass rates"],
        map(row, runs),
        right=[0],
        whole=[2, 3],
        wrap=True,
        empty="No run had begun by then." if past else "There are no runs yet. Start one with `evaltrail run start`.",
    )
