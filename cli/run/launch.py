"""`evaltrail run start`, `resume` and `rescore`, which execute a run in this process."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Annotated, NoReturn

import typer

from evaltrail.cli import exits
from evaltrail.cli.declarations import argument, option
from evaltrail.cli.options import AsJson, Message, Run, Where, open_workspace, parse_pairs
from evaltrail.cli.printing import discard, note, note_edit, print_error, print_json, say, warn
from evaltrail.cli.run.progress import showing_progress
from evaltrail.cli.run.show import run_json
from evaltrail.cli.run.summary import print_summary
from evaltrail.cli.tables import Cell, print_table
from evaltrail.domain.results.figures import dollars
from evaltrail.domain.text.wording import counted
from evaltrail.engine import (
    Estimate,
    Forecast,
    Interrupted,
    RescoreOptions,
    ResumeOptions,
    RunOptions,
    RunView,
    Workspace,
)
from evaltrail.presentation.parse_input import parse_cost_limit, parse_margin

Targets = Annotated[list[str] | None, option("--target NAME", "Use only this target. Repeatable.", completes="target")]
Tags = Annotated[list[str] | None, option("--tag KEY=VALUE", "A label for the run. Repeatable.")]
Cluster = Annotated[str | None, option("--cluster ADDRESS", "Make the calls on this Dask cluster.")]
Concurrency = Annotated[int, option("--concurrency N", "Make up to N calls at once.")]
Timeout = Annotated[float, option("--timeout SECONDS", "How long one call may take.")]
NewConcurrency = Annotated[int | None, option("--concurrency N", "Make up to N calls at once. Default: as before.")]
NewTimeout = Annotated[float | None, option("--timeout SECONDS", "How long one call may take. Default: as before.")]
Baseline = Annotated[
    str | None, option("--baseline RUN[:TARGET]", "Fail the gate if worse than this run or bundle.", completes="run")
]
AcceptChanges = Annotated[
    bool, option("--accept-changes", "Compare with the baseline using only this run's rules and cases.")
]


def _with_progress(execute: Callable[..., RunView]) -> tuple[RunView, int]:
    """Call `execute`, which performs a run, while showing its progress. Return the run and its exit code."""
    try:
        with showing_progress() as show:
            run = execute(on_progress=show)
        return run, exits.code_for_run(run)
    except Interrupted as interrupted:
        return interrupted.run, exits.INTERRUPTED


def _print_and_exit(workspace: Workspace, run: RunView, code: int, as_json: bool) -> NoReturn:
    try:
        if as_json:
            print_json(run_json(workspace, run))
        else:
            print_summary(workspace, run)
        sys.stdout.flush()
    except OSError:
        if code != exits.INTERRUPTED:
            raise
        discard(sys.stdout)  # What interrupted the run may have closed its terminal, or the reader of its pipe.
    if as_json and run.output and run.output.error:
        print_error(run.output.sentence, f"`evaltrail run output {run.run}` tries again.")
    raise typer.Exit(code)


def start(
    ctx: typer.Context,
    suite: Annotated[
        str, argument("SUITE|FILE", "A suite's name, or a suite file to apply first.", completes="suite or file")
    ],
    target: Targets = None,
    case: Annotated[list[str] | None, option("--case NAME", "A case to run. Repeatable.", completes="case")] = None,
    where: Where = None,
    failed_in: Annotated[
        str | None,
        option("--failed-in RUN[:TARGET]", "Run only the cases that failed or erred in this run.", completes="run"),
    ] = None,
    sample: Annotated[int | None, option("--sample N", "Run only N of the cases, drawn at random.")] = None,
    seed: Annotated[int | None, option("--seed N", "Draw another sample, or repeat a random order of cases.")] = None,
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
    until_decided: Annotated[
        bool, option("--until-decided", "Stop once shown to be worse than the baseline, or within the margin.")
    ] = False,
    margin: Annotated[
        str | None, option("--margin POINTS", "The drop in the pass rate that --until-decided rules out. Default: 5.")
    ] = None,
    force: Annotated[bool, option("--force", "In a conflict, use the suite file's value.")] = False,
    message: Message = None,
    as_json: AsJson = False,
) -> None:
    """Run a suite, and print its summary.

    Exits with 0 if the gate holds, 1 if it fails, 2 if the run is refused and 3 if it could not finish or
    its trials could not be added to the suite's output.
    """
    scope = {"targets": target or [], "vary": vary or [], "iterations": iterations}
    cases = {"cases": case or [], "where": where or [], "failed_in": failed_in, "sample": sample, "seed": seed}
    calls = {"concurrency": concurrency, "timeout": timeout, "cluster": cluster, "reuse": reuse}
    gate = {
        "baseline": baseline,
        "accept_changes": accept_changes,
        "until_decided": until_decided,
        "margin": parse_margin(margin),
    }
    parsed = {"tags": parse_pairs(tag, "--tag"), "max_cost": parse_cost_limit(max_cost)}
    options = RunOptions.parse(scope | cases | calls | gate | parsed)
    workspace = open_workspace(ctx)
    if dry_run:
        _print_estimate(workspace.runs.estimate(suite, options, force=force), as_json)
        return
    run, code = _with_progress(
        partial(workspace.runs.start, suite, options, message=message, force=force, on_edit=note_edit)
    )
    _print_and_exit(workspace, run, code, as_json)


def resume(
    ctx: typer.Context,
    run: Run,
    errors: Annotated[bool, option("--errors", "Also retry errors, even in a complete run.")] = False,
    concurrency: NewConcurrency = None,
    timeout: NewTimeout = None,
    cluster: Cluster = None,
    max_cost: Annotated[
        str | None, option("--max-cost USD", "A new limit for the whole run's cost, or none. Default: as before.")
    ] = None,
    message: Message = None,
    as_json: AsJson = False,
) -> None:
    """Finish a run that ended early or was decided early, without repeating what it has done.

    The exit codes are those of `run start`.
    """
    limit = parse_cost_limit(max_cost or "")
    calls = {"errors": errors, "concurrency": concurrency, "timeout": timeout, "cluster": cluster}
    options = ResumeOptions.parse(calls | {"max_cost": limit, "no_max_cost": bool(max_cost) and limit is None})
    workspace = open_workspace(ctx)
    before = workspace.runs.get(run)
    after, code = _with_progress(partial(workspace.runs.resume, before.id, options, message=message))
    if after == before:
        left = "has no errors to retry" if errors else "has nothing to resume. --errors retries any errors"
        note(f"Run {after.run} is complete, and {left}.")
    elif before.output and before.output.status == "added":
        note(f"The rows in {before.output.place} stay as they were. `evaltrail run export` writes the new results.")
    _print_and_exit(workspace, after, code, as_json)


def rescore(
    ctx: typer.Context,
    run: Run,
    target: Targets = None,
    rejudge: Annotated[bool, option("--rejudge", "Call the judges even if nothing changed.")] = False,
    concurrency: NewConcurrency = None,
    timeout: NewTimeout = None,
    max_cost: Annotated[
        str,
        option("--max-cost USD", "Stop once the judges have cost this much. It can be resumed.", show_default=False),
    ] = "",
    tag: Tags = None,
    baseline: Baseline = None,
    accept_changes: AcceptChanges = False,
    message: Message = None,
    as_json: AsJson = False,
) -> None:
    """Score a run's outputs with the current evaluators and expected values, as a new run. No target is called.

    The exit codes are those of `run start`.
    """
    calls = {"targets": target or [], "rejudge": rejudge, "concurrency": concurrency, "timeout": timeout}
    gate = {"baseline": baseline, "accept_changes": accept_changes}
    parsed = {"max_cost": parse_cost_limit(max_cost), "tags": parse_pairs(tag, "--tag")}
    options = RescoreOptions.parse(calls | gate | parsed)
    workspace = open_workspace(ctx)
    rescored, code = _with_progress(partial(workspace.runs.rescore, run, options, message=message, on_edit=note_edit))
    _print_and_exit(workspace, rescored, code, as_json)


def _print_estimate(estimate: Estimate, as_json: bool) -> None:
    warn(estimate.warnings)
    if as_json:
        print_json(estimate.as_json())
        return
    say(f"A run of {estimate.suite} would have {counted(estimate.trials, 'trial')}.", "bold")
    if estimate.forecasts:
        headings = ["Target or judge", "Calls", "Tokens in", "Tokens out", "Cost"]
        print_table(headings, map(_forecast_row, estimate.forecasts), right=[1, 2, 3, 4], wrap=True, indent=2)
    for remark in estimate.notes():
        say(remark, "dim", indent=2)
    say(estimate.sentence, "bold")
    say("Nothing was written or called.", "dim")


def _forecast_row(forecast: Forecast) -> list[Cell]:
    tokens = ("unknown" if count is None else f"{count:,}" for count in (forecast.input_tokens, forecast.output_tokens))
    cost = "unknown" if forecast.cost is None else dollars(forecast.cost)
    return [forecast.who, forecast.calls_text, *tokens, cost]
