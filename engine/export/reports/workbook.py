"""Exports a run as an Excel workbook with a summary sheet and a row for each trial. Rows stream to disk."""

import math
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cache
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError

from evaltrail.domain.errors import Refused
from evaltrail.domain.values.typed import Value
from evaltrail.engine.export.reports import sheet_cells
from evaltrail.engine.export.reports.plain_text import gate_of, spending
from evaltrail.engine.export.reports.report import Entry, Report
from evaltrail.engine.export.reports.rows import ReportColumn, Rows
from evaltrail.engine.export.reports.sheet_cells import MAX_COLUMNS, MAX_ROWS, MAX_WIDTH, SheetValue, sheet_value
from evaltrail.engine.results.run_view import RunView

_SAMPLE = 100
_MOST_LINES = 8
_LINE_HEIGHT = 15
_TOP = {"valign": "top"}
_GATES = {True: ("holds", "passed"), False: ("fails", "failed"), None: ("no verdict", "plain")}
_STYLES: dict[str, dict[str, object]] = {
    "plain": {},
    "title": {"bold": True, "font_size": 15},
    "label": {"bold": True},
    "left": {"align": "left"},
    "right": {"align": "right"},
    "boolean": {"num_format": '"TRUE";;"FALSE"', "align": "left"},
    "wrapped": {"text_wrap": True},
    "header": {"bold": True, "font_color": "#FFFFFF", "bg_color": "#1F3864"},
    "figures": {"bold": True, "font_color": "#FFFFFF", "bg_color": "#1F3864", "align": "right"},
    "percent": {"num_format": "0.0%"},
    "decimal": {"num_format": "0.0##"},
    "time": {"num_format": 'yyyy-mm-dd hh:mm:ss "UTC"', "align": "left"},
    "passed": {"font_color": "#006100", "bg_color": "#C6EFCE"},
    "failed": {"font_color": "#9C0006", "bg_color": "#FFC7CE"},
    "missed": {"font_color": "#9C0006", "bg_color": "#FFC7CE", "align": "left"},
    "error": {"font_color": "#7F4F00", "bg_color": "#FFEB9C"},
}

Line = Sequence[tuple[Value, str]]
"""One row of a sheet, as (value, style name) pairs."""


class _Book:
    def __init__(self, book: Workbook) -> None:
        self.add_sheet = book.add_worksheet
        self.style = cache(lambda name, more="plain": book.add_format(_STYLES[name] | _STYLES[more] | _TOP))

    def put(self, sheet: Any, row: int, column: int, value: SheetValue, style: str) -> None:
        """Write a cell with the method for its type. XlsxWriter's `write` would turn text into formulas and links."""
        if isinstance(value, bool):
            sheet.write_boolean(row, column, value, self.style(style, "boolean"))
        elif isinstance(value, int | float):
            sheet.write_number(row, column, value, self.style(style))
        elif value:
            sheet.write_string(row, column, value, self.style(style))


def write(report: Report, file: Path) -> None:
    with TemporaryDirectory() as scratch:
        workbook = Workbook(file, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True})
        book = _Book(workbook)
        _write_summary(book, report.run)
        _write_trials(book, Rows(report))
        try:
            workbook.close()
        except FileCreateError as error:
            raise error.args[0] from None


def _write_summary(book: _Book, run: RunView) -> None:
    sheet = book.add_sheet("Summary")
    sheet.hide_gridlines(2)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
    names = [name for target in run.targets for name in (target.name, *target.metrics)]
    sheet.set_column(0, 1, min(MAX_WIDTH, max(22, *map(len, names))) + 2)
    sheet.set_column(2, 10, 13)
    sheet.set_row(0, 24)
    for row, line in enumerate(chain(_facts(run), [[]], _rates(run), [[]], _metrics(run))):
        for column, (value, style) in enumerate(line):
            if style == "time":
                sheet.write_datetime(row, column, datetime.fromisoformat(value).replace(tzinfo=None), book.style(style))
            else:
                book.put(sheet, row, column, sheet_value(value), style)


