"""`evaltrail run export` and `evaltrail run import`."""

from typing import Annotated

import typer

from evaltrail.cli.declarations import argument, option
from evaltrail.cli.options import AsJson, Message, Run, open_workspace
from evaltrail.cli.printing import print_result, warn

_FILE = "The extension sets the format: .xlsx, .csv, .jsonl, .xml (JUnit), .md, .html or .evaltrail (a bundle)."
_BASELINE = "The run to compare with in a .md or .html file. Default: the run's own baseline, if it has one."


def export(
    ctx: typer.Context,
    file: Annotated[str, option("-o --output FILE", _FILE)],
    run: Run = "latest",
    baseline: Annotated[str | None, option("--baseline RUN", _BASELINE, completes="run")] = None,
    as_json: AsJson = False,
) -> None:
    """Write a run's results to a file, for colleagues or CI."""
    done = open_workspace(ctx).runs.export(run, file, baseline=baseline)
    warn(done.warnings)
    print_result(done.as_json(), f"Run {done.run}: written to {file} as {done.format}.", as_json)


def import_bundle(
    ctx: typer.Context,
    file: Annotated[str, argument("FILE", "A .evaltrail file that `run export` wrote.")],
    message: Message = None,
    as_json: AsJson = False,
) -> None:
    """Verify a bundle and add its run to this project. It changes no suite and runs no code."""
    done = open_workspace(ctx).runs.import_bundle(file, message=message)
    warn(done.warnings)
    print_result(done.as_json(), done.summary, as_json)
