"""Keeps an imported bundle from bringing back the text of a case that was redacted in this project."""

from evaltrail.domain.events.base import Event
from evaltrail.domain.events.cases import CaseRedacted
from evaltrail.domain.events.runs import RunCopied, RunEnded, RunStarted, TrialEvent
from evaltrail.domain.suite.imported_ids import origin_id
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import bundling
from evaltrail.eventstore.redaction_filter import without_text


class RedactionScreen:
    """Strips redacted cases' text from events, by case id. The log's own filter matches names, keys and values."""

    def __init__(self, log: Log, redacted_in_bundle: set[str]) -> None:
        self._log, self._redacted_in_bundle = log, redacted_in_bundle
        self._ids = redacted_in_bundle | {origin_id(redaction.stream) for redaction in bundling.redactions(log)}
        self.new_redactions: list[CaseRedacted] = []
        """A redaction record for each case whose text this project left out, so that `verify` accepts the gap."""

    def find_erased_cases(self, run: RunStarted) -> None:
        """Record which of the run's cases were stored without text. Call this once the cases are in the log."""
        for case in bundling.pinned_cases(self._log, run):
            if case.name is None and origin_id(case.stream) not in self._redacted_in_bundle:
                self.new_redactions.append(CaseRedacted(case.stream, case.suite, [], case.source))

    def apply(self, event: Event) -> Event:
        case = event.case if isinstance(event, TrialEvent) else event.stream
        may_quote = bool(self.new_redactions) and isinstance(event, RunEnded | RunCopied)
        return without_text(event) if may_quote or origin_id(case) in self._ids else event
