"""`evaltrail redact` and `evaltrail run prune`."""

from typing import TYPE_CHECKING, Annotated

import typer

from evaltrail.cli import exits
from evaltrail.cli.options import AsJson, DryRun, Message, SuiteName, open_workspace
from evaltrail.cli.printing import print_error, print_json, say
from evaltrail.domain.errors import Refused

if TYPE_CHECKING:
    from evaltrail.engine import Pruning, Redaction

Yes = Annotated[bool, typer.Option("--yes", help="Go ahead. It can't be undone.")]


def redact(
    ctx: typer.Context,
    suite: SuiteName,
    cases: Annotated[list[str], typer.Argument(metavar="CASE", help="Their names. Removed cases count too.")],
    yes: Yes = False,
    dry_run: DryRun = False,
    message: Message = None,
    as_json: AsJson = False,
) -> None:
    """Erase cases' text from every revision and run, and from the log's files, for good. Scores stay.

    Exits with 3 if some of the text is still in a file under .evaltrail/.
    """
    done = open_workspace(ctx).cases.redact(suite, *cases, dry_run=dry_run or not yes, message=message)
    _report(done, as_json, confirmed=yes or dry_run)


def prune(
    ctx: typer.Context,
    runs: Annotated[list[str] | None, typer.Argument(metavar="RUN", help="Only these runs.")] = None,
    keep: Annotated[int | None, typer.Option(metavar="N", help="Leave each suite's newest N runs alone.")] = None,
    before: Annotated[str | None, typer.Option(metavar="TIME", help="Only runs that started before then.")] = None,
    suite: Annotated[str | None, typer.Option(metavar="NAME", help="Only this suite's runs.")] = None,
    outputs: Annotated[bool, typer.Option("--outputs", help="Erase their outputs, errors and notes too.")] = False,
    yes: Yes = False,
    dry_run: DryRun = False,
    message: Message = None,
    as_json: AsJson = False,
) -> None:
    """Erase old runs' traces to give their space back. Scores stay, and so does what a kept run refers to."""
    done = open_workspace(ctx).runs.prune(
        *runs or (), keep=keep, before=before, suite=suite, outputs=outputs, dry_run=dry_run or not yes, message=message
    )
    _report(done, as_json, confirmed=yes or dry_run)


def _report(done: "Redaction | Pruning", as_json: bool, *, confirmed: bool) -> None:
    if not as_json or not confirmed:
        for sentence in done.sentences():
            say(sentence, stderr=not confirmed)
    if not confirmed:
        raise Refused("Nothing was erased, since erasing can't be undone.", "Add --yes to go ahead.")
    if as_json:
        print_json(done.as_json())
    if done.unfinished:
        print_error(done.unfinished)
        raise typer.Exit(exits.UNFINISHED)
