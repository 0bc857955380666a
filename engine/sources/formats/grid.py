"""Rows of cells, from a text file or a sheet: which of them is the header, and what its columns are called."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from evaltrail.domain.errors import Refused
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.wording import counted, listed
from evaltrail.domain.values.typed import as_text, decode, quoted
from evaltrail.engine.sources.formats.reading import Reading, Record

MAX_CELLS_IN_ROW = 16_384
"""As many as a spreadsheet can pad a row with."""
SAMPLED_ROWS = 100
_MAX_ABOVE = 20
_FOOT_ROWS = 3
_NAME = re.compile(r"(?=.*[^\W\d])[^{\[].{0,79}(?<![.?!])|#", re.DOTALL)
_TOTAL = re.compile(r"(grand |sub-?)?totals?:?|sum:?", re.IGNORECASE)
_VALUE = re.compile(r"-?\d[\d.,:/ T-]*|.{80,}|.* .* .*[.?!]|.*[。？]", re.DOTALL)
_UNIT = re.compile(r"-|[(\[][^\d\"]{1,8}[)\]]")
_IDENTIFIER = re.compile(r"[a-z_][a-z0-9_.]*")


class Cells(NamedTuple):
    """A row that holds something."""

    line: int
    cells: Sequence[Json]
    after_gap: bool

    @property
    def filled(self) -> list[Json]:
        return [cell for cell in self.cells if is_filled(cell)]


class Header(NamedTuple):
    place: int
    sure: bool = True
    """Otherwise the first row could be it just as well."""


def is_filled(cell: Json) -> bool:
    return bool(cell.strip()) if isinstance(cell, str) else cell is not None


def occupied(rows: Iterable[tuple[int, Sequence[Json]]]) -> Iterator[Cells]:
    gap = False
    for line, cells in rows:
        if found := any(map(is_filled, cells)):
            yield Cells(line, cells, gap)
        gap = not found


def find_header(rows: Sequence[Cells]) -> Header:
    """The first row, unless a wider row of names follows what can only be a title or notes."""
    found = Header(0)
    for place in range(1, min(len(rows), _MAX_ABOVE + 1)):
        above, row, body = rows[:place], rows[place], rows[place + 1 :]
        widest = max(1 if _is_comment(each) else len(each.filled) for each in above)
        if widest > (2 if row.after_gap else 1) or len(row.filled) <= widest or _names_a_column(above, row):
            continue
        named = _are_names(row)
        longest = max(len(each.cells) for each in above)
        wide = sum(len(each.filled) > widest or len(each.cells) > longest for each in body)
        borne_out = wide * 2 > len(body) or (row.after_gap and not body)
        if named and borne_out and (widest == 1 or _is_label(above[0])):
            found = Header(place)
        elif found == Header(0) and (borne_out or (named and place == 1)) and widest == 1:
            found = Header(place, sure=False)
    if found != Header(0):
        return found
    if _groups_columns(rows):
        return Header(1, sure=False)
    return Header(1 if _titles_one_column(rows) else 0)


def _are_names(row: Cells) -> bool:
    return all(isinstance(cell, str) and _NAME.fullmatch(cell.strip()) for cell in row.filled)


def _groups_columns(rows: Sequence[Cells]) -> bool:
    """Names spread thinly over a full row of names, as in a header of two rows."""
    if len(rows) < 3 or not _are_names(rows[1]) or _are_names(rows[2]):
        return False
    return 1 < len(rows[0].filled) < len(rows[1].filled) - 1


def _is_comment(row: Cells) -> bool:
    return str(row.cells[0]).startswith("# ")


def _is_label(row: Cells) -> bool:
    """A title, or a note such as `Exported: | 2026-01-05`, as opposed to two columns' names."""
    first, *others = map(str, row.filled)
    return not others or first.endswith(":") or any(character.isdigit() for character in others[0])


def _names_a_column(above: Sequence[Cells], row: Cells) -> bool:
    """A lone name is a header too: of one column, or of one beside the index that pandas leaves unnamed."""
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
    header, rows = _split(reading, rows)
    if header is None:
        return
    names = [as_text(decode(cell)).strip() for cell in header.cells]
    reading.declare(header.line, names)
    if not reading.table.header and (value := _value_among(header)):
        reading.warnings.append(
            f"{reading.shown}: took {reading.unit} {header.line} for the header, though {quoted(value)} looks like a "
            "value. If it is one, add a row of names above it. If not, set `header`."
        )
    named = max(place for place, name in enumerate(names, 1) if name)
    unnamed = [place for place, name in enumerate(names) if not name]
    stand_ins: dict[int, str] = {}
    first, foot = None, deque[Cells](maxlen=_FOOT_ROWS)
    for row in rows:
        first, (line, cells, _) = first or row, row
        foot.append(row)
        if not named <= len(cells) <= len(names):
            message = f"It has {counted(len(cells), 'cell')}, but the header on line {header.line} has {len(names)}."
            reading.problem(line, message, ragged_hint)
            continue
        fields = dict(zip(names, cells, strict=False))
        if unnamed:
            # Spreadsheets pad rows with empty columns, and pandas leaves its index without a name.
            fields.pop("", None)
            for place in unnamed:
                if place < len(cells) and is_filled(cells[place]):
                    name = stand_ins.get(place) or stand_ins.setdefault(place, _stand_in(names, place))
                    fields[name] = cells[place]
        yield Record(line, fields)
    if stand_ins:
        given = listed([repr(name) for name in stand_ins.values()])
        reading.warnings.append(f"{reading.shown}: values under no name were read as {given}.")
    if first:
        _doubt(reading, first, foot)


def _value_among(header: Cells) -> str | None:
    """A file without a header would lose its first row to the names."""
    names = (as_text(decode(cell)).strip() for cell in header.filled)
    return next((name for name in names if _VALUE.fullmatch(name)), None)


def _doubt(reading: Reading, first: Cells, foot: Iterable[Cells]) -> None:
    """Spreadsheets often hold a row that is no case. It is kept, as only the user can tell."""
    for row, kind, doubtful in (
        (first, "units", all(_UNIT.fullmatch(str(cell).strip()) for cell in first.filled)),
        *((row, "totals", _is_total(row)) for row in foot),
    ):
        if doubtful:
            place = f"{reading.shown}, {reading.unit} {row.line}"
            reading.warnings.append(f"{place} looks like a row of {kind}, but was read like the others.")


def _is_total(row: Cells) -> bool:
    """Its label comes first, or is its only word."""
    texts = [str(cell).strip() for cell in row.filled]
    words = [text for text in texts if any(map(str.isalpha, text))]
    return bool(words and _TOTAL.fullmatch(words[0]) and (words[0] == texts[0] or len(words) == 1))


def _split(reading: Reading, rows: Iterator[Cells]) -> tuple[Cells | None, Iterator[Cells]]:
    """The header, and the rows below it."""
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
    place, sure = find_header(sample)
    first, header = sample[0], sample[place]
    if not sure:
        message = f"{reading.shown}: either {unit} {first.line} or {unit} {header.line} could name the columns."
        raise Refused(message, f"Set `header` to {first.line} or {header.line}.", field="header")
    if place:
        skipped = f"{counted(place, unit)} above it, starting with {quoted(decode(first.filled[0]))}"
        reading.warnings.append(
            f"{reading.shown}: took {unit} {header.line} for the header, and skipped {skipped}. "
            "If that is wrong, set `header`."
        )
    return header, chain(sample[place + 1 :], rows)


def _stand_in(names: list[str], place: int) -> str:
    name = f"column {place + 1}"
    while name in names:
        name += "_"
    return name
