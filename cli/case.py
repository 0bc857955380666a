"""The `evaltrail case` commands."""

import sys
from dataclasses import asdict
from itertools import islice
from typing import Annotated

import typer

from evaltrail.cli import case_history
from evaltrail.cli.declarations import argument, command_group, limit_option, option
from evaltrail.cli.options import (
    AsJson,
    At,
    DryRun,
    Message,
    Name,
    NewName,
    SuiteName,
    Where,
    open_workspace,
    parse_pairs,
)
from evaltrail.cli.printing import note, note_edit, print_edit, print_json, print_json_list, say
from evaltrail.cli.reading import (
    ChecksColumn,
    Delimiter,
    Encoding,
    Header,
    ImportedColumns,
    Key,
    Query,
    Rows,
    RowsSample,
    RowsSeed,
    RowsWhere,
    Sheet,
    print_preview,
)
from evaltrail.cli.source_shorthand import parse_column_mappings
from evaltrail.cli.tables import print_fields, print_table
from evaltrail.domain.errors import Refused, unknown, within
from evaltrail.domain.text.jsontext import Json, same
from evaltrail.domain.values.typed import as_text, quoted
from evaltrail.engine import CaseView, Layout, Workspace
from evaltrail.engine.frontend import checks_in_brief, named_checks, parse_check_option, rebase_checks
from evaltrail.presentation.literal import literal

app = command_group()

_TERMINAL_LIMIT = 100

Names = Annotated[list[str], argument("NAME", "The cases' names.", completes="part")]
Values = Annotated[list[str] | None, option("--value COLUMN=VALUE", "Set a column (a list as JSON). Repeatable.")]
_CHECK = "Add a check, such as 'keywords: [30 days]' or 'judge=It is polite.'. Repeatable."
Checks = Annotated[list[str] | None, option("--check CHECK", _CHECK, completes="evaluator kind")]


@app.command()
def add(
    ctx: typer.Context,
    suite: SuiteName,
    name: Annotated[str | None, argument("NAME", "The case's name. Default: made from its values.")] = None,
    values: Values = None,
    checks: Checks = None,
    must_pass: Annotated[bool, option("--must-pass", "Fail the gate unless this case passes.")] = False,
    message: Message = None,
    as_json: AsJson = False,
) -> None:
    """Add a case. If the suite has no columns yet, they are created from this case's values."""
    if name is None and not values:
        raise Refused("The case has neither a name nor a value.", "Give it values with --value COLUMN=VALUE.")
    entered = parse_pairs(values, "--value", "COLUMN=VALUE")
    workspace = open_workspace(ctx)
    typed = _parse_checks(workspace, checks)
    print_edit(workspace.cases.add(suite, name, entered, must_pass=must_pass, checks=typed, message=message), as_json)


@app.command()
def edit(
    ctx: typer.Context,
    suite: SuiteName,
    name: Name,
    values: Values = None,
    unset: Annotated[list[str] | None, option("--unset COLUMN", "Clear this column. Repeatable.")] = None,
    checks: Checks = None,
    removed: Annotated[
        list[str] | None,
        option("--remove-check NAME", "Remove the check that `case show` calls this. Repeatable.", completes="check"),
    ] = None,
    clear_checks: Annotated[bool, option("--clear-checks", "Remove all checks, before --check adds any.")] = False,
    new_name: NewName = None,
    must_pass: Annotated[
        bool | None, option("--must-pass/--no-must-pass", "Whether the gate fails unless this case passes.")
    ] = None,
    message: Message = None,
    as_json: AsJson = False,
) -> None:
    """Change a case. Values and checks that you don't give stay as they are."""
    changes = dict.fromkeys(unset or ()) | parse_pairs(values, "--value", "COLUMN=VALUE")
    workspace = open_workspace(ctx)
    cases, kept, opened = workspace.cases, None, None
    if checks or removed or clear_checks:
        opened = workspace.history.latest() or None
        old = cases.get(suite, name, at=opened).checks
        by_name = dict(zip(named_checks(old), old, strict=True))
        for each in (each for each in removed or () if each not in by_name):
            raise unknown("check", each, by_name)
        kept = [check for own, check in by_name.items() if not clear_checks and own not in (removed or ())]
        kept += [new for new in _parse_checks(workspace, checks) if not any(same(new, check) for check in kept)]
    done = cases.edit(
        suite, name, changes, new_name=new_name, must_pass=must_pass, checks=kept, opened=opened, message=message
    )
    print_edit(done, as_json)


