"""Turns the way a command ended into an exit code, and an error into a message with a hint."""

import os
import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath
from typing import TYPE_CHECKING

import typer
from typer.core import TyperGroup

from evaltrail.cli import printing
from evaltrail.cli.typer_internals import MissingParameter, NoArgsIsHelpError, NoSuchOption
from evaltrail.domain.errors import EvaltrailError, Refused, Unfinished

if TYPE_CHECKING:
    from evaltrail.engine import RunView

DONE = 0
FAILED = 1
"""The exit code when a command finished, but a gate, verification, connection test or single trial failed."""
REFUSED = 2
UNFINISHED = 3
INTERRUPTED = 130
PIPE_CLOSED = 141
"""The exit code when stdout's reader closes the pipe. It is not 0, since that could hide a failed gate."""

_OUTCOMES = {
    "--passed": "passed",
    "--failed": "failed",
    "--failures": "failed",
    "--error": "error",
    "--errors": "error",
    "--unscored": "unscored",
}
"""Maps mistaken flags of `run results`, such as `--failed`, to the `--outcome` value to suggest instead."""


def code_for_run(run: "RunView") -> int:
    if not run.has_verdict or (run.output and run.output.error):
        return UNFINISHED
    return FAILED if run.passed is False else DONE


@contextmanager
def logging_faults(folder: Path | None, argv: Sequence[str]) -> Iterator[None]:
    """Write an unexpected exception to the project's faults.log, then re-raise it, normally with secrets masked."""
    try:
        yield
    except (EvaltrailError, typer.TyperException, typer.Exit, typer.Abort, BrokenPipeError):
        raise
    except Exception as error:
        masked = None
        with suppress(Exception):  # The fault may be that the engine can't be imported.
            from evaltrail.engine import Workspace
            from evaltrail.engine.frontend import describe_fault, log_fault

            root = Workspace(folder or ".", search=folder is None).root
            log_fault(root, shlex.join(["evaltrail", *argv]), error)
            masked = describe_fault(root, error)
        if not masked or isinstance(error, OSError) or os.environ.get("EVALTRAIL_DEBUG"):
            raise
        raise Unfinished(masked, _fault_hint(error)) from None


def _fault_hint(error: Exception) -> str:
    # `log_fault` adds a note that names the fault log, if it could write there.
    notes = getattr(error, "__notes__", [])
    if isinstance(error, OSError):
        return " ".join(["All that was committed is kept.", *notes])
    notes = notes or ["With EVALTRAIL_DEBUG=1 the command shows where it happened."]
    return " ".join(["Please report it, unless `evaltrail verify` finds the log damaged.", *notes])


def run_command(command: Callable[[], None], argv: Sequence[str]) -> int:
    """Call `command`, print any error that it raises, and return the exit code."""
    try:
        try:
            command()
        finally:
            sys.stdout.flush()
    except typer.Exit as ending:
        return ending.exit_code
    except EvaltrailError as error:
        return _report(REFUSED if isinstance(error, Refused) else UNFINISHED, error.message, error.hint)
    except NoArgsIsHelpError as error:
        print(error.format_message(), file=sys.stderr)
        return REFUSED
    except typer.TyperException as error:
        return _report(REFUSED, error.format_message(), _usage_hint(error, argv))
    except (KeyboardInterrupt, typer.Abort):
        return _report(INTERRUPTED, "Interrupted.", "All that was committed is kept.")
    except BrokenPipeError:
        return PIPE_CLOSED
    except Exception as error:
        if os.environ.get("EVALTRAIL_DEBUG"):
            raise
        if isinstance(error, OSError):
            place = f": {error.filename}" if error.filename else ""
            return _report(UNFINISHED, f"{error.strerror or error}{place}.", _fault_hint(error))
        return _report(UNFINISHED, f"A fault in evaltrail: {type(error).__name__}: {error}", _fault_hint(error))
    return DONE


def _report(code: int, message: str, hint: str | None) -> int:
    # If neither stream can be written, the exit code must still be returned.
    with suppress(OSError):
        try:
            printing.print_error(message, hint)
        except Exception:  # the fault may be that the modules which style and escape text can't be imported
            print(f"Error: {message!a}\nHint: {hint!a}", file=sys.stderr)
    with suppress(OSError):
        if printing.json_pending.get():
            printing.print_json({"error": message, "hint": hint, "exit_code": code})
    return code


def _usage_hint(error: typer.TyperException, argv: Sequence[str]) -> str:
    if not (ctx := getattr(error, "ctx", None)):
        return "See `evaltrail --help`."
    see = f"See `{ctx.command_path} --help`."
    flags = {flag for parameter in ctx.command.params for flag in parameter.opts}
    if isinstance(error, NoSuchOption):
        if "--option" in flags:
            return f"A kind's own settings are written like --option model=NAME. {see}"
        if "--outcome" in flags and error.option_name in _OUTCOMES and _OUTCOMES.keys() & argv:
            fixed = [new for word in argv for new in (("--outcome", _OUTCOMES[word]) if word in _OUTCOMES else (word,))]
            return f"Write:  evaltrail {shlex.join(fixed)}"
    elif isinstance(error, MissingParameter) and error.param and "-o" in error.param.opts:
        return f"Write:  evaltrail {shlex.join(_with_output(argv))}"
    elif ctx.parent and isinstance(ctx.command, TyperGroup):
        return f"Choose from: {', '.join(ctx.command.list_commands(ctx))}. {see}"
    return see


def _with_output(argv: Sequence[str]) -> list[str]:
    """Suggest a fix for a command line that lacks `-o`: insert it before the last argument that looks like a file."""
    for place in range(len(argv) - 1, 0, -1):
        before = argv[place - 1]
        is_value = argv[place].startswith("-") or (before.startswith("-") and before != "--json")
        if PurePath(argv[place]).suffix[1:].isalpha() and not is_value:
            return [*argv[:place], "-o", *argv[place:]]
    return [*argv, "-o", "FILE"]
