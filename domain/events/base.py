"""The base class of all events, and the events that belong to an operation as a whole."""

from collections.abc import Callable
from typing import ClassVar, Self, TypeAlias

from msgspec import Struct, structs

from evaltrail.domain.events.upcasts import fields_added
from evaltrail.domain.text.jsontext import Json

Upcast: TypeAlias = Callable[[dict[str, Json]], dict[str, Json]]


class Event(Struct, frozen=True):
    """The base class of the log's events. Only fields listed in a class's `content` or `trace` can later be erased.

    A field that may be null or erased defaults to None. Events are msgspec structs, because a run makes several for
    each trial and frozen dataclasses are slow to build.
    """

    event_type: ClassVar[str]
    content: ClassVar[tuple[str, ...]] = ()
    trace: ClassVar[tuple[str, ...]] = ()
    upcasts: ClassVar[tuple[Upcast, ...]] = ()
    """The functions that upgrade each old version of this event type, oldest first. The first upgrades version 1."""

    stream: str
    """The id of the operation, suite, case, run or trial that the event is about."""

    def replace(self, **changes: object) -> Self:
        return structs.replace(self, **changes)


class OperationStarted(Event, frozen=True):
    event_type = "OperationStarted"
    content = ("message", "suite_file")
    upcasts = (fields_added,)

    kind: str
    actor: str
    time: str
    reverts: int | None = None
    message: str | None = None
    suite_file: str | None = None
    """The suite file that the operation applied, as a path from the project's root."""


class CommitsRecorded(Event, frozen=True):
    """Which git commits made the changes that an operation applied from files. It is the operation's last event."""

    event_type = "CommitsRecorded"
    content = ("commits", "credits")

    head: str
    """The hash of the git commit that was checked out during the operation."""
    parts: list[str]
    """The ids of the suite, sources, targets and so on whose files' history was looked up in git."""
    commits: list[dict[str, str]] | None = None
    credits: list[dict[str, Json]] | None = None
    """Which commits made which changes, in the form that `Credits.stored` returns."""


class TextRedacted(Event, frozen=True):
    """Records that a text was replaced in earlier events, so that `verify` accepts their new content and traces."""

    event_type = "TextRedacted"

    first: int
    last: int
    """The events that changed lie from the position `first` to this one."""
    digests: dict[str, str]
    """The salted digest of each part that changed, in hex, by a key such as `17.content` or `17.trace`."""