def _parse_checks(workspace: Workspace, texts: list[str] | None) -> list[Json]:
    checks = []
    for text in texts or ():
        with within(f"--check {quoted(text)}"):
            checks += parse_check_option(text)
    return rebase_checks(checks, workspace.folder, workspace.root)


@app.command()
def remove(
    ctx: typer.Context, suite: SuiteName, names: Names, message: Message = None, as_json: AsJson = False
) -> None:
    """Remove cases from a suite. If one can't be removed, none is. Earlier runs keep their results."""
    print_edit(open_workspace(ctx).cases.remove(suite, *names, message=message), as_json)


@app.command()
def duplicate(
    ctx: typer.Context, suite: SuiteName, names: Names, message: Message = None, as_json: AsJson = False
) -> None:
    """Copy cases. A copy is named after its original, and is editable even if the original comes from a source."""
    print_edit(open_workspace(ctx).cases.duplicate(suite, *names, message=message), as_json)


@app.command("suggest-name")
def suggest_name(
    ctx: typer.Context,
    suite: SuiteName,
    name: Name,
    connection: Annotated[
        str | None,
        option(
            "--connection NAME",
            "The connection to call. Default: the suite's first with a chat model.",
            completes="connection",
        ),
    ] = None,
    model: Annotated[str | None, option("--model MODEL", "The model to ask. Default: the suite's.")] = None,
    from_content: Annotated[bool, option("--from-content", "Derive the name without a model.")] = False,
    apply: Annotated[bool, option("--apply", "Also rename the case.")] = False,
    message: Message = None,
    as_json: AsJson = False,
) -> None:
    """Ask a model for a descriptive case name. Without a connection, the name is derived from the case's values."""
    workspace = open_workspace(ctx)
    cases, opened = workspace.cases, workspace.history.latest() or None
    found = cases.suggest_name(suite, name, connection=connection, model=model, from_content=from_content)
    renamed = cases.edit(suite, name, new_name=found.name, opened=opened, message=message) if apply else None
    if as_json:
        print_json(found.as_json() | {"edit": asdict(renamed) if renamed else None})
        return
    say(found.name)
    note(found.how, "dim")
    if renamed:
        note_edit(renamed)


@app.command("list")
def list_(
    ctx: typer.Context,
    suite: SuiteName,
    search: Annotated[str, option("--search TEXT", "List only cases that contain this text.")] = "",
    where: Where = None,
    history: case_history.History = None,
    target: case_history.Target = None,
    limit: Annotated[
        int | None, limit_option(f"List the first N; 0 is all. Default: {_TERMINAL_LIMIT} on a terminal, else all.")
    ] = None,
    at: At = None,
    as_json: AsJson = False,
) -> None:
    """List a suite's cases in the order in which they were added."""
    workspace = open_workspace(ctx)
    revision = at if at is not None else workspace.history.latest() or None
    if limit is None and not as_json and sys.stdout.isatty():
        limit = _TERMINAL_LIMIT
    if history is not None:
        case_history.list_by_history(
            workspace,
            suite,
            history,
            target=target,
            text=search,
            where=where or (),
            at=revision,
            limit=limit,
            as_json=as_json,
        )
        return
    if target is not None:
        raise Refused("--target chooses whose outcomes --history looks at.", "Add --history, or leave --target out.")
    cases = islice(workspace.cases.list(suite, text=search, where=where or (), at=revision), limit or None)
    if as_json:
        print_json_list(case.as_json() for case in cases)
        return
    columns = workspace.columns.list(suite, at=revision)
    # Searching a large suite for checks takes far longer than listing a few of its cases.
    listed = list(cases) if limit else None
    has_checks = workspace.cases.has_checks(suite, at=revision) if listed is None else any(one.checks for one in listed)

    def row(case: CaseView) -> list[str]:
        cells = [case.name, *(as_text(case.values.get(column.name)) for column in columns)]
        return [*cells, checks_in_brief(case.checks)] if has_checks else cells

    print_table(
        ["Case", *(column.name for column in columns), *(["Checks"] if has_checks else [])],
        map(row, listed or cases),
        right=[place for place, column in enumerate(columns, 1) if column.type in ("integer", "float")],
        empty=_no_cases(search, where),
    )
    if limit and (count := workspace.cases.count(suite, text=search, where=where or (), at=revision)) > limit:
        note(f"The first {limit:,} of {count:,} cases. --limit 0 lists all.", "dim")


