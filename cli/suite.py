"""The `evaltrail suite` commands."""

from dataclasses import asdict
from typing import Annotated

import typer

from evaltrail.cli.declarations import argument, command_group, option
from evaltrail.cli.listings import gate_rules, judge_lines, print_columns, print_parts
from evaltrail.cli.options import AsJson, At, DryRun, Message, NewNameArgument, SuiteName, open_workspace, parse_pairs
from evaltrail.cli.printing import print_edit, print_json, print_json_list, print_result, say, warn
from evaltrail.cli.settings import Unset, drop_none, drop_settings, merge_settings
from evaltrail.cli.tables import print_table
from evaltrail.domain.suite.model import SECTIONS
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.wording import counted
from evaltrail.engine import GateSpec, JudgeSpec, OutputSpec, Refused, SuiteView
from evaltrail.engine.frontend import output_in_words, rebase_spec
from evaltrail.presentation.parse_input import parse_objectives, parse_param

app = command_group()


@app.command()
def create(
    ctx: typer.Context,
    suite: Annotated[str, argument("SUITE", "The new suite's name.")],
    message: Message = None,
    as_json: AsJson = False,
) -> None:
    """Create an empty suite."""
    print_edit(open_workspace(ctx).suites.create(suite, message=message), as_json)


@app.command("list")
def list_(
    ctx: typer.Context,
    archived: Annotated[bool, option("--archived --all", "List archived suites too.")] = False,
    at: At = None,
    as_json: AsJson = False,
) -> None:
    """List the project's suites."""
    every = open_workspace(ctx).suites.list(archived=True, at=at)
    suites = [each for each in every if archived or not each.archived]
    if as_json:
        print_json_list(map(_as_json, suites))
        return
    rows = (
        [
            _title(each),
            f"{each.case_count:,}",
            ", ".join(target.name for target in each.targets),
            ", ".join(evaluator.name for evaluator in each.evaluators),
        ]
        for each in suites
    )
    empty = (
        "Every suite is archived. --archived lists them."
        if every
        else "There are no suites yet. Try `evaltrail init`, `evaltrail demo` or `evaltrail apply FILE`."
    )
    print_table(["Suite", "Cases", "Targets", "Evaluators"], rows, right=[1], empty=empty)


@app.command()
def show(ctx: typer.Context, suite: SuiteName, at: At = None, as_json: AsJson = False) -> None:
    """Show a suite's columns, sources, connections, targets, evaluators, default judge, gate and output."""
    workspace = open_workspace(ctx)
    print_suite(workspace.suites.get(suite, at=at, texts=at is not None), as_json)
    if not as_json and workspace.cases.has_checks(suite, at=at):
        say("\nCases have checks of their own, which `evaltrail case list` shows.")
    if at is None and (found := workspace.suites.file_status(suite)):
        warn(found.warnings())


def print_suite(found: SuiteView, as_json: bool) -> None:
    if as_json:
        print_json(_as_json(found))
        return
    say(f"{_title(found)}: {counted(found.case_count, 'case')}", "bold")
    for section in SECTIONS:
        if parts := getattr(found, section):
            say(f"\n{section.capitalize()}", "bold cyan")
            (print_columns if section == "columns" else print_parts)(parts, indent=2)
    if lines := judge_lines(found.judge):
        say("\nDefault judge", "bold cyan")
        say("\n".join(lines), indent=2)
    say("\nGate", "bold cyan")
    say("\n".join(gate_rules(found.gate)), indent=2)
    if place := output_in_words(found.output):
        say("\nOutput", "bold cyan")
        say(place, indent=2)


@app.command()
def rename(
    ctx: typer.Context, suite: SuiteName, new_name: NewNameArgument, message: Message = None, as_json: AsJson = False
) -> None:
    """Rename a suite. Its history and runs stay with it."""
    print_edit(open_workspace(ctx).suites.rename(suite, new_name, message=message), as_json)


@app.command()
def archive(ctx: typer.Context, suite: SuiteName, message: Message = None, as_json: AsJson = False) -> None:
    """Hide a suite and make it read-only. Nothing is deleted."""
    print_edit(open_workspace(ctx).suites.archive(suite, message=message), as_json)


