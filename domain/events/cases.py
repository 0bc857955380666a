"""Events that change one case. Their stream is the case's id."""

from dataclasses import dataclass

from evaltrail.domain.events.base import Event
from evaltrail.domain.text.jsontext import Json


@dataclass(frozen=True, slots=True)
class CaseEvent(Event):
    suite: str


@dataclass(frozen=True, slots=True)
class CaseRevised(CaseEvent):
    """An event that holds a whole case, so that any revision can be read from one event."""

    content = ("name", "key", "values")

    name: str | None = None
    values: dict[str, Json] | None = None
    must_pass: bool | None = None
    source: str | None = None
    key: str | None = None


class CaseAdded(CaseRevised):
    """A case was added. If it had been removed earlier, it returns to its old position in the suite."""

    event_type = "CaseAdded"


class CaseEdited(CaseRevised):
    event_type = "CaseEdited"


class CaseRemoved(CaseEvent):
    event_type = "CaseRemoved"


@dataclass(frozen=True, slots=True)
class CaseBaseRecorded(CaseEvent):
    """Records what the suite file said about a case. `base` is None if the file no longer lists the case."""

    event_type = "CaseBaseRecorded"
    content = ("base",)

    base: dict[str, Json] | None = None


@dataclass(frozen=True, slots=True)
class CaseRedacted(CaseEvent):
    """Records that a case was redacted, so that `verify` accepts its erased text. No later event may name the case."""

    event_type = "CaseRedacted"

    marks: list[str]
    """Salted hashes of every key, name and set of values that the case had, to recognize it under another id."""
    source: str | None = None
    quotes: list[int] | None = None
    """The log positions of other events, such as an operation's start, whose content was erased with the case."""
