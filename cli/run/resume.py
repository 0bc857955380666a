"""`evaltrail run resume`."""

from typing import Annotated

import typer

from evaltrail.cli.options import AsJson, Message, Run, open_workspace, option
from evaltrail.cli.printing import note
from evaltrail.cli.run.foreground import Cluster, NewConcurrency, NewTimeout, conclude, follow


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
    """Finish a run that ended early, without repeating what it has done.

    Exits as `run start` does.
    """
    from evaltrail.engine import ResumeOptions
    from evaltrail.presentation.parse_input import parse_cost_limit

    limit = parse_cost_limit(max_cost or "")
    money = {"max_cost": limit, "no_max_cost": bool(max_cost) and limit is None}
    options = ResumeOptions.parse(
        money | {"errors": errors, "concurrency": concurrency, "timeout": timeout, "cluster": cluster}
    )
    workspace = open_workspace(ctx)
    before = workspace.runs.get(run)
    after, code = follow(lambda show: workspace.runs.resume(before.id, options, message=message, on_progress=show))
    if after == before:
        left = "has no errors to retry" if errors else "has nothing to resume. --errors retries any errors"
        note(f"Run {after.run} is complete, and {left}.")
    elif before.output and before.output.status == "added":
        note(f"The rows in {before.output.place} stay as they were. `evaltrail run export` writes the new results.")
    conclude(workspace, after, code, as_json)
