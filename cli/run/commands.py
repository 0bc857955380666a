"""The commands of `evaltrail run` that export, import, stop or delete a run."""

from typing import Annotated

import typer

from evaltrail.cli import exits
from evaltrail.cli.declarations import argument, option
from evaltrail.cli.options import AsJson, Message, Run, open_workspace
from evaltrail.cli.printing import print_edit, print_json, print_result, say, warn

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


def import_(
    ctx: typer.Context,
    file: Annotated[str, argument("FILE", "A .evaltrail file that `run export` wrote.")],
    message: Message = None,
    as_json: AsJson = False,
) -> None:
    """Verify a bundle and add its run to this project. It changes no suite and runs no code."""
    done = open_workspace(ctx).runs.import_bundle(file, message=message)
    warn(done.warnings)
    print_result(done.as_json(), done.summary, as_json)


def output(ctx: typer.Context, run: Run = "latest", message: Message = None, as_json: AsJson = False) -> None:
    """Append a complete run's trials to the suite's output file or table, unless they are there already."""
    runs = open_workspace(ctx).runs
    id = runs.get(run).id
    added = runs.add_to_output(id, message=message)
    after = runs.get(id)
    assert after.output
    text = f"Run {after.run}'s trials {'are added to' if added else 'are already in'} {after.output.place}."
    print_result({"run": after.run, "place": after.output.place, "added": added}, text, as_json)


def stop(ctx: typer.Context, run: Run, message: Message = None, as_json: AsJson = False) -> None:
    """Stop a run that is in progress, and keep the trials that it has finished."""
    runs = open_workspace(ctx).runs
    id = runs.get(run).id
    edit = runs.stop(id, message=message)
    after = runs.get(id)
    if as_json:
        print_json(after.as_json())
    elif after.status == "running":
        say(f"Run {after.run} has been told to stop, and its process has not ended yet.")
    elif edit.changed:
        say(f"Run {after.run} is {after.status}, with {after.scored:,} of {after.trials:,} trials kept.")
    else:
        say(f"Run {after.run} was not running: it is {after.status}.")
    if after.status == "running":
        raise typer.Exit(exits.UNFINISHED)


def delete(ctx: typer.Context, run: Run, message: Message = None, as_json: AsJson = False) -> None:
    """Stop a run and hide it. Its events stay in the log."""
    print_edit(open_workspace(ctx).runs.delete(run, message=message), as_json)
