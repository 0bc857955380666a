"""`evaltrail source`."""

from typing import Annotated, Any

import typer

from evaltrail.cli.listings import print_list
from evaltrail.cli.options import (
    AsJson,
    At,
    DryRun,
    Message,
    Name,
    NameToAdd,
    NewName,
    SuiteName,
    argument,
    noun,
    open_workspace,
    option,
    pairs,
)
from evaltrail.cli.printing import print_edit
from evaltrail.cli.reading import Delimiter, Encoding, Header, Key, Query, Rows, Sheet, print_preview
from evaltrail.cli.settings import Unset, given, opened_part, without
from evaltrail.cli.source_shorthand import parse_column_mapping, parse_link_setting
from evaltrail.domain.errors import unknown, within
from evaltrail.engine import LinkSpec, SourceSpec, Workspace
from evaltrail.engine.frontend import FILE_SETTINGS, LOCATION_SETTINGS, rebase_path

app = noun()

File = Annotated[str | None, option("--path FILE", "A file, or a URL such as s3://bucket/cases.csv.")]
Database = Annotated[str | None, option("--database FILE", "The SQLite file that --query reads.")]
DatabaseEnv = Annotated[
    str | None, option("--database-env VAR", "The variable that holds the SQLAlchemy URL that --query reads.")
]
Links = Annotated[
    list[str] | None,
    option(
        "--link NAME.SETTING=VALUE",
        "Link a table: items.path=items.csv, items.key=sku, items.on=id=order_id, items.many=true. Repeatable.",
    ),
]
Columns = Annotated[
    list[str] | None,
    option(
        "--column COLUMN=FEED",
        "Fill a column from object, field:NAME, link:NAME, link:NAME.FIELD or value:VALUE. Repeatable.",
    ),
]


@app.command()
def add(
    ctx: typer.Context,
    suite: SuiteName,
    name: NameToAdd,
    path: File = None,
    database: Database = None,
    database_env: DatabaseEnv = None,
    query: Query = None,
    key: Key = None,
    rows: Rows = None,
    sheet: Sheet = None,
    header: Header = None,
    delimiter: Delimiter = None,
    encoding: Encoding = None,
    links: Links = None,
    columns: Columns = None,
    dry_run: DryRun = False,
    message: Message = None,
    as_json: AsJson = False,
) -> None:
    """Add a file or a query whose rows become cases, and sync it.

    Without --column, each field fills the column of its name. Missing columns are created.
    """
    workspace = open_workspace(ctx)
    spec = _changed(workspace, {"name": name}, ctx.params, links, columns)
    if dry_run:
        print_preview(workspace.sources.preview_add(suite, spec), as_json)
    else:
        print_edit(workspace.sources.add(suite, spec, message=message), as_json)


@app.command()
def edit(
    ctx: typer.Context,
    suite: SuiteName,
    name: Name,
    path: File = None,
    database: Database = None,
    database_env: DatabaseEnv = None,
    query: Query = None,
    key: Key = None,
    rows: Rows = None,
    sheet: Sheet = None,
    header: Header = None,
    delimiter: Delimiter = None,
    encoding: Encoding = None,
    links: Links = None,
    columns: Columns = None,
    unset: Unset = None,
    new_name: NewName = None,
    dry_run: DryRun = False,
    message: Message = None,
    as_json: AsJson = False,
) -> None:
    """Change a source, and sync it. Only what is given changes.

    --unset takes a name such as key, links.NAME, columns.NAME or columns.
    """
    workspace = open_workspace(ctx)
    old, opened = opened_part(workspace, workspace.sources, suite, name)
    unfilled = [each for each in unset or () if each.startswith("columns.")]
    settings = without(old.model_dump(), [each for each in unset or () if each not in unfilled]) | given(name=new_name)
    if old.columns is None and (columns or unfilled):
        # The other columns must go on being filled, so what was implied is spelled out.
        unfed = _changed(workspace, settings, ctx.params, links, None)
        settings["columns"] = {each: feed.written() for each, feed in workspace.sources.feeds(suite, unfed).items()}
    spec = _changed(workspace, without(settings, unfilled), ctx.params, links, columns)
    if dry_run:
        print_preview(workspace.sources.preview(suite, spec, name=name), as_json)
    else:
        print_edit(workspace.sources.edit(suite, name, spec, opened=opened, message=message), as_json)


@app.command()
def remove(
    ctx: typer.Context,
    suite: SuiteName,
    name: Name,
    dry_run: DryRun = False,
    message: Message = None,
    as_json: AsJson = False,
) -> None:
    """Remove a source and its cases. Its columns stay, and earlier runs keep its cases."""
    print_edit(open_workspace(ctx).sources.remove(suite, name, dry_run=dry_run, message=message), as_json)


@app.command("list")
def list_(ctx: typer.Context, suite: SuiteName, at: At = None, as_json: AsJson = False) -> None:
    """List a suite's sources."""
    print_list(open_workspace(ctx).sources.list(suite, at=at), as_json, "source add")


@app.command()
def sync(
    ctx: typer.Context,
    suite: SuiteName,
    names: Annotated[list[str] | None, argument("NAME", "The sources to read. Default: all.", completes="part")] = None,
    dry_run: DryRun = False,
    message: Message = None,
    as_json: AsJson = False,
) -> None:
    """Read sources again. Only what changed is recorded."""
    print_edit(open_workspace(ctx).sources.sync(suite, *names or (), dry_run=dry_run, message=message), as_json)


def _changed(
    workspace: Workspace,
    settings: dict[str, Any],
    options: dict[str, Any],
    links: list[str] | None,
    columns: list[str] | None,
) -> SourceSpec:
    table = given(**{name: options[name] for name in (*LOCATION_SETTINGS, "query", "key", *FILE_SETTINGS)})
    settings = _laid_over(workspace, settings, table)
    by_link: dict[str, dict[str, Any]] = {}
    for place, text in pairs(links, "--link", "NAME.SETTING=VALUE").items():
        link, _, setting = place.rpartition(".") if "." in place else (place, "", "path")
        with within(f"--link {place}"):
            if setting not in LinkSpec.model_fields:
                raise unknown("setting", setting, LinkSpec.model_fields)
            by_link.setdefault(link, {})[setting] = parse_link_setting(setting, text)
    old = settings.get("links", {})
    settings["links"] = old | {link: _laid_over(workspace, old.get(link, {}), new) for link, new in by_link.items()}
    for column, text in pairs(columns, "--column", "COLUMN=FEED").items():
        with within(f"--column {column}"):
            settings["columns"] = (settings.get("columns") or {}) | {
                column: parse_column_mapping(text, settings["links"]).written()
            }
    return SourceSpec.parse(settings)


def _laid_over(workspace: Workspace, old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """A new place for the rows takes the old one's place, and what only fitted that goes with it."""
    files = {
        name: rebase_path(new[name], workspace.folder, workspace.root) for name in ("path", "database") if new.get(name)
    }
    stale = (
        (*LOCATION_SETTINGS, *(("query",) if "path" in new else FILE_SETTINGS))
        if new.keys() & LOCATION_SETTINGS
        else ()
    )
    return {name: value for name, value in old.items() if name not in stale} | new | files
