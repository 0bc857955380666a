"""Records the OpenTelemetry spans that the body of a marked test starts."""

import sys
import threading
from pathlib import Path
from time import monotonic, sleep

from evaltrail.domain.spans.model import LATE_SPANS_SECONDS
from evaltrail.domain.text.jsontext import Json, loads
from evaltrail.engine.calls.workers.runtime.span_setup import watch_sdk
from evaltrail.engine.calls.workers.runtime.spans import Recorder, origin
from evaltrail.engine.calls.workers.span_collector import SpanReports, cannot_record

_POLL_SECONDS = 0.005


def require_sdk() -> None:
    """Start watching the SDK's spans. Raises Refused if it is missing or disabled."""
    if problem := watch_sdk():
        raise cannot_record(problem, sys.executable)


class BodySpans:
    """The spans of one test's body, from now until `close`."""

    def __init__(self, root: Path) -> None:
        self._reports, self._began, self._outer = SpanReports(), monotonic(), origin.get()
        self._recorder = Recorder(self._add, root, LATE_SPANS_SECONDS)
        self._recording = self._recorder.begin(0)
        # Tests run one at a time, so a new thread works for this one. So does the test's own thread, on which an
        # async plug-in may run it in a context that was copied before the test began.
        self._recording.older_threads = set(threading.enumerate()) - {threading.current_thread()}

    def _add(self, line: bytes) -> None:
        if report := loads(line):  # An empty one announces a stray span, which the recording notes too.
            self._reports.add(report)

    def so_far(self) -> dict[str, Json]:
        """Return the trace's fields for a check in the middle of the test."""
        self._wait()
        fields = self._reports.fields(monotonic() - self._began, "had not ended when the check was made")
        if self._recording.strays:
            fields.setdefault("spans_note", "A span that may be this test's had not ended when the check was made.")
        return fields

    def close(self) -> dict[str, Json]:
        """Stop recording, and return the trace's fields."""
        try:
            self._wait()
        finally:
            self._recorder.close()
            origin.set(self._outer)
        return self._reports.fields(monotonic() - self._began, f"had not ended {LATE_SPANS_SECONDS:g} s after the test")

    def _wait(self) -> None:
        """Give the spans that other threads have open some time to end."""
        for _ in range(round(LATE_SPANS_SECONDS / _POLL_SECONDS)):  # It counts, since a test may freeze the clock.
            if not (self._recording.open or self._recording.strays):
                return
            sleep(_POLL_SECONDS)
