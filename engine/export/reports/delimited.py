"""A run's trials as CSV or TSV that a spreadsheet opens as it is."""

import csv
from pathlib import Path

from evaltrail.engine.export.reports.report import Report
from evaltrail.engine.export.reports.rows import Rows
from evaltrail.engine.results.cells import escape_formula

ENCODING = "utf-8-sig"
"""Without the byte order mark, Excel reads the file in the system's own encoding."""


def write(report: Report, file: Path) -> None:
    rows = Rows(report)
    with file.open("w", encoding=ENCODING, newline="") as stream:
        writer = csv.writer(stream, delimiter=separator_of(file))
        writer.writerow(escape_formula(column.name) for column in rows.columns)
        writer.writerows(map(escape_formula, row) for row in rows)


def separator_of(file: Path) -> str:
    return "\t" if file.suffix.lower() == ".tsv" else ","
