"""`evaltrail run export`."""

from typing import Annotated

import typer

from evaltrail.cli.options import AsJson, Run, open_workspace, option
from evaltrail.cli.printing import print_json, say, warn

_FILE = "Its ending chooses the format: .xlsx, .csv, .jsonl, .xml (JUnit), .md, .html or .evaltrail (a bundle)."
_BASELINE = "In .md and .html, compare it with this run. Default: the run's own baseline, if it has one."


def export(
    ctx: typer.Context,
    file: Annotated[str, option("-o --output FILE", _FILE)],
    run: Run = "latest",
    baseline: Annotated[str | None, option("--baseline RUN", _BASELINE, completes="run")] = None,
    as_json: AsJson = False,
) -> None:
    """Write a run's results to a file, for colleagues or CI."""
    done = open_workspace(ctx).runs.export(run, file, baseline=baseline)
    for warning in done.warnings:
        warn(warning)
    if as_json:
        print_json(done.as_json())
    else:
        say(f"Run {done.run}: written to {file} as {done.format}.")
