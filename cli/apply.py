"""`evaltrail apply`."""

from typing import Annotated

import typer

from evaltrail.cli.options import AsJson, DryRun, Message, open_workspace
from evaltrail.cli.printing import print_edit


def apply(
    ctx: typer.Context,
    file: Annotated[str, typer.Argument(metavar="FILE", help="A suite file, in YAML or JSON.")],
    dry_run: DryRun = False,
    force: Annotated[bool, typer.Option("--force", help="Let the file win where both changed one thing.")] = False,
    message: Message = None,
    as_json: AsJson = False,
) -> None:
    """Bring a suite file's changes into its suite, and sync its sources, as one operation.

    The suite is created if need be. What was changed in it by other means stays.
    """
    print_edit(open_workspace(ctx).suites.apply(file, force=force, dry_run=dry_run, message=message), as_json)
