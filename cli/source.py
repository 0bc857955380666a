"""The `evaltrail source` commands."""

from typing import Annotated, Any

import typer

from evaltrail.cli.declarations import argument, command_group, option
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
    open_workspace,
    parse_pairs,
)
from evaltrail.cli.printing import print_edit
from evaltrail.cli.reading import (
    ChecksColumn,
    Delimiter,
    Encoding,
    Header,
    Key,
    Query,
    Rows,
    RowsSample,
    RowsSeed,
    RowsWhere,
    Sheet,
    print_preview,
)
from evaltrail.cli.settings import Unset, drop_none, drop_settings, read_part
from evaltrail.cli.source_shorthand import parse_column_mappings, parse_link_setting
from evaltrail.domain.errors import unknown, within
from evaltrail.engine import LinkSpec, SourceSpec, Workspace
from evaltrail.engine.frontend import FILE_SETTINGS, LOCATION_SETTINGS, rebase_path

app = command_group()

File = Annotated[str | None, option("--path FILE", "A file, or a URL such as s3://bucket/cases.csv.")]
Database = Annotated[str | None, option("--database FILE", "The SQLite file that --query reads.")]
DatabaseEnv = Annotated[str | None, option("--database-env VAR", "The variable that holds a SQLAlchemy URL.")]
_LINK = "Link a table: items.path=items.csv, items.key=sku, items.on=id=order_id, items.many=true. Repeatable."
_COLUMN = "Fill a column from object, field:NAME, field:PATH, link:NAME, link:NAME.FIELD or value:VALUE. Repeatable."
Promptfoo = Annotated[bool, option("--promptfoo", "Read the rows as promptfoo's tests, with their assertions.")]
RunCode = Annotated[bool, option("--run-code", "Let the rows' checks run Python or JavaScript that they give.")]
Links = Annotated[list[str] | None, option("--link NAME.SETTING=VALUE", _LINK)]
Columns = Annotated[list[str] | None, option("--column COLUMN=FEED", _COLUMN)]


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
    checks: ChecksColumn = None,
    promptfoo: Promptfoo = False,
    run_code: RunCode = False,
    rows: Rows = None,
    sheet: Sheet = None,
    header: Header = None,
    delimiter: Delimiter = None,
    encoding: Encoding = None,
    links: Links = None,
    columns: Columns = None,
    where: RowsWhere = None,
    sample: RowsSample = None,
    seed: RowsSeed = None,
    dry_run: DryRun = False,
    message: Message = None,
    as_json: AsJson = False,
) -> None:
    """Add a file or a query whose rows become cases, and sync it.

    Without --column, each field fills the column of the same name. Missing columns are created.
    """
    workspace = open_workspace(ctx)
    spec = _build_spec(workspace, {"name": name}, ctx.params)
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
    checks: ChecksColumn = None,
    promptfoo: Promptfoo = False,
    run_code: RunCode = False,
    rows: Rows = None,
    sheet: Sheet = None,
    header: Header = None,
    delimiter: Delimiter = None,
    encoding: Encoding = None,
    links: Links = None,
    columns: Columns = None,
    where: RowsWhere = None,
    sample: RowsSample = None,
    seed: RowsSeed = None,
    unset: Unset = None,
    new_name: NewName = None,
    dry_run: DryRun = False,
    message: Message = None,
    as_json: AsJson = False,
) -> None:
    """Change a source, and sync it. Settings that you don't give stay as they are.

    --where replaces all of its conditions. --unset takes a name such as key, where, sample, links.NAME or columns.NAME.
    """
    workspace = open_workspace(ctx)
    old, opened = read_part(workspace, workspace.sources, suite, name)
    unmapped = [each for each in unset or () if each.startswith("columns.")]
    other_unset = [each for each in unset or () if each not in unmapped]
    other_unset += ["seed"] if "sample" in other_unset else []
    settings = drop_settings(old.model_dump(), other_unset) | drop_none(name=new_name)
    if old.columns is None and (columns or unmapped):
        # The other columns must still be filled, so their implicit mappings are made explicit.
        # New conditions are left out, since they may name one of the new columns.
        whole = _build_spec(workspace, settings, ctx.params | {"columns": None})
        implicit = workspace.sources.feeds(suite, whole.changed(where=old.where if "where" in settings else []))
        settings["columns"] = {column: feed.written() for column, feed in implicit.items()}
    spec = _build_spec(workspace, drop_settings(settings, unmapped), ctx.params)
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
    """Read sources again, and record the cases that changed."""
    print_edit(open_workspace(ctx).sources.sync(suite, *names or (), dry_run=dry_run, message=message), as_json)


def _build_spec(workspace: Workspace, settings: dict[str, Any], options: dict[str, Any]) -> SourceSpec:
    """Build a source's spec by applying the command line's `options` to the source's existing `settings`."""
    table = drop_none(
        **{name: options[name] for name in (*LOCATION_SETTINGS, "query", "key", "checks", *FILE_SETTINGS)}
    )
    settings = _merge_table_settings(workspace, settings, table)
    by_link: dict[str, dict[str, Any]] = {}
    for place, text in parse_pairs(options["links"], "--link", "NAME.SETTING=VALUE").items():
        link, _, setting = place.rpartition(".") if "." in place else (place, "", "path")
        with within(f"--link {place}"):
            if setting not in LinkSpec.model_fields:
                raise unknown("setting", setting, LinkSpec.model_fields)
            by_link.setdefault(link, {})[setting] = parse_link_setting(setting, text)
    old = settings.get("links", {})
    settings["links"] = old | {
        link: _merge_table_settings(workspace, old.get(link, {}), new) for link, new in by_link.items()
    }
    for column, feed in parse_column_mappings(options["columns"], settings["links"]).items():
        settings["columns"] = (settings.get("columns") or {}) | {column: feed.written()}
    if options["promptfoo"]:
        settings["promptfoo"] = settings.get("promptfoo") or {}
    if options["run_code"]:
        settings["run_code"] = True
    selection = drop_none(where=options["where"] or None, sample=options["sample"], seed=options["seed"])
    return SourceSpec.parse(settings | selection)


def _merge_table_settings(workspace: Workspace, old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """Merge a source's or link's `new` settings over `old`, dropping old ones that don't fit a new file or database."""
    files = {
        name: rebase_path(new[name], workspace.folder, workspace.root) for name in ("path", "database") if new.get(name)
    }
    stale: list[str] = []
    if new.keys() & LOCATION_SETTINGS:
        stale = [*LOCATION_SETTINGS, *(["query"] if "path" in new else FILE_SETTINGS)]
    return {name: value for name, value in old.items() if name not in stale} | new | files
