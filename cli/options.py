"""The arguments and options that commands share, and the project that they act on."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evaltrail.domain.errors import Refused

if TYPE_CHECKING:
    from evaltrail.engine import Workspace

MAX_COUNT = 10**9
"""The bound of a page's number and size, so that their product fits SQLite's integers."""

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
Message = Annotated[str | None, typer.Option("-m", "--message", metavar="TEXT", help="Why, for the history.")]
At = Annotated[
    str | None, typer.Option("--at", metavar="OPERATION|TIME", help="Read the state just after that operation or time.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what would change, and write nothing.")]
SuiteName = Annotated[str, typer.Argument(metavar="SUITE", help="The suite's name.")]
Name = Annotated[str, typer.Argument(metavar="NAME", help="Its name within the suite.")]
NewName = Annotated[str | None, typer.Option("--name", metavar="NAME", help="Rename it.")]
NewNameArgument = Annotated[str, typer.Argument(metavar="NEW_NAME", help="What to call it.")]
Run = Annotated[str, typer.Argument(metavar="RUN", help="A number, latest or SUITE@latest.")]


def limit_option(help: str) -> Any:
    """`-n`, where 0 is all. What it counts, and its default, differ by command."""
    return typer.Option("-n", "--limit", metavar="N", min=0, max=MAX_COUNT, help=help)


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
