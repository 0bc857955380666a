"""Imports labels from a table. One bad row refuses the whole file."""

import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from evaltrail.domain.errors import Refused
from evaltrail.domain.events.reviews import Verdict
from evaltrail.domain.events.runs import RunStarted
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.wording import listed
from evaltrail.domain.values.typed import as_text, decode, quoted
from evaltrail.engine.analysis.reviews.labelling import TrialFinder, label_events, read_reason, read_verdict
from evaltrail.engine.analysis.reviews.views import LabelImport
from evaltrail.engine.editing.editor import Editor
from evaltrail.engine.project.chunking import chunks
from evaltrail.engine.project.project import Project
from evaltrail.engine.project.run_refs import RunRef, find_run
from evaltrail.engine.project.specs import TableSpec
from evaltrail.engine.results.cells import RUN_ID, cell_text, escape_formula, fold_name
from evaltrail.engine.sources.formats.reading import Reading, match_field
from evaltrail.engine.sources.formats.workbook import sheet_names, value_beside
from evaltrail.engine.sources.spool import Row
from evaltrail.engine.sources.table import LoadedTable
from evaltrail.eventstore import operation_kinds
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import runs, suites, trials

_OWN_RUN = "Import it into the run that it was exported from. Rescorings share that run's labels."


@dataclass(frozen=True)
class _Entry:
    line: int
    verdict: Verdict
    reason: str | None


def _cell(row: Row, field: str | None) -> str:
    return as_text(decode(row.fields.get(match_field(field, row.fields) or field))).strip() if field else ""


def import_labels(
    project: Project,
    file: str,
    run: RunRef | None,
    *,
    columns: tuple[str | None, str | None],
    settings: Mapping[str, Json],
    dry_run: bool,
    message: str | None,
) -> LabelImport:
    """Import labels from a table file. `columns` is (label column, reason column), where None means the usual name."""
    actor, of_workbook = project.actor, _run_of_workbook(project.here / file)
    if of_workbook and not settings.get("sheet"):
        settings = {**settings, "sheet": "Trials"}
    with LoadedTable(TableSpec.parse({"path": file, **settings}), project.here, project.environ()) as table:
        if not table.lines:
            raise Refused(f"{file} has no rows.", "Check that it is the right file.", field="path")
        started = _run_of(project.log, table, run, of_workbook)
        sheet = _LabelSheet(project.log, table, started, *columns)
        entries = sheet.entries()
    with project.writing(dry_run=dry_run) as log:
        editor, changed, unchanged = Editor(log, operation_kinds.REVIEW_IMPORT, actor, message), 0, sheet.repeated
        for keys in chunks(entries):
            events = []
            for record in trials.by_keys(log, started, keys):
                entry = entries[record.key]
                if record.executed.erred:
                    sheet.erred += 1
                elif made := label_events(record, actor, entry.verdict, entry.reason):
                    events += made
                else:
                    unchanged += 1
            editor.append(events)
            changed += len(events)
    operation = None if dry_run else editor.operation
    return LabelImport(operation, started.number, changed, unchanged, sheet.blank, sheet.erred, table.warnings)


def _run_of_workbook(file: Path) -> str | None:
    """Return the run id on the summary sheet of an exported workbook, or None for any other file."""
    if file.suffix.lower() != ".xlsx" or not os.path.isfile(file) or not {"Summary", "Trials"} <= {*sheet_names(file)}:
        return None
    return value_beside(file, "Summary", "Run id")


def _run_of(log: Log, table: LoadedTable, asked: RunRef | None, of_workbook: str | None) -> RunStarted:
    """Return the run that imported labels are for, as named by the user or the file. It is never guessed."""
    if asked is not None:
        started = find_run(log, asked).started
        if of_workbook not in (None, started.stream):
            raise Refused(f"{table.shown} is not of run {started.number}.", _OWN_RUN, field="run")
        return started
    ids = {of_workbook} if of_workbook else {_cell(row, RUN_ID) for row in table.rows.every()} - {""}
    if len(ids) != 1:
        what = "has rows of several runs" if ids else "doesn't say which run its labels are for"
        hint = "Give the run, as in --run 3 or --run latest."
        raise Refused(f"{table.shown} {what}.", hint, field="run", tui_hint="Import it from that run's page.")
    if not runs.by_id(log, id := ids.pop()):
        raise Refused(f"{table.shown} is of a run that this project doesn't have.", "Import the run's bundle first.")
    return find_run(log, id).started


