"""Queries for cases' revisions: which cases differ between two positions, and the history of one case."""

from collections.abc import Iterator

from evaltrail.domain.events.cases import CaseEvent
from evaltrail.domain.suite.model import Case
from evaltrail.domain.text.jsontext import dumps, valid_text
from evaltrail.eventstore.codec import event_columns, type_version
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.projections.base import NOW
from evaltrail.eventstore.queries.cases import to_case

_PAGE = 200


def differing(log: Log, suite: str, before: int, after: int) -> list[tuple[str, bool, bool]]:
    """Return each case that was revised between two positions: its id, and whether it existed at each position."""
    query = """select id, max(was), max(now) from (
            select place, id, valid_from <= ?1 and valid_to > ?1 as was, valid_from <= ?2 and valid_to > ?2 as now
            from cases where suite = ?3
        ) where was != now group by place order by place"""
    return [(id, bool(was), bool(now)) for id, was, now in log.rows(query, before, after, suite)]


def steps(
    log: Log, event: type[CaseEvent], first: int, last: int, offset: int, limit: int
) -> list[tuple[Case | None, Case | None]]:
    """Return (case before, case after) for a page of the case additions, edits or removals between two positions."""
    # Listing the versions lets the index of types serve a range of positions.
    versions = ", ".join(map(str, range(1, type_version(event) + 1)))
    page = f"""select position from events indexed by events_by_type where type = '{event.event_type}'
        and type_version in ({versions}) and position between ? and ? limit ? offset ?"""
    positions = [position for (position,) in log.rows(page, first, last, limit, offset)]

    def side(end: str) -> dict[int, Case]:
        query = f"""select step.position, {event_columns("revision")} from json_each(?)
            cross join events as step on step.position = json_each.value
            cross join cases indexed by cases_by_id on cases.id = step.stream and {end} = step.position
            cross join events as revision on revision.position = valid_from"""
        return {row[0]: to_case(*row[1:]) for row in log.rows(query, dumps(positions))}

    were, are = side("valid_to"), side("valid_from")
    return [(were.get(position), are.get(position)) for position in positions]


def last_named(log: Log, suite: str | None, name: str, at: int = NOW) -> list[str]:
    """Return the id of the case that has a name, or last had it. If `suite` is None, return one for each suite."""
    query = """select id, max(valid_to) from cases indexed by cases_by_name
        where name = ?1 and valid_from <= ?2 and (?3 is null or suite = ?3) group by suite"""
    return [id for id, _ in log.rows(query, valid_text(name), at, suite)]


def backwards(log: Log, id: str, at: int) -> Iterator[tuple[int, int, Case]]:
    """Yield (valid_from, valid_to, case) for a case's revisions up to a position, newest first."""
    query = f"""select valid_from, valid_to, {event_columns()} from (
            select valid_from, valid_to from cases indexed by cases_by_id where id = ? and valid_from <= ?
            order by suite desc, place desc, valid_from desc limit {_PAGE}
        ) cross join events on position = valid_from order by valid_from desc"""
    while rows := log.rows(query, id, at):
        yield from ((row[0], row[1], to_case(*row[2:])) for row in rows)
        at = rows[-1][0] - 1
