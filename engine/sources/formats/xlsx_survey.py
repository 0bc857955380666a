"""Checks a workbook's XML before the calamine library loads it. This adds about 40% to the CPU time of an import.

It enforces size limits, since calamine builds a sheet's whole rectangle in memory: one stray cell at CV1000000 took 3
GB. It also prevents wrong values: calamine reads an error or an uncalculated formula as an empty cell, and a date
before 1900 as a time of day.
"""

import posixpath
import re
from array import array
from collections.abc import Callable
from functools import cached_property
from xml.parsers import expat
from zipfile import ZipFile

from evaltrail.domain.errors import Refused
from evaltrail.engine.sources.formats.grid import MAX_CELLS_IN_ROW

MAX_UNPACKED = 300_000_000
"""The limit on a workbook's unzipped bytes, media aside, and on the characters in a sheet's shared-string cells."""
MAX_CELLS = 10_000_000
_TOO_LARGE_HINT = "Save the sheet as CSV, which can be of any size."
_REFERENCE = re.compile(r"([A-Za-z]{1,3})(\d+)")
# Formatting whole rows leaves millions of empty cells. Skipping them cut the CPU time of such an import from 8.4 s to
# 2.3 s. The last of each stretch stays, since the next cell's position may be counted from it.
_BLANKS = re.compile(rb'(?><c r="\w+" s="\d+"(?: t="n")? ?(?:/>|></c>)(?=<c r="[A-Z]{1,3}\d+"))++')

Attributes = dict[str, str]


class Archive:
    def __init__(self, zipped: ZipFile) -> None:
        self._zipped = zipped
        self._parts = {part.filename.replace("\\", "/").lower(): part for part in zipped.infolist()}
        parts = [part for name, part in self._parts.items() if "/media/" not in name]
        # Declared sizes can be trusted, since neither zipfile nor calamine reads past them.
        if sum(part.file_size for part in parts) > MAX_UNPACKED:
            raise Refused(f"It unpacks to more than {MAX_UNPACKED // 10**6} MB.", _TOO_LARGE_HINT)

    def survey(self, sheet: str, first_row: int) -> "Survey":
        survey = Survey(self._text_sizes, first_row)
        self._parse(self._sheet_parts[sheet], survey.start, survey.text, survey.end)
        return survey

    def has_values(self, sheet: str) -> bool:
        def start(tag: str, _: Attributes) -> None:
            if _local_name(tag) in ("v", "is", "f"):
                raise StopIteration

        try:
            self._parse(self._sheet_parts[sheet], start)
        except StopIteration:
            return True
        return False

    @cached_property
    def _sheet_parts(self) -> dict[str, str]:
        links = self._elements("xl/_rels/workbook.xml.rels", "Relationship")
        targets = {link["Id"]: posixpath.join("/xl", link["Target"].removeprefix("xl/")) for link in links}
        sheets = self._elements("xl/workbook.xml", "sheet")
        return {sheet["name"]: posixpath.normpath(targets.get(sheet["id"], ""))[1:] for sheet in sheets}

    @cached_property
    def _text_sizes(self) -> "array[int]":
        sizes = array("q")

        def start(tag: str, _: Attributes) -> None:
            if _local_name(tag) == "si":
                sizes.append(0)

        def text(piece: str) -> None:
            if sizes:
                sizes[-1] += len(piece)

        if "xl/sharedstrings.xml" in self._parts:
            self._parse("xl/sharedstrings.xml", start, text)
        return sizes

    def _elements(self, part: str, wanted: str) -> list[Attributes]:
        found = []

        def start(tag: str, attributes: Attributes) -> None:
            if _local_name(tag) == wanted:
                found.append({_local_name(name): value for name, value in attributes.items()})

        self._parse(part, start)
        return found

    def _parse(
        self,
        part: str,
        start: Callable[[str, Attributes], None],
        text: Callable[[str], None] | None = None,
        end: Callable[[str], None] | None = None,
    ) -> None:
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.CharacterDataHandler, parser.EndElementHandler = start, text, end
        with self._zipped.open(self._parts[part.lower()]) as stream:
            while block := stream.read(1 << 16):
                parser.Parse(_BLANKS.sub(b"", block))
        parser.Parse(b"", True)


class Survey:
    """XML parser callbacks that check one sheet's size, and collect its bad cells from row `first_row` down."""

    def __init__(self, text_sizes: "array[int]", first_row: int) -> None:
        self.faults: dict[int, str] = {}
        """Maps a row number to a message about that row's first cell with an error or an uncalculated formula."""
        self.negatives: dict[str, tuple[int, int]] = {}
        """Maps a cell style to the (row, column) of its first negative number, which may be a date before 1900."""
        self._first_row = first_row
        self._text_sizes, self._text_size = text_sizes, 0
        self._row = self._column = self._last_row = self._last_column = 0
        self._type = self._value = self._style = ""
        self._formula = self._stored = self._in_value = False

    def start(self, tag: str, attributes: Attributes) -> None:
        tag = _local_name(tag)
        if tag == "c":
            if place := _REFERENCE.fullmatch(attributes.get("r", "")):
                self._column, self._row = _column_number(place[1]), int(place[2])
            else:
                self._column += 1
            if self._column > MAX_CELLS_IN_ROW:
                raise Refused(f"Row {self._row} has more than {MAX_CELLS_IN_ROW:,} cells.", _TOO_LARGE_HINT)
            self._type, self._value, self._formula, self._stored = attributes.get("t", "n"), "", False, False
            self._style = attributes.get("s", "")
        elif tag in ("v", "is"):
            self._stored, self._in_value = True, tag == "v"
        elif tag == "f":
            self._formula = True
        elif tag == "row":
            self._row, self._column = int(attributes.get("r", self._row + 1)), 0

    def text(self, piece: str) -> None:
        if self._in_value and len(self._value) < 40:
            self._value += piece[:40]

    def end(self, tag: str) -> None:
        self._in_value = False
        if _local_name(tag) != "c" or not (self._stored or self._formula):
            return
        if self._type == "e":
            self._fault(f"Cell {self._name()} holds an error ({self._value}).")
        elif self._formula and not self._value and not (self._stored and self._type in ("str", "inlineStr")):
            self._fault(f"The formula in cell {self._name()} was never calculated.")
        elif self._type == "n" and self._value.startswith("-") and self._row >= self._first_row:
            self.negatives.setdefault(self._style, (self._row, self._column))
        elif self._type == "s" and self._value:
            self._text_size += self._text_sizes[int(self._value)]
            if self._text_size > MAX_UNPACKED:
                raise Refused(f"The sheet holds more than {MAX_UNPACKED:,} characters.", _TOO_LARGE_HINT)
        if self._row > self._last_row or self._column > self._last_column:
            self._last_row, self._last_column = max(self._row, self._last_row), max(self._column, self._last_column)
            if self._last_row * self._last_column > MAX_CELLS:
                message = f"With cell {self._name()}, the sheet spans more than {MAX_CELLS:,} cells."
                hint = "Clear what lies outside the table. Or save the sheet as CSV, which can be of any size."
                raise Refused(message, hint)

    def _fault(self, sentence: str) -> None:
        if self._row >= self._first_row:
            self.faults.setdefault(self._row, sentence)

    def _name(self) -> str:
        return cell_name(self._row, self._column)


def cell_name(row: int, column: int) -> str:
    from xlsxwriter.utility import xl_col_to_name

    return f"{xl_col_to_name(column - 1)}{row}"


def _local_name(name: str) -> str:
    return name.rpartition(":")[2]


def _column_number(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters.upper())))
