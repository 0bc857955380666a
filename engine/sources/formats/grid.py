"""Turns rows of cells, from a text file or a sheet, into records: finds the header row and names the columns."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from evaltrail.domain.errors import Refused
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.wording import counted, listed
from evaltrail.domain.values.typed import as_text, decode, quoted
from evaltrail.engine.sources.formats import odd_rows
from evaltrail.engine.sources.formats.reading import Reading, Record

MAX_CELLS_IN_ROW = 16_384
"""The most cells in a row. This is Excel's column limit, since a spreadsheet may pad rows that far."""
SAMPLED_ROWS = 100
_MAX_ROWS_ABOVE_HEADER = 20
_FIRST_ROWS_CHECKED = 20
_LAST_ROWS_CHECKED = 3
_NAME = re.compile(r"(?=.*[^\W\d])[^{\[].{0,79}(?<![.?!])|#", re.DOTALL)
_VALUE = re.compile(r"-?\d[\d.,:/ T-]*|.{80,}|.* .* .*[.?!]|.*[。？]", re.DOTALL)
_IDENTIFIER = re.compile(r"[a-z_][a-z0-9_.]*")


class Cells(NamedTuple):
    """A row with at least one filled cell. `after_gap` is True if the row above it is blank."""

    line: int
    cells: Sequence[Json]
    after_gap: bool

    @property
    def filled(self) -> list[Json]:
        return [cell for cell in self.cells if is_filled(cell)]

    @property
    def texts(self) -> list[str]:
        return [as_text(decode(cell)).strip() for cell in self.cells]


class Header(NamedTuple):
    row_index: int
    sure: bool = True
    """False if the header row is a guess, because the table's first row could also be the header."""


def is_filled(cell: Json) -> bool:
    return bool(cell.strip()) if isinstance(cell, str) else cell is not None


def nonblank_rows(rows: Iterable[tuple[int, Sequence[Json]]]) -> Iterator[Cells]:
    gap = False
    for line, cells in rows:
        if found := any(map(is_filled, cells)):
            yield Cells(line, cells, gap)
        gap = not found


def find_header(rows: Sequence[Cells]) -> Header:
    """Choose the header row: the first row, or a later one if the rows above that look like a title or remarks."""
    found = Header(0)
    for index in range(1, min(len(rows), _MAX_ROWS_ABOVE_HEADER + 1)):
        above, row, body = rows[:index], rows[index], rows[index + 1 :]
        widest = max(1 if _is_comment(each) else len(each.filled) for each in above)
        if widest > (2 if row.after_gap else 1) or len(row.filled) <= widest or _names_a_column(above, row):
            continue
        named = _are_names(row)
        longest = max(len(each.cells) for each in above)
        wide = sum(len(each.filled) > widest or len(each.cells) > longest for each in body)
        supported = wide * 2 > len(body) or (row.after_gap and not body)
        if named and supported and (widest == 1 or _is_label(above[0])):
            found = Header(index)
        elif found == Header(0) and (supported or (named and index == 1)) and widest == 1:
            found = Header(index, sure=False)
    if found != Header(0):
        return found
    if _groups_columns(rows):
        return Header(1, sure=False)
    return Header(1 if _titles_one_column(rows) else 0)


def _are_names(row: Cells) -> bool:
    return all(isinstance(cell, str) and _NAME.fullmatch(cell.strip()) for cell in row.filled)


def _groups_columns(rows: Sequence[Cells]) -> bool:
    """True if the table seems to have a two-row header: a few group titles above a full row of column names."""
    if len(rows) < 3 or not _are_names(rows[1]) or _are_names(rows[2]):
        return False
    return 1 < len(rows[0].filled) < len(rows[1].filled) - 1


def _is_comment(row: Cells) -> bool:
    return str(row.cells[0]).startswith("# ")


def _is_label(row: Cells) -> bool:
    """True if the row looks like a title or a remark (`Exported: | 2026-01-05`) rather than column names."""
    first, *others = map(str, row.filled)
    return not others or first.endswith(":") or any(character.isdigit() for character in others[0])


def _names_a_column(above: Sequence[Cells], row: Cells) -> bool:
    """True if the top row's only filled cell is a column name rather than a title, as in pandas' header `,text`."""
    first = above[0]
    if len(first.filled) > 1 or len(row.filled) > 2 or row.after_gap:
        return False
    beside_index = len(first.cells) == 2 and not is_filled(first.cells[0])
    return beside_index or bool(_IDENTIFIER.fullmatch(str(first.filled[0]).strip()))


