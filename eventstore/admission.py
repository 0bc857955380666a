"""What may be appended once cases are redacted. Every writer passes here, so none can bring their text back."""

import sqlite3
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from evaltrail.domain.erasure import marks_of, values_mark
from evaltrail.domain.events.base import Event
from evaltrail.domain.events.cases import CaseBaseRecorded, CaseEvent, CaseRedacted, CaseRevised
from evaltrail.domain.events.runs import RunEnded, TrialEvent
from evaltrail.domain.jsontext import dumps
from evaltrail.eventstore.projections.base import OPEN


def admitted(db: sqlite3.Connection, events: Sequence[Event]) -> Sequence[Event]:
    """A redacted case's own events are left out. Its trials go in without their text."""
    if not db.execute("select 1 from redactions").fetchone():
        return events
    gate = _Gate(db, events)
    return [kept for event in events if (kept := gate.passed(event))]


def _bare(event: Event) -> Event:
    nothing: dict[str, Any] = dict.fromkeys((*event.content, *event.trace))
    return replace(event, **nothing)


def _case_of(event: Event) -> str:
    return event.case if isinstance(event, TrialEvent) else event.stream


class _Gate:
    def __init__(self, db: sqlite3.Connection, events: Sequence[Event]) -> None:
        self._db = db
        ids = {_case_of(event) for event in events if isinstance(event, CaseEvent | TrialEvent)}
        query = "select id, name is null from cases where id in (select value from json_each(?))"
        self._erased: dict[str, bool] = dict(db.execute(query, (dumps(ids),)))

    def passed(self, event: Event) -> Event | None:
        if isinstance(event, TrialEvent):
            return _bare(event) if self._erased.get(event.case) else event
        if isinstance(event, RunEnded):
            return _bare(event) if event.status == "failed" and self._overtaken(event.stream) else event
        if not isinstance(event, CaseEvent) or isinstance(event, CaseRedacted):
            return event
        if event.stream not in self._erased:
            self._erased[event.stream] = self._returns(event)
        return None if self._erased[event.stream] else event

    def _overtaken(self, run: str) -> bool:
        """A failure's reason may quote a case that the run read before it was redacted."""
        query = "select 1 from runs join redactions using (suite) where id = ? and position > started"
        return bool(self._db.execute(query, (run,)).fetchone())

    def _returns(self, event: CaseEvent) -> bool:
        """Whether a case with a new id is a redacted one again."""
        if isinstance(event, CaseRevised):
            name, key, values, source = event.name, event.key, event.values, event.source
        elif isinstance(event, CaseBaseRecorded) and event.base:
            name, key, values, source = event.base["name"], None, event.base["values"], None
        else:
            return False
        query = """select mark, source from redaction_marks join redactions using (case_id)
            where mark in (select value from json_each(?))"""
        found = self._db.execute(query, (dumps(marks_of(event.suite, name, key, values)),)).fetchall()
        return any(
            mark == values_mark(event.suite, values) or not self._two_sources(event.suite, source, earlier)
            for mark, earlier in found
        )

    def _two_sources(self, suite: str, source: str | None, earlier: str | None) -> bool:
        """Row 7 of one source is not row 7 of another, while the suite has both."""
        if not source or not earlier or source == earlier:
            return False
        query = f"select 1 from suites where id = ? and valid_to = {OPEN} and instr(settings, ?)"
        return bool(self._db.execute(query, (suite, earlier)).fetchone())
