"""A bundle's rows as events, and whether their fields have the declared types, which a log's own are never asked."""

from collections.abc import Iterator
from dataclasses import fields
from functools import cache
from types import GenericAlias
from typing import Any, get_type_hints

import msgspec
from pydantic import ConfigDict, TypeAdapter, ValidationError

from evaltrail.domain.events.base import Event
from evaltrail.domain.events.registry import EVENT_TYPES
from evaltrail.domain.text.jsontext import Json, loads
from evaltrail.domain.values.typed import quoted
from evaltrail.eventstore.bundle_file import BundleFile, damaged, too_new
from evaltrail.eventstore.codec import Row, type_version

_EXACT = ConfigDict(strict=True, allow_inf_nan=False)


class Misfit(Exception):
    """What is wrong with an event, as the end of a sentence that starts with it."""


def read_events(bundle: BundleFile) -> Iterator[tuple[Row, Event]]:
    for row in bundle.rows():
        kind = EVENT_TYPES.get(row.type)
        if kind is None or row.type_version > type_version(kind):
            raise too_new(bundle.shown, f"it holds version {row.type_version} of the event {quoted(row.type)}")
        try:
            yield row, _event(kind, row)
        except Misfit as misfit:
            raise at_fault(bundle, row, misfit) from None


def at_fault(bundle: BundleFile, row: Row, misfit: Misfit) -> Exception:
    return damaged(bundle.shown, f"event {row.position} ({row.type}) {misfit}")


def _event(kind: type[Event], row: Row) -> Event:
    try:
        values = _fields(row.permanent) | _fields(row.content or b"{}") | _fields(row.trace or b"{}")
        for upcast in kind.upcasts[max(row.type_version, 1) - 1 :]:
            values = upcast(values)
        event = kind(row.stream, **values)
    except (ValueError, TypeError, LookupError, AttributeError):
        raise Misfit("is not JSON with the fields of its type") from None
    return event


def _fields(part: bytes) -> Json:
    """`loads` bounds the nesting, but takes 1e999 for infinity, which the log would store as null."""
    loads(part)
    return msgspec.json.decode(part)


def check_fields(instance: Any) -> None:
    names, adapter = _declared(type(instance))  # type: ignore[arg-type]
    try:
        adapter.validate_python(tuple(getattr(instance, name) for name in names))
    except ValidationError as error:
        raise Misfit(f"has a wrong kind of value for {names[int(error.errors()[0]['loc'][0])]!r}") from None


@cache
def _declared(kind: Any) -> tuple[list[str], TypeAdapter[Any]]:
    names, hints = [field.name for field in fields(kind)], get_type_hints(kind)
    shape: Any = GenericAlias(tuple, tuple(hints[name] for name in names))
    return names, TypeAdapter(shape, config=_EXACT)
