"""Functions that declare Typer options, arguments and command groups."""

from collections.abc import Callable
from typing import Any, Literal

import typer

MAX_COUNT = 10**9
"""The largest page number or page size, chosen so that their product fits in a SQLite integer."""
Completion = Literal[
    "suite",
    "suite or file",
    "run",
    "case",
    "target",
    "column",
    "connection",
    "outcome",
    "sample",
    "part",
    "kind",
    "evaluator kind",
    "check",
]
"""The category of names that Tab offers for a parameter. Under `evaltrail target`, `part` offers targets' names."""


def option(usage: str, help: str, *, completes: Completion | None = None, **settings: Any) -> Any:
    """Declare an option. `usage` is its flags and then its placeholder, such as `-o --output FILE`."""
    flags = [word for word in usage.split() if word.startswith("-")]
    metavar = next((word for word in usage.split() if word not in flags), None)
    return typer.Option(*flags, metavar=metavar, help=help, autocompletion=_completer(completes), **settings)


def argument(metavar: str, help: str, *, completes: Completion | None = None, **settings: Any) -> Any:
    return typer.Argument(metavar=metavar, help=help, autocompletion=_completer(completes), **settings)


def _completer(what: Completion | None) -> Callable[[typer.Context, str], list[str]] | None:
    if what is None:
        return None

    def complete(ctx: typer.Context, incomplete: str) -> list[str]:
        from evaltrail.cli.completion import suggestions

        return suggestions(what, ctx, incomplete)

    return complete


def limit_option(help: str) -> Any:
    """Declare `-n --limit`, for which 0 means no limit."""
    return option("-n --limit N", help, min=0, max=MAX_COUNT)


def command_group() -> typer.Typer:
    """Create a Typer command group with plain-text help, which keeps [brackets] and avoids importing Rich."""
    return typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None)