@app.command()
def restore(ctx: typer.Context, suite: SuiteName, message: Message = None, as_json: AsJson = False) -> None:
    """Restore an archived suite."""
    print_edit(open_workspace(ctx).suites.restore(suite, message=message), as_json)


@app.command()
def status(ctx: typer.Context, suite: SuiteName, as_json: AsJson = False) -> None:
    """Say whether a suite's file has changes that aren't applied, or lacks edits that the suite has."""
    if (found := open_workspace(ctx).suites.file_status(suite)) is None:
        print_result({"suite": suite, "file": None}, f"{suite} is not kept in a suite file.", as_json)
    else:
        print_result(found.as_json(), "\n".join(found.warnings()) or f"{suite} and {found.file} agree.", as_json)


@app.command()
def save(
    ctx: typer.Context, suite: SuiteName, dry_run: DryRun = False, message: Message = None, as_json: AsJson = False
) -> None:
    """Write the edits made in the TUI or CLI into the suite's file, keeping its comments, order and style.

    A change of the file that isn't applied yet is never overwritten. A dry run prints the diff.
    """
    saved = open_workspace(ctx).suites.save(suite, dry_run=dry_run, message=message)
    warn(saved.warnings)
    for line in saved.diff.split("\n") if saved.diff and not as_json else ():
        say(line, {"+": "green", "-": "red", "@": "cyan"}.get(line[:1], ""))
    print_result(asdict(saved), f"{saved.suite}: {saved.sentence(dry_run=dry_run)}", as_json)


@app.command()
def detach(ctx: typer.Context, suite: SuiteName, message: Message = None, as_json: AsJson = False) -> None:
    """Make a suite forget its file, such as one that you deleted. Its settings and cases stay."""
    print_edit(open_workspace(ctx).suites.detach(suite, message=message), as_json)


@app.command()
def export(
    ctx: typer.Context,
    suite: SuiteName,
    file: Annotated[str, option("-o --output FILE", "The .yaml, .yml or .json file to write.")],
    at: At = None,
    as_json: AsJson = False,
) -> None:
    """Write a suite as a suite file. Cases that come from a source are left out."""
    open_workspace(ctx).suites.export(suite, file, at=at)
    print_result({"suite": suite, "file": file}, f"{suite}: written to {file}.", as_json)


