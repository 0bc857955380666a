"""`evaltrail redact`, `evaltrail redact-text` and `evaltrail run prune`."""

import getpass
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from evaltrail.cli import exits
from evaltrail.cli.declarations import argument, option
from evaltrail.cli.options import AsJson, DryRun, Message, SuiteName, open_workspace
from evaltrail.cli.printing import print_error, print_json, say
from evaltrail.domain.errors import Refused

if TYPE_CHECKING:
    from evaltrail.engine import Pruning, Redaction, TextRedaction

Yes = Annotated[bool, option("--yes", "Confirm the erasure, which can't be undone.")]


def redact(
    ctx: typer.Context,
    suite: SuiteName,
    cases: Annotated[list[str], argument("CASE", "The cases to erase, which may have been removed.", completes="case")],
    yes: Yes = False,
    dry_run: DryRun = False,
    message: Message = None,
    as_json: AsJson = False,
) -> None:
    """Permanently erase cases' text from every revision and run, and from the log's files. Scores are kept.

    Exits with 3 if some of the text is still in a file under .evaltrail/.
    """
    done = open_workspace(ctx).cases.redact(suite, *cases, dry_run=dry_run or not yes, message=message)
    _report(done, as_json, confirmed=yes or dry_run)


def redact_text(
    ctx: typer.Context,
    variable: Annotated[
        str | None, option("--env NAME", "Take the text from this variable, in the environment or in .env.")
    ] = None,
    yes: Yes = False,
    dry_run: DryRun = False,
    message: Message = None,
    as_json: AsJson = False,
) -> None:
    """Permanently erase a text, such as a key, from all settings, cases, runs and messages, and from the log's files.

    The text is read from stdin, or at a prompt that hides it, so that it stays out of your shell's history. Exits with
    3 if it is still in a file under .evaltrail/.
    """
    history = open_workspace(ctx).history
    text = _read_secret() if variable is None else None
    done = history.redact_text(text, variable=variable, dry_run=dry_run or not yes, message=message)
    _report(done, as_json, confirmed=yes or dry_run)


def _read_secret() -> str:
    try:
        return getpass.getpass("Text to erase: ") if sys.stdin.isatty() else sys.stdin.read()
    except (EOFError, UnicodeError):
        raise Refused("No text could be read from stdin.", "Pipe it in as UTF-8, or use --env NAME.") from None


def prune(
    ctx: typer.Context,
    runs: Annotated[list[str] | None, argument("RUN", "Prune only these runs.", completes="run")] = None,
    keep: Annotated[int | None, option("--keep N", "Skip each suite's newest N runs.")] = None,
    before: Annotated[str | None, option("--before TIME", "Prune only runs started before this.")] = None,
    suite: Annotated[str | None, option("--suite NAME", "Prune only this suite.", completes="suite")] = None,
    outputs: Annotated[bool, option("--outputs", "Also erase outputs, errors and notes.")] = False,
    yes: Yes = False,
    dry_run: DryRun = False,
    message: Message = None,
    as_json: AsJson = False,
) -> None:
    """Erase old runs' traces to free disk space. Scores are kept, and so is any data that an unpruned run uses."""
    done = open_workspace(ctx).runs.prune(
        *runs or (), keep=keep, before=before, suite=suite, outputs=outputs, dry_run=dry_run or not yes, message=message
    )
    _report(done, as_json, confirmed=yes or dry_run)


def _report(done: "Redaction | TextRedaction | Pruning", as_json: bool, *, confirmed: bool) -> None:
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
