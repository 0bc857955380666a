"""Reads one sheet of an Excel workbook, keeping the types of its cells."""

import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import time, timedelta
from pathlib import Path
from xml.parsers.expat import ExpatError
from zipfile import BadZipFile, ZipFile

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from evaltrail.domain.errors import Refused, unknown, within
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.wording import listed
from evaltrail.domain.values.typed import Value, encode
from evaltrail.engine.project.file_access import read_error
from evaltrail.engine.sources.formats import grid
from evaltrail.engine.sources.formats.reading import MAX_LINE, Format, Reading, Record
from evaltrail.engine.sources.formats.xlsx_survey import Archive, cell_name

_MAX_EXACT_FLOAT = 2**53
_FIX_HINT = "Fix or clear the cell in a spreadsheet program, and save the workbook."


def sheet_names(file: Path) -> list[str]:
    """Return the names of the workbook's sheets that are visible and not empty."""
    try:
        with _open_workbook(file, file.name) as (archive, workbook):
            return _usable_sheets(archive, workbook)
    except OSError as error:
        raise read_error(file.name, error) from None


def value_beside(file: Path, sheet: str, label: str) -> str | None:
    """Return the text of the cell to the right of `label`, which is looked for in the sheet's first column."""
    with _open_workbook(file, file.name) as (archive, workbook):
        if archive.survey(sheet, 0).faults:
            return None
        rows = workbook.get_sheet_by_name(sheet, load_merged_cells=False).iter_rows()
        return next((str(row[1]) for row in rows if len(row) > 1 and row[0] == label), None)


def _read(reading: Reading) -> Iterator[Record]:
    reading.unit = "row"
    with _open_workbook(reading.file, reading.shown) as (archive, workbook):
        if (name := _choose_sheet(archive, workbook, reading.table.sheet)) is None:
            return
        survey = archive.survey(name, reading.table.header or 0)
        # Calamine gives up on the errors that it doesn't know, such as #SPILL!, without saying where.
        sheet = None if survey.faults else workbook.get_sheet_by_name(name, load_merged_cells=True)
    if sheet is None:
        for row, fault in survey.faults.items():
            reading.problem(row, fault, _FIX_HINT)
        reading.refuse_problems()
    else:
        yield from grid.records(reading, grid.nonblank_rows(_rows(reading, sheet, survey.negatives.values())))


@contextmanager
def _open_workbook(file: Path, shown: str) -> Iterator[tuple[Archive, CalamineWorkbook]]:
    damage = (BadZipFile, zlib.error, EOFError, ExpatError, LookupError, ValueError, RuntimeError, CalamineError)
    with file.open("rb") as stream:
        try:
            with within(shown), ZipFile(stream) as zipped:
                archive = Archive(zipped)
                stream.seek(0)
                with CalamineWorkbook.from_filelike(stream) as workbook:
                    yield archive, workbook
        except damage:
            message = f"{shown} is damaged, has a password, or is not an xlsx workbook."
            raise Refused(message, "Open it in a spreadsheet program, and save it as xlsx with no password.") from None


def _usable_sheets(archive: Archive, workbook: CalamineWorkbook) -> list[str]:
    usual = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
    names = [sheet.name for sheet in workbook.sheets_metadata if (sheet.typ, sheet.visible) == usual]
    return [name for name in names if archive.has_values(name)]


def _choose_sheet(archive: Archive, workbook: CalamineWorkbook, wanted: str | None) -> str | None:
    if not wanted:
        if len(offered := _usable_sheets(archive, workbook)) > 1:
            message = f"Several sheets hold something: {listed([repr(name) for name in offered], 20)}."
            raise Refused(message, "Choose one with `sheet`.", field="sheet")
        return offered[0] if offered else None
    names = workbook.sheet_names
    aliases = {str(number): name for number, name in enumerate(names, 1)}
    aliases |= {name.strip().casefold(): name for name in names}
    if found := wanted if wanted in names else aliases.get(wanted.strip().casefold()):
        return found
    raise unknown("sheet", wanted, names, field="sheet")


def _rows(
    reading: Reading, sheet: CalamineSheet, negatives: Iterable[tuple[int, int]]
) -> Iterator[tuple[int, list[Json]]]:
    if sheet.start is None:
        return
    # Calamine gives the empty rows above the table, but not the empty columns to its left.
    left = sheet.start[1]
    merged_until = {
        (top + 1, column - left): bottom + 1 for (top, column), (bottom, _) in sheet.merged_cell_ranges or ()
    }
    merged: dict[int, tuple[int, Json]] = {}
    suspects: dict[int, list[int]] = {}
    for row, column in negatives:
        suspects.setdefault(row, []).append(column)
    for number, values in _numbered_rows(reading, sheet):
        for column in suspects.get(number, ()):
            if isinstance(values[column - 1 - left], time):
                message = f"Cell {cell_name(number, column)} holds a date before 1900, or a negative time of day."
                reading.stop(number, message, "Enter such values as text, or format them as numbers.")
        cells = [_convert_cell(value) for value in values]
        if any(isinstance(cell, str) and len(cell) > MAX_LINE for cell in cells):
            reading.stop(number, f"A cell is longer than {MAX_LINE:,} characters.", "Shorten it.")
        # A cell that is merged downwards belongs to each of its rows.
        if merged_until and any(map(grid.is_filled, cells)):
            for index, cell in enumerate(cells):
                if until := merged_until.get((number, index)):
                    merged[index] = until, cell
                elif index in merged and number <= merged[index][0]:
                    cells[index] = merged[index][1]
        yield number, cells


def _numbered_rows(reading: Reading, sheet: CalamineSheet) -> Iterator[tuple[int, list[Value]]]:
    number = 0
    try:
        for number, values in enumerate(sheet.iter_rows(), 1):
            yield number, values
    except OverflowError:
        reading.stop(
            number + 1, "A cell is formatted as a duration, but is too large for one.", "Format it as a number."
        )


def _convert_cell(value: Value) -> Json:
    if isinstance(value, float) and value.is_integer() and abs(value) <= _MAX_EXACT_FLOAT:
        return int(value)
    if isinstance(value, timedelta):
        minutes, seconds = divmod(abs(round(value.total_seconds())), 60)
        return f"{'-' if value.days < 0 else ''}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return None if value == "" else encode(value)


WORKBOOK = Format("a workbook", (".xlsx", ".xlsm"), _read, typed=True, options=("sheet", "header"))
