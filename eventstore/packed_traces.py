"""Reads traces that are stored as references to text that the log has elsewhere. docs/log-format.md specifies them.

Packing is only a way to store a trace. Its digest covers the whole text, so it can be packed anew at any time.
"""

import sqlite3
from contextlib import suppress
from typing import Annotated, Literal, NamedTuple, TypeAlias
from zlib import crc32

import msgspec

from evaltrail.eventstore import sqlite_errors

IS_PACKED = "substr(trace, 1, 1) = '['"
"""SQL: true if an event's trace is packed. Any other trace is a JSON object."""
_LONGEST = 10**9
"""SQLite's limit on a text's length. Damaged references must not be allowed to build a longer one."""
_CACHED_TEXTS = 16

Form: TypeAlias = Literal["content", "escaped", "trace"]
_Count: TypeAlias = Annotated[int, msgspec.Meta(ge=0, le=2**62)]


class TextSource(NamedTuple):
    """An event's content, that content as it is written inside a JSON string, or an event's whole trace."""

    position: _Count
    form: Form


class Reference(NamedTuple):
    source: _Count
    """An index into the trace's sources. The index after the last one means the trace's own text so far."""
    offset: _Count
    length: _Count


class PackedTrace(NamedTuple):
    checksum: int
    sources: list[TextSource]
    pieces: list[str | Reference]

    def to_json(self) -> str:
        return msgspec.json.encode(self).decode()


class BrokenReference(sqlite_errors.UnreadableLog):
    """A packed trace doesn't give the text that it was made from."""

    def __init__(self) -> None:
        message = "The log of this project is damaged: a trace refers to text that is missing or has been altered."
        super().__init__(message, "`evaltrail verify` finds the event. Restore the log from a backup.")


_decode = msgspec.json.Decoder(PackedTrace).decode


def is_packed(stored: str) -> bool:
    return stored.startswith("[")


def parse(stored: str) -> PackedTrace:
    try:
        return _decode(stored)
    except ValueError:
        raise BrokenReference from None


def checksum(text: str) -> int:
    return crc32(text.encode())


def escaped(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"')


def length_of(piece: str | Reference) -> int:
    return len(piece) if isinstance(piece, str) else piece.length


class TraceReader:
    """Turns stored traces into their whole text. It caches texts, so use it within one state of the log."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._texts: dict[TextSource, str | None] = {}

    def stored(self, position: int, part: Literal["content", "trace"]) -> str | None:
        [text] = self._db.execute(f"select {part} from events where position = ?", (position,)).fetchone() or [None]
        return text if isinstance(text, str) else None

    def text(self, source: TextSource) -> str | None:
        """Return a source's text, or None if the log doesn't have it. Raises BrokenReference."""
        if source in self._texts:
            text = self._texts.pop(source)
        elif source.form == "trace":
            text = (stored := self.stored(source.position, "trace")) and self.whole(stored)
        elif source.form == "escaped":
            text = (content := self.text(TextSource(source.position, "content"))) and escaped(content)
        else:
            text = self.stored(source.position, "content")
        self.remember(source, text)
        return text

    def remember(self, source: TextSource, text: str | None) -> None:
        self._texts[source] = text
        if len(self._texts) > _CACHED_TEXTS:
            del self._texts[next(iter(self._texts))]

    def searchable(self, stored: str) -> str:
        """Return a stored trace's whole text or else what is stored, since damage must not prevent an erasure."""
        with suppress(BrokenReference):
            return self.whole(stored)
        return stored

    def whole(self, stored: str) -> str:
        """Return the JSON text of a stored trace, whether it is packed or not. Raises BrokenReference."""
        if not is_packed(stored):
            return stored
        packed = parse(stored)
        if sum(map(length_of, packed.pieces)) > _LONGEST:
            raise BrokenReference
        try:
            sources = [self.text(source) or "" for source in packed.sources]
        except RecursionError:  # Only damage makes a trace refer to itself.
            raise BrokenReference from None
        text = ""
        for piece in packed.pieces:
            if isinstance(piece, str):
                text += piece
            else:
                number, offset, length = piece
                text += (sources[number] if number < len(sources) else text)[offset : offset + length]
        if checksum(text) != packed.checksum:
            raise BrokenReference
        return text
