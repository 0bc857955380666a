"""What the commands that carry out a run share: their options, its progress, its summary and its exit code."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from evaltrail.cli import exits
from evaltrail.cli.options import option
from evaltrail.cli.printing import print_error, print_json

if TYPE_CHECKING:
    from evaltrail.domain.text.jsontext import Json
    from evaltrail.engine import RunView, Workspace

Targets = Annotated[
    list[str] | None, option("--target NAME", "Include only this target. Repeatable.", completes="target")
]
Tags = Annotated[list[str] | None, option("--tag KEY=VALUE", "A label for the run. Repeatable.")]
Cluster = Annotated[str | None, option("--cluster ADDRESS", "Make the calls on this Dask cluster.")]
Concurrency = Annotated[int, option("--concurrency N", "Make up to N calls at once.")]
Timeout = Annotated[float, option("--timeout SECONDS", "How long one call may take.")]
NewConcurrency = Annotated[int | None, option("--concurrency N", "Make up to N calls at once. Default: as before.")]
NewTimeout = Annotated[float | None, option("--timeout SECONDS", "How long one call may take. Default: as before.")]
Baseline = Annotated[
    str | None,
    option(
        "--baseline RUN[:TARGET]", "Fail the gate if the results are worse than this run or bundle.", completes="run"
    ),
]
AcceptChanges = Annotated[
    bool, option("--accept-changes", "Compare with the baseline using only this run's rules and cases.")
]


def follow(carry_out: Callable[[Callable[[RunView], None]], RunView]) -> tuple[RunView, int]:
    """`carry_out` is given what shows the progress. Returns the run as it ended, and the exit code."""
    from evaltrail.cli.run.progress import showing_progress
    from evaltrail.engine import Interrupted

    try:
        with showing_progress() as show:
            run = carry_out(show)
        return run, exits.code_for_run(run)
    except Interrupted as interrupted:
        return interrupted.run, exits.INTERRUPTED


def run_json(workspace: Workspace, run: RunView) -> Json:
    ranking = workspace.runs.rank(run)
    return run.as_json() | ({"ranking": ranking.as_json()} if ranking else {})


def conclude(workspace: Workspace, run: RunView, code: int, as_json: bool) -> NoReturn:
    from evaltrail.cli.run.summary import print_summary

    if as_json:
        print_json(run_json(workspace, run))
    else:
        print_summary(workspace, run)
    if as_json and run.output and run.output.error:
        print_error(run.output.sentence, f"`evaltrail run output {run.run}` tries again.")
    raise typer.Exit(code)
