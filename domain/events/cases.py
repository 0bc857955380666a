"""Events that change one case. Their stream is the case's id."""

from typing import Self

from evaltrail.domain.events.base import Event
from evaltrail.domain.events.upcasts import checks_added, fields_added
from evaltrail.domain.suite.model import Case
from evaltrail.domain.text.jsontext import Json


class CaseEvent(Event, frozen=True):
    suite: str


class CaseRevised(CaseEvent, frozen=True):
    """An event that holds a whole case, so that any revision can be read from one event."""

    content = ("name", "key", "values", "checks")
    upcasts = (fields_added, fields_added)

    name: str | None = None
    values: dict[str, Json] | None = None
    must_pass: bool | None = None
    source: str | None = None
    key: str | None = None
    checks: list[dict[str, Json]] | None = None
    is_base: bool | None = None
    """True if this is also what the suite file said about the case, so that no `CaseBaseRecorded` has to repeat it."""

    @classmethod
    def of(cls, case: Case, *, is_base: bool = False) -> Self:
        own = case.name, case.values, case.must_pass or None, case.source, case.key, case.checks or None
        return cls(case.id, case.suite, *own, is_base or None)


class CaseAdded(CaseRevised, frozen=True):
    """A case was added. If it had been removed earlier, it returns to its old position in the suite."""

    event_type = "CaseAdded"


class CaseEdited(CaseRevised, frozen=True):
    event_type = "CaseEdited"


class CaseRemoved(CaseEvent, frozen=True):
    event_type = "CaseRemoved"


class CaseBaseRecorded(CaseEvent, frozen=True):
    """Records what the suite file said about a case. `base` is None if the file no longer lists the case."""

    event_type = "CaseBaseRecorded"
    content = ("base",)
    upcasts = (checks_added, fields_added)

    base: dict[str, Json] | None = None


class CaseRedacted(CaseEvent, frozen=True):
    """Records that a case was redacted, so that `verify` accepts its erased text. No later event may name the case."""

    event_type = "CaseRedacted"

    marks: list[str]
    """Salted hashes of every key, name and set of values that the case had, to recognize it under another id."""
    source: str | None = None
    quotes: list[int] | None = None
    """The log positions of other events that quoted the case, and whose text was therefore erased with it."""
