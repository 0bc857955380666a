"""Queries for the history of operations."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from evaltrail.domain.events.base import CommitsRecorded
from evaltrail.domain.events.cases import CaseBaseRecorded
from evaltrail.domain.history.redacted_cases import ERASED
from evaltrail.domain.text.jsontext import dumps, loads
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.operation_kinds import APPLY
from evaltrail.eventstore.queries.matching import like_pattern

COMMITS_RECORDED = f"""events as started cross join events as recorded on started.position = operations.first
    and recorded.stream = started.stream and +recorded.type = '{CommitsRecorded.event_type}'"""
"""SQL that joins `operations` to their `CommitsRecorded` events. The unary `+` makes SQLite use the stream index."""


class Operation(NamedTuple):
    number: int
    kind: str
    actor: str
    time: str
    reverts: int | None
    first: int
    last: int
    """The log position of the operation's last suite or case event, or of its first event if it has neither."""
    suite: str | None
    run: str | None
    added: int
    edited: int
    removed: int
    message: str | None


def select(log: Log, where: str, *parameters: object) -> list[Operation]:
    message = f"""case when content is null and content_digest is not null then '{ERASED}'
        else json_extract(content, '$.message') end"""
    query = f"select operations.*, {message} from operations join events on position = first"
    return [Operation(*row) for row in log.rows(f"{query} where {where}", *parameters)]


def newest(log: Log, where: str, *parameters: object) -> Operation | None:
    return next(iter(select(log, f"{where} order by number desc limit 1", *parameters)), None)


def latest(log: Log) -> int:
    return int(log.value("select coalesce(max(number), 0) from operations"))


def edits_between(log: Log, suite: str, after: int, before: int) -> list[Operation]:
    """Return a suite's operations between two operation numbers, oldest first, without those about a run."""
    return select(log, "suite = ? and number > ? and number < ? and run is null order by number", suite, after, before)


def by_number(log: Log, number: int) -> Operation | None:
    return newest(log, "number = ?", number) if abs(number) < 2**63 else None


def last_by(log: Log, time: str) -> Operation | None:
    return newest(log, "time <= ?", time)


def of_event(log: Log, position: int) -> Operation:
    return select(log, "number = (select operation from events where position = ?)", position)[0]


def numbers(
    log: Log,
    *,
    suites: Sequence[str] = (),
    cases: Collection[str] | None = None,
    actor: str | None = None,
    since: str | None = None,
    until: str | None = None,
) -> list[int]:
    """Return matching operations' numbers, newest first. `actor` matches part of an actor's or git author's name."""
    # `CaseBaseRecorded` is in a case's stream too, but it doesn't change the case.
    touching = f"""number in (select operation from events where stream in (select value from json_each(?))
        and +type != '{CaseBaseRecorded.event_type}')"""
    named = f"""exists (select 1 from (select actor as name union all select json_extract(value, '$.author')
        from {COMMITS_RECORDED} cross join json_each(recorded.content, '$.commits')) where name like ? escape '\\')"""
    tests = {
        # With a single suite, the index on `suite` also gives the order, so SQLite needn't sort.
        "suite = ?": suites[0] if len(suites) == 1 else None,
        "suite in (select value from json_each(?))": dumps(list(suites)) if len(suites) > 1 else None,
        touching: None if cases is None else dumps(list(cases)),
        named: actor and like_pattern(actor),
        "time >= ?": since,
        "time <= ?": until,
    }
    given = {test: value for test, value in tests.items() if value}
    query = f"select number from operations where {' and '.join(given) or 'true'} order by number desc"
    found: list[int] = loads(log.value(f"select json_group_array(number) from ({query})", *given.values()))
    return found


def by_numbers(log: Log, wanted: Collection[int]) -> list[Operation]:
    return select(log, "number in (select value from json_each(?)) order by number desc", dumps(list(wanted)))


def suite_files(log: Log, suite_id: str) -> list[str]:
    """Return the distinct paths, from the project's root, of the suite files that were applied to this suite."""
    query = """select distinct json_extract(content, '$.suite_file') as file from operations
        join events on position = first where suite = ? and kind = ? and file is not null order by file"""
    return [file for (file,) in log.rows(query, suite_id, APPLY)]
