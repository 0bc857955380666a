"""The `evaltrail convert` command."""

import shlex
from dataclasses import asdict
from typing import Annotated

import typer

from evaltrail.cli import exits
from evaltrail.cli.declarations import argument, option
from evaltrail.cli.options import AsJson, open_workspace
from evaltrail.cli.printing import print_json, say
from evaltrail.presentation.conversion_text import conversion_text


def convert(
    ctx: typer.Context,
    config: Annotated[
        str | None, argument("CONFIG", "A promptfoo configuration, in YAML or JSON. Default: promptfooconfig.yaml.")
    ] = None,
    output: Annotated[str, option("-o --output FILE", "The suite file to write.")] = "suite.yaml",
    name: Annotated[str | None, option("--name NAME", "The suite's name. Default: the folder's.")] = None,
    force: Annotated[bool, option("--force", "Replace the suite file if it exists.")] = False,
    as_json: AsJson = False,
) -> None:
    """Write a suite file that checks what a promptfoo configuration checks.

    It runs none of the configuration's code, and calls nothing. If anything can't be converted, it lists that, still
    writes the file, and exits with 1. A case that lost a check is then an error until you deal with it.
    """
    conversion = open_workspace(ctx).suites.convert(config, output, name=name, force=force)
    if as_json:
        print_json(asdict(conversion))
    else:
        say(conversion_text(conversion))
        say(f"\nNext: evaltrail run start {shlex.quote(conversion.file)}")
    if conversion.unconverted:
        raise typer.Exit(exits.FAILED)
