"""Adding to a CSV or TSV file. Its old rows are copied as they were written, and its separator is kept."""

import codecs
import csv
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import TextIO

from evaltrail.domain.errors import Refused
from evaltrail.engine.export.outputs.columns import TITLE_ROWS, header_place, id_place, placed
from evaltrail.engine.export.reports.delimited import ENCODING, separator_of
from evaltrail.engine.export.reports.rows import Rows
from evaltrail.engine.project.specs import TableSpec
from evaltrail.engine.results.cells import escape_formula
from evaltrail.engine.sources.formats.dialect import detect_dialect
from evaltrail.engine.sources.formats.reading import Reading

_NOT_UNICODE = "It is not UTF-8 text, so it can't hold every output."
_MARKS = {codecs.BOM_UTF8: ENCODING, codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}


class DelimitedFile:
    def __init__(self, file: Path) -> None:
        self._file = file if file.exists() and file.stat().st_size else None
        self._encoding = _encoding_of(file) if self._file else ENCODING
        csv.field_size_limit(2**31 - 1)
        self._separator = self._separator_of(file)
        top = list(islice(self._records(), TITLE_ROWS))
        self._first = header_place([cells for cells, _ in top])
        self._header, text = ([], "\r\n") if self._first is None else top[self._first]
        self._line_end = text[len(text.rstrip("\r\n")) :] or "\r\n"
        self.runs: set[str] = set()
        ids = id_place(self._header)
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
        """Each row's cells, and its text."""
        if not self._file:
            return
        taken: list[str] = []

        def noted(lines: Iterable[str]) -> Iterator[str]:
            for line in lines:
                taken.append(line)
                yield line

        with self._file.open(encoding=self._encoding, newline="") as stream:
            reader = csv.reader(noted(stream), delimiter=self._separator, strict=True)
            try:
                for cells in reader:
                    yield cells, "".join(taken)
                    taken.clear()
            except csv.Error:
                line = reader.line_num - len(taken) + 1
                raise Refused(f"The row on line {line} has a quote that doesn't close its cell.", "Mend it.") from None
            except UnicodeError:
                raise Refused(_NOT_UNICODE, "Save it as UTF-8.") from None

    def write(self, rows: Rows, draft: Path) -> None:
        places, new = placed(self._header, (escape_formula(column.name) for column in rows.columns))
        width = len(self._header) + len(new)
        with draft.open("w", encoding=self._encoding, newline="") as stream:
            writer = csv.writer(_Ending(stream, self._line_end), delimiter=self._separator)
            for place, (cells, text) in enumerate(self._records()):
                body = text.rstrip("\r\n")
                if new and place == self._first:
                    stream.write(body + self._separator * (len(self._header) - len(cells) + 1))
                    writer.writerow(new)
                    continue
                widened = new and cells and self._first is not None and place > self._first
                padding = self._separator * (width - len(cells)) if widened else ""
                stream.write(body + padding + (text[len(body) :] or self._line_end))
            if self._first is None:
                writer.writerow([*self._header, *new])
            for row in rows:
                by_place = dict(zip(places, row, strict=True))
                writer.writerow(escape_formula(by_place.get(place)) for place in range(width))


class _Ending:
    """Gives each row the file's own line end. Told of that one alone, `csv` would leave a lone CR or LF unquoted."""

    def __init__(self, stream: TextIO, line_end: str) -> None:
        self._stream, self._line_end = stream, line_end

    def write(self, row: str) -> None:
        self._stream.write(row.removesuffix("\r\n") + self._line_end)


def _encoding_of(file: Path) -> str:
    with file.open("rb") as stream:
        start = stream.read(3)
    return next((encoding for mark, encoding in _MARKS.items() if start.startswith(mark)), "utf-8")
