"""A temporary file that holds a table's rows between reading the table and writing the log."""

import tempfile
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from pydantic_core import from_json, to_json

from evaltrail.domain.errors import Unfinished
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.project.chunking import chunks

_CHUNK_BYTES = 1 << 20


class Row(NamedTuple):
    line: int
    key: str
    """The row's identity: the text of its key field or, if the table has no key, a hash of its content."""
    fields: dict[str, Json]
    checks: list[Json] | None = None
    """The row's checks, each written in full. Their field is not among `fields`."""


class Spool:
    def __init__(self) -> None:
        self._size = 0
        try:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
        except OSError as error:
            raise _disk_error(error) from None

    def add(self, row: Row) -> int:
        """Append a row, and return its offset for `read_at`. All rows must be added before any is read."""
        offset = self._size
        try:
            self._size += self._file.write(to_json(tuple(row)) + b"\n")
        except OSError as error:
            raise _disk_error(error) from None
        return offset

    def read_at(self, offset: int) -> Row:
        try:
            self._file.seek(offset)
            return Row(*from_json(self._file.readline()))
        except OSError as error:
            raise _disk_error(error) from None

    def chunks(self) -> Iterator[list[Row]]:
        """Yield all rows in chunks, each of which is limited in bytes as well as in rows."""
        try:
            self._file.seek(0)
            while lines := self._file.readlines(_CHUNK_BYTES):
                yield from chunks(map(Row._make, map(from_json, lines)))
        except OSError as error:
            raise _disk_error(error) from None

    def every(self) -> Iterator[Row]:
        return (row for rows in self.chunks() for row in rows)

    def close(self) -> None:
        with suppress(OSError):  # closing flushes, which fails again on a full disk
            self._file.close()


def _disk_error(error: OSError) -> Unfinished:
    return Unfinished(f"Rows could not be set aside: {error.strerror}.", "Free some space, or set TMPDIR.")