def _no_cases(search: str, where: list[str] | None) -> str:
    wanted = [*([f"holds {search!r}"] if search else []), *(f"has {each}" for each in where or ())]
    return f"No case {' and '.join(wanted)}." if wanted else "There are none yet. Try `evaltrail case add` or `import`."


@app.command()
def show(ctx: typer.Context, suite: SuiteName, name: Name, at: At = None, as_json: AsJson = False) -> None:
    """Show all of a case's values and checks, its outcomes over the latest runs, and its line in a source's file."""
    workspace = open_workspace(ctx)
    case = workspace.cases.get(suite, name, at=at)
    # Today's file can't say where a row was in the past.
    location = workspace.sources.locate(suite, case.name) if case.source and at is None else None
    histories = workspace.trends.histories(suite, [case.id], at=at)[case.id]
    if as_json:
        own = case.as_json() | {"location": location.as_json() if location else None}
        print_json(own | case_history.history_json(histories))
        return
    title = literal(case.name, "bold")
    marks = ["must pass"] if case.must_pass else []
    if case.source:
        marks.append(f"from the source {case.source}" + (f", {location}" if location else ""))
    if marks:
        title.append_text(literal(f" ({', '.join(marks)})", "not bold"))
    say(title)
    if location and location.file and location.note:
        note(location.note, "dim")
    for column, value in case.values.items():
        say(f"\n{column}", "cyan")
        say(as_text(value, indent=2), indent=2)
    if case.checks:
        say("\nChecks", "bold")
        print_fields(named_checks(case.checks).items(), indent=2)
    case_history.print_history(histories)


app.command()(case_history.explain)


@app.command("import")
def import_(
    ctx: typer.Context,
    suite: SuiteName,
    file: Annotated[str, argument("FILE", "A table with a case in each row, or its URL.")],
    key: Key = None,
    checks: ChecksColumn = None,
    rows: Rows = None,
    sheet: Sheet = None,
    header: Header = None,
    delimiter: Delimiter = None,
    encoding: Encoding = None,
    query: Query = None,
    columns: ImportedColumns = None,
    where: RowsWhere = None,
    sample: RowsSample = None,
    seed: RowsSeed = None,
    dry_run: DryRun = False,
    message: Message = None,
    as_json: AsJson = False,
) -> None:
    """Import a file's rows as cases, creating the suite and columns as needed. One bad row rejects the file.

    --dry-run shows the columns, their types and the first rows. With --query, FILE is a SQLite database.
    """
    cases = open_workspace(ctx).cases
    layout = Layout(key=key, rows=rows, sheet=sheet, header=header, delimiter=delimiter, encoding=encoding, query=query)
    layout |= Layout(
        checks=checks, columns=parse_column_mappings(columns) or None, where=where, sample=sample, seed=seed
    )
    if dry_run:
        print_preview(cases.preview_import(suite, file, **layout), as_json)
    else:
        print_edit(cases.import_file(suite, file, message=message, **layout), as_json)
