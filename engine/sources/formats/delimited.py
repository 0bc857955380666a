"""Reads CSV and TSV files."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from functools import partial
from typing import Literal

from evaltrail.engine.sources.formats import grid
from evaltrail.engine.sources.formats.dialect import DELIMITERS, Dialect, detect_dialect
from evaltrail.engine.sources.formats.reading import MAX_LINE, Format, Reading, Record

_OPTIONS = ("header", "delimiter", "encoding")
_MAYBE_THOUSANDS = re.compile(r"\s*-?[1-9][0-9]{0,2}\.[0-9]{3}\s*")


class _QuotingError(Exception):
    def __init__(self, line: int, cause: str) -> None:
        self.line, self.cause = line, cause


def _read(default_delimiter: str, reading: Reading) -> Iterator[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    dialect = detect_dialect(reading, default_delimiter)
    mark = DELIMITERS.get(dialect.delimiter, repr(dialect.delimiter))
    quoting = f'Put a cell that holds a {mark}, a quote or a line break in quotes, and write a quote inside it as "".'
    cells = _rows(reading, dialect, mark, quoting)
    rows = grid.nonblank_rows(_warning_of_points(reading, cells) if dialect.delimiter == ";" else cells)
    yield from grid.records(reading, rows, f"{quoting} If the table was misjudged, set `header` or `delimiter`.")


def _warning_of_points(reading: Reading, rows: Iterator[tuple[int, list[str]]]) -> Iterator[tuple[int, list[str]]]:
    """Yield the rows, and warn of the first cell like `9.500`. Where semicolons are used, that is often 9500."""
    for line, cells in rows:
        yield line, cells
        if found := next(filter(_MAYBE_THOUSANDS.fullmatch, cells), None):
            reading.warnings.append(
                f"{reading.shown}, line {line} has {found}, whose point may separate thousands. If it does, its column "
                "needs a number's type, with the format `decimal-comma`."
            )
            yield from rows


def _rows(reading: Reading, dialect: Dialect, mark: str, hint: str) -> Iterator[tuple[int, list[str]]]:
    unquoted = dialect.delimiter == "\t" and _is_unquoted(reading, dialect)
    if unquoted:
        reading.warnings.append(f"{reading.shown}: its quotes don't enclose cells, so all were kept as text.")
    try:
        yield from _split(reading, dialect, unquoted=unquoted)
    except _QuotingError as error:
        if "field limit" in error.cause:
            reading.stop(error.line, f"A cell is longer than {MAX_LINE:,} characters.", hint)
        elif "end of data" in error.cause:
            reading.stop(error.line, "A quote is never closed.", hint)
        else:
            reading.stop(error.line, f"A closing quote is not followed by a {mark}.", hint)


def _split(reading: Reading, dialect: Dialect, *, unquoted: bool) -> Iterator[tuple[int, list[str]]]:
    line, most, mark = 1, grid.MAX_CELLS_IN_ROW, re.escape(dialect.delimiter)
    too_many_cells = re.compile(f'(?:(?:(?>"[^"]*+")++|[^"{mark}]*+){mark}){{{most}}}')

    def refuse() -> None:
        reading.stop(line, f"It has more than {most:,} cells.", "Put one row on each line.")

    def checked_lines() -> Iterator[str]:
        """Yield lines, rejecting any with too many cells before `csv` builds the whole row in memory."""
        for number, text in enumerate(_lines(reading, dialect), 1):
            if len(text) > most and number == line and too_many_cells.match(text):
                refuse()
            yield text

    quoting: Literal[0, 3] = csv.QUOTE_NONE if unquoted else csv.QUOTE_MINIMAL
    reader = csv.reader(
        checked_lines(), delimiter=dialect.delimiter, skipinitialspace=dialect.spaced, quoting=quoting, strict=True
    )
    try:
        for cells in reader:
            if len(cells) > most:
                refuse()
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise _QuotingError(line, str(error)) from None


def _lines(reading: Reading, dialect: Dialect) -> Iterator[str]:
    """Yield the file's lines, blanking a `sep=` line and all lines above a header row that the user set."""
    first = reading.table.header or 1 + dialect.declared
    return (line if number >= first else "\n" for number, line in enumerate(reading.lines(newline=""), 1))


def _is_unquoted(reading: Reading, dialect: Dialect) -> bool:
    """True if a TSV file's quotes are plain text: they don't parse as quoting, and its lines have equal tab counts."""
    try:
        deque(_split(reading, dialect, unquoted=False), maxlen=0)
    except _QuotingError:
        return len({line.count("\t") for line in _lines(reading, dialect) if line.strip()}) == 1
    return False


CSV = Format("CSV", (".csv",), partial(_read, ","), typed=False, options=_OPTIONS)
TSV = Format("delimited text", (".tsv", ".tab", ".txt"), partial(_read, "\t"), typed=False, options=_OPTIONS)
