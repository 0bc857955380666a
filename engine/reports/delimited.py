"""A run's trials as CSV or TSV that a spreadsheet opens as it is."""

import csv
import re
from pathlib import Path

from evaltrail.domain.values import Value
from evaltrail.engine.reports.base import Report
from evaltrail.engine.reports.rows import Rows, cell_text

ENCODING = "utf-8-sig"
"""Without the byte order mark, Excel reads the file in the system's own encoding."""

_FORMULA = re.compile(r"\s*[=+@-]")
_NUMBER = re.compile(r"\s*[+-](\d+\.?\d*|\.\d+)(e[+-]?\d+)?\s*", re.ASCII | re.IGNORECASE)


def write(report: Report, file: Path) -> None:
    rows = Rows(report)
    with file.open("w", encoding=ENCODING, newline="") as stream:
        writer = csv.writer(stream, delimiter=separator_of(file))
        writer.writerow(inert(column.name) for column in rows.columns)
        writer.writerows(map(inert, row) for row in rows)


def separator_of(file: Path) -> str:
    return "\t" if file.suffix.lower() == ".tsv" else ","


def inert(value: Value) -> str:
    """An apostrophe goes before text that a spreadsheet would take for a formula."""
    text = cell_text(value)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
