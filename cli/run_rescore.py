"""`evaltrail run rescore`."""

from typing import Annotated

import typer

from evaltrail.cli.options import AsJson, Message, open_workspace, pairs
from evaltrail.cli.printing import print_edit


def rescore(
    ctx: typer.Context,
    run: Annotated[str, typer.Argument(metavar="RUN", help="A number, latest or SUITE@latest.")],
    target: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this target. Repeatable.")] = None,
    rejudge: Annotated[
        bool, typer.Option("--rejudge", help="Ask the judges again, even where nothing changed.")
    ] = False,
    concurrency: Annotated[int | None, typer.Option(metavar="N", help="Calls at once. Default: as before.")] = None,
    timeout: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="How long one call may take. Default: as before.")
    ] = None,
    max_cost: Annotated[
        str,
        typer.Option(metavar="USD", show_default=False, help="Stop, resumably, once the judges have cost this much."),
    ] = "",
    tag: Annotated[list[str] | None, typer.Option(metavar="KEY=VALUE", help="A label for the run. Repeatable.")] = None,
    message: Message = None,
    as_json: AsJson = False,
) -> None:
    """Score a run's outputs under today's evaluators and expectations, as a new run. No target is called.

    Exits as `run start` does.
    """
    from evaltrail.cli import exits
    from evaltrail.cli.printing import print_error, print_json
    from evaltrail.cli.run_progress import showing_progress
    from evaltrail.cli.run_summary import print_summary
    from evaltrail.engine import Interrupted, RescoreOptions
    from evaltrail.engine.entering import typed_limit

    chosen = {
        "targets": target or [],
        "rejudge": rejudge,
        "max_cost": typed_limit(max_cost),
        "tags": pairs(tag, "--tag"),
    }
    options = RescoreOptions.parse(chosen | {"concurrency": concurrency, "timeout": timeout})
    workspace = open_workspace(ctx)
    try:
        with showing_progress() as show:
            made = workspace.runs.rescore(
                run, options, message=message, on_edit=lambda edit: print_edit(edit, stderr=True), on_progress=show
            )
        code = exits.of_run(made)
    except Interrupted as interrupted:
        made, code = interrupted.run, exits.INTERRUPTED
    if as_json:
        print_json(made.as_json())
    else:
        print_summary(workspace, made)
    if as_json and made.output and made.output.error:
        print_error(made.output.sentence, f"`evaltrail run output {made.run}` tries again.")
    raise typer.Exit(code)
