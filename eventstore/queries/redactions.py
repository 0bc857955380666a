"""Queries for redacting cases, and for recognising cases that were redacted."""

from collections.abc import Collection
from typing import cast

from evaltrail.domain.events.cases import CaseEvent, CaseRedacted
from evaltrail.domain.history.redacted_cases import marks_of
from evaltrail.domain.suite.imported_ids import origin_id
from evaltrail.domain.text.jsontext import dumps
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.projections.base import OPEN
from evaltrail.eventstore.provenance import REUSED_FROM
from evaltrail.eventstore.queries import commits
from evaltrail.eventstore.queries.suites import IS_COPY


def among(log: Log, ids: Collection[str]) -> set[str]:
    """Return the subset of these case ids that are redacted."""
    query = "select case_id from redactions where case_id in (select value from json_each(?))"
    return {id for (id,) in log.rows(query, dumps(list(ids)))}


def was_redacted(log: Log, suite: str, name: str) -> bool:
    query = "select 1 from redaction_marks where mark in (select value from json_each(?)) limit 1"
    return bool(log.value(query, dumps(marks_of(suite, name, None, None))))


def ids_named(log: Log, suites: Collection[str], name: str) -> list[str]:
    """Return the ids of the cases whose latest name is `name` or, if there are none, that ever had that name."""
    query = """select id,
        max(not exists (select 1 from cases where id = revision.id and valid_from > revision.valid_from))
        from cases as revision indexed by cases_by_name
        where name = ? and suite in (select value from json_each(?)) group by id"""
    found = log.rows(query, name, dumps(list(suites)))
    return [id for id, last in found if last] or [id for id, _ in found]


def imported_copies(log: Log, name: str, local: str | None) -> list[str]:
    """Return the ids of imported runs' suite snapshots that have this name, or that are copies of the suite `local`."""
    query = f"select id from suites where valid_to = {OPEN} and {IS_COPY} and (name = ? or id like '%/' || ?)"
    return [id for (id,) in log.rows(query, name, local)]


def histories(log: Log, ids: Collection[str]) -> dict[str, list[CaseEvent]]:
    """Return the events of each of these cases, omitting cases that are unknown or already redacted."""
    found = {id: [cast(CaseEvent, stored.event) for stored in log.stream(id)] for id in ids}
    return {id: events for id, events in found.items() if events and not isinstance(events[-1], CaseRedacted)}


def only_about(log: Log, ids: Collection[str]) -> dict[int, int]:
    """Find the messages and git commits of operations that touched only the cases `ids`, as {position: operation}."""
    query = """select first, number, json_extract(content, '$.message') is not null
        from operations cross join events on position = first
        where run is null and (number, last - first) in (
            select operation, count(*) from events where stream in (select value from json_each(?1)) group by 1)
        union select first, number, true from operations cross join events on position = first
        where content is not null and number in (
            select labels.operation from labels cross join events using (position) group by 1
            having min(json_extract(permanent, '$.case') in (select value from json_each(?1))))"""
    found = log.rows(query, dumps(list(ids)))
    messages = {position: number for position, number, has_message in found if has_message}
    return messages | commits.positions(log, [number for _, number, _ in found])


def trial_count(log: Log, ids: Collection[str]) -> int:
    """Count these cases' trials, and the trials that reused an output from these cases."""
    query = f"""select count(*) from trials cross join events on position = executed
        where case_id in (select value from json_each(?1)) or {REUSED_FROM}"""
    return int(log.value(query, dumps(list(ids))))


def redacted_between(log: Log, first: int, last: int) -> int:
    """Count the cases that were redacted between two positions. A case and its imported copies count once."""
    query = "select case_id from redactions where position between ? and ?"
    return len({origin_id(id) for (id,) in log.rows(query, first, last)})
