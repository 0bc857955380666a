"""`evaltrail run`: registers all its commands, and defines those that read or manage an existing run.

Slow imports are inside functions, because every `run` command loads this package. `run list` is 15% faster for it.
"""

from itertools import islice
from typing import Annotated, cast

import typer

from evaltrail.cli import exits
from evaltrail.cli.declarations import argument, command_group, limit_option, option
from evaltrail.cli.erasure import prune
from evaltrail.cli.options import AsJson, At, By, Message, Run, Where, open_workspace
from evaltrail.cli.printing import note, print_edit, print_json, print_json_list, print_result, say, warn
from evaltrail.cli.run.compare import compare
from evaltrail.cli.run.explain import explain
from evaltrail.cli.run.launch import rescore, resume, run_json, start
from evaltrail.cli.run.matrix import matrix
from evaltrail.cli.run.prefer import prefer
from evaltrail.cli.run.summary import print_runs, print_summary
from evaltrail.cli.run.trend import trend
from evaltrail.cli.trial_detail import print_trial, print_trials, trial_json
from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.evaluation import Outcome
from evaltrail.engine import TrialFilter

app = command_group()
app.command()(start)  # Help lists the commands in the order in which they are registered.

_LISTED_TRIALS = 50
_FILE = "The extension sets the format: .xlsx, .csv, .jsonl, .xml (JUnit), .md, .html or .evaltrail (a bundle)."
_BASELINE = "The run to compare with in a .md or .html file. Default: the run's own baseline, if it has one."


@app.command("list")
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
    print_runs(runs, past=at is not None)


@app.command()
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
            print_summary(workspace, found)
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
        print_summary(workspace, found)


@app.command()
def results(
    ctx: typer.Context,
    run: Run = "latest",
    target: Annotated[str | None, option("--target NAME", "Include only this target.", completes="target")] = None,
    case: Annotated[str | None, option("--case NAME", "Show this case's trials in full.", completes="case")] = None,
    outcome: Annotated[
        list[str] | None,
        option("--outcome OUTCOME", "Filter by passed, failed, error or unscored.", completes="outcome"),
    ] = None,
    search: Annotated[str, option("--search TEXT", "Search cases' names and values, outputs, errors and notes.")] = "",
    where: Where = None,
    expected: Annotated[str | None, option("--expected CLASS", "Filter by a classification's expected class.")] = None,
    predicted: Annotated[
        str | None, option("--predicted CLASS", "Filter by the predicted class, or '' for no label.")
    ] = None,
    evaluator: Annotated[str | None, option("--evaluator NAME", "The classification that those two refer to.")] = None,
    full: Annotated[bool, option("--full", "Show each trial in full, with its trace.")] = False,
    limit: Annotated[
        int | None, limit_option(f"List N trials; 0 is all. Default: {_LISTED_TRIALS}, or all in JSON.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List a run's trials, failures first, or show some in full."""
    workspace = open_workspace(ctx)
    # The run's id is used from here on, because a new run would change what `latest` means.
    found, trials = workspace.runs.get(run), workspace.trials
    outcomes = cast(tuple[Outcome, ...], tuple(outcome or ()))
    only = TrialFilter(target, case, outcomes, search, tuple(where or ()), expected, predicted, evaluator)
    if as_json:
        every = islice(trials.list(found.id, only), limit or None)
        print_json_list(trial_json(trials.get(found.id, each.key)) if full else each.as_json() for each in every)
        return
    count = trials.count(found.id, only)
    shown = min(count, _LISTED_TRIALS if limit is None else limit or count)
    listed = trials.failures_first(found.id, only, shown)
    if not count:
        note(f"Run {found.run} has no {'such trials' if found.executed else 'trials'}.")
    elif full or case is not None:
        for place, trial in enumerate(listed):
            if place:
                say()
            print_trial(trials.get(found.id, trial.key))
    else:
        print_trials(listed, with_target=len(found.targets) > 1 and target is None, with_iteration=found.iterations > 1)
    if shown < count:
        note(f"{shown:,} of {count:,} trials. --limit 0 shows all, and --case NAME one case in full.", "dim")


app.command()(matrix)
app.command()(resume)
app.command()(rescore)
app.command()(compare)
app.command()(explain)
app.command()(prefer)
app.command()(trend)


@app.command()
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


app.command()(prune)


@app.command("import")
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


@app.command()
def output(ctx: typer.Context, run: Run = "latest", message: Message = None, as_json: AsJson = False) -> None:
    """Append a complete run's trials to the suite's output file or table, unless they are there already."""
    runs = open_workspace(ctx).runs
    id = runs.get(run).id
    added = runs.add_to_output(id, message=message)
    after = runs.get(id)
    assert after.output
    text = f"Run {after.run}'s trials {'are added to' if added else 'are already in'} {after.output.place}."
    print_result({"run": after.run, "place": after.output.place, "added": added}, text, as_json)


@app.command()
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
        say(f"Run {after.run} was not going: it is {after.status}.")
    if after.status == "running":
        raise typer.Exit(exits.UNFINISHED)


@app.command()
def delete(ctx: typer.Context, run: Run, message: Message = None, as_json: AsJson = False) -> None:
    """Stop a run and hide it. Its events stay in the log."""
    print_edit(open_workspace(ctx).runs.delete(run, message=message), as_json)
