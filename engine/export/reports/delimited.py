"""Exports a run's trials as CSV or TSV that a spreadsheet can open directly."""

import csv
from pathlib import Path

from evaltrail.engine.export.reports.report import Report
from evaltrail.engine.export.reports.rows import Rows
from evaltrail.engine.results.cells import escape_formula

ENCODING = "utf-8-sig"
"""UTF-8 with a byte order mark, without which Excel would read the file in the system's own encoding."""


def write(report: Report, file: Path) -> None:
    rows = Rows(report)
    with file.open("w", encoding=ENCODING, newline="") as stream:
        writer = csv.writer(stream, delimiter=separator_of(file))
        writer.writerow(escape_formula(column.name) for column in rows.columns)
        writer.writerows(map(escape_formula, row) for row in rows)


def separator_of(file: Path) -> str:
    return "\t" if file.suffix.lower() == ".tsv" else ","
