"""Checks a suite's output before a run, and adds the run's trials to it afterwards."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from evaltrail.domain.errors import EvaltrailError, Refused, Unfinished
from evaltrail.domain.events.runs import RunOutputTried
from evaltrail.domain.suite.model import Suite
from evaltrail.domain.suite.table_files import tables_of
from evaltrail.domain.text.jsontext import valid_text
from evaltrail.engine.editing.editor import editing
from evaltrail.engine.editing.output_setting import SHEET, output_in_words
from evaltrail.engine.editing.to_spec import output_to_spec
from evaltrail.engine.export.outputs.delimited import DelimitedFile
from evaltrail.engine.export.outputs.jsonl import JsonLinesFile
from evaltrail.engine.export.reports.report import open_report
from evaltrail.engine.export.reports.rows import Rows, known_names
from evaltrail.engine.project.file_access import atomic_write
from evaltrail.engine.project.project import Project, locking_folder
from evaltrail.engine.project.run_refs import RunRef, find_run
from evaltrail.engine.project.specs import OutputSpec
from evaltrail.eventstore import operation_kinds
from evaltrail.eventstore.queries import suites

if TYPE_CHECKING:
    from evaltrail.engine.export.outputs.workbook import WorkbookFile


def check_output(project: Project, suite: Suite) -> None:
    """Raise Refused if trials could not be added to the suite's output. Nothing is written."""
    try:
        if suite.output:
            _add(project, suite, rows=None)
    except EvaltrailError as error:
        place = output_in_words(output_to_spec(suite))
        raise Refused(f"Trials can't be added to {place}. {error.message}", error.hint) from None


def add_to_output(project: Project, run: str, suite: Suite) -> tuple[RunOutputTried, bool]:
    """Add a run's trials to the suite's output. Return (an event recording success or failure, True if added)."""
    place = output_in_words(output_to_spec(suite))
    try:
        with open_report(project, run) as report:
            return RunOutputTried(run, place), _add(project, suite, Rows(report))
    except EvaltrailError as error:
        return RunOutputTried(run, place, valid_text(str(error))), False


def retry_output(project: Project, run: RunRef, message: str | None) -> bool:
    record = find_run(project.log, run)
    number, suite = record.started.number, suites.existing(project.log, record.started.suite)
    if record.copied:
        hint = "`evaltrail run export` writes it."
        raise Refused(f"Run {number} was imported, so it is added to no output.", hint, tui_hint="x exports it.")
    if not suite.output:
        hint = "Give it one with `evaltrail suite output`."
        raise Refused(f"The suite {suite.name!r} has no output.", hint, tui_hint="Give it one in Setup.")
    if not record.is_completed:
        hint = "Only a complete run is added. `evaltrail run export` writes what this one has."
        tui_hint = "Only a complete run is added. x exports what this one has."
        raise Refused(f"Run {number} is not complete.", hint, tui_hint=tui_hint)
    tried, added = add_to_output(project, record.started.stream, suite)
    if added or tried != record.output:
        with editing(project, operation_kinds.RUN_OUTPUT, message) as editor:
            editor.append([tried])
    if tried.error:
        raise Unfinished(f"Run {number}'s trials were not added to {tried.place}. {tried.error}")
    return added


def _add(project: Project, suite: Suite, rows: Rows | None) -> bool:
    """Add a run's rows to the suite's output, unless it has them. If `rows` is None, just check that it is writable."""
    output = output_to_spec(suite)
    names = [column.name for column in rows.columns] if rows else known_names(suite)
    if output.database_env and output.table:
        from evaltrail.engine.export.outputs import server

        return server.add(project, output.database_env, output.table, names, rows)
    try:
        file = _writable_path(project, suite, output.path or output.database or "")
        if output.database and output.table:
            from evaltrail.engine.export.outputs import sqlite

            return sqlite.add(file, output.table, names, rows)
        if not rows:
            _open_file(file, output)
            return False
        # The folder is locked, since the file itself is replaced.
        with locking_folder(file.parent):
            if rows.report.run.id in (old := _open_file(file, output)).runs:
                return False
            with atomic_write(file) as draft:
                old.write(rows, draft)
        return True
    except OSError as error:
        raise Unfinished(f"{error.strerror or error}.") from None


def _writable_path(project: Project, suite: Suite, path: str) -> Path:
    def resolve(path: str) -> Path:
        return Path(os.path.realpath(project.root / os.path.expanduser(path)))

    file, hint = resolve(path), "Choose another file."
    tables = [table for each in suite.sources for table in tables_of(each)]
    if any(table.get("path") and resolve(table["path"]) == file for table in tables):
        raise Refused("The suite reads its cases from that file.", hint)
    if file.is_relative_to(project.file.parent.resolve()):
        raise Refused("It is in the folder of the project's log.", hint)
    if not file.parent.is_dir():
        raise Refused(f"There is no folder {file.parent}.", "Create it.")
    if file.exists() and not file.is_file():
        raise Refused("It is not a file.", hint)
    if not os.access(file.parent, os.W_OK) or (file.exists() and not os.access(file, os.W_OK)):
        raise Refused("It, or its folder, is read-only.", hint)
    return file


def _open_file(file: Path, output: OutputSpec) -> "WorkbookFile | JsonLinesFile | DelimitedFile":
    """Return an appender for the output file's format. Raise Refused if the file exists and can't take more rows."""
    match Path(output.path or "").suffix.lower():  # `file` may be the target of a symlink, with another extension
        case ".xlsx":
            from evaltrail.engine.export.outputs.workbook import WorkbookFile

            return WorkbookFile(file, output.table or SHEET)
        case ".jsonl":
            return JsonLinesFile(file)
    return DelimitedFile(file)
