"""`evaltrail run rescore`."""

from typing import Annotated

import typer

from evaltrail.cli.options import AsJson, Message, Run, open_workspace, option, pairs
from evaltrail.cli.printing import print_edit
from evaltrail.cli.run.foreground import (
    AcceptChanges,
    Baseline,
    NewConcurrency,
    NewTimeout,
    Tags,
    Targets,
    conclude,
    follow,
)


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
    """Score a run's outputs under today's evaluators and expectations, as a new run. No target is called.

    Exits as `run start` does.
    """
    from evaltrail.engine import RescoreOptions
    from evaltrail.presentation.parse_input import parse_cost_limit

    chosen = {
        "targets": target or [],
        "rejudge": rejudge,
        "baseline": baseline,
        "accept_changes": accept_changes,
        "max_cost": parse_cost_limit(max_cost),
        "tags": pairs(tag, "--tag"),
    }
    options = RescoreOptions.parse(chosen | {"concurrency": concurrency, "timeout": timeout})
    workspace = open_workspace(ctx)
    made, code = follow(
        lambda show: workspace.runs.rescore(
            run, options, message=message, on_edit=lambda edit: print_edit(edit, stderr=True), on_progress=show
        )
    )
    conclude(workspace, made, code, as_json)