@app.command()
def schema(
    ctx: typer.Context,
    file: Annotated[str | None, option("-o --output FILE", "Write to this file instead of stdout.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print the JSON Schema of suite files, which editors use for completion and validation."""
    from evaltrail.engine.frontend import suite_schema, write_schema

    if file is None:
        print_json(suite_schema())
        return
    write_schema(open_workspace(ctx).folder / file)
    print_result({"file": file}, f"The schema is written to {file}.", as_json)


@app.command()
def gate(
    ctx: typer.Context,
    suite: SuiteName,
    min_pass_rate: Annotated[
        float | None, option("--min-pass-rate RATE", "The share of cases that must pass, from 0 to 1.")
    ] = None,
    metrics: Annotated[
        list[str] | None,
        option("--metric THRESHOLD", "A bound such as 'close.similarity>=0.85' or 'pass_hat_k.3>=0.5'. Repeatable."),
    ] = None,
    unset: Unset = None,
    at: At = None,
    message: Message = None,
    as_json: AsJson = False,
) -> None:
    """Show or change the conditions that a run must meet to exit with 0.

    Settings that you don't give stay as they are. --unset takes min_pass_rate, metrics or one metric's name.
    """
    workspace = open_workspace(ctx)
    opened = workspace.history.latest() or None
    old = workspace.suites.get(suite, at=opened if at is None else at).gate
    if min_pass_rate is not None or metrics or unset:
        _refuse_past(at)
        new = merge_settings(
            drop_settings(old.model_dump(), unset), min_pass_rate=min_pass_rate, metrics=parse_objectives(metrics)
        )
        print_edit(workspace.suites.set_gate(suite, GateSpec.parse(new), opened=opened, message=message), as_json)
    else:
        print_result(old.model_dump(), "\n".join(gate_rules(old)), as_json)


@app.command()
def judge(
    ctx: typer.Context,
    suite: SuiteName,
    connection: Annotated[
        str | None, option("--connection NAME", "The connection to ask. Default: OpenAI.", completes="connection")
    ] = None,
    model: Annotated[str | None, option("--model MODEL", "The model to ask.")] = None,
    params: Annotated[
        list[str] | None, option("--param KEY=VALUE", "A field of each request, such as temperature=0. Repeatable.")
    ] = None,
    unset: Unset = None,
    off: Annotated[bool, option("--off", "Remove the default judge.")] = False,
    at: At = None,
    message: Message = None,
    as_json: AsJson = False,
) -> None:
    """Show or change the default model of the evaluators and checks that ask a chat model.

    Settings that you don't give stay as they are. --unset takes connection, model, params or one param's name.
    """
    workspace = open_workspace(ctx)
    opened = workspace.history.latest() or None
    old = workspace.suites.get(suite, at=opened if at is None else at).judge
    typed = {key: parse_param(text) for key, text in parse_pairs(params, "--param").items()}
    changes = drop_none(connection=connection, model=model, params=typed or None)
    if off and (changes or unset):
        raise Refused("--off takes no other setting.", "Give one or the other.")
    if off or changes or unset:
        _refuse_past(at)
        new = JudgeSpec.parse({} if off else merge_settings(drop_settings(old.model_dump(), unset), **changes))
        print_edit(workspace.suites.set_judge(suite, new, opened=opened, message=message), as_json)
    else:
        print_result(old.model_dump(), "\n".join(judge_lines(old)) or f"{suite} has no default judge.", as_json)


@app.command()
def output(
    ctx: typer.Context,
    suite: SuiteName,
    path: Annotated[str | None, option("--path FILE", "A .csv, .tsv, .jsonl or .xlsx file.")] = None,
    database: Annotated[str | None, option("--database FILE", "A SQLite file.")] = None,
    database_env: Annotated[
        str | None, option("--database-env VARIABLE", "The variable that holds a SQLAlchemy URL.")
    ] = None,
    table: Annotated[str | None, option("--table NAME", "The table, or a workbook's sheet.")] = None,
    off: Annotated[bool, option("--off", "Stop adding trials to any output.")] = False,
    at: At = None,
    message: Message = None,
    as_json: AsJson = False,
) -> None:
    """Show or change the file or table that each run's trials are added to.

    A new file or database replaces the old one. --table alone changes only the table.
    """
    workspace = open_workspace(ctx)
    opened = workspace.history.latest() or None
    old = workspace.suites.get(suite, at=opened if at is None else at).output
    changes = drop_none(path=path, database=database, database_env=database_env, table=table)
    if off and changes:
        raise Refused("--off takes no file or table.", "Give one or the other.")
    if off or changes:
        _refuse_past(at)
        typed = rebase_spec(OutputSpec.parse(changes), workspace.folder, workspace.root)
        new = old.changed(table=table) if changes.keys() == {"table"} else typed
        print_edit(workspace.suites.set_output(suite, new, opened=opened, message=message), as_json)
    else:
        print_result(old.model_dump(), output_in_words(old) or f"{suite} has no output.", as_json)


def _refuse_past(at: str | None) -> None:
    if at is not None:
        raise Refused("The past can't be changed.", "Leave --at out, or take an edit back with `evaltrail undo`.")


def _title(suite: SuiteView) -> str:
    return f"{suite.name} (archived)" if suite.archived else suite.name


def _as_json(suite: SuiteView) -> Json:
    parts = {section: [part.model_dump() for part in getattr(suite, section)] for section in SECTIONS}
    facts = {"name": suite.name, "id": suite.id, "archived": suite.archived, "cases": suite.case_count}
    own = {"gate": suite.gate.model_dump(), "output": suite.output.written() or None}
    return facts | parts | own | {"judge": suite.judge.written() or None}
