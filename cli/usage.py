"""Hints for a command line that could not be parsed."""

import shlex
from collections.abc import Sequence
from pathlib import PurePath

import typer
from typer.core import TyperGroup

from evaltrail.cli.typer_internals import MissingParameter, NoSuchOption

_OUTCOMES = {
    "--passed": "passed",
    "--failed": "failed",
    "--failures": "failed",
    "--error": "error",
    "--errors": "error",
    "--unscored": "unscored",
}


def usage_hint(error: typer.TyperException, argv: Sequence[str]) -> str:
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
    """Insert `-o` before the last word that looks like a file name and is not an option's value."""
    for place in range(len(argv) - 1, 0, -1):
        before = argv[place - 1]
        is_value = argv[place].startswith("-") or (before.startswith("-") and before != "--json")
        if PurePath(argv[place]).suffix[1:].isalpha() and not is_value:
            return [*argv[:place], "-o", *argv[place:]]
    return [*argv, "-o", "FILE"]
