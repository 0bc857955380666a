"""`evaltrail history`."""

from dataclasses import asdict
from typing import Annotated

import typer

from evaltrail.cli.options import AsJson, open_workspace
from evaltrail.cli.printing import print_json_list
from evaltrail.cli.tables import print_table
from evaltrail.tui.figures import local_time


def history(
    ctx: typer.Context,
    suite: Annotated[str | None, typer.Argument(metavar="SUITE", help="Only this suite's operations.")] = None,
    limit: Annotated[
        int | None, typer.Option("-n", "--limit", metavar="N", min=1, max=10**9, help="Only the latest N.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List who changed what, newest first. An operation's number can be given to --at."""
    operations = open_workspace(ctx).history.list(suite, limit=limit)
    if as_json:
        print_json_list(map(asdict, operations))
        return
    several = len({each.suite for each in operations}) > 1
    rows = (
        [
            str(each.operation),
            local_time(each.time),
            each.actor,
            *([each.suite or ""] if several else []),
            f"{each.summary}: “{each.message}”" if each.message else each.summary,
        ]
        for each in operations
    )
    headers = ["#", "When", "Who", *(["Suite"] if several else []), "What"]
    print_table(headers, rows, right=[0], whole=[1], wrap=True, empty="Nothing has happened here yet.")
