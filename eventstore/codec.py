"""Events as stored bytes, and the hashes over those bytes. docs/log-format.md specifies both."""

from binascii import hexlify
from dataclasses import fields
from hashlib import sha256
from os import urandom
from typing import NamedTuple

from pydantic_core import from_json, to_json

from evaltrail.domain.events.base import Event
from evaltrail.domain.events.registry import EVENT_TYPES
from evaltrail.eventstore import faults

GENESIS = bytes(32)
"""What stands before the first event in the chain."""
SALT_BYTES = 16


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


_PERMANENT = {
    kind: tuple(field.name for field in fields(kind) if field.name not in ("stream", *kind.content, *kind.trace))
    for kind in EVENT_TYPES.values()
}


def salted_digest(salt: bytes, part: bytes) -> bytes:
    return sha256(salt + part).digest()


def link(previous: bytes, envelope: tuple[object, ...], permanent: bytes, *digests: bytes | None) -> bytes:
    """An event's hash, over ten lines. Digests go in as hex, so that no piece holds a line feed."""
    header = "{}\n{}\n{}\n{}\n{}\n{}\n{}".format(previous.hex(), *envelope).encode()
    return sha256(b"\n".join([header, permanent, *[hexlify(digest or b"") for digest in digests]])).digest()


def _erasable(event: Event, names: tuple[str, ...]) -> tuple[bytes, bytes, bytes] | tuple[None, None, None]:
    values = {name: value for name in names if (value := getattr(event, name)) is not None}
    if not values:
        return None, None, None
    part, salt = to_json(values), urandom(SALT_BYTES)
    return part, salt, salted_digest(salt, part)


def to_row(event: Event, position: int, version: int, operation: int, previous: bytes) -> Row:
    kind = type(event)
    envelope = position, event.stream, version, kind.event_type, type_version(kind), operation
    permanent = to_json({name: value for name in _PERMANENT[kind] if (value := getattr(event, name)) is not None})
    content, content_salt, content_digest = _erasable(event, kind.content)
    trace, trace_salt, trace_digest = _erasable(event, kind.trace)
    hash = link(previous, envelope, permanent, content_digest, trace_digest)
    return Row(*envelope, permanent, content_salt, content_digest, trace_salt, trace_digest, hash, content, trace)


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
        values = from_json(permanent)
        if content:
            values.update(from_json(content))
        if trace:
            values.update(from_json(trace))
        for upcast in kind.upcasts[version - 1 :]:
            values = upcast(values)
        return kind(stream, **values)
    except (ValueError, TypeError, AttributeError):
        raise faults.damaged("of this project", f"an event of the stream {stream} can't be read") from None
