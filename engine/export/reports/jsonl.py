"""Exports a run's trials as JSON Lines, one object for each trial. Values are not cut or rounded."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from evaltrail.domain.values.typed import plain
from evaltrail.engine.export.reports.report import Report
from evaltrail.engine.export.reports.rows import Rows

# JSON allows these unescaped, but terminals obey the first and many readers end a line at the others.
_UNSAFE = re.compile("[\x7f-\x9f\u2028\u2029]")


def write(report: Report, file: Path) -> None:
    with file.open("wb") as stream:
        stream.writelines(lines(Rows(report)))


def lines(rows: Rows) -> Iterator[bytes]:
    names = [column.name for column in rows.columns]
    for row in rows:
        text = json.dumps(dict(zip(names, plain(row), strict=True)), ensure_ascii=False)
        yield _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text).encode() + b"\n"
