"""Rows set aside on disk between reading a file and writing the log."""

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
    """The key field's text, or else made from the content."""
    fields: dict[str, Json]


class Spool:
    def __init__(self) -> None:
        self._size = 0
        try:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
        except OSError as error:
            raise _no_room(error) from None

    def add(self, row: Row) -> int:
        """Its place, for `at`. All rows are added before any is read."""
        place = self._size
        try:
            self._size += self._file.write(to_json(tuple(row)) + b"\n")
        except OSError as error:
            raise _no_room(error) from None
        return place

    def at(self, place: int) -> Row:
        try:
            self._file.seek(place)
            return Row(*from_json(self._file.readline()))
        except OSError as error:
            raise _no_room(error) from None

    def chunks(self) -> Iterator[list[Row]]:
        """From the start. A chunk is bounded in bytes as well as in rows."""
        try:
            self._file.seek(0)
            while lines := self._file.readlines(_CHUNK_BYTES):
                yield from chunks(map(Row._make, map(from_json, lines)))
        except OSError as error:
            raise _no_room(error) from None

    def every(self) -> Iterator[Row]:
        return (row for rows in self.chunks() for row in rows)

    def close(self) -> None:
        with suppress(OSError):  # closing flushes, which fails again on a full disk
            self._file.close()


def _no_room(error: OSError) -> Unfinished:
    return Unfinished(f"Rows could not be set aside: {error.strerror}.", "Free some space, or set TMPDIR.")
