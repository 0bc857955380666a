"""Hints for a command line that could not be parsed."""

import shlex
from collections.abc import Sequence
from pathlib import PurePath

import typer

_OUTCOMES = {
    "--passed": "passed",
    "--failed": "failed",
    "--failures": "failed",
    "--error": "error",
    "--errors": "error",
    "--unscored": "unscored",
}


def usage_hint(error: typer.TyperException, words: Sequence[str]) -> str:
    """`words` is the line as it was typed."""
    if not (ctx := getattr(error, "ctx", None)):
        return "See `evaltrail --help`."
    see, message = f"See `{ctx.command_path} --help`.", error.format_message()
    flags = {flag for parameter in ctx.command.params for flag in parameter.opts}
    if ctx.parent and message.startswith("No such command"):
        return f"Choose from: {', '.join(ctx.command.list_commands(ctx))}. {see}"
    if message.startswith("No such option") and "--option" in flags:
        return f"A kind's own settings are written like --option model=NAME. {see}"
    if "--outcome" in flags and getattr(error, "option_name", None) in _OUTCOMES and _OUTCOMES.keys() & words:
        mended = [new for word in words for new in (("--outcome", _OUTCOMES[word]) if word in _OUTCOMES else (word,))]
        return f"Write:  evaltrail {shlex.join(mended)}"
    if message.startswith("Missing option '-o'"):
        return f"Write:  evaltrail {shlex.join(_with_output(words))}"
    return see


def _with_output(words: Sequence[str]) -> list[str]:
    """The file is the last word that ends like one and is no option's value."""
    for place in range(len(words) - 1, 0, -1):
        before = words[place - 1]
        is_value = words[place].startswith("-") or (before.startswith("-") and before != "--json")
        if PurePath(words[place]).suffix[1:].isalpha() and not is_value:
            return [*words[:place], "-o", *words[place:]]
    return [*words, "-o", "FILE"]
