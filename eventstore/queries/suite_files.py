"""Queries that tell how a suite stands to its suite file."""

from collections.abc import Iterator

from evaltrail.domain.suite.model import Suite
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.operation_kinds import APPLY, REDACT_TEXT
from evaltrail.eventstore.projections.base import OPEN
from evaltrail.eventstore.projections.suites import to_suite
from evaltrail.eventstore.queries import reversals

_VERSIONS = """select valid_from, settings, kind from suites join events on position = valid_from
    join operations on number = events.operation where suites.id = ?"""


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
            || ':' || (select count(*) from operations where kind = ?)
        from (select count(*) as total, max(position) as last from case_bases where suite = ?)"""
    return str(log.value(query, REDACT_TEXT, suite))


def version_of(log: Log, suite: str) -> str:
    """Return a text that changes whenever a suite's settings or cases may have."""
    query = """select hex(hash) from operations join events on position = first
        where run is null and coalesce(suite, ?1) = ?1 order by number desc limit 1"""
    return str(log.value(query, suite))


def cases_off_base(log: Log, suite: str) -> tuple[list[str], int]:
    """Return the ids of the suite file's cases that may have changed since, and the number of cases that it lacks."""
    own = f"from cases where suite = ?1 and valid_to = {OPEN} and source is null and name is not null"
    changed = f"select id, position from case_bases where suite = ?1 except select id, valid_from {own}"
    unlisted = f"select count(*) {own} and id not in (select id from case_bases)"
    return [id for id, _ in log.rows(changed, suite)], log.value(unlisted, suite)


def versions(log: Log, suite: str) -> Iterator[tuple[Suite, str]]:
    """Yield each version of a suite's settings, newest first, with the kind of the operation that made it."""
    before = OPEN
    while found := log.rows(f"{_VERSIONS} and valid_to <= ? order by valid_to desc limit 1", suite, before):
        [(before, settings, kind)] = found
        yield to_suite(suite, settings, "null"), kind


def first_version_with(log: Log, suite: str, part: str) -> tuple[Suite, str]:
    """Return the version of a suite's settings that added a column or other part, as `versions` would."""
    [(_, settings, kind)] = log.rows(f"{_VERSIONS} and instr(settings, ?) order by valid_to limit 1", suite, part)
    return to_suite(suite, settings, "null"), kind
