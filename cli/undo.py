"""`evaltrail undo` and `evaltrail redo`."""

from typing import Annotated

import typer

from evaltrail.cli.declarations import argument
from evaltrail.cli.options import AsJson, DryRun, Message, open_workspace
from evaltrail.cli.printing import print_edit


def undo(
    ctx: typer.Context,
    operation: Annotated[int | None, argument("OPERATION", "The number to undo. Default: your latest edit.")] = None,
    dry_run: DryRun = False,
    message: Message = None,
    as_json: AsJson = False,
) -> None:
    """Undo an edit or a label, as a new operation. Repeat the command to go further back. Runs can't be undone."""
    print_edit(open_workspace(ctx).history.undo(operation, dry_run=dry_run, message=message), as_json)


def redo(ctx: typer.Context, dry_run: DryRun = False, message: Message = None, as_json: AsJson = False) -> None:
    """Redo the edit that you last undid, unless you have made another edit since."""
    print_edit(open_workspace(ctx).history.redo(dry_run=dry_run, message=message), as_json)
