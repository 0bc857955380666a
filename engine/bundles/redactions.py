"""Keeps a bundle from bringing back a case that was redacted here."""

from collections import defaultdict
from dataclasses import replace

from evaltrail.domain.copies import origin_id
from evaltrail.domain.erasure import marks_of
from evaltrail.domain.events.base import Event
from evaltrail.domain.events.cases import CaseAdded, CaseRedacted
from evaltrail.domain.events.runs import RunCopied, RunEnded, TrialEvent
from evaltrail.engine.bundles.checking import Contents
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import bundling


class Screening:
    """A case is known by its id or, in a suite of the same id or name, by its name, key or values."""

    def __init__(self, log: Log, contents: Contents) -> None:
        self._suite, self._licensed = contents.suite, contents.redacted
        self._ids: set[str] = set()
        self._marks: dict[str, set[str]] = defaultdict(set)
        namesakes = bundling.ever_named(log, self._suite.name)
        for redaction in bundling.redactions(log):
            self._ids.add(origin_id(redaction.stream))
            if redaction.marks and (redaction.suite in namesakes or origin_id(redaction.suite) == self._suite.id):
                self._marks[redaction.suite].update(redaction.marks)
        self.withheld: dict[str, CaseRedacted] = {}
        """The licence for each case whose text is left out, and that the bundle has none for."""

    def screened(self, event: Event) -> Event:
        if isinstance(event, CaseAdded) and event.stream not in self._licensed and self._is_redacted(event):
            self.withheld[event.stream] = CaseRedacted(event.stream, event.suite, [], event.source)
        case = event.case if isinstance(event, TrialEvent) else event.stream
        may_quote = bool(self.withheld) and isinstance(event, RunEnded | RunCopied)
        if case in self.withheld or case in self._licensed or may_quote:
            return replace(event, **dict.fromkeys((*event.content, *event.trace)))
        return event

    def _is_redacted(self, case: CaseAdded) -> bool:
        return case.stream in self._ids or any(
            marks & marks_of(suite, case.name, case.key, case.values) for suite, marks in self._marks.items()
        )
