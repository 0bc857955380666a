"""`evaltrail history`, `show`, `diff` and `blame`."""

import math
from dataclasses import asdict
from typing import Annotated

import typer

from evaltrail.cli.declarations import MAX_COUNT, argument, limit_option, option
from evaltrail.cli.history_text import print_blame, print_detail, print_git_note, print_heading, print_operations
from evaltrail.cli.options import AsJson, At, SuiteName, open_workspace
from evaltrail.cli.printing import note, print_json, print_json_list, say
from evaltrail.domain.errors import Refused
from evaltrail.engine import OperationFilter
from evaltrail.engine.frontend import parse_operation_number
from evaltrail.presentation.diff_text import diff_text

Full = Annotated[bool, option("--full", "Show long values in full.")]
_LISTED_OPERATIONS = 30
_PAGE_SIZE = 20


def history(
    ctx: typer.Context,
    suite: Annotated[str | None, argument("SUITE", "List only this suite's operations.", completes="suite")] = None,
    case: Annotated[
        str | None, option("--case NAME", "List this case's changes, with diffs.", completes="case")
    ] = None,
    actor: Annotated[str | None, option("--actor NAME", "Filter by actor or git author.")] = None,
    since: Annotated[str | None, option("--since TIME", "Start at this day or time.")] = None,
    until: Annotated[str | None, option("--until TIME", "End at this day or time, inclusive.")] = None,
    search: Annotated[str, option("--search TEXT", "Search the summaries, messages, actors and commits.")] = "",
    limit: Annotated[
        int | None, limit_option(f"List the latest N; 0 is all. Default: {_LISTED_OPERATIONS}, or all in JSON.")
    ] = None,
    at: At = None,
    as_json: AsJson = False,
) -> None:
    """List who changed what, newest first. Pass an operation's number to `show` or --at to see more."""
    past = open_workspace(ctx).history
    only = OperationFilter(case=case, actor=actor, since=since, until=until, text=search, at=at)
    limit = _LISTED_OPERATIONS if limit is None and not as_json else limit or None
    operations = past.list(suite, only, limit=limit)
    if as_json:
        print_json_list(
            asdict(each) | ({} if case is None else {"diff": asdict(past.show(each.operation, case=case).diff)})
            for each in operations
        )
        return
    if not operations:
        note("Nothing has happened here yet." if only == OperationFilter() else "No operation matches.")
    elif case is None:
        print_operations(operations)
    else:
        several = len({each.suite for each in operations}) > 1
        for place, each in enumerate(operations):
            print_heading(each, each.suite if several else None, first=not place)
            say(diff_text(past.show(each.operation, case=case).diff) or each.summary, indent=2)
    print_git_note(operations)
    if len(operations) == limit and (count := past.count(suite, only)) > limit:
        note(f"The latest {limit:,} of {count:,} operations. --limit 0 lists all.", "dim")


def show(
    ctx: typer.Context,
    operation: Annotated[str, argument("OPERATION", "The operation's number in `evaltrail history`.")],
    page: Annotated[int, option("--page N", "The page of cases to show.", min=1, max=MAX_COUNT)] = 1,
    limit: Annotated[
        int | None, limit_option(f"Show N cases per page; 0 is all. Default: {_PAGE_SIZE}, or all in JSON.")
    ] = None,
    case: Annotated[str | None, option("--case NAME", "Show only this case's changes.", completes="case")] = None,
    full: Full = False,
    as_json: AsJson = False,
) -> None:
    """Show who made an operation, when and why, followed by its diff or the run that it started."""
    if (number := parse_operation_number(operation)) is None:
        others = "For a suite, a case or a run, try `suite show`, `case show` or `run show`."
        raise Refused(f"{operation[:60]!r} is not an operation's number.", f"`evaltrail history` lists them. {others}")
    size = (_PAGE_SIZE if limit is None and (page > 1 or not as_json) else limit) or MAX_COUNT
    detail = open_workspace(ctx).history.show(number, offset=(page - 1) * size, limit=size, case=case)
    pages = max(1, math.ceil(detail.case_count / size))
    if page > pages:
        raise Refused(f"Operation {number} has no page {page:,}.", f"Its last is {pages:,}.")
    if as_json:
        fields = asdict(detail)
        print_json(fields.pop("operation") | fields)
        return
    print_detail(detail, settings=page == 1, full=full)
    if case is not None and not detail.case_count:
        note(f"It did not change the case {case!r}.")
    if pages > 1:
        first = (page - 1) * size + 1
        more = f" --page {page + 1} shows the next, and --limit 0 all." if page < pages else ""
        note(f"Cases {first:,} to {first + len(detail.diff.cases) - 1:,} of {detail.case_count:,}.{more}", "dim")


def diff(
    ctx: typer.Context,
    suite: SuiteName,
    first: Annotated[str, argument("OPERATION", "The earlier operation or time.")],
    second: Annotated[str | None, argument("OPERATION", "The later operation or time. Default: now.")] = None,
    full: Annotated[bool, option("--full", "Show every case, and long values in full.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show how a suite differs between two points in its history."""
    found = open_workspace(ctx).history.diff(suite, first, second, full=full or as_json)
    if as_json:
        print_json(asdict(found))
    elif shown := diff_text(found, full=full):
        say(shown)
        if found.unlisted:
            note("--full lists every case.", "dim")
    else:
        note("The suite is the same at both points.")


def blame(
    ctx: typer.Context,
    suite: SuiteName,
    case: Annotated[str | None, argument("CASE", "Blame this case's values instead.", completes="case")] = None,
    search: Annotated[str, option("--search WORDS", "List only settings named with all these words.")] = "",
    full: Full = False,
    at: At = None,
    as_json: AsJson = False,
) -> None:
    """Show who last changed each setting of a suite or each value of a case, when, why, and its earlier value."""
    words = search.casefold().split()
    every = open_workspace(ctx).history.blame(suite, case, at=at)
    found = [each for each in every if all(word in f"{each.owner} {each.label}".casefold() for word in words)]
    if as_json:
        print_json_list(map(asdict, found))
    elif found:
        print_blame(found, full=full)
    else:
        note(f"Nothing there is named like {search!r}.")
