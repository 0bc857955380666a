"""Adds trials to a CSV or TSV file. The file keeps its separator, and old rows are only padded for new columns."""

import codecs
import csv
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import TextIO

from evaltrail.domain.errors import Refused
from evaltrail.engine.export.outputs.columns import TITLE_ROWS, header_index, match_columns, run_id_index
from evaltrail.engine.export.reports.delimited import ENCODING, separator_of
from evaltrail.engine.export.reports.rows import Rows
from evaltrail.engine.project.specs import TableSpec
from evaltrail.engine.results.cells import escape_formula
from evaltrail.engine.sources.formats.dialect import detect_dialect
from evaltrail.engine.sources.formats.reading import Reading

_NOT_UNICODE = "It is not UTF-8 text, so it can't hold every output."
_BYTE_ORDER_MARKS = {codecs.BOM_UTF8: ENCODING, codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}


class DelimitedFile:
    def __init__(self, file: Path) -> None:
        self._file = file if file.exists() and file.stat().st_size else None
        self._encoding = _encoding_of(file) if self._file else ENCODING
        csv.field_size_limit(2**31 - 1)
        self._separator = self._separator_of(file)
        top = list(islice(self._records(), TITLE_ROWS))
        self._header_index = header_index([cells for cells, _ in top])
        self._header, text = ([], "\r\n") if self._header_index is None else top[self._header_index]
        self._line_end = text[len(text.rstrip("\r\n")) :] or "\r\n"
        self.runs: set[str] = set()
        ids = run_id_index(self._header)
        for cells, _ in self._records():
            # Cells to the right of the header belong to no new column.
            self._header = self._header + [""] * (len(cells) - len(self._header))
            self.runs.update(cells[ids : ids + 1] if ids is not None else ())

    def _separator_of(self, file: Path) -> str:
        if not self._file:
            return separator_of(file)
        try:
            return detect_dialect(Reading(file, "it", TableSpec(encoding=self._encoding)), separator_of(file)).delimiter
        except Refused as error:
            cause = "It is unclear what separates its cells." if error.field else _NOT_UNICODE
            raise Refused(cause, "Save it as comma-separated UTF-8.") from None

    def _records(self) -> Iterator[tuple[list[str], str]]:
        """Yield the cells and the original text of each row in the existing file."""
        if not self._file:
            return
        row_lines: list[str] = []

        def recorded(lines: Iterable[str]) -> Iterator[str]:
            for line in lines:
                row_lines.append(line)
                yield line

        with self._file.open(encoding=self._encoding, newline="") as stream:
            reader = csv.reader(recorded(stream), delimiter=self._separator, strict=True)
            try:
                for cells in reader:
                    yield cells, "".join(row_lines)
                    row_lines.clear()
            except csv.Error:
                line = reader.line_num - len(row_lines) + 1
                raise Refused(f"The row on line {line} has a quote that doesn't close its cell.", "Fix it.") from None
            except UnicodeError:
                raise Refused(_NOT_UNICODE, "Save it as UTF-8.") from None

    def write(self, rows: Rows, draft: Path) -> None:
        indexes, new = match_columns(self._header, (escape_formula(column.name) for column in rows.columns))
        width = len(self._header) + len(new)
        with draft.open("w", encoding=self._encoding, newline="") as stream:
            writer = csv.writer(_LineEndWriter(stream, self._line_end), delimiter=self._separator)
            for index, (cells, text) in enumerate(self._records()):
                body = text.rstrip("\r\n")
                if new and index == self._header_index:
                    stream.write(body + self._separator * (len(self._header) - len(cells) + 1))
                    writer.writerow(new)
                    continue
                widened = new and cells and self._header_index is not None and index > self._header_index
                padding = self._separator * (width - len(cells)) if widened else ""
                stream.write(body + padding + (text[len(body) :] or self._line_end))
            if self._header_index is None:
                writer.writerow([*self._header, *new])
            for row in rows:
                by_index = dict(zip(indexes, row, strict=True))
                writer.writerow(escape_formula(by_index.get(index)) for index in range(width))


class _LineEndWriter:
    """Replaces each CSV row's CRLF with `line_end`. Setting `lineterminator` could leave a cell's CR or LF unquoted."""

    def __init__(self, stream: TextIO, line_end: str) -> None:
        self._stream, self._line_end = stream, line_end

    def write(self, row: str) -> None:
        self._stream.write(row.removesuffix("\r\n") + self._line_end)


def _encoding_of(file: Path) -> str:
    with file.open("rb") as stream:
        start = stream.read(3)
    return next((encoding for mark, encoding in _BYTE_ORDER_MARKS.items() if start.startswith(mark)), "utf-8")
