"""Queries for the git commits that operations recorded."""

from collections.abc import Collection

from evaltrail.domain.events.base import CommitsRecorded
from evaltrail.domain.history.commits import NO_GIT, Credit
from evaltrail.domain.history.credits import Credits
from evaltrail.domain.text.jsontext import dumps, loads
from evaltrail.eventstore.codec import event_columns, to_event
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.operation_kinds import FILE_READING
from evaltrail.eventstore.queries.operations import COMMITS_RECORDED, Operation

_ERASED = "The git commits were erased with a redacted case, so changes are credited to whoever applied them."


def credits_of(log: Log, operation: Operation) -> Credits:
    query = f"select {event_columns('recorded')} from operations cross join {COMMITS_RECORDED} where number = ?"
    for row in log.rows(query, operation.number):
        event = to_event(*row)
        assert isinstance(event, CommitsRecorded)
        if event.commits is None or event.credits is None:
            return Credits({}, Credit(notes=(_ERASED,)))
        return Credits.from_stored(event.commits, event.credits)
    return Credits({}, Credit(notes=(NO_GIT,) if operation.kind in FILE_READING else ()))


def last_head(log: Log, suite: str, part: str) -> str | None:
    """Return git's HEAD when the files of `part`, a suite's or part's id, were last read. Undone reads don't count."""
    query = f"""select json_extract(recorded.permanent, '$.head') from operations cross join {COMMITS_RECORDED}
        where suite = ? and run is null and ? in (select value from json_each(recorded.permanent, '$.parts'))
        and not exists (select 1 from operations as undo where undo.reverts = operations.number
            and not exists (select 1 from operations as redo where redo.reverts = undo.number))
        order by number desc limit 1"""
    head: str | None = log.value(query, suite, part)
    return head


def changed_cases(log: Log, operation: Operation, most: int) -> dict[str | None, list[str] | None]:
    """Map each source to the ids of its cases that an operation changed, or to None if there are more than `most`."""
    query = """select source, case when count(distinct id) <= ?4 then json_group_array(distinct id) end from cases
        where suite = ?1 and (valid_from between ?2 and ?3 or valid_to between ?2 and ?3) group by source"""
    found = log.rows(query, operation.suite, operation.first, operation.last, most)
    return {source: ids and loads(ids) for source, ids in found}


def positions(log: Log, numbers: Collection[int]) -> dict[int, int]:
    """Return {event position: operation number} for the git commits that the operations `numbers` recorded."""
    query = f"""select recorded.position, number from operations cross join {COMMITS_RECORDED}
        where number in (select value from json_each(?)) and json_array_length(recorded.content, '$.commits')"""
    return dict(log.rows(query, dumps(list(numbers))))


def case_sources(log: Log, ids: Collection[str]) -> dict[tuple[str, int], str | None]:
    """Map (case id, operation) to the case's source after that operation, or before it if the case was removed."""
    query = """select cases.id, operation, source from json_each(?)
        cross join cases indexed by cases_by_id on cases.id = json_each.value
        cross join events on position in (valid_from, valid_to) order by valid_from"""
    return {(id, number): source for id, number, source in log.rows(query, dumps(list(ids)))}
