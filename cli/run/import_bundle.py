"""`evaltrail run import`."""

from typing import Annotated

import typer

from evaltrail.cli.options import AsJson, Message, argument, open_workspace
from evaltrail.cli.printing import print_json, say, warn


def import_bundle(
    ctx: typer.Context,
    file: Annotated[str, argument("FILE", "A .evaltrail file that `run export` wrote.")],
    message: Message = None,
    as_json: AsJson = False,
) -> None:
    """Verify a bundle and add its run to this project. It changes no suite and runs no code."""
    done = open_workspace(ctx).runs.import_bundle(file, message=message)
    for warning in done.warnings:
        warn(warning)
    if as_json:
        print_json(done.as_json())
    else:
        say(done.summary)
