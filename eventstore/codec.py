"""Converts events to and from stored rows, and computes their hashes. docs/log-format.md specifies both."""

from collections.abc import Iterator, Sequence
from functools import cache
from hashlib import sha256
from os import urandom
from typing import Any, NamedTuple, TypeAlias

import msgspec

from evaltrail.domain.events.base import Event
from evaltrail.domain.events.registry import EVENT_TYPES
from evaltrail.eventstore import sqlite_errors

GENESIS = bytes(32)
"""The hash that precedes the first event in the chain."""
SALT_BYTES = 16
# sqlite3 binds None and bytes slowly, so rows hold bytearrays, and an empty value stands for null. That saves 2 µs
# an event, for the speed goal on 100,000 cases. With `or fail`, SQLite keeps no journal for the single statement.
INSERT = """insert or fail into events values (?,?,?,?,?,?,?,
    nullif(?, x''), nullif(?, x''), nullif(?, x''), nullif(?, x''), ?, nullif(?, ''), nullif(?, ''))"""
_NO_PART = "", bytearray(), bytearray()
EVENT_WIDTH = 6
"""The number of columns that `event_columns` returns."""
# msgspec writes a part in a third of the time that pydantic takes, and reads it in two thirds.
_to_json, _from_json = msgspec.json.Encoder().encode, msgspec.json.Decoder().decode
_Digest = bytes | bytearray | None
NewRow: TypeAlias = tuple[Any, ...]
"""The parameters of `INSERT`, in the order of `Row`."""


class Stored(NamedTuple):
    position: int
    operation: int
    event: Event


class Row(NamedTuple):
    """A row of the events table, with its fields in column order."""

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


@cache
def _permanent_fields(type: str) -> list[str]:
    kind = EVENT_TYPES[type]
    return [name for name in kind.__struct_fields__ if name not in ("stream", "read_from", *kind.content, *kind.trace)]


def _encode(event: Event, names: Sequence[str]) -> bytes:
    return _to_json({name: value for name in names if (value := getattr(event, name)) is not None})


def salted_digest(salt: bytes, part: bytes) -> bytes:
    return sha256(salt + part).digest()


def link(previous: bytes, envelope: tuple[object, ...], permanent: bytes, content: _Digest, trace: _Digest) -> bytes:
    """Return an event's hash, which covers the event's fields and the previous event's hash."""
    position, stream, version, type, type_version, operation = envelope
    header = f"{previous.hex()}\n{position}\n{stream}\n{version}\n{type}\n{type_version}\n{operation}\n"
    digests = f"\n{content.hex() if content else ''}\n{trace.hex() if trace else ''}"
    return sha256(header.encode() + permanent + digests.encode()).digest()


def to_rows(
    events: Sequence[Event], versions: dict[str, int | None], operation: int, head: tuple[int, bytes]
) -> Iterator[NewRow]:
    """Encode events as `INSERT` parameters that continue the hash chain from `head`. `versions` is updated in place."""
    position, hash = head
    for event in events:
        position += 1
        versions[event.stream] = version = (versions[event.stream] or 0) + 1
        envelope = position, event.stream, version, event.event_type, type_version(type(event)), operation
        permanent = _encode(event, _permanent_fields(event.event_type))
        content, content_salt, content_digest = _erasable_part(event, event.content)
        trace, trace_salt, trace_digest = _erasable_part(event, event.trace)
        hash = link(hash, envelope, permanent, content_digest, trace_digest)
        hashes = content_salt, content_digest, trace_salt, trace_digest, bytearray(hash)
        yield *envelope, permanent.decode(), *hashes, content, trace


def _erasable_part(event: Event, names: Sequence[str]) -> tuple[str, bytearray, bytearray]:
    """Return the JSON, salt and digest of an event's content or trace fields, or empty values if all are null."""
    if not names or (part := _encode(event, names)) == b"{}":
        return _NO_PART
    salt = urandom(SALT_BYTES)
    return part.decode(), bytearray(salt), bytearray(salted_digest(salt, part))


def event_columns(table: str = "events", *, content: bool = True, trace: bool = False) -> str:
    """Return the SQL columns that `to_event` takes. Content or a trace that isn't asked for is selected as null.

    A trace may be packed, so decode columns that have one with `Log.traced_event`.
    """
    parts = [f"{table}.content" if content else "null", f"{table}.trace" if trace else "null"]
    return ", ".join([*(f"{table}.{name}" for name in ("stream", "type", "type_version", "permanent")), *parts])


def to_event(stream: str, type: str, version: int, permanent: str, content: str | None, trace: str | None) -> Event:
    kind = EVENT_TYPES.get(type)
    if kind is None or version > type_version(kind):
        raise sqlite_errors.too_new("of this project", f"it holds version {version} of the event {type!r}")
    return decode(kind, stream, version, permanent, content, trace)


def decode(
    kind: type[Event], stream: str, version: int, permanent: str, content: str | None, trace: str | None
) -> Event:
    """Decode a stored event, upcasting it to the current version of its type."""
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
        raise sqlite_errors.damaged("of this project", f"an event of the stream {stream} can't be read") from None
