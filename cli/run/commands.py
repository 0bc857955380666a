"""`evaltrail run`."""

from itertools import islice
from typing import TYPE_CHECKING, Annotated, cast

import typer

from evaltrail.cli import exits
from evaltrail.cli.erasure import prune
from evaltrail.cli.options import AsJson, At, Message, Run, argument, limit_option, noun, open_workspace, option, pairs
from evaltrail.cli.printing import note, print_edit, print_json, print_json_list, say
from evaltrail.cli.run.compare import compare
from evaltrail.cli.run.explain import explain
from evaltrail.cli.run.export import export
from evaltrail.cli.run.foreground import (
    AcceptChanges,
    Baseline,
    Cluster,
    Concurrency,
    Tags,
    Targets,
    Timeout,
    conclude,
    follow,
    run_json,
)
from evaltrail.cli.run.import_bundle import import_bundle
from evaltrail.cli.run.rescore import rescore
from evaltrail.cli.run.resume import resume

if TYPE_CHECKING:
    from evaltrail.domain.scoring.evaluation import Outcome

app = noun()

_LISTED_TRIALS = 50


@app.command()
def start(
    ctx: typer.Context,
    suite: Annotated[
        str, argument("SUITE|FILE", "A suite's name, or a suite file to apply first.", completes="suite or file")
    ],
    target: Targets = None,
    case: Annotated[
        list[str] | None, option("--case NAME", "Run only this case. Repeatable.", completes="case")
    ] = None,
    iterations: Annotated[int, option("--iterations N", "Run each case N times.")] = 1,
    concurrency: Concurrency = 10,
    timeout: Timeout = 120,
    tag: Tags = None,
    cluster: Cluster = None,
    max_cost: Annotated[
        str, option("--max-cost USD", "Stop once the run has cost this much. It can be resumed.", show_default=False)
    ] = "",
    dry_run: Annotated[bool, option("--dry-run", "Check the run and estimate its cost, but call nothing.")] = False,
    reuse: Annotated[
        bool, option("--reuse", "Reuse earlier outputs and judges' scores if their inputs are unchanged.")
    ] = False,
    vary: Annotated[
        list[str] | None, option("--vary OPTION=A,B", "Run each target once per value. Repeat it to run a grid.")
    ] = None,
    baseline: Baseline = None,
    accept_changes: AcceptChanges = False,
    force: Annotated[bool, option("--force", "In a conflict, use the suite file's value.")] = False,
    message: Message = None,
    as_json: AsJson = False,
) -> None:
    """Run a suite, and print its summary.

    Exits with 0 if the gate holds, 1 if it fails, 2 if the run is refused and 3 if it could not finish or
    its trials could not be added to the suite's output.
    """
    from evaltrail.engine import RunOptions
    from evaltrail.presentation.parse_input import parse_cost_limit

    chosen: dict[str, object] = {
        "targets": target or [],
        "cases": case or [],
        "reuse": reuse,
        "accept_changes": accept_changes,
        "tags": pairs(tag, "--tag"),
    }
    chosen |= {"cluster": cluster, "max_cost": parse_cost_limit(max_cost), "vary": vary or [], "baseline": baseline}
    options = RunOptions.parse(chosen | {"iterations": iterations, "concurrency": concurrency, "timeout": timeout})
    workspace = open_workspace(ctx)
    if dry_run:
        from evaltrail.cli.run.estimate import print_estimate

        print_estimate(workspace.runs.estimate(suite, options, force=force), as_json)
        return
    run, code = follow(
        lambda show: workspace.runs.start(
            suite,
            options,
            message=message,
            force=force,
            on_edit=lambda edit: print_edit(edit, stderr=True),
            on_progress=show,
        )
    )
    conclude(workspace, run, code, as_json)


@app.command("list")
def list_runs(
    ctx: typer.Context,
    suite: Annotated[str | None, argument("SUITE", "List only this suite's runs.", completes="suite")] = None,
    limit: Annotated[int | None, limit_option("Only the latest N; 0 is all.")] = None,
    at: At = None,
    as_json: AsJson = False,
) -> None:
    """List runs, newest first. With --at, those that had begun by then, as they stand now."""
    runs = open_workspace(ctx).runs.list(suite, limit=limit or None, at=at)
    if as_json:
        print_json_list(run.as_json() for run in runs)
        return
    from evaltrail.cli.run.summary import print_runs

    print_runs(runs, past=at is not None)


@app.command()
def show(
    ctx: typer.Context,
    run: Run = "latest",
    settings: Annotated[bool, option("--settings", "Show the suite's settings for this run instead.")] = False,
    file: Annotated[str | None, option("-o --output FILE", "With --settings, write them to this suite file.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print a run's summary: metrics, the gate and the first failures."""
    workspace = open_workspace(ctx)
    if settings or file is not None:
        from evaltrail.cli.run.settings import show_settings

        show_settings(workspace, run, settings, file, as_json)
        return
    found = workspace.runs.get(run)
    if as_json:
        print_json(run_json(workspace, found))
        return
    from evaltrail.cli.run.summary import print_summary

    print_summary(workspace, found)


@app.command()
def results(
    ctx: typer.Context,
    run: Run = "latest",
    target: Annotated[str | None, option("--target NAME", "Include only this target.", completes="target")] = None,
    case: Annotated[str | None, option("--case NAME", "Show this case's trials in full.", completes="case")] = None,
    outcome: Annotated[
        list[str] | None,
        option(
            "--outcome OUTCOME", "List only trials that are passed, failed, error or unscored.", completes="outcome"
        ),
    ] = None,
    search: Annotated[str, option("--search TEXT", "Search case names, outputs, errors and notes.")] = "",
    full: Annotated[bool, option("--full", "Show each trial in full, with its trace.")] = False,
    limit: Annotated[
        int | None, limit_option(f"At most N; 0 is all. Default: {_LISTED_TRIALS}, or all in JSON.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List a run's trials, failures first, or show some in full."""
    from evaltrail.cli.trial_detail import print_trial, print_trials, trial_json
    from evaltrail.engine import TrialFilter

    workspace = open_workspace(ctx)
    # By its id from here on, since `latest` may move meanwhile.
    found, trials = workspace.runs.get(run), workspace.trials
    only = TrialFilter(target, case, cast("tuple[Outcome, ...]", tuple(outcome or ())), search)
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
        print_trials(listed, targets=len(found.targets) > 1 and target is None, iterations=found.iterations > 1)
    if shown < count:
        note(f"{shown:,} of {count:,} trials. --limit 0 shows all, and --case NAME one case in full.", "dim")


app.command()(resume)
app.command()(rescore)
app.command()(compare)
app.command()(explain)
app.command()(export)
app.command()(prune)
app.command("import")(import_bundle)


@app.command()
def output(ctx: typer.Context, run: Run = "latest", message: Message = None, as_json: AsJson = False) -> None:
    """Add a complete run's trials to its suite's output, unless they are there already."""
    runs = open_workspace(ctx).runs
    id = runs.get(run).id
    added = runs.add_to_output(id, message=message)
    after = runs.get(id)
    assert after.output
    if as_json:
        print_json({"run": after.run, "place": after.output.place, "added": added})
    else:
        say(f"Run {after.run}'s trials {'are added to' if added else 'are already in'} {after.output.place}.")


@app.command()
def stop(ctx: typer.Context, run: Run, message: Message = None, as_json: AsJson = False) -> None:
    """End a run that is going, and keep what it has finished."""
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
