"""Computes the differences in a suite between two positions in the log."""

from collections.abc import Iterator, Sequence
from itertools import islice

from evaltrail.domain.events.cases import CaseAdded, CaseEdited, CaseEvent, CaseRemoved
from evaltrail.domain.suite.diff import Diff, Difference, Verb, case_difference, settings_differences
from evaltrail.domain.suite.model import Suite
from evaltrail.engine.project.chunking import chunks
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import cases, revisions, suites
from evaltrail.eventstore.queries.operations import Operation

_MAX_LISTED: dict[Verb, int] = {"added": 20, "edited": 100, "removed": 20}
_SAMPLE = 3
_EVENTS: dict[Verb, type[CaseEvent]] = {"edited": CaseEdited, "removed": CaseRemoved, "added": CaseAdded}


def diff_between(log: Log, suite: str, before: int, after: int, *, full: bool = False) -> Diff:
    """Diff a suite between two positions. Unless `full`, a long list of cases is cut to a sample and a count."""
    old, new = suites.by_id(log, suite, before), suites.by_id(log, suite, after)
    ids: dict[Verb, list[str]] = {verb: [] for verb in _MAX_LISTED}
    for id, was, now in revisions.differing(log, suite, before, after):
        ids["edited" if was and now else "added" if now else "removed"].append(id)

    def differences(ids: Sequence[str], columns: Suite | None) -> Iterator[Difference]:
        for chunk in chunks(ids):
            assert columns, "a case exists only while its suite does"
            were, are = (cases.by_ids(log, suite, chunk, at) for at in (before, after))
            yield from filter(None, (case_difference(were.get(id), are.get(id), columns) for id in chunk))

    listed: list[Difference] = []
    unlisted: dict[Verb, int] = {}
    for verb, limit in _MAX_LISTED.items():
        found = differences(ids[verb], old if verb == "removed" else new)
        first = list(found if full else islice(found, limit + 1))
        if not full and len(first) > limit:
            # Edited cases must be read to be counted, because a case that was edited back doesn't differ.
            count = len(first) + sum(1 for _ in found) if verb == "edited" else len(ids[verb])
            first, unlisted[verb] = first[:_SAMPLE], count - _SAMPLE
        listed += first
    return Diff(settings_differences(old, new), tuple(listed), unlisted)


def diff_of(log: Log, operation: Operation, offset: int, limit: int) -> Diff:
    """Return the settings that an operation changed, and one page of the cases that it edited, removed or added."""
    if (suite := operation.suite) is None or operation.run:
        return Diff()
    old, new = suites.by_id(log, suite, operation.first), suites.by_id(log, suite, operation.last)
    listed: list[Difference] = []
    unlisted: dict[Verb, int] = {}
    for verb, event in _EVENTS.items():
        count: int = getattr(operation, verb)
        wanted = max(0, min(count - offset, limit - len(listed)))
        if wanted and (columns := (old if verb == "removed" else new) or new):
            for was, now in revisions.steps(log, event, operation.first, operation.last, offset, wanted):
                # A case is listed without details if only its key or source changed, or if its values were erased.
                bare = Difference(verb, "case", case.name if (case := now or was) else None, ())
                listed.append(case_difference(was, now, columns) or bare)
        if later := max(0, count - offset) - wanted:
            unlisted[verb] = later
        offset = max(0, offset - count)
    return Diff(settings_differences(old, new), tuple(listed), unlisted)


def diff_of_case(log: Log, operation: Operation, ids: Sequence[str]) -> Diff:
    if not (suite := operation.suite and suites.by_id(log, operation.suite, operation.last)):
        return Diff()
    were, are = (cases.by_ids(log, suite.id, ids, at) for at in (operation.first, operation.last))
    return Diff(cases=tuple(filter(None, (case_difference(were.get(id), are.get(id), suite) for id in ids))))
