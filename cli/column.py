"""The `evaltrail column` commands."""

from typing import Annotated

import typer

from evaltrail.cli.declarations import argument, command_group, option
from evaltrail.cli.listings import print_list
from evaltrail.cli.options import AsJson, At, Message, Name, NameToAdd, NewNameArgument, SuiteName, open_workspace
from evaltrail.cli.printing import print_edit
from evaltrail.cli.settings import drop_none, read_part
from evaltrail.domain.errors import Refused
from evaltrail.engine import ColumnSpec

app = command_group()

_TYPES = "string, boolean, integer, float, date, timestamp, list[TYPE], json, object, object_set, model or file."
_FORMATS = (
    "For dates: day-first, month-first or a pattern such as %d/%m/%y. For numbers: decimal-point or decimal-comma."
)
# A type can be given as an argument or as --type.
Type = Annotated[str | None, argument("TYPE", f"One of: {_TYPES}")]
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
    """Add a column. Its type is string unless you give another."""
    spec = ColumnSpec.parse(drop_none(name=name, type=_one_type(type, type_option), format=format))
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
    """Rename a column, and update the paths and templates that use it."""
    workspace = open_workspace(ctx)
    old, opened = read_part(workspace, workspace.columns, suite, name)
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

    Every value must be valid for the new type. Values are stored as entered, so changing back loses nothing.
    """
    if not (changes := drop_none(type=_one_type(type, type_option), format=format)):
        raise Refused("Neither a type nor a format is given.", f"The types are {_TYPES}")
    workspace = open_workspace(ctx)
    old, opened = read_part(workspace, workspace.columns, suite, name)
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
    """Move a column to another position."""
    print_edit(open_workspace(ctx).columns.move(suite, name, place, message=message), as_json)


@app.command()
def remove(ctx: typer.Context, suite: SuiteName, name: Name, message: Message = None, as_json: AsJson = False) -> None:
    """Remove a column that nothing uses."""
    print_edit(open_workspace(ctx).columns.remove(suite, name, message=message), as_json)


@app.command("list")
def list_(ctx: typer.Context, suite: SuiteName, at: At = None, as_json: AsJson = False) -> None:
    """List a suite's columns."""
    print_list(open_workspace(ctx).columns.list(suite, at=at), as_json, "column add")


def _one_type(positional: str | None, flag: str | None) -> str | None:
    if positional and flag and positional != flag:
        raise Refused(f"Two types are given, {positional!r} and {flag!r}.", "Give one.")
    return positional or flag
