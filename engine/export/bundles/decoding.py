"""Decodes a bundle's rows into events, and validates their fields' types, since a bundle is untrusted input."""

from collections.abc import Iterator
from functools import cache
from types import GenericAlias
from typing import Any, ClassVar, get_origin, get_type_hints

import msgspec
from pydantic import ConfigDict, TypeAdapter, ValidationError

from evaltrail.domain.events.base import Event
from evaltrail.domain.events.registry import EVENT_TYPES
from evaltrail.domain.text.jsontext import Json, loads
from evaltrail.domain.values.typed import quoted
from evaltrail.eventstore.bundle_file import BundleFile, damaged, too_new
from evaltrail.eventstore.codec import Row, type_version

_EXACT = ConfigDict(strict=True, allow_inf_nan=False)


class InvalidEvent(Exception):
    """Raised for a bad event in a bundle. The message completes a sentence such as "event 7 (CaseAdded) ..."."""


def read_events(bundle: BundleFile) -> Iterator[tuple[Row, Event]]:
    for row in bundle.rows():
        kind = EVENT_TYPES.get(row.type)
        if kind is None or row.type_version > type_version(kind):
            raise too_new(bundle.shown, f"it holds version {row.type_version} of the event {quoted(row.type)}")
        try:
            yield row, _decode_event(kind, row)
        except InvalidEvent as error:
            raise event_error(bundle, row, error) from None


def event_error(bundle: BundleFile, row: Row, error: InvalidEvent) -> Exception:
    return damaged(bundle.shown, f"event {row.position} ({row.type}) {error}")


def _decode_event(kind: type[Event], row: Row) -> Event:
    try:
        values = _parse_fields(row.permanent) | _parse_fields(row.content or b"{}") | _parse_fields(row.trace or b"{}")
        for upcast in kind.upcasts[max(row.type_version, 1) - 1 :]:
            values = upcast(values)
        values.pop("read_from", None)  # It is a position in the log, which a bundle has no say in.
        return kind(row.stream, **values)
    except (ValueError, TypeError, LookupError, AttributeError):
        raise InvalidEvent("is not JSON with the fields of its type") from None


def _parse_fields(part: bytes) -> Json:
    """Parse an event's JSON twice: `loads` limits nesting, and msgspec rejects numbers that overflow, such as 1e999."""
    loads(part)
    return msgspec.json.decode(part)


def check_fields(instance: Any) -> None:
    names, adapter = _field_validator(type(instance))  # type: ignore[arg-type]
    try:
        adapter.validate_python(tuple(getattr(instance, name) for name in names))
    except ValidationError as error:
        raise InvalidEvent(f"has a wrong kind of value for {names[int(error.errors()[0]['loc'][0])]!r}") from None


@cache
def _field_validator(kind: Any) -> tuple[list[str], TypeAdapter[Any]]:
    hints = {name: hint for name, hint in get_type_hints(kind).items() if get_origin(hint) is not ClassVar}
    shape: Any = GenericAlias(tuple, tuple(hints.values()))
    return list(hints), TypeAdapter(shape, config=_EXACT)
