"""CSV and TSV: a header, then rows of text."""

import csv
from collections import deque
from collections.abc import Iterator
from functools import partial

from evaltrail.engine.tables.formats import grid
from evaltrail.engine.tables.formats.base import MAX_LINE, Format, Reading, Record
from evaltrail.engine.tables.formats.dialect import DELIMITERS, Dialect, dialect_of

_OPTIONS = ("header", "delimiter", "encoding")


def _read(usual: str, reading: Reading) -> Iterator[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    dialect = dialect_of(reading, usual)
    mark = DELIMITERS.get(dialect.delimiter, repr(dialect.delimiter))
    quoting = f'Put a cell that holds a {mark}, a quote or a line break in quotes, and write a quote inside it as "".'
    rows = grid.occupied(_rows(reading, dialect, mark, quoting))
    yield from grid.records(reading, rows, f"{quoting} If the table was misjudged, set `header` or `delimiter`.")


def _rows(reading: Reading, dialect: Dialect, mark: str, hint: str) -> Iterator[tuple[int, list[str]]]:
    """Each with the line that it starts on."""
    unquoted = dialect.delimiter == "\t" and _is_unquoted(reading, dialect)
    if unquoted:
        reading.warnings.append(f"{reading.shown}: its quotes don't enclose cells, so all were kept as text.")
    reader = csv.reader(
        _lines(reading, dialect),
        delimiter=dialect.delimiter,
        skipinitialspace=dialect.spaced,
        quoting=csv.QUOTE_NONE if unquoted else csv.QUOTE_MINIMAL,
        strict=True,
    )
    line = 1
    try:
        for cells in reader:
            if len(cells) > grid.MAX_CELLS_IN_ROW:
                reading.stop(line, f"It has more than {grid.MAX_CELLS_IN_ROW:,} cells.", "Put one row on each line.")
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            reading.stop(line, f"A cell is longer than {MAX_LINE:,} characters.", hint)
        elif "end of data" in str(error):
            reading.stop(line, "A quote is never closed.", hint)
        else:
            reading.stop(line, f"A closing quote is not followed by a {mark}.", hint)


def _lines(reading: Reading, dialect: Dialect) -> Iterator[str]:
    """What the user has ruled out is blanked, so that a stray quote there swallows nothing."""
    first = reading.table.header or 1 + dialect.declared
    return (line if number >= first else "\n" for number, line in enumerate(reading.lines(newline=""), 1))


def _is_unquoted(reading: Reading, dialect: Dialect) -> bool:
    """Spreadsheets quote a TSV's cells as they do a CSV's. Most programs only join them with tabs."""
    try:
        deque(csv.reader(_lines(reading, dialect), delimiter="\t", strict=True), maxlen=0)
    except csv.Error:
        return len({line.count("\t") for line in _lines(reading, dialect) if line.strip()}) == 1
    return False


CSV = Format("CSV", (".csv",), partial(_read, ","), typed=False, options=_OPTIONS)
TSV = Format("delimited text", (".tsv", ".tab", ".txt"), partial(_read, "\t"), typed=False, options=_OPTIONS)
