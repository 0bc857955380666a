"""The `evaltrail run explain` command."""

from typing import Annotated

import typer

from evaltrail.cli.declarations import limit_option
from evaltrail.cli.options import AsJson, open_workspace
from evaltrail.cli.printing import print_json, say
from evaltrail.cli.run.compare import First, Second, choose_sides
from evaltrail.domain.history.commits import commit_line
from evaltrail.domain.results.explaining import wording
from evaltrail.engine import Cause, Commit, Explanation
from evaltrail.presentation.times import local_time

_LISTED = 5


def explain(
    ctx: typer.Context,
    first: First = "latest",
    second: Second = None,
    limit: Annotated[int, limit_option("List N cases, operations and commits of each cause; 0 is all.")] = _LISTED,
    as_json: AsJson = False,
) -> None:
    """Explain why the pass rate changed between two runs, and show who made each change.

    The causes add up to the change exactly. No model and none of your code is called.
    """
    workspace = open_workspace(ctx)
    explanations = [each for pair in choose_sides(workspace, first, second) for each in workspace.runs.explain(*pair)]
    if as_json:
        print_json([each.as_json(limit or None) for each in explanations])
        return
    for place, explanation in enumerate(explanations):
        if place:
            say()
        _print_explanation(explanation, limit or None)


def _print_explanation(explanation: Explanation, limit: int | None) -> None:
    say(wording.heading(explanation), "bold")
    say(wording.sentence(explanation))
    for note in explanation.notes:
        say(note, "dim")
    _, *effects = wording.points(explanation)
    width = max(map(len, effects), default=0)
    for effect, cause in zip(effects, explanation.causes, strict=True):
        say()
        colour = "green" if cause.share > 0 else "red" if cause.share < 0 else ""
        say(f"{effect:>{width}}  {wording.cause_line(cause)}", f"bold {colour}".strip())
        _print_cause(cause, limit, width + 2)


def _print_cause(cause: Cause, limit: int | None, indent: int) -> None:
    operations, cases = cause.operations[:limit], cause.cases(0, limit)
    for operation in operations:
        say(wording.operation_line(operation, local_time(operation.time)), indent=indent)
        _print_commits(operation.commits, limit, indent + 2)
    if more := len(cause.operations) - len(operations):
        say(f"and {more:,} more", "dim", indent=indent)
    _print_commits(cause.commits_between, limit, indent)
    for case in cases:
        say(wording.case_line(case), "dim", indent=indent)
    if (more := cause.case_count - len(cases)) > 0:
        say(f"and {more:,} more; -n 0 lists all", "dim", indent=indent)
    for note in cause.notes:
        say(note, indent=indent)
    if cause.commands:
        say("To settle it:", indent=indent)
    for command in cause.commands:
        say(command, "cyan", indent=indent + 2)


def _print_commits(commits: tuple[Commit, ...], limit: int | None, indent: int) -> None:
    for commit in commits[:limit]:
        say(commit_line(commit), indent=indent)
    if more := len(commits) - len(commits[:limit]):
        say(f"and {more:,} more", "dim", indent=indent)
