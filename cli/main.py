"""The `evaltrail` command: its table of nouns, and how it starts and ends."""

import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup
from typer.main import get_command, get_group

from evaltrail.cli import exits, printing
from evaltrail.cli.options import open_workspace, option
from evaltrail.cli.typer_internals import fix_zsh_script
from evaltrail.domain.errors import Refused

# name: (module, attribute, help). The attribute is a Typer for a noun, or a function for a single command.
COMMANDS = {
    "demo": ("demo", "demo", "Make a sample project and run it, with no key or network."),
    "run": ("run.commands", "app", "Run a suite, and read the results."),
    "review": ("review", "app", "Label outputs, and see whether the evaluators agree."),
    "rag": ("rag", "rag", "Judge a table of RAG answers, and write an Excel report."),
    "apply": ("apply", "apply", "Bring a suite file's changes into its suite."),
    "suite": ("suite", "app", "Create, show and export suites, and set their gates."),
    "column": ("column", "app", "The typed fields that a suite's cases have."),
    "case": ("case", "app", "The examples that a suite tests."),
    "source": ("source", "app", "Files and queries whose rows are kept in step as cases."),
    "connection": ("connection", "app", "The endpoints at which models answer."),
    "target": ("target", "app", "What is under test: a function, a model, or old outputs."),
    "evaluator": ("evaluator", "app", "How outputs are scored."),
    "history": ("history", "history", "List who changed what, newest first."),
    "show": ("history", "show", "Show what one operation did."),
    "diff": ("history", "diff", "Show how a suite differs between two points in its history."),
    "blame": ("history", "blame", "Say who last changed each setting, or each value of a case."),
    "undo": ("undo", "undo", "Take back your latest edit, or any other."),
    "redo": ("undo", "redo", "Bring back the edit that you last undid."),
    "redact": ("erasure", "redact", "Erase cases' text from the whole log, for good."),
    "verify": ("log", "verify", "Check that the log is as it was written."),
    "backup": ("log", "backup", "Copy the log to one file, even while a run is writing."),
    "rebuild": ("log", "rebuild", "Make the log's derived tables again from its events."),
}


def load_command(name: str) -> Any:
    module, attribute, summary = COMMANDS[name]
    found = getattr(import_module(f"evaltrail.cli.{module}"), attribute)
    if isinstance(found, typer.Typer):
        command: Any = get_group(found)
    else:
        single = typer.Typer(add_completion=False, rich_markup_mode=None)
        single.command(name)(found)
        command = get_command(single)
    command.name, command.help = name, command.help or summary
    return command


class _LazyGroup(TyperGroup):
    """Lists its commands from the table, and imports only the one that is called."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        for name, (_, _, summary) in COMMANDS.items():
            self.add_command(TyperCommand(name, help=summary, short_help=summary))

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] in COMMANDS:
            self.add_command(load_command(args[0]))
        return super().resolve_command(ctx, args)


app = typer.Typer(cls=_LazyGroup, rich_markup_mode=None, context_settings={"help_option_names": ["-h", "--help"]})


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"evaltrail {version('evaltrail')}")
        raise typer.Exit


@app.callback(invoke_without_command=True, epilog="New here? Try: evaltrail demo")
def _root(
    ctx: typer.Context,
    folder: Annotated[Path | None, option("-C DIR", "Use DIR as the project. File paths are relative to it.")] = None,
    version: Annotated[
        bool, option("--version", "Show the version and exit.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Evaluate LLM applications, with every change and result in one log.

    With no command, it opens the full-screen interface.
    """
    ctx.obj = folder
    if ctx.invoked_subcommand is None:
        if not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()):
            raise Refused(
                "The full-screen interface needs a terminal, and input or output is redirected.",
                "`evaltrail --help` lists the commands, which work anywhere.",
            )
        from evaltrail.tui.app import run_tui

        run_tui(open_workspace(ctx))


def _dispatch(argv: Sequence[str]) -> None:
    command = get_command(app)
    if os.environ.get("_EVALTRAIL_COMPLETE"):
        command.main(argv, "evaltrail")  # answers the shell's request for completions, and exits
    if {"--install-completion", "--show-completion"} & {*argv}:
        fix_zsh_script()
    # Typer's own `main` is avoided, because it turns a closed pipe into the exit code of a failed gate.
    with command.make_context("evaltrail", list(argv)) as ctx, exits.logging_faults(ctx.params["folder"], argv):
        command.invoke(ctx)


def execute(argv: Sequence[str]) -> int:
    """Run one command line, and return its exit code."""
    options = argv[: argv.index("--")] if "--" in argv else argv
    printing.set_json_pending("--json" in options)
    return exits.run_command(lambda: _dispatch(argv), argv)


def main() -> None:
    # Imports, runs and Textual's paints make objects by the thousand. Python's default collects far too often.
    gc.set_threshold(25_000)
    for name in ("stdout", "stderr"):
        if (stream := getattr(sys, name)) is None:  # closed, as by `>&-`
            setattr(sys, name, io.StringIO())
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    code = execute(sys.argv[1:])
    try:
        sys.stdout.flush()
    except OSError:
        # It has been reported. Python would try again as it exits, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    gc.freeze()  # or Python goes through every object once more as it exits
    sys.exit(code)
