"""Filters the text of redacted cases out of new events. Every append passes through it, so no writer can skip it."""

import sqlite3
from collections.abc import Sequence
from typing import Any

from evaltrail.domain.events.base import Event
from evaltrail.domain.events.cases import CaseBaseRecorded, CaseEvent, CaseRedacted, CaseRevised
from evaltrail.domain.events.runs import RunEnded, TrialEvent
from evaltrail.domain.events.suites import SuiteCreated
from evaltrail.domain.history.redacted_cases import marks_of, values_mark
from evaltrail.domain.suite.imported_ids import is_copy, origin_id
from evaltrail.domain.text.jsontext import dumps
from evaltrail.eventstore.projections.base import OPEN
from evaltrail.eventstore.provenance import lender_redacted


def filter_redacted(db: sqlite3.Connection, events: Sequence[Event]) -> Sequence[Event]:
    """Return events without redacted cases' text. Edits of those cases are dropped, and their trials are blanked."""
    if not db.execute("select 1 from redactions").fetchone():
        return events
    event_filter = _Filter(db, events)
    return [kept for event in events if (kept := event_filter.apply(event))]


def without_text(event: Event) -> Event:
    nothing: dict[str, Any] = dict.fromkeys((*event.content, *event.trace))
    return event.replace(**nothing)


def _case_of(event: Event) -> str:
    return event.case if isinstance(event, TrialEvent) else event.stream


class _Filter:
    def __init__(self, db: sqlite3.Connection, events: Sequence[Event]) -> None:
        self._db = db
        ids = {_case_of(event) for event in events if isinstance(event, CaseEvent | TrialEvent)}
        query = "select id, name is null from cases where id in (select value from json_each(?))"
        self._erased: dict[str, bool] = dict(db.execute(query, (dumps(ids),)))
        self._created = {event.stream: event.name for event in events if isinstance(event, SuiteCreated)}
        self._salts: dict[str, list[str]] = {}

    def apply(self, event: Event) -> Event | None:
        if isinstance(event, TrialEvent):
            reused = event.lenders and lender_redacted(self._db, event.lenders)
            return without_text(event) if reused or self._erased.get(event.case) else event
        if isinstance(event, RunEnded):
            return without_text(event) if event.status == "failed" and self._redacted_during(event.stream) else event
        if not isinstance(event, CaseEvent) or isinstance(event, CaseRedacted):
            return event
        if event.stream not in self._erased:
            self._erased[event.stream] = self._matches_redacted(event)
        if not self._erased[event.stream]:
            return event
        return without_text(event) if is_copy(event.stream) else None

    def _redacted_during(self, run: str) -> bool:
        """True if a case of the run's suite was redacted after the run started, so the run's error may quote it."""
        query = "select 1 from runs join redactions using (suite) where id = ? and position > started"
        return bool(self._db.execute(query, (run,)).fetchone())

    def _matches_redacted(self, event: CaseEvent) -> bool:
        """True if a case with a new id matches a redacted case by its name, key or values."""
        if isinstance(event, CaseRevised):
            name, key, values, source = event.name, event.key, event.values, event.source
        elif isinstance(event, CaseBaseRecorded) and event.base:
            name, key, values, source = event.base["name"], None, event.base["values"], None
        else:
            return False
        query = """select mark, source from redaction_marks join redactions using (case_id)
            where mark in (select value from json_each(?))"""
        return any(
            mark == values_mark(salt, values) or not self._two_sources(event.suite, source, earlier)
            for salt in self._salts_of(event.suite)
            for mark, earlier in self._db.execute(query, (dumps(marks_of(salt, name, key, values)),)).fetchall()
        )

    def _salts_of(self, suite: str) -> list[str]:
        """Return the ids of the suites whose redactions apply to `suite`. Each id is the salt of its suite's hashes."""
        if suite not in self._salts:
            query = f"""select id from suites where valid_to = {OPEN}
                and (id = ?3 or name = coalesce(?1, (select name from suites where id = ?2 and valid_to = {OPEN})))
                and (not instr(id, '/') or exists (select 1 from redactions where suite = id))"""
            found = self._db.execute(query, (self._created.get(suite), suite, origin_id(suite)))
            self._salts[suite] = [id for (id,) in found]
        return self._salts[suite]

    def _two_sources(self, suite: str, source: str | None, earlier: str | None) -> bool:
        """True if a redacted case's source, `earlier`, is still in the suite and differs from a new case's `source`."""
        if not source or not earlier or source == earlier:
            return False
        query = f"select 1 from suites where id = ? and valid_to = {OPEN} and instr(settings, ?)"
        return bool(self._db.execute(query, (suite, earlier)).fetchone())
