"""`evaltrail run compare`."""

from typing import Annotated

import typer

from evaltrail.cli.options import AsJson, limit_option, open_workspace, option
from evaltrail.cli.printing import print_json, say, warn
from evaltrail.cli.run.sides import First, Second, chosen_sides
from evaltrail.domain.errors import Refused

_LISTED_CASES = 5


def compare(
    ctx: typer.Context,
    first: First = "latest",
    second: Second = None,
    limit: Annotated[
        int | None, limit_option("List N cases of each kind; 0 is all. Default: 5, or none in JSON.")
    ] = None,
    file: Annotated[
        str | None, option("-o --output FILE", "Write the comparison and its causes to a .md or .html file.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Say whether two runs, or two targets, really differ.

    Cases are paired, and regressions listed first. A run is a number, latest or SUITE@latest. Exits with 0 whatever
    the verdict.
    """
    from evaltrail.cli.comparison_text import comparison_json, print_comparison

    workspace = open_workspace(ctx)
    pairs = chosen_sides(workspace, first, second)
    if file is not None and len(pairs) > 1:
        raise Refused("Several targets were set against the baseline, each on its own.", "Name one, as RUN:TARGET.")
    written = None if file is None else workspace.runs.export_comparison(*pairs[0], file)
    comparisons = written.comparisons if written else [each for pair in pairs for each in workspace.runs.compare(*pair)]
    for warning in written.warnings if written else ():
        warn(warning)
    if as_json:
        print_json([comparison_json(workspace, each, limit) for each in comparisons])
        return
    if written:
        say(f"The comparison is written to {file} as {written.format}.")
        return
    for place, comparison in enumerate(comparisons):
        if place:
            say()
        print_comparison(workspace, comparison, _LISTED_CASES if limit is None else limit)
