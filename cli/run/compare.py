"""The `evaltrail run compare` command."""

from typing import TYPE_CHECKING, Annotated

import typer

from evaltrail.cli.declarations import argument, limit_option, option
from evaltrail.cli.options import AsJson, By, open_workspace
from evaltrail.cli.printing import note, print_json, say, warn
from evaltrail.domain.errors import Refused
from evaltrail.engine.frontend import passed_over_in_words

if TYPE_CHECKING:
    from evaltrail.engine import SideRef, Workspace

_LISTED_CASES = 5
_FIRST = "The run to compare against. Given alone, it is compared with its baseline or the run before. Default: latest."
First = Annotated[str, argument("RUN[:TARGET]", _FIRST, completes="run", show_default=False)]
Second = Annotated[str | None, argument("RUN[:TARGET]", "The run that the verdict is about.", completes="run")]


def compare(
    ctx: typer.Context,
    first: First = "latest",
    second: Second = None,
    by: By = None,
    limit: Annotated[
        int | None, limit_option("List N cases per change; 0 is all. Default: 5, or none in JSON.")
    ] = None,
    file: Annotated[
        str | None, option("-o --output FILE", "Write the comparison and its causes to a .md or .html file.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Test whether two runs, or two targets, really differ.

    Cases are paired, and regressions are listed first. Any category or tag that got worse is named. A run is a number,
    latest or SUITE@latest. The exit code is 0 whatever the verdict.
    """
    from evaltrail.cli.comparison_text import comparison_json, print_comparison

    workspace = open_workspace(ctx)
    pairs = choose_sides(workspace, first, second)
    if file is not None and len(pairs) > 1:
        raise Refused("Several targets were set against the baseline, each on its own.", "Name one, as RUN:TARGET.")
    runs, by = workspace.runs, by or []
    written = None if file is None else runs.export_comparison(*pairs[0], file, by=by)
    comparisons = written.comparisons if written else [each for pair in pairs for each in runs.compare(*pair, by=by)]
    warn(written.warnings if written else ())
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


def choose_sides(workspace: "Workspace", first: str, second: str | None) -> "list[tuple[SideRef, SideRef]]":
    """Return the runs or targets to compare. `first` alone is paired with its baseline, or else an earlier run."""
    if second is not None:
        return [(first, second)]
    pairs = workspace.runs.default_sides(first)
    (old, _), (new, _) = pairs[0]
    baseline = workspace.runs.get(new).baseline
    is_baseline = baseline is not None and baseline.run == old
    what = "its baseline" if is_baseline else "the last comparable run before it"
    note(f"Run {new} is set against run {old}, {what}.", "dim")
    if not is_baseline and (passed_over := workspace.runs.passed_over(new, since=old)):
        note(passed_over_in_words(passed_over), "dim")
    return [*pairs]
