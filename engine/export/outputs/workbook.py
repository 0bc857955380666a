"""Adds trials to a workbook's sheet. This uses openpyxl, in memory, since XlsxWriter can't open existing files."""

import re
import warnings
from pathlib import Path
from zipfile import ZipFile

from openpyxl import Workbook, load_workbook
from openpyxl.cell import Cell
from openpyxl.styles import Font
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.worksheet import Worksheet

from evaltrail.domain.errors import Refused
from evaltrail.domain.values.typed import Value
from evaltrail.engine.export.outputs.columns import TITLE_ROWS, header_index, match_columns, run_id_index
from evaltrail.engine.export.reports.rows import Rows
from evaltrail.engine.export.reports.sheet_cells import MAX_COLUMNS, MAX_ROWS, sheet_value
from evaltrail.engine.results.cells import fold_name

_ELSEWHERE = "Add the trials to a file of their own, and refer to that from this workbook."
# Readers take `_x0041_` for an escaped character, unless its underscore is escaped.
_LIKE_ESCAPE = re.compile("_(?=x[0-9A-Fa-f]{4}_)")
# openpyxl drops that escape on reading. Only control characters and the underscore are ever really escaped.
_LOST_ESCAPE = re.compile("(?<!_x005F)_(?!x00[01]|x005F)(?=x[0-9A-Fa-f]{4}_)")
_EMPTY_XML = re.compile(rb"(<\?[^>]*>)?\s*<[^>]*(/>|>\s*</[^>]*>)\s*")
# openpyxl drops these parts on saving, or draws them anew without all their settings.
_LOST = {
    "xl/drawings/drawing": "charts, pictures or shapes",
    "xl/media/": "pictures",
    "xl/slicers/": "slicers",
    "xl/embeddings/": "embedded objects",
    "xl/ctrlProps/": "form controls",
    "xl/threadedComments/": "threaded comments",
    "xl/connections.xml": "data connections",
    "xl/metadata.xml": "dynamic arrays",
}


class WorkbookFile:
    def __init__(self, file: Path, title: str) -> None:
        if file.exists() and file.stat().st_size:
            self._book = _open_workbook(file)
        else:
            self._book = Workbook()
            self._book.worksheets[0].title = title
        named = (sheet for sheet in self._book.worksheets if fold_name(sheet.title) == fold_name(title))
        self._sheet: Worksheet = next(named, None) or self._book.create_sheet(title)
        rows = [["" if value is None else str(value) for value in row] for row in self._sheet.values]
        # Cells that only have a style count for openpyxl's `max_row`, and would leave a gap.
        self._last = max((number for number, row in enumerate(rows, 1) if any(row)), default=0)
        width = max((number for row in rows for number, cell in enumerate(row, 1) if cell), default=0)
        first = header_index(rows[:TITLE_ROWS])
        self._header_row = self._last + 1 if first is None else first + 1
        self._header = [] if first is None else rows[first][:width]
        ids = run_id_index(self._header)
        self.runs = set() if ids is None else {row[ids] for row in rows}

    def write(self, rows: Rows, draft: Path) -> None:
        sheet, last = self._sheet, max(self._last, self._header_row)
        indexes, new = match_columns(self._header, (column.name for column in rows.columns))
        width = len(self._header) + len(new)
        if last + rows.report.count() > MAX_ROWS or width > MAX_COLUMNS:
            message = f"A sheet holds at most {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns."
            raise Refused(message, "Choose another sheet with `table`, or another file.")
        for index, name in enumerate(new, len(self._header)):
            self._put(self._header_row, index, name).font = Font(name="Calibri", size=11, bold=True)
            sheet.column_dimensions[get_column_letter(index + 1)].width = min(40, max(12, len(name) + 4))
        for row in rows:
            last += 1
            for index, value in zip(indexes, row, strict=True):
                if value is not None:
                    self._put(last, index, value)
        if not self._header:
            sheet.freeze_panes = f"A{self._header_row + 1}"
        if not self._header or sheet.auto_filter.ref:
            sheet.auto_filter.ref = f"A{self._header_row}:{get_column_letter(width)}{last}"
        self._book.save(draft)

    def _put(self, row: int, index: int, value: Value) -> Cell:
        cell, shown = self._sheet.cell(row, index + 1), sheet_value(value)
        if not isinstance(cell, Cell):
            raise Refused(f"The cell {cell.coordinate} is merged with another.", "Unmerge it.")
        cell.value = _LIKE_ESCAPE.sub("_x005F_", shown) if isinstance(shown, str) else shown
        if isinstance(shown, str):
            cell.data_type = "s"  # never a formula or an error code
        return cell


def _is_empty_drawing(archive: ZipFile, part: str) -> bool:
    """True if this part of the archive is an empty drawing, which LibreOffice saves for any sheet with a filter."""
    if not part.startswith("xl/drawings/drawing"):
        return False
    with archive.open(part) as stream:
        return bool(_EMPTY_XML.fullmatch(stream.read(10_000)))


def _open_workbook(file: Path) -> Workbook:
    try:
        with ZipFile(file) as archive:
            parts = [part for part in archive.namelist() if not _is_empty_drawing(archive, part)]
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            book = load_workbook(file, rich_text=True)
    except OSError:
        raise
    except Exception:  # zipfile, the XML parser and openpyxl each have errors of their own
        raise Refused("It is not an Excel workbook, or it has a password.", "Choose another file.") from None
    lost = [what for start, what in _LOST.items() if any(part.startswith(start) for part in parts)]
    lost += [str(each.message).partition(" is not")[0] for each in caught if "will be removed" in str(each.message)]
    if lost:
        raise Refused(f"Saving it would lose its {lost[0]}.", _ELSEWHERE)
    for cell in (cell for sheet in book.worksheets for cell in sheet._cells.values()):
        if cell.data_type == "s" and isinstance(cell.value, str) and _LOST_ESCAPE.search(cell.value):
            cell.value, cell.data_type = _LOST_ESCAPE.sub("_x005F_", cell.value), "s"
        elif cell.data_type == "f" and cell.value in ("=TRUE()", "=FALSE()"):
            cell.value = cell.value == "=TRUE()"  # LibreOffice saves booleans so, and a formula would lose its value
    return book