class _LabelSheet:
    def __init__(self, log: Log, table: LoadedTable, run: RunStarted, label: str | None, reason: str | None) -> None:
        self._table, self._run, self._finder = table, run, TrialFinder(log, run)
        self.blank = self.erred = self.repeated = 0
        self._exported = bool(self._field([RUN_ID]) or (self._field(["outcome"]) and self._field(["output"])))
        # In an export, a suite's own column named `label` holds the case's value, and nobody's verdict.
        own = {column.name.casefold() for column in suites.of_run(log, run).columns if self._exported}
        names = [name for name in ("label", "verdict") if name not in own]
        self._label = table.field(label) if label else self._field(names)
        self._reason = table.field(reason) if reason else self._field({"reason"} - own)
        self._case, self._target, self._iteration = (self._field([name]) for name in ("case", "target", "iteration"))
        has = f"Its columns are {listed([quoted(name) for name in table.types], 12)}."
        if not self._case:
            raise Refused(f"{table.shown} has no column named 'case'.", f"Put the cases' names in one. {has}")
        if not self._label:
            hint = f"Name it {listed(names[:1]) or 'otherwise'}, or give its name with --label-column. {has}"
            tui_hint = f"Say which column holds them. {has}"
            raise Refused(f"{table.shown} has no column of labels.", hint, field="label_column", tui_hint=tui_hint)

    def _field(self, names: Collection[str]) -> str | None:
        return next((field for name in names for field in self._table.types if fold_name(field) == name), None)

    def entries(self) -> dict[trials.TrialKey, _Entry]:
        table, wanted = self._table, dict[tuple[str, int, int], _Entry]()
        reading = Reading(Path(), table.shown, unit=table.unit)
        # An export may have escaped a case's name, so the escaped forms are accepted too.
        names = {escape(name): name for escape in (escape_formula, cell_text, str) for name in self._finder.cases}
        for row in self._labelled_rows():
            try:
                case = _cell(row, self._case)
                trial = self._trial(row, names.get(case, case))
                entry = _Entry(row.line, read_verdict(_cell(row, self._label)), read_reason(_cell(row, self._reason)))
                if (first := wanted.setdefault(trial, entry)).verdict != entry.verdict:
                    raise Refused(f"The same trial has the other label on {table.unit} {first.line}.", "Keep one.")
                self.repeated += first is not entry
            except Refused as error:
                reading.problem(row.line, error.message, error.hint)
        keys = self._finder.keys({case for case, _, _ in wanted})
        for trial, entry in wanted.items():
            if trial not in keys:
                reading.problem(entry.line, f"Run {self._run.number} has not executed this trial.", None)
        reading.refuse_problems()
        return {keys[trial]: entry for trial, entry in wanted.items()}

    def _labelled_rows(self) -> Iterator[Row]:
        for row in self._table.rows.every():
            if not _cell(row, self._label):
                self.blank += 1
            elif self._exported and _cell(row, "outcome") == "error" and _cell(row, "error"):
                self.erred += 1  # The trial may have been retried, and the label is not about its new output.
            else:
                yield row

    def _trial(self, row: Row, case: str) -> tuple[str, int, int]:
        if _cell(row, RUN_ID) not in ("", self._run.stream):
            raise Refused(f"The row is not of run {self._run.number}.", _OWN_RUN)
        iteration = _cell(row, self._iteration)
        return self._finder.trial(
            case, _cell(row, self._target) or None, _parse_iteration(iteration) if iteration else None
        )


def _parse_iteration(text: str) -> int:
    with suppress(ValueError):
        if (number := float(text)).is_integer():
            return int(number)
    raise Refused(f"{quoted(text)} is not an iteration.", "Write a whole number.")