def _facts(run: RunView) -> Iterator[Line]:
    yield [(f"Run {run.run} of {run.suite}", "title")]
    facts: list[tuple[str, Value, str]] = [
        ("Suite", run.suite, "plain"),
        ("Status", run.status, "plain" if run.has_verdict else "error"),
        ("Reason", run.reason, "plain"),
        ("Gate", *_GATES[run.passed]),
        *(("Warning", warning, "plain") for warning in run.warnings),
        ("Started", run.started, "time"),
        ("Finished", run.finished, "time"),
        ("Data file", ", ".join(run.data_files), "plain"),
        ("Trials", run.trials if run.scored == run.trials else f"{run.scored:,} of {run.trials:,}", "left"),
        ("Iterations", run.iterations, "left"),
        ("Commit", run.commit, "plain"),
        ("Tags", ", ".join(f"{name}={value}" for name, value in run.tags.items()), "plain"),
        *((label, spent, "plain") for label, spent in spending(run)),
        ("Run id", run.id, "plain"),
    ]
    yield from ([(label, "label"), (value, style)] for label, value, style in facts if value)


def _header(words: str, figures: str) -> Line:
    return [(name, "header") for name in words.split(",")] + [(name, "figures") for name in figures.split(",")]


def _rates(run: RunView) -> Iterator[Line]:
    final = run.has_verdict
    yield _header("Target,Gate", "Pass rate,95% low,95% high,Cases,Passed,Failed,Erred,Unscored")
    for each in run.targets:
        rates = [(rate, "percent") for rate in (each.pass_rate, each.low, each.high)]
        counts = [(count, "plain") for count in (each.cases, each.passed, each.failed, each.errors, each.unscored)]
        yield [(each.name, "plain"), _GATES[gate_of(run, each)], *rates, *counts]
        yield from ([(None, "plain"), (failure, "plain")] for failure in each.gate_failures if final)


def _metrics(run: RunView) -> Iterator[Line]:
    yield _header("Target,Metric", "Mean,95% low,95% high,Scored,Erred,Skipped,Unusable,Objective")
    for target in run.targets:
        for name, each in target.metrics.items():
            means = [(mean, "percent" if each.boolean else "decimal") for mean in (each.mean, each.low, each.high)]
            counts = [(count, "plain") for count in (each.scored, each.errors, each.skipped, each.unusable)]
            yield [(target.name, "plain"), (name, "plain"), *means, *counts, (each.objective, "right")]


def _write_trials(book: _Book, rows: Rows) -> None:
    """Write a row for each trial, continuing on further sheets past Excel's row limit."""
    columns = [column for column in rows.columns if not column.of_run]
    if len(columns) > MAX_COLUMNS:
        raise Refused(f"The run has {len(columns):,} columns, and Excel holds {MAX_COLUMNS:,}.", "Export it as .jsonl.")
    lines = ([_cell(column, entry) for column in columns] for entry in rows.report.entries())
    sample = list(islice(lines, _SAMPLE))
    widths = []
    for index, column in enumerate(columns):
        widest = max((max(sheet_cells.line_widths(line[index][0])) for line in sample), default=0)
        widths.append(min(MAX_WIDTH, 2 + max(widest, len(column.name) + 2)))  # a header also has its filter's button
    every = chain(sample, lines)
    for number in range(max(1, math.ceil(rows.report.count() / (MAX_ROWS - 1)))):
        sheet, last = book.add_sheet(f"Trials {number + 1}" if number else "Trials"), 0
        sheet.freeze_panes(1, 1)
        sheet.set_landscape()
        sheet.repeat_rows(0)
        for index, column in enumerate(columns):
            sheet.set_column(index, index, widths[index])
            book.put(sheet, 0, index, sheet_value(column.name), "header")
        for last, line in enumerate(islice(every, MAX_ROWS - 1), 1):
            # Some readers fit no row to its text, and others would let one trial fill the screen.
            height = max(_lines(value, width) for (value, _), width in zip(line, widths, strict=True))
            if height > 1:
                sheet.set_row(last, min(height, _MOST_LINES) * _LINE_HEIGHT)
            for index, (value, style) in enumerate(line):
                book.put(sheet, last, index, value, style)
            # The row before is on disk by now, and XlsxWriter would keep its height.
            sheet.row_info.pop(last - 1, None)
            sheet.row_sizes.pop(last - 1, None)
        sheet.autofilter(0, 0, last, len(columns) - 1)


def _cell(column: ReportColumn, entry: Entry) -> tuple[SheetValue, str]:
    value = sheet_value(column.read(entry))
    if column.name == "outcome":
        return value, str(value) if value in _STYLES else "plain"
    if column.name in entry.trial.missed:
        return value, "missed"
    return value, "wrapped" if isinstance(value, str) else "left"


def _lines(value: SheetValue, width: int) -> int:
    return sum(line // (width - 1) + 1 for line in sheet_cells.line_widths(value)) if isinstance(value, str) else 1
