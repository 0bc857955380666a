"""A suite's diff between two positions in the log."""

from collections.abc import Iterator, Sequence
from itertools import islice

from evaltrail.domain.diff import Diff, Difference, Verb, case_difference, settings_differences
from evaltrail.domain.suite import Suite
from evaltrail.engine.editor import chunks
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import cases, revisions, suites

_MOST: dict[Verb, int] = {"added": 20, "edited": 100, "removed": 20}
_SAMPLE = 3


def diff_between(log: Log, suite: str, before: int, after: int, *, full: bool = False) -> Diff:
    """Where a great many cases were added, edited or removed, it lists a few and counts the rest, unless `full`."""
    old, new = suites.by_id(log, suite, before), suites.by_id(log, suite, after)
    ids: dict[Verb, list[str]] = {verb: [] for verb in _MOST}
    for id, was, now in revisions.differing(log, suite, before, after):
        ids["edited" if was and now else "added" if now else "removed"].append(id)

    def differences(ids: Sequence[str], columns: Suite | None) -> Iterator[Difference]:
        for chunk in chunks(ids):
            assert columns, "a case stands only where its suite does"
            were, are = (cases.by_ids(log, suite, chunk, at) for at in (before, after))
            yield from filter(None, (case_difference(were.get(id), are.get(id), columns) for id in chunk))

    listed: list[Difference] = []
    unlisted: dict[Verb, int] = {}
    for verb, most in _MOST.items():
        found = differences(ids[verb], old if verb == "removed" else new)
        first = list(found if full else islice(found, most + 1))
        if not full and len(first) > most:
            # A case that was edited and edited back doesn't differ, which only reading it shows.
            count = len(first) + sum(1 for _ in found) if verb == "edited" else len(ids[verb])
            first, unlisted[verb] = first[:_SAMPLE], count - _SAMPLE
        listed += first
    return Diff(settings_differences(old, new), tuple(listed), unlisted)
