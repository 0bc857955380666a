"""The `evaltrail run prefer` command."""

from typing import TYPE_CHECKING, Annotated

import typer

from evaltrail.cli import exits
from evaltrail.cli.declarations import argument, limit_option, option
from evaltrail.cli.options import AsJson, Message, open_workspace
from evaltrail.cli.printing import note, print_error, print_json, say
from evaltrail.cli.run.launch import Concurrency, Timeout
from evaltrail.cli.run.progress import showing_judging
from evaltrail.domain.errors import Refused
from evaltrail.presentation.parse_input import parse_cost_limit

if TYPE_CHECKING:
    from evaltrail.engine import Workspace

_LISTED_CASES = 3


def prefer(
    ctx: typer.Context,
    first: Annotated[str, argument("RUN[:TARGET]", "The side to compare against.", completes="run")],
    second: Annotated[str, argument("RUN[:TARGET]", "The side whose wins are counted.", completes="run")],
    criterion: Annotated[str | None, option("--criterion TEXT", "What makes one output better.")] = None,
    connection: Annotated[
        str | None, option("--connection NAME", "The connection to ask. Default: the suite's judge's.")
    ] = None,
    model: Annotated[str | None, option("--model NAME", "The model to ask. Default: the suite's judge's.")] = None,
    inputs: Annotated[
        list[str] | None,
        option("--input COLUMN", "A column to show the judge. Repeatable. Default: what the targets read."),
    ] = None,
    concurrency: Concurrency = 10,
    timeout: Timeout = 120,
    max_cost: Annotated[
        str, option("--max-cost USD", "Stop once this command has cost this much.", show_default=False)
    ] = "",
    stored: Annotated[
        bool, option("--stored", "Call nothing, and show the stored results and people's votes.")
    ] = False,
    limit: Annotated[
        int | None, limit_option("List N cases per outcome; 0 is all. Default: 3, or none in JSON.")
    ] = None,
    message: Message = None,
    as_json: AsJson = False,
) -> None:
    """Ask a judge which of two sides' outputs is better.

    Each case is judged in both orders, and answers that disagree are a tie. Repeating the command asks only what has
    no answer yet. Exits with 0 whatever the verdict, and with 3 if it stopped before it had asked everything.
    """
    from evaltrail.cli.preference_text import preference_json, print_preference
    from evaltrail.engine import JudgingInterrupted

    if stored:
        if any((criterion, connection, model, inputs, max_cost)):
            raise Refused("--stored asks no judge, and shows every result.", "Leave out the judge's options.")
        _print_stored(open_workspace(ctx), first, second, limit, as_json)
        return
    if criterion is None:
        hint = 'Give it as in --criterion "It is more accurate", or use --stored to see earlier results.'
        raise Refused("The judge needs a criterion.", hint)
    workspace = open_workspace(ctx)
    try:
        with showing_judging() as show:
            result = workspace.preferences.ask(
                first,
                second,
                criterion,
                connection=connection,
                model=model,
                inputs=inputs or (),
                concurrency=concurrency,
                timeout=timeout,
                max_cost=parse_cost_limit(max_cost),
                message=message,
                on_progress=show,
            )
        code = exits.UNFINISHED if result.stopped else exits.DONE
    except JudgingInterrupted as interrupted:
        result, code = interrupted.preference, exits.INTERRUPTED
    if as_json:
        print_json(preference_json(workspace, result, limit))
    else:
        print_preference(workspace, result, _LISTED_CASES if limit is None else limit, asked_now=True)
    if result.stopped:
        print_error(f"The judging stopped. {result.stopped}", "Its answers are kept. Repeat the command to go on.")
    raise typer.Exit(code)


def _print_stored(workspace: "Workspace", first: str, second: str, limit: int | None, as_json: bool) -> None:
    from evaltrail.cli.preference_text import preference_json, print_preference

    results = workspace.preferences.list(first, second)
    if as_json:
        print_json([preference_json(workspace, each, limit) for each in results])
        return
    if not results:
        note("No judge has been asked about these sides, and nobody has voted on them.")
    for place, result in enumerate(results):
        if place:
            say()
        print_preference(workspace, result, _LISTED_CASES if limit is None else limit, asked_now=False)
