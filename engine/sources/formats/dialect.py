"""Detects a text file's delimiter, by trying each candidate and scoring the shape of the table that it gives."""

import csv
import re
from contextlib import closing
from itertools import islice
from typing import NamedTuple

from evaltrail.domain.errors import Refused
from evaltrail.engine.sources.formats.grid import SAMPLED_ROWS, Cells, find_header, nonblank_rows
from evaltrail.engine.sources.formats.reading import Reading

DELIMITERS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "bar"}
_DELIMITERS_BY_NAME = {name: mark for mark, name in DELIMITERS.items()} | {"\\t": "\t", "pipe": "|", "space": " "}
_DECLARATION = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*\s*', re.IGNORECASE)
_SAMPLED_CHARACTERS = 500_000


class Dialect(NamedTuple):
    delimiter: str
    declared: bool
    """True if the first line is Excel's declaration of the delimiter, such as `sep=;`."""
    spaced: bool
    """True if a space follows each delimiter, as in a file typed by hand."""


class _Fit(NamedTuple):
    """A score for how well a delimiter suits a table. Scores compare field by field, and the greatest wins."""

    agreement: float
    """The share of rows that have as many cells as the header."""
    header_is_sure: bool
    negated_header_line: int
    no_stray_quotes: bool


def detect_dialect(reading: Reading, default: str) -> Dialect:
    """Work out how a CSV or TSV file separates its cells. `default` is the delimiter that its extension suggests."""
    lines, whole = _sample(reading)
    declared = _DECLARATION.fullmatch(lines[0]) if lines else None
    if declared:
        lines[0] = "\n"
    lines = [line if number >= (reading.table.header or 0) else "\n" for number, line in enumerate(lines, 1)]
    if reading.table.delimiter:
        delimiter = _parse_delimiter(reading.table.delimiter)
    else:
        delimiter = declared[1] if declared else _detect_delimiter(reading, lines, whole, default)
    rows = _rows(lines, whole, delimiter)
    header = lines[rows[0 if reading.table.header else find_header(rows).row_index].line - 1] if rows else ""
    return Dialect(delimiter, bool(declared), 0 < header.count(delimiter) == header.count(f"{delimiter} "))


def _parse_delimiter(given: str) -> str:
    delimiter = _DELIMITERS_BY_NAME.get(given.lower(), given)
    if len(delimiter) != 1 or delimiter in '"\r\n':
        hint = "Give one character, or comma, semicolon, tab, bar or space."
        raise Refused(f"{given!r} can't separate cells.", hint, field="delimiter")
    return delimiter


def _sample(reading: Reading) -> tuple[list[str], bool]:
    """Return the file's first lines, and True if they are the whole file."""
    sample, room = [], _SAMPLED_CHARACTERS
    with closing(reading.lines(newline="")) as lines:
        for line in lines:
            sample.append(line[:room])
            if (room := room - len(line)) <= 0:
                return sample, False
    return sample, True


def _rows(lines: list[str], whole: bool, delimiter: str) -> list[Cells]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ")
    starts = iter(lambda: reader.line_num + 1, None)
    rows = list(islice(nonblank_rows(zip(starts, reader, strict=False)), SAMPLED_ROWS))
    return rows if whole or len(rows) < 2 else rows[:-1]


def _detect_delimiter(reading: Reading, lines: list[str], whole: bool, default: str) -> str:
    fits = {mark: fit for mark in DELIMITERS if (fit := _fit(reading, _rows(lines, whole, mark)))}
    best = [mark for mark, fit in fits.items() if fit == max(fits.values())]
    if not best or (default == "\t" and default in best):
        return default
    if len(best) > 1:
        names = " or by ".join(f"{DELIMITERS[mark]}s" for mark in best)
        hint = f"Set `delimiter` to {' or '.join(DELIMITERS[mark] for mark in best)}."
        raise Refused(f"The cells of {reading.shown} could be separated by {names}.", hint, field="delimiter")
    return best[0]


def _fit(reading: Reading, rows: list[Cells]) -> _Fit | None:
    if not rows:
        return None
    index, sure = (0, True) if reading.table.header else find_header(rows)
    header, body = rows[index], rows[index + 1 :]
    agreement = sum(len(row.cells) == len(header.cells) for row in body) / len(body) if body else float(not index)
    if len(header.cells) < 2 or (not sure and agreement <= 0.5):
        return None
    return _Fit(agreement, sure, -header.line, not any('"' in cell for cell in header.cells))
