"""Prints cases' outcomes over runs: `case explain`, and what `case list --history` and `case show` add."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated

import typer
from rich.text import Text

from evaltrail.cli.declarations import option
from evaltrail.cli.options import AsJson, Name, SuiteName, open_workspace
from evaltrail.cli.printing import note, print_json, print_json_list, say
from evaltrail.cli.tables import Cell, print_fields, print_table
from evaltrail.domain.history.commits import commit_line
from evaltrail.domain.results.case_history import CaseHistory, parse_pattern, pattern_words
from evaltrail.domain.results.explaining.wording import operation_line
from evaltrail.engine import At, CaseView, Workspace
from evaltrail.presentation.case_strips import strip, strip_line
from evaltrail.presentation.literal import literal
from evaltrail.presentation.times import local_time

if TYPE_CHECKING:
    from evaltrail.engine import CaseBreak

_PAGE = 2_000
_HISTORY = "List only cases that are always-failing, newly-failing or flaky, with their outcomes over runs."
History = Annotated[str | None, option("--history PATTERN", _HISTORY)]
Target = Annotated[str | None, option("--target NAME", "Look only at this target's outcomes.", completes="target")]


def list_by_history(
    workspace: Workspace,
    suite: str,
    pattern: str,
    *,
    target: str | None,
    text: str,
    where: Sequence[str],
    at: At,
    limit: int | None,
    as_json: bool,
) -> None:
    trends = workspace.trends
    ids = trends.narrow(suite, trends.find_cases(suite, pattern, target=target, at=at), text=text, where=where, at=at)
    shown = ids[: limit or None]

    def found() -> Iterator[tuple[CaseView, list[CaseHistory]]]:
        for start in range(0, len(shown), _PAGE):
            histories = trends.histories(suite, page := shown[start : start + _PAGE], target=target, at=at)
            yield from ((case, histories[case.id]) for case in trends.cases(suite, page, at=at))

    if as_json:
        print_json_list(case.as_json() | history_json(histories) for case, histories in found())
        return
    wanted = parse_pattern(pattern)
    rows: Iterator[list[Cell]] = (
        [case.name, each.target, strip(each), str(each.outcomes[-1].run)]
        for case, histories in found()
        for each in histories
        if each.pattern == wanted
    )
    empty = f"No {'such ' if text or where else ''}case is {pattern_words(wanted)}."
    print_table(["Case", "Target", "Outcomes", "Last run"], rows, right=[3], whole=[2], empty=empty)
    if len(shown) < len(ids):
        note(f"The first {len(shown):,} of {len(ids):,} cases. --limit 0 lists all.", "dim")


def history_json(histories: Sequence[CaseHistory]) -> dict[str, object]:
    return {"history": [each.as_json() for each in histories]}


def print_history(histories: Sequence[CaseHistory]) -> None:
    if histories:
        say("\nOutcomes, oldest first", "bold")
        print_fields(((each.target, strip_line(each)) for each in histories), indent=2)


def explain(ctx: typer.Context, suite: SuiteName, name: Name, target: Target = None, as_json: AsJson = False) -> None:
    """Find the run at which a case last broke, and the change that broke it."""
    breaks = open_workspace(ctx).trends.breaks(suite, name, target=target)
    if as_json:
        print_json([each.as_json() for each in breaks])
        return
    if not breaks:
        note("No run has an outcome for this case yet.")
    for place, found in enumerate(breaks):
        if place:
            say()
        _print_break(found)


def _print_break(found: "CaseBreak") -> None:
    say(Text.assemble(literal(found.history.target, "bold"), "  ", strip_line(found.history)))
    say(found.sentence)
    for cause in found.causes:
        say(f"Cause: {cause.what}", "bold")
        for operation in cause.operations:
            say(operation_line(operation, local_time(operation.time)), indent=2)
        for line in [*map(commit_line, cause.commits), *cause.notes]:
            say(line, indent=2)
        if cause.commands:
            say("To settle it:", indent=2)
        for command in cause.commands:
            say(command, "cyan", indent=4)
