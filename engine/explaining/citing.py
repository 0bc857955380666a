"""The operations that made what differs between two runs of one suite."""

from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import groupby

from evaltrail.domain.diff import Place
from evaltrail.domain.explaining.bearing import Bearing, lasting, scoring_bearing, target_bearing
from evaltrail.domain.explaining.explanation import CauseName, CitedOperation
from evaltrail.domain.jsontext import loads
from evaltrail.domain.suite import Suite
from evaltrail.engine.chunking import chunks
from evaltrail.engine.comparing.sides import Side
from evaltrail.engine.explaining.changes import Changes
from evaltrail.engine.explaining.tracing import Pair, Tracing
from evaltrail.engine.ids import to_seconds
from evaltrail.engine.narrator import summary_of
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import explaining, operations, suites


def cited(log: Log, numbers: Collection[int]) -> tuple[CitedOperation, ...]:
    return tuple(
        CitedOperation(each.number, to_seconds(each.time), each.actor, each.message, summary_of(log, each))
        for each in reversed(operations.by_numbers(log, numbers))
    )


def operations_of(log: Log, changes: Changes, tracing: Tracing, cause: CauseName, cases: Sequence[Pair]) -> set[int]:
    """`cases` are those that the cause moved."""
    if tracing.revised is None:
        return set()
    sides, names = (changes.first, changes.second), changes.names
    if cause in ("cases_removed", "cases_added"):
        ids = [id for id in tracing.ids(cause == "cases_added", cases) if id in tracing.revised]
        return {
            number for chunk in chunks(ids) for number in explaining.membership_operations(log, chunk, *_span(sides))
        }
    target = _stored_target(changes.makers[1] if cause == "target" else changes.second)
    if cause == "target":
        if target != _stored_target(changes.makers[0]):
            return set()
        return _set_by(log, changes.makers, changes.places(cause), lambda suite: target_bearing(suite, target, names))
    found = _set_by(log, sides, changes.places(cause), lambda suite: scoring_bearing(suite, target, names))
    if cause == "case_edits":
        edited = [pair for pair in cases if pair in tracing.edited] or list(tracing.edited)
        found.update(_edited_by(log, changes, tracing.ids(1, edited)))
    return found


def _stored_target(side: Side) -> str:
    """A variant is in no revision of the suite, but the target that it varies is."""
    variant = (side.run.variants or {}).get(side.target.id)
    return str(variant["of"]) if variant else side.target.id


def _span(sides: Iterable[Side]) -> tuple[int, int]:
    after, until = sorted(side.run.position for side in sides)
    return after, until


def _set_by(log: Log, sides: Sequence[Side], places: Sequence[Place], read: Callable[[Suite], Bearing]) -> set[int]:
    if not places:
        return set()
    suite, (after, until) = sides[0].suite.id, _span(sides)
    start = read(suites.existing(log, suite, after))
    steps = [(number, read(revision)) for number, revision in explaining.suite_revisions(log, suite, after, until)]
    return {
        number
        for place in places
        for number in lasting(start.get(place), ((number, bearing.get(place)) for number, bearing in steps))
    }


def _edited_by(log: Log, changes: Changes, ids: Sequence[str]) -> Iterable[int]:
    columns, span = [id for _, id in changes.columns.values()], _span((changes.first, changes.second))
    for chunk in chunks(ids):
        for _, group in groupby(explaining.case_revisions(log, chunk, *span), lambda row: row[0]):
            (_, _, start), *steps = group
            if start is None or len(steps) == 1:  # of a redacted case, any edit may be the one
                yield from (number for _, number, _ in steps)
                continue
            were, revised = loads(start), [(number, loads(values or "{}")) for _, number, values in steps]
            for column in columns:
                yield from lasting(were.get(column), ((number, values.get(column)) for number, values in revised))
