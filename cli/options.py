"""The arguments and options that many commands share."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import typer

from evaltrail.cli.declarations import argument, option
from evaltrail.domain.errors import Refused

if TYPE_CHECKING:
    from evaltrail.engine import Workspace


AsJson = Annotated[bool, option("--json", "Print one JSON document.")]
Message = Annotated[str | None, option("-m --message TEXT", "A reason to record in the history.")]
At = Annotated[str | None, option("--at OPERATION|TIME", "Show the state just after this operation or time.")]
DryRun = Annotated[bool, option("--dry-run", "Show what would change, but write nothing.")]
SuiteName = Annotated[str, argument("SUITE", "The suite's name.", completes="suite")]
Name = Annotated[str, argument("NAME", "The name that it has in the suite.", completes="part")]
NameToAdd = Annotated[str, argument("NAME", "A name that is unique in the suite.")]
NewName = Annotated[str | None, option("--name NAME", "Change the name to this.")]
NewNameArgument = Annotated[str, argument("NEW_NAME", "The new name.")]
Run = Annotated[str, argument("RUN", "A run's number, latest, or SUITE@latest.", completes="run")]
Where = Annotated[
    list[str] | None,
    option("--where COLUMN=VALUE", "Keep only cases with this value. Also !=, <, <=, > and >=. Repeatable."),
]
By = Annotated[
    list[str] | None,
    option(
        "--by COLUMN", "Give results for each value of this column, or path into one. Repeatable.", completes="column"
    ),
]


def open_workspace(ctx: typer.Context) -> "Workspace":
    """Open the project that `-C` names, or else the nearest one, and close it when the command ends."""
    from evaltrail.engine import Workspace

    workspace = Workspace(ctx.obj or ".", search=ctx.obj is None)
    ctx.call_on_close(workspace.close)
    return workspace


def parse_pairs(given: Iterable[str] | None, flag: str, form: str = "KEY=VALUE") -> dict[str, str]:
    """Parse the `KEY=VALUE` values of a repeated option into a dict. `flag` and `form` appear in error messages."""
    found: dict[str, str] = {}
    for pair in given or ():
        key, equals, value = pair.partition("=")
        if not equals or not (key := key.strip()):
            raise Refused(f"{flag} {pair[:60]!r} is not {form}.", f"Write {flag} {form}, quoted if it has spaces.")
        if found.setdefault(key, value) != value:
            raise Refused(f"{flag} gives {key!r} twice.", "Give it once.")
    return found
