"""The `evaltrail` entry point and its table of commands."""

import gc
import io
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, cast

import typer
from typer.core import TyperCommand, TyperGroup
from typer.main import get_command, get_group

from evaltrail.cli import exits, printing
from evaltrail.cli.declarations import option
from evaltrail.cli.options import open_workspace
from evaltrail.cli.typer_internals import fix_zsh_script
from evaltrail.domain.errors import Refused

# The headings of the help page, each with its commands as name: (module, attribute, help).
# The attribute is a command's function, or a group's Typer or sections of commands.
SECTIONS = {
    "Get started": {
        "demo": ("demo", "demo", "Make a sample project and run it, with no key or network."),
        "init": ("init", "init", "Write a first suite from the files in this folder."),
        "convert": ("convert", "convert", "Write a suite file from a promptfoo configuration."),
        "rag": ("rag", "rag", "Judge a table of RAG answers, and write an Excel report."),
    },
    "Run and review": {
        "run": ("run", "SECTIONS", "Run a suite, and read the results."),
        "review": ("review", "app", "Label outputs, and see whether the evaluators agree."),
    },
    "Build a suite": {
        "apply": ("apply", "apply", "Apply a suite file's changes to its suite."),
        "suite": ("suite", "app", "Create, show and export suites, and set their gates."),
        "column": ("column", "app", "Manage the typed fields of a suite's cases."),
        "case": ("case", "app", "Manage the examples that a suite tests."),
        "source": ("source", "app", "Manage files and queries whose rows are synced as cases."),
        "connection": ("connection", "app", "Manage the endpoints that serve models."),
        "target": ("target", "app", "Manage the functions, models or outputs under test."),
        "evaluator": ("evaluator", "app", "Manage the evaluators that score outputs."),
    },
    "See and undo changes": {
        "history": ("history", "history", "List who changed what, newest first."),
        "show": ("history", "show", "Show what one operation did."),
        "diff": ("history", "diff", "Show how a suite differs between two points in its history."),
        "blame": ("history", "blame", "Show who last changed each setting, or each value of a case."),
        "undo": ("undo", "undo", "Undo your latest edit, or any other."),
        "redo": ("undo", "redo", "Redo the edit that you last undid."),
    },
    "Maintain the log": {
        "verify": ("log", "verify", "Check that the log has not been damaged or altered."),
        "backup": ("log", "backup", "Copy the log to one file, even while a run is writing."),
        "rebuild": ("log", "rebuild", "Rebuild the log's derived tables from its events."),
        "redact": ("erasure", "redact", "Permanently erase cases' text from the whole log."),
        "redact-text": ("erasure", "redact_text", "Permanently erase a text, such as a key, from the whole log."),
    },
}
COMMANDS = {name: entry for section in SECTIONS.values() for name, entry in section.items()}


def load_command(name: str) -> Any:
    module, attribute, summary = COMMANDS[name]
    command = _load(name, module, attribute)
    command.help = command.help or summary
    return command


def _load(name: str, module: str, attribute: str) -> Any:
    found = getattr(import_module(f"evaltrail.cli.{module}"), attribute)
    if isinstance(found, dict):
        commands = _LazyCommands({verb: entry for section in found.values() for verb, entry in section.items()})
        return _SectionedGroup(
            found, name=name, commands=cast(Any, commands), no_args_is_help=True, rich_markup_mode=None
        )
    if isinstance(found, typer.Typer):
        group = get_group(found)
        group.name = name
        return group
    single = typer.Typer(add_completion=False, rich_markup_mode=None)
    single.command(name)(found)
    return get_command(single)


class _LazyCommands(Mapping[str, Any]):
    """A group's commands by name. Each is imported and built only when it is asked for."""

    def __init__(self, table: Mapping[str, tuple[str, str]]) -> None:
        self._table = table

    def __getitem__(self, name: str) -> Any:
        return _load(name, *self._table[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._table)

    def __len__(self) -> int:
        return len(self._table)


class _SectionedGroup(TyperGroup):
    """A command group whose help lists its commands under several headings. Typer does that only with Rich."""

    def __init__(self, sections: Mapping[str, Iterable[str]], **settings: Any) -> None:
        super().__init__(**settings)
        self._sections = sections

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        formatter.write("\nCommands:\n")  # Scripts that list the commands look for this line.
        for heading, names in self._sections.items():
            # A summary that is too long for its line wraps, where Typer would cut it.
            rows = [(name.ljust(width), self.commands[name].get_short_help_str(limit=200)) for name in names]
            formatter.write(f"\n {heading}\n")
            with formatter.indentation():
                formatter.write_dl(rows)


class _LazyGroup(_SectionedGroup):
    """A command group that lists every command in `COMMANDS` but imports only the one that is called."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(SECTIONS, **settings)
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


@app.callback(invoke_without_command=True, epilog="New here? Try: evaltrail demo, and then evaltrail init")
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
    else:
        from evaltrail.presentation.logged_warnings import showing_logged_warnings

        ctx.with_resource(showing_logged_warnings(lambda text: printing.warn([text])))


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
    printing.json_pending.set("--json" in options)
    return exits.run_command(lambda: _dispatch(argv), argv)


def main() -> None:
    # Python's default collects garbage far too often. Without this and `gc.freeze` below, `run show` takes 17% longer.
    gc.set_threshold(25_000)
    for name in ("stdout", "stderr"):
        if (stream := getattr(sys, name)) is None:  # closed, as by `>&-`
            setattr(sys, name, io.StringIO())
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    code = execute(sys.argv[1:])
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:  # The error has been reported, if it could be.
            printing.discard(stream)
    gc.freeze()  # spares a last collection of every object at exit
    sys.exit(code)
