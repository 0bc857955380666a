"""Queries that tell how a suite stands to its suite file."""

from collections.abc import Iterator

from evaltrail.domain.suite.model import Suite
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.operation_kinds import APPLY
from evaltrail.eventstore.projections.base import OPEN
from evaltrail.eventstore.projections.suites import to_suite
from evaltrail.eventstore.queries import reversals


def path_of(log: Log, suite: Suite) -> str | None:
    """Return the file of the suite's last `apply` that is not undone, or None if that applied Python data."""
    query = """select number, json_extract(content, '$.suite_file') from operations
        join events on position = first where suite = ? and kind = ? order by number desc"""
    applies = log.rows(query, suite.id, APPLY) if suite.base else ()
    return next((path for number, path in applies if not _is_undone(log, number)), None)


def _is_undone(log: Log, number: int) -> bool:
    undone = False
    while later := reversals.reverter(log, number):
        number, undone = later.number, not undone
    return undone


def case_bases_stamp(log: Log, suite: str) -> str:
    """Return a text that changes whenever the record of the suite file's cases does."""
    query = """select total || ':' || coalesce((select hex(hash) from events where position = last), '')
        from (select count(*) as total, max(position) as last from case_bases where suite = ?)"""
    return str(log.value(query, suite))


def cases_off_base(log: Log, suite: str) -> list[str]:
    """Return the ids of the cases that may differ from what the suite file last said: all but those that it wrote."""
    query = f"""with own as (select id, valid_from from cases
            where suite = ?1 and valid_to = {OPEN} and source is null and name is not null),
        listed as (select id, position from case_bases where suite = ?1)
        select id from (select * from own except select * from listed)
        union select id from (select * from listed except select * from own)"""
    return [id for (id,) in log.rows(query, suite)]


def versions(log: Log, suite: str) -> Iterator[tuple[Suite, bool]]:
    """Yield each version of a suite's settings, newest first, and whether an undo or a redo made it."""
    query = """select valid_from, settings, reverts is not null from suites
        join events on position = valid_from join operations on number = operation
        where suites.id = ? and valid_to <= ? order by valid_to desc limit 1"""
    before = OPEN
    while found := log.rows(query, suite, before):
        [(before, settings, by_undo)] = found
        yield to_suite(suite, settings, None), bool(by_undo)
