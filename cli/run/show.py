"""`evaltrail run show`."""

from typing import Annotated

import typer

from evaltrail.cli.declarations import option
from evaltrail.cli.options import AsJson, By, Run, open_workspace
from evaltrail.cli.printing import print_json, print_result
from evaltrail.domain.errors import Refused
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine import RunView, Workspace


def show(
    ctx: typer.Context,
    run: Run = "latest",
    by: By = None,
    settings: Annotated[bool, option("--settings", "Show the suite's settings for this run instead.")] = False,
    file: Annotated[str | None, option("-o --output FILE", "With --settings, write them to this suite file.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print a run's summary: metrics, the gate and the first failures."""
    workspace = open_workspace(ctx)
    if file is not None and not settings:
        raise Refused("--output is for a run's settings.", "Add --settings, or write its results with `run export`.")
    if by and settings:
        raise Refused("--by is for a run's results.", "Leave out --settings.")
    found = workspace.runs.get(run)
    if by:
        from evaltrail.cli.slice_text import print_run_slices, with_slices_json

        slices = workspace.slices.of_run(found.id, by)
        if as_json:
            print_json(with_slices_json(run_json(workspace, found), slices))
        else:
            _print_summary(workspace, found)
            print_run_slices(found, slices)
    elif file is not None:
        workspace.suites.export_of_run(found.id, file)
        result = {"run": found.run, "suite": found.suite, "file": file}
        print_result(result, f"{found.suite}, as run {found.run} saw it: written to {file}.", as_json)
    elif settings:
        from evaltrail.cli.suite import print_suite

        print_suite(workspace.suites.of_run(found.id), as_json)
    elif as_json:
        print_json(run_json(workspace, found))
    else:
        _print_summary(workspace, found)


def run_json(workspace: Workspace, run: RunView) -> Json:
    ranking = workspace.runs.rank(run)
    return run.as_json() | ({"ranking": ranking.as_json()} if ranking else {})


def _print_summary(workspace: Workspace, run: RunView) -> None:
    from evaltrail.cli.run.summary import print_summary  # JSON needs neither Rich nor the code that reads trials.

    print_summary(workspace, run)
