"""Keeps a bundle from bringing back a case that was redacted here."""

from evaltrail.domain.events.base import Event
from evaltrail.domain.events.cases import CaseRedacted
from evaltrail.domain.events.runs import RunCopied, RunEnded, RunStarted, TrialEvent
from evaltrail.domain.suite.imported_ids import origin_id
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import bundling
from evaltrail.eventstore.redaction_filter import without_text


class Screening:
    """It knows a case by its id. The log itself knows one by its name, key or values, and admits it without them."""

    def __init__(self, log: Log, licensed: set[str]) -> None:
        self._log, self._licensed = log, licensed
        self._ids = licensed | {origin_id(redaction.stream) for redaction in bundling.redactions(log)}
        self.licences: list[CaseRedacted] = []
        """For the cases whose text was left out here."""

    def take_stock(self, run: RunStarted) -> None:
        """Once its cases are in the log."""
        for case in bundling.pinned_cases(self._log, run):
            if case.name is None and origin_id(case.stream) not in self._licensed:
                self.licences.append(CaseRedacted(case.stream, case.suite, [], case.source))

    def screened(self, event: Event) -> Event:
        case = event.case if isinstance(event, TrialEvent) else event.stream
        may_quote = bool(self.licences) and isinstance(event, RunEnded | RunCopied)
        if may_quote or origin_id(case) in self._ids:
            return without_text(event)
        return event
