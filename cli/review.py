"""The `evaltrail review` commands."""

from dataclasses import asdict
from typing import Annotated

import typer

from evaltrail.cli.declarations import argument, command_group, option
from evaltrail.cli.options import AsJson, DryRun, Message, Run, open_workspace
from evaltrail.cli.printing import note, print_edit, print_json, print_json_list, print_result, say, warn
from evaltrail.cli.reading import Delimiter, Encoding, Header, Rows, Sheet
from evaltrail.cli.review_text import print_agreement, print_labels
from evaltrail.domain.errors import Refused
from evaltrail.engine.frontend import review_wording as wording

app = command_group()

Case = Annotated[str, argument("CASE", "The name that the case had in the run.", completes="case")]
Target = Annotated[str | None, option("--target NAME", "The target, if the run has several.", completes="target")]
Iteration = Annotated[int | None, option("--iteration N", "The iteration, if the run has several.")]
OnlyTarget = Annotated[str | None, option("--target NAME", "Include only this target.", completes="target")]


@app.command()
def sample(
    ctx: typer.Context,
    run: Run = "latest",
    size: Annotated[int | None, option("--size N", "Draw N cases. Default: 50, or all if fewer.")] = None,
    seed: Annotated[int | None, option("--seed N", "Seed the draw, to make it repeatable.")] = None,
    message: Message = None,
    as_json: AsJson = False,
) -> None:
    """Draw a random sample of cases to label. A run has one sample, and a larger --size extends it."""
    queue = open_workspace(ctx).reviews.draw(run, size, seed=seed, message=message)
    if as_json:
        print_json(queue.as_json())
        return
    say(f"The sample is {wording.about_sample(queue.sample)}: {wording.progress(queue)}.")
    if queue.waiting:
        note(f"`evaltrail review list {queue.run} --waiting` lists the rest, and the TUI has a queue of them.", "dim")


@app.command()
def label(
    ctx: typer.Context,
    run: Run,
    case: Case,
    verdict: Annotated[str, argument("pass|fail", "Whether the output is good.")],
    reason: Annotated[str | None, option("--reason TEXT", "A reason to show with the label.")] = None,
    target: Target = None,
    iteration: Iteration = None,
    message: Message = None,
    as_json: AsJson = False,
) -> None:
    """Label a trial's output as pass or fail. The trial's scores don't change."""
    workspace = open_workspace(ctx)
    id, reviews = workspace.runs.get(run).id, workspace.reviews
    print_edit(reviews.label(id, reviews.find(id, case, target, iteration), verdict, reason, message=message), as_json)


@app.command()
def unlabel(
    ctx: typer.Context,
    run: Run,
    case: Case,
    target: Target = None,
    iteration: Iteration = None,
    message: Message = None,
    as_json: AsJson = False,
) -> None:
    """Remove a trial's label."""
    workspace = open_workspace(ctx)
    id, reviews = workspace.runs.get(run).id, workspace.reviews
    print_edit(reviews.unlabel(id, reviews.find(id, case, target, iteration), message=message), as_json)


@app.command("import")
def import_(
    ctx: typer.Context,
    file: Annotated[str, argument("FILE", "A table with the columns case and label.")],
    run: Annotated[
        str | None, option("--run RUN", "The run to label. Default: the one that FILE names.", completes="run")
    ] = None,
    label_column: Annotated[
        str | None, option("--label-column NAME", "The column of labels. Default: label, or else verdict.")
    ] = None,
    reason_column: Annotated[
        str | None, option("--reason-column NAME", "The column of reasons. Default: reason.")
    ] = None,
    rows: Rows = None,
    sheet: Sheet = None,
    header: Header = None,
    delimiter: Delimiter = None,
    encoding: Encoding = None,
    dry_run: DryRun = False,
    message: Message = None,
    as_json: AsJson = False,
) -> None:
    """Import labels from a table, such as a run's export with a label column. One bad row rejects the file."""
    done = open_workspace(ctx).reviews.import_file(
        file,
        run,
        label_column=label_column,
        reason_column=reason_column,
        dry_run=dry_run,
        message=message,
        rows=rows,
        sheet=sheet,
        header=header,
        delimiter=delimiter,
        encoding=encoding,
    )
    warn(done.warnings)
    print_result(asdict(done), wording.about_import(done), as_json)


@app.command("list")
def list_(
    ctx: typer.Context,
    run: Run = "latest",
    target: OnlyTarget = None,
    waiting: Annotated[bool, option("--waiting", "List the sample's trials that lack a label.")] = False,
    as_json: AsJson = False,
) -> None:
    """List a run's labels, or the sampled trials that have no label yet."""
    workspace = open_workspace(ctx)
    found = workspace.runs.get(run)
    queue = workspace.reviews.queue(found.id, target)
    if not waiting:
        trials = workspace.reviews.list(found.id, target)
    elif queue:
        trials = workspace.trials.at(found.id, queue.waiting)
    else:
        raise Refused(f"Run {found.run} has no sample.", f"Draw one with `evaltrail review sample {found.run}`.")
    if as_json:
        print_json_list(trial.as_json() for trial in trials)
        return
    print_labels(found, trials, waiting=waiting)
    if queue:
        note(f"The sample has {wording.progress(queue)}.", "dim")


@app.command()
def agreement(
    ctx: typer.Context,
    run: Run = "latest",
    target: OnlyTarget = None,
    full: Annotated[bool, option("--full", "List all disagreements, not just the first 10.")] = False,
    as_json: AsJson = False,
) -> None:
    """Compare each evaluator with the labels, and correct the pass rate for the evaluators' bias."""
    workspace = open_workspace(ctx)
    found = workspace.runs.get(run)
    measured = workspace.reviews.agreement(found.id, target)
    if as_json:
        print_json(measured.as_json())
    else:
        print_agreement(found, measured, full=full)