def _titles_one_column(rows: Sequence[Cells]) -> bool:
    if len(rows) < 3 or not rows[1].after_gap or rows[2].after_gap or any(len(row.filled) > 1 for row in rows):
        return False
    title, name = (str(row.filled[0]).strip() for row in rows[:2])
    return " " in title and name.isidentifier()


def records(reading: Reading, rows: Iterator[Cells], ragged_hint: str | None = None) -> Iterator[Record]:
    header, rows = _split_header(reading, rows)
    if header is None:
        return
    names = header.texts
    reading.set_header(header.line, names)
    if not reading.table.header and (value := _value_in_header(header)):
        reading.warnings.append(
            f"{reading.shown}: took {reading.unit} {header.line} for the header, though {quoted(value)} looks like a "
            "value. If it is one, add a row of names above it. If not, set `header`."
        )
    named = max(index for index, name in enumerate(names, 1) if name)
    unnamed = [index for index, name in enumerate(names) if not name]
    generated_names: dict[int, str] = {}
    first_rows, last_rows = list[Cells](), deque[Cells](maxlen=_LAST_ROWS_CHECKED)
    for row in rows:
        line, cells, _ = row
        if len(first_rows) < _FIRST_ROWS_CHECKED:
            first_rows.append(row)
        last_rows.append(row)
        if not named <= len(cells) <= len(names):
            message = f"It has {counted(len(cells), 'cell')}, but the header on line {header.line} has {len(names)}."
            reading.problem(line, message, ragged_hint)
            continue
        fields = dict(zip(names, cells, strict=False))
        if unnamed:
            # Spreadsheets pad rows with empty columns, and pandas leaves its index without a name.
            fields.pop("", None)
            for index in unnamed:
                if index < len(cells) and is_filled(cells[index]):
                    if index not in generated_names:
                        generated_names[index] = _generate_name(names, index)
                    fields[generated_names[index]] = cells[index]
        yield Record(line, fields)
    if generated_names:
        given = listed([repr(name) for name in generated_names.values()])
        reading.warnings.append(f"{reading.shown}: values under no name were read as {given}.")
    if first_rows:
        _warn_of_odd_rows(reading, header, first_rows, last_rows)


def _value_in_header(header: Cells) -> str | None:
    """Return a header cell that looks like a value, which suggests that the file has no header."""
    return next((name for name in header.texts if _VALUE.fullmatch(name)), None)


def _warn_of_odd_rows(reading: Reading, header: Cells, first_rows: Sequence[Cells], last_rows: Iterable[Cells]) -> None:
    """Warn if the first data row looks like units or names, or a last one like totals. Such rows are still read."""
    names, first, *body = (row.texts for row in (header, *first_rows))
    odd = [(row, "totals") for row in last_rows if odd_rows.is_total(row.texts)]
    if _are_names(first_rows[0]) and odd_rows.continues_header(names, first):
        odd.insert(0, (first_rows[0], "column names"))
    elif odd_rows.is_units(first, body):
        odd.insert(0, (first_rows[0], "units"))
    for row, kind in odd:
        where = f"{reading.shown}, {reading.unit} {row.line}"
        reading.warnings.append(f"{where} looks like a row of {kind}, but was read like the others.")


def _split_header(reading: Reading, rows: Iterator[Cells]) -> tuple[Cells | None, Iterator[Cells]]:
    unit, wanted = reading.unit, reading.table.header
    if wanted:
        header = next((row for row in rows if row.line >= wanted), None)
        if header is None or header.line != wanted:
            reading.refuse_problems()
            message = f"{reading.shown} has no names on {unit} {wanted}."
            raise Refused(message, f"Set `header` to the {unit} that names the columns.", field="header")
        return header, rows
    if not (sample := list(islice(rows, SAMPLED_ROWS))):
        return None, rows
    index, sure = find_header(sample)
    first, header = sample[0], sample[index]
    if not sure:
        message = f"{reading.shown}: either {unit} {first.line} or {unit} {header.line} could name the columns."
        raise Refused(message, f"Set `header` to {first.line} or {header.line}.", field="header")
    if index:
        skipped = f"{counted(index, unit)} above it, starting with {quoted(decode(first.filled[0]))}"
        reading.warnings.append(
            f"{reading.shown}: took {unit} {header.line} for the header, and skipped {skipped}. "
            "If that is wrong, set `header`."
        )
    return header, chain(sample[index + 1 :], rows)


def _generate_name(names: list[str], index: int) -> str:
    name = f"column {index + 1}"
    while name in names:
        name += "_"
    return name
