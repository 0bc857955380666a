"""`evaltrail column`."""

from typing import Annotated

import typer

from evaltrail.cli.listings import print_list
from evaltrail.cli.options import (
    AsJson,
    At,
    Message,
    Name,
    NameToAdd,
    NewNameArgument,
    SuiteName,
    argument,
    noun,
    open_workspace,
    option,
)
from evaltrail.cli.printing import print_edit
from evaltrail.cli.settings import given, opened_part
from evaltrail.domain.errors import Refused
from evaltrail.engine import ColumnSpec

app = noun()

_TYPES = "string, boolean, integer, float, date, timestamp, list[TYPE], json, object, object_set, model or file."
_FORMATS = (
    "For dates: day-first, month-first or a pattern such as %d/%m/%y. For numbers: decimal-point or decimal-comma."
)
# A type is written after the name or as --type, whichever comes to mind.
Type = Annotated[str | None, argument("TYPE", _TYPES)]
TypeOption = Annotated[str | None, option("--type TYPE", "Another way to give the type.")]
Format = Annotated[str | None, option("--format FORMAT", _FORMATS)]


@app.command()
def add(
    ctx: typer.Context,
    suite: SuiteName,
    name: NameToAdd,
    type: Type = None,
    type_option: TypeOption = None,
    format: Format = None,
    message: Message = None,
    as_json: AsJson = False,
) -> None:
    """Add a column, of strings unless a type is given."""
    spec = ColumnSpec.parse(given(name=name, type=_either(type, type_option), format=format))
    print_edit(open_workspace(ctx).columns.add(suite, spec, message=message), as_json)


@app.command()
def rename(
    ctx: typer.Context,
    suite: SuiteName,
    name: Name,
    new_name: NewNameArgument,
    message: Message = None,
    as_json: AsJson = False,
) -> None:
    """Rename a column. The paths and templates that use it follow."""
    workspace = open_workspace(ctx)
    old, opened = opened_part(workspace, workspace.columns, suite, name)
    print_edit(workspace.columns.edit(suite, name, old.changed(name=new_name), opened=opened, message=message), as_json)


@app.command()
def retype(
    ctx: typer.Context,
    suite: SuiteName,
    name: Name,
    type: Type = None,
    type_option: TypeOption = None,
    format: Format = None,
    message: Message = None,
    as_json: AsJson = False,
) -> None:
    """Change a column's type, or the format of its dates or numbers.

    Every value must fit. Values are kept as they were entered, so changing back loses nothing.
    """
    if not (changes := given(type=_either(type, type_option), format=format)):
        raise Refused("Neither a type nor a format is given.", f"The types are {_TYPES}")
    workspace = open_workspace(ctx)
    old, opened = opened_part(workspace, workspace.columns, suite, name)
    print_edit(workspace.columns.edit(suite, name, old.changed(**changes), opened=opened, message=message), as_json)


@app.command()
def move(
    ctx: typer.Context,
    suite: SuiteName,
    name: Name,
    place: Annotated[int, argument("PLACE", "The new position, counting from 1.")],
    message: Message = None,
    as_json: AsJson = False,
) -> None:
    """Move a column to another place."""
    print_edit(open_workspace(ctx).columns.move(suite, name, place, message=message), as_json)


@app.command()
def remove(ctx: typer.Context, suite: SuiteName, name: Name, message: Message = None, as_json: AsJson = False) -> None:
    """Remove a column that nothing uses."""
    print_edit(open_workspace(ctx).columns.remove(suite, name, message=message), as_json)


@app.command("list")
def list_(ctx: typer.Context, suite: SuiteName, at: At = None, as_json: AsJson = False) -> None:
    """List a suite's columns."""
    print_list(open_workspace(ctx).columns.list(suite, at=at), as_json, "column add")


def _either(argument: str | None, option: str | None) -> str | None:
    if argument and option and argument != option:
        raise Refused(f"Two types are given, {argument!r} and {option!r}.", "Give one.")
    return argument or option
