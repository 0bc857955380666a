"""CSV: a header, then rows of text."""

import csv
from collections import Counter
from collections.abc import Iterator

from evaltrail.domain.values import quoted
from evaltrail.domain.wording import counted
from evaltrail.engine.tables.formats.base import MAX_LINE, Format, Reading, Record

_QUOTING = 'Put a cell that holds a comma, a quote or a line break in quotes, and write a quote inside it as "".'
_OTHER_SEPARATORS = {";": "semicolons", "\t": "tabs", "|": "bars"}


def _read(reading: Reading) -> Iterator[Record]:
    rows = _rows(reading)
    if not (first := next(rows, None)):
        return
    names = _names(reading, *first)
    reading.header = [name for name in names if name]
    unnamed = [place for place, name in enumerate(names) if not name]
    for line, cells in rows:
        if len(cells) != len(names):
            message = f"It has {counted(len(cells), 'cell')}, but the header on line {first[0]} has {len(names)}."
            reading.problem(line, message, f"The header must be the first row. {_QUOTING}")
            continue
        fields = dict(zip(names, cells, strict=True))
        if unnamed:
            # Spreadsheets pad rows with empty columns, and pandas leaves its index without a name.
            del fields[""]
            fields |= {_stand_in(names, place): cells[place] for place in unnamed if cells[place].strip()}
        yield Record(line, fields)


def _rows(reading: Reading) -> Iterator[tuple[int, list[str]]]:
    """Those that hold anything, each with the line that it starts on."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    reader, line = csv.reader(reading.lines(newline=""), strict=True), 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            reading.problem(line, f"A cell is longer than {MAX_LINE:,} characters.", _QUOTING)
        elif "end of data" in str(error):
            reading.problem(line, "A quote is never closed.", _QUOTING)
        else:
            reading.problem(line, "A closing quote is not followed by a comma.", f"Separate with commas. {_QUOTING}")


def _names(reading: Reading, line: int, cells: list[str]) -> list[str]:
    names = [cell.strip() for cell in cells]
    for separator, plural in _OTHER_SEPARATORS.items():
        if len(names) == 1 and separator in names[0]:
            reading.problem(line, f"Its cells are separated by {plural}.", "Save the file with commas.")
    for name, count in Counter(names).items():
        if name and count > 1:
            reading.problem(line, f"{count} columns are named {quoted(name)}.", "Give each its own name.")
    reading.refuse_problems()
    return names


def _stand_in(names: list[str], place: int) -> str:
    name = f"column {place + 1}"
    while name in names:
        name += "_"
    return name


CSV = Format((".csv",), _read, typed=False)
