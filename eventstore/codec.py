"""Events as stored bytes, and the hashes over those bytes. docs/log-format.md specifies both."""

from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import cache
from hashlib import sha256
from itertools import count
from operator import attrgetter
from os import urandom
from typing import Any, NamedTuple, TypeAlias

import msgspec

from evaltrail.domain.events.base import Event
from evaltrail.domain.events.registry import EVENT_TYPES
from evaltrail.eventstore import sqlite_errors as faults

GENESIS = bytes(32)
"""What stands before the first event in the chain."""
SALT_BYTES = 16
# sqlite3 takes ten times as long to bind None or bytes as text or a bytearray. So what is empty stands for null.
# With `or fail`, SQLite keeps no journal for undoing the one statement: the whole transaction is rolled back anyway.
INSERT = """insert or fail into events values (?,?,?,?,?,?,?,
    nullif(?, x''), nullif(?, x''), nullif(?, x''), nullif(?, x''), ?, nullif(?, ''), nullif(?, ''))"""
_NO_FIELDS = b"{}"
_NO_PART = "", bytearray(), bytearray()
# msgspec writes a part in a third of the time that pydantic takes, and reads it in two thirds.
_to_json, _from_json = msgspec.json.Encoder().encode, msgspec.json.Decoder().decode
_Bytes: TypeAlias = bytes | bytearray
_Writer: TypeAlias = Callable[[Event], bytes]


class Stored(NamedTuple):
    position: int
    operation: int
    event: Event


class Row(NamedTuple):
    """A row of the events table, in its order."""

    position: int
    stream: str
    version: int
    type: str
    type_version: int
    operation: int
    permanent: bytes
    content_salt: bytes | None
    content_digest: bytes | None
    trace_salt: bytes | None
    trace_digest: bytes | None
    hash: bytes
    content: bytes | None
    trace: bytes | None


def type_version(kind: type[Event]) -> int:
    return len(kind.upcasts) + 1


def _writer(names: tuple[str, ...]) -> _Writer:
    """Gives these fields of an event as a JSON object, without those that are null."""
    if not names:
        return lambda _: _NO_FIELDS
    part = msgspec.defstruct("Part", [(name, Any, None) for name in names], omit_defaults=True, gc=False)
    read = attrgetter(*names)
    if len(names) == 1:  # `read` then gives no tuple
        return lambda event: _to_json(part(read(event)))
    return lambda event: _to_json(part(*read(event)))


@cache
def _shape(name: str) -> tuple[int, _Writer, _Writer, _Writer]:
    """A type's version, then a writer for each of its three parts."""
    kind = EVENT_TYPES[name]
    erasable = (*kind.content, *kind.trace)
    permanent = tuple(field.name for field in fields(kind) if field.name not in ("stream", *erasable))
    return type_version(kind), _writer(permanent), _writer(kind.content), _writer(kind.trace)


def salted_digest(salt: _Bytes, part: bytes) -> bytes:
    return sha256(salt + part).digest()


def link(
    previous: bytes, envelope: tuple[object, ...], permanent: bytes, content: _Bytes | None, trace: _Bytes | None
) -> bytes:
    """An event's hash, over ten lines. The parts' digests go in as hex, so that no piece holds a line feed."""
    position, stream, version, type, type_version, operation = envelope
    header = f"{previous.hex()}\n{position}\n{stream}\n{version}\n{type}\n{type_version}\n{operation}\n"
    digests = f"\n{content.hex() if content else ''}\n{trace.hex() if trace else ''}"
    return sha256(header.encode() + permanent + digests.encode()).digest()


def to_rows(
    events: Sequence[Event], versions: dict[str, int | None], operation: int, head: tuple[int, bytes]
) -> Sequence[Sequence[object]]:
    """The parameters for `INSERT`. `versions` has each stream's last, and is counted on.

    Step by step over all the events, since Python runs a short loop far faster than a long one.
    """
    shapes = [_shape(event.event_type) for event in events]
    written = [(shape[1](event), shape[2](event), shape[3](event)) for event, shape in zip(events, shapes, strict=True)]
    salts = bytearray(urandom(2 * SALT_BYTES * len(events)))
    contents = _erasable([parts[1] for parts in written], salts)
    traces = _erasable([parts[2] for parts in written], salts[SALT_BYTES * len(events) :])
    (position, hash), rows = head, []
    for event, shape, parts, content, trace in zip(events, shapes, written, contents, traces, strict=True):
        position += 1
        stream = event.stream
        versions[stream] = version = (versions[stream] or 0) + 1
        envelope = position, stream, version, event.event_type, shape[0], operation
        hash = link(hash, envelope, parts[0], content[2], trace[2])
        rest = parts[0].decode(), content[1], content[2], trace[1], trace[2], bytearray(hash), content[0], trace[0]
        rows.append(envelope + rest)
    return rows


def _erasable(parts: list[bytes], salts: bytearray) -> list[tuple[str, bytearray, bytearray]]:
    """Each part's text, salt and digest."""
    return [
        _NO_PART
        if part == _NO_FIELDS
        else (part.decode(), salt := salts[at : at + SALT_BYTES], bytearray(salted_digest(salt, part)))
        for at, part in zip(count(0, SALT_BYTES), parts)
    ]


def event_columns(table: str = "events", *, content: bool = True, trace: bool = False) -> str:
    """What `to_event` takes, as SQL. A part that isn't asked for reads as if it were erased."""
    parts = [f"{table}.content" if content else "null", f"{table}.trace" if trace else "null"]
    return ", ".join([*(f"{table}.{name}" for name in ("stream", "type", "type_version", "permanent")), *parts])


EVENT_WIDTH = 6


def to_event(stream: str, type: str, version: int, permanent: str, content: str | None, trace: str | None) -> Event:
    kind = EVENT_TYPES.get(type)
    if kind is None or version > type_version(kind):
        raise faults.too_new("of this project", f"it holds version {version} of the event {type!r}")
    return decode(kind, stream, version, permanent, content, trace)


def decode(
    kind: type[Event], stream: str, version: int, permanent: str, content: str | None, trace: str | None
) -> Event:
    """The event in its type's present version."""
    try:
        values = _from_json(permanent)
        if content:
            values.update(_from_json(content))
        if trace:
            values.update(_from_json(trace))
        for upcast in kind.upcasts[version - 1 :]:
            values = upcast(values)
        return kind(stream, **values)
    except (ValueError, TypeError, AttributeError, RecursionError):
        raise faults.damaged("of this project", f"an event of the stream {stream} can't be read") from None
