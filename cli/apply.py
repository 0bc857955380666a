"""The `evaltrail apply` command."""

from dataclasses import asdict
from typing import Annotated

import typer

from evaltrail.cli.declarations import argument, option
from evaltrail.cli.options import AsJson, DryRun, Message, open_workspace
from evaltrail.cli.printing import print_edit, print_json, say, warn
from evaltrail.domain.errors import Refused
from evaltrail.presentation.diff_text import diff_text


def apply(
    ctx: typer.Context,
    file: Annotated[str, argument("FILE", "A suite file, in YAML or JSON.")],
    dry_run: DryRun = False,
    full: Annotated[bool, option("--full", "In a dry run, show every case and whole values.")] = False,
    force: Annotated[bool, option("--force", "In a conflict, use the file's value.")] = False,
    message: Message = None,
    as_json: AsJson = False,
) -> None:
    """Apply a suite file's changes to its suite and sync its sources, as one operation.

    A missing suite is created. Edits made outside the file are kept, unless they conflict and you give --force.
    """
    if full and not dry_run:
        raise Refused("--full is for a dry run's diff.", "Add --dry-run, or leave --full out.")
    suites = open_workspace(ctx).suites
    if not dry_run:
        print_edit(suites.apply(file, force=force, message=message), as_json)
        return
    preview = suites.preview_apply(file, force=force, full=full)
    if as_json:
        warn(preview.edit.warnings)
        print_json(asdict(preview.edit) | {"diff": asdict(preview.diff)})
        return
    if shown := diff_text(preview.diff, full=full):
        say(shown.append("\n"))
    print_edit(preview.edit)
