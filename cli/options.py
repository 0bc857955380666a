"""The arguments and options that commands share, and the project that they act on."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from evaltrail.domain.errors import Refused

if TYPE_CHECKING:
    from evaltrail.engine import Workspace

MAX_COUNT = 10**9
"""The bound of a page's number and size, so that their product fits SQLite's integers."""

Completion = Literal[
    "suite", "suite or file", "run", "case", "target", "connection", "outcome", "sample", "part", "kind"
]
"""The names that Tab offers for a parameter. `part` and `kind` depend on the command group, such as `target`."""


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


AsJson = Annotated[bool, option("--json", "Print one JSON document.")]
Message = Annotated[str | None, option("-m --message TEXT", "A reason to record in the history.")]
At = Annotated[str | None, option("--at OPERATION|TIME", "Show the state just after this operation or time.")]
DryRun = Annotated[bool, option("--dry-run", "Say what would change, and write nothing.")]
SuiteName = Annotated[str, argument("SUITE", "The suite's name.", completes="suite")]
Name = Annotated[str, argument("NAME", "The name that it has in the suite.", completes="part")]
NameToAdd = Annotated[str, argument("NAME", "A name that is unique in the suite.")]
NewName = Annotated[str | None, option("--name NAME", "Change the name to this.")]
NewNameArgument = Annotated[str, argument("NEW_NAME", "The new name.")]
Run = Annotated[str, argument("RUN", "A run's number, latest, or SUITE@latest.", completes="run")]


def limit_option(help: str) -> Any:
    """`-n`, where 0 is all. What it counts, and its default, differ by command."""
    return option("-n --limit N", help, min=0, max=MAX_COUNT)


def noun(help: str | None = None) -> typer.Typer:
    """A group of verbs. Its help is plain text, so brackets in it stay and Rich isn't loaded for it."""
    return typer.Typer(help=help, no_args_is_help=True, add_completion=False, rich_markup_mode=None)


def open_workspace(ctx: typer.Context) -> "Workspace":
    """The project that `-C` names, else the nearest one. It is closed when the command ends."""
    from evaltrail.engine import Workspace

    workspace = Workspace(ctx.obj or ".", search=ctx.obj is None)
    ctx.call_on_close(workspace.close)
    return workspace


def pairs(given: Iterable[str] | None, option: str, form: str = "KEY=VALUE") -> dict[str, str]:
    """The values of a repeated option, each split at its first `=`."""
    found: dict[str, str] = {}
    for pair in given or ():
        key, equals, value = pair.partition("=")
        if not equals or not (key := key.strip()):
            raise Refused(f"{option} {pair[:60]!r} is not {form}.", f"Write {option} {form}, quoted if it has spaces.")
        if found.setdefault(key, value) != value:
            raise Refused(f"{option} gives {key!r} twice.", "Give it once.")
    return found
