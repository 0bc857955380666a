"""Queries for when each of a suite's settings last changed."""

from evaltrail.domain.suite.diff import Place
from evaltrail.domain.text.jsontext import Json, loads
from evaltrail.eventstore.log import Log


def last_changed(log: Log, suite: str, at: int) -> dict[Place, int]:
    """Map the path of each of a suite's settings to the log position at which it was last set or removed."""
    query = """with recursive places (place) as (
            select min(place) from settings where suite = ?1
            union all
            select (select min(place) from settings where suite = ?1 and place > places.place)
            from places where place is not null
        )
        select place, (select max(revision) from settings where suite = ?1 and place = places.place and revision <= ?2)
        from places"""
    return {tuple(loads(place)): revision for place, revision in log.rows(query, suite, at) if revision}


def replaced_by(log: Log, suite: str, revision: int) -> dict[str, Json] | None:
    """Return a suite's settings before the change at the position `revision`, or None if it created the suite."""
    found = log.value("select settings from suites where id = ? and valid_to = ?", suite, revision)
    return loads(found) if found else None


def changed_between(log: Log, first: int, last: int) -> bool:
    return bool(log.value("select 1 from suites where valid_from between ? and ?", first, last))
