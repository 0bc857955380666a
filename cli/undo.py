"""`evaltrail undo` and `evaltrail redo`."""

from typing import Annotated

import typer

from evaltrail.cli.options import AsJson, DryRun, Message, argument, open_workspace
from evaltrail.cli.printing import print_edit


def undo(
    ctx: typer.Context,
    operation: Annotated[
        int | None, argument("OPERATION", "The operation's number in `history`. Default: your latest edit.")
    ] = None,
    dry_run: DryRun = False,
    message: Message = None,
    as_json: AsJson = False,
) -> None:
    """Take back an edit or a label, as a new operation. Repeat it to go further back. Runs are never undone."""
    print_edit(open_workspace(ctx).history.undo(operation, dry_run=dry_run, message=message), as_json)


def redo(ctx: typer.Context, dry_run: DryRun = False, message: Message = None, as_json: AsJson = False) -> None:
    """Bring back the edit that you last undid. A new edit of yours ends that."""
    print_edit(open_workspace(ctx).history.redo(dry_run=dry_run, message=message), as_json)
