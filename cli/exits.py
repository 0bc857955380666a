"""How a command ends: each error as a sentence and a hint, and the exit code that scripts read."""

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import typer

from evaltrail.cli import printing
from evaltrail.cli.usage import usage_hint
from evaltrail.domain.errors import EvaltrailError, Refused

if TYPE_CHECKING:
    from evaltrail.engine import RunView

DONE = 0
FAILED = 1
"""Done, but a gate or a verification fails."""
REFUSED = 2
UNFINISHED = 3
INTERRUPTED = 130
PIPE_CLOSED = 141
"""What a shell reports for any program whose reader has left. It isn't 0, which would hide a failed gate."""


def of_run(run: "RunView") -> int:
    if run.status != "completed" or (run.output and run.output.error):
        return UNFINISHED
    return FAILED if run.passed is False else DONE


def code_of(command: Callable[[], None], words: Sequence[str]) -> int:
    try:
        try:
            command()
        finally:
            sys.stdout.flush()
    except typer.Exit as ending:
        return ending.exit_code
    except EvaltrailError as error:
        return _report(REFUSED if isinstance(error, Refused) else UNFINISHED, error.message, error.hint)
    except typer.TyperException as error:
        return _report_usage(error, words)
    except (KeyboardInterrupt, typer.Abort):
        return _report(INTERRUPTED, "Interrupted.", "All that was committed is kept.")
    except BrokenPipeError:
        return PIPE_CLOSED
    except Exception as error:
        if os.environ.get("EVALTRAIL_DEBUG"):
            raise
        if isinstance(error, OSError):
            place = f": {error.filename}" if error.filename else ""
            return _report(UNFINISHED, f"{error.strerror or error}{place}.", "All that was committed is kept.")
        hint = (
            "Please report it, unless `evaltrail verify` finds the log damaged. "
            "With EVALTRAIL_DEBUG=1 the command shows where it happened."
        )
        return _report(UNFINISHED, f"A fault in evaltrail: {type(error).__name__}: {error}", hint)
    return DONE


def _report_usage(error: typer.TyperException, words: Sequence[str]) -> int:
    message = error.format_message()
    if message.startswith("Usage:"):  # a noun without a verb
        print(message, file=sys.stderr)
        return REFUSED
    return _report(REFUSED, message, usage_hint(error, words))


def _report(code: int, message: str, hint: str | None) -> int:
    # With nowhere left to write, the code alone must tell.
    with suppress(OSError):
        printing.print_error(message, hint)
    with suppress(OSError):
        if printing.document_is_due():
            printing.print_json({"error": message, "hint": hint, "exit_code": code})
    return code
