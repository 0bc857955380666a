"""Changes to one case. Their stream is the case's id."""

from dataclasses import dataclass

from evaltrail.domain.events.base import Event
from evaltrail.domain.text.jsontext import Json


@dataclass(frozen=True, slots=True)
class CaseEvent(Event):
    suite: str


@dataclass(frozen=True, slots=True)
class CaseRevised(CaseEvent):
    """Holds the whole case, so that any revision is read from one event."""

    content = ("name", "key", "values")

    name: str | None = None
    values: dict[str, Json] | None = None
    must_pass: bool | None = None
    source: str | None = None
    key: str | None = None


class CaseAdded(CaseRevised):
    """A removed case that is added again takes its old place."""

    event_type = "CaseAdded"


class CaseEdited(CaseRevised):
    event_type = "CaseEdited"


@dataclass(frozen=True, slots=True)
class CaseRemoved(CaseEvent):
    event_type = "CaseRemoved"


@dataclass(frozen=True, slots=True)
class CaseBaseRecorded(CaseEvent):
    """What the suite file said of the case, or nothing where it no longer lists it."""

    event_type = "CaseBaseRecorded"
    content = ("base",)

    base: dict[str, Json] | None = None


@dataclass(frozen=True, slots=True)
class CaseRedacted(CaseEvent):
    """Licenses the loss of the content and trace of every earlier event about the case, and bars any later one."""

    event_type = "CaseRedacted"

    marks: list[str]
    """Salted digests of every key, name and set of values that it had, by which it is known under another id."""
    source: str | None = None
    quotes: list[int] | None = None
    """The positions of other events, such as an operation's start, whose content went with it."""
