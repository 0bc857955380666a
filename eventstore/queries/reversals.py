"""Queries for undo and redo: which edits are still in effect, and what they touched."""

from collections.abc import Collection, Iterator

from evaltrail.domain.events.cases import CaseBaseRecorded
from evaltrail.domain.text.jsontext import Json, dumps
from evaltrail.eventstore.codec import event_columns, to_event
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.operation_kinds import LABELLING, REDACT, SUITE_SAVE, UNDO, VOTE
from evaltrail.eventstore.projections.base import OPEN
from evaltrail.eventstore.queries.cases import base_in
from evaltrail.eventstore.queries.operations import Operation, newest, select

_PAGE = 500
_EDIT = f"suite is not null and run is null and kind != '{REDACT}'"
_REVERSIBLE = f"({_EDIT} and kind != '{SUITE_SAVE}' or reverts is not null or kind in {(*LABELLING, VOTE)})"
_UNREVERTED = "not exists (select 1 from operations as later where later.reverts = operations.number)"


def undoable(log: Log, actor: str, before: int) -> Operation | None:
    where = f"actor = ? and number < ? and kind != '{UNDO}' and {_REVERSIBLE} and {_UNREVERTED}"
    return newest(log, where, actor, before)


def redoable(log: Log, actor: str, before: int) -> Operation | None:
    """Return the actor's latest undo that has not been redone, unless the actor has made a new edit since."""
    edit = newest(log, f"actor = ? and reverts is null and {_REVERSIBLE}", actor)
    where = f"actor = ? and number > ? and number < ? and kind = '{UNDO}' and {_UNREVERTED}"
    return newest(log, where, actor, edit.number if edit else 0, before)


def reverter(log: Log, number: int) -> Operation | None:
    return newest(log, "reverts = ?", number)


def original(log: Log, operation: Operation) -> Operation:
    """Return the edit that began an operation's chain of undos and redos."""
    while operation.reverts is not None:
        (operation,) = select(log, "number = ?", operation.reverts)
    return operation


def edits_after(log: Log, suite: str, number: int) -> list[Operation]:
    return select(log, f"suite = ? and number > ? and {_EDIT} order by number", suite, number)


def changes_after(log: Log, stream: str, number: int) -> list[Operation]:
    where = "number in (select operation from events where stream = ? and operation > ?) order by number"
    return select(log, where, stream, number)


def cases_touched(log: Log, operation: Operation) -> Iterator[list[str]]:
    """Yield the ids of the cases that an operation touched, in pages. An id can appear on several pages."""
    query = "select stream from events where position between ? and ? and stream != ? order by position"
    for start in range(operation.first + 1, operation.last + 1, _PAGE):
        rows = log.rows(query, start, min(start + _PAGE - 1, operation.last), operation.suite)
        yield list(dict.fromkeys(id for (id,) in rows))


def case_bases(log: Log, ids: Collection[str], at: int) -> dict[str, dict[str, Json] | None]:
    """Return each case as the suite file last defined it, as of `at`. Cases that were never in the file are omitted."""
    # The unary plus stops SQLite from choosing another index than the one on streams.
    query = f"""select {event_columns()} from events where stream in (select value from json_each(?))
        and (+type = ? or json_extract(permanent, '$.is_base')) and +position <= ? order by stream, version"""
    events = (to_event(*row) for row in log.rows(query, dumps(list(ids)), CaseBaseRecorded.event_type, at))
    return {event.stream: base_in(event) for event in events}


def name_conflicts(log: Log, suite: str, since: int, limit: int) -> list[tuple[str, str]]:
    """Return the id and name of current cases whose name is also held by a case revised after the position `since`."""
    query = """select other.id, other.name from cases as revised
        cross join cases as other indexed by cases_by_name on other.name = revised.name
        where revised.suite = ?1 and revised.valid_to = ?2 and revised.valid_from > ?3
        and other.suite = ?1 and other.valid_to = ?2 and other.valid_from < revised.valid_from limit ?4"""
    return log.rows(query, suite, OPEN, since, limit)


def orphans(log: Log, suite: str, sources: Collection[str], limit: int) -> list[tuple[str, str, str]]:
    """Return the id, name and source of current cases whose source is not among `sources`."""
    query = """select id, name, source from cases where suite = ? and valid_to = ? and source is not null
        and source not in (select value from json_each(?)) limit ?"""
    return log.rows(query, suite, OPEN, dumps(list(sources)), limit)
