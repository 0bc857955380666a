"""Gathers what `runtime/spans.py` reports about the spans of one call."""

import asyncio
from time import monotonic

from evaltrail.domain.errors import Refused
from evaltrail.domain.spans.model import LATE_SPANS_SECONDS, Span
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.wording import counted
from evaltrail.engine.calls.awake_clock import awake_clock
from evaltrail.engine.calls.workers.runtime.span_setup import DISABLED

_SLACK_SECONDS = 5
"""The call's own process ends the wait for late spans. This much later, that process is taken to be stuck."""


class SpanReports:
    """What has been reported so far."""

    def __init__(self) -> None:
        self._spans: dict[str, Span] = {}
        self._notes: list[str] = []
        self._other_note: str | None = None

    def add(self, report: dict[str, Json]) -> None:
        if "span" in report:
            self._spans[report["span"]["id"]] = report["span"]
        elif "note" in report:
            self._notes.append(report["note"])
        elif "other_note" in report:
            self._other_note = report["other_note"]

    def fields(self, seconds: float, still_open: str) -> dict[str, Json]:
        """Return the trace's fields `seconds` after the call began. `still_open` ends a sentence on open spans."""
        spans = list(self._spans.values())
        unfinished = [span for span in spans if span.get("unfinished")]
        for span in unfinished:
            span["duration"] = round(max(0.0, seconds - span["start"]), 6)
        notes = self._notes + ([f"{counted(len(unfinished), 'span')} {still_open}."] if unfinished else [])
        lacking = {"spans_note": " ".join(notes), "other_spans_note": self._other_note}
        return {"spans": spans} | {name: note for name, note in lacking.items() if note}


class SpanCollector:
    """Waits on an event loop for the last report."""

    def __init__(self) -> None:
        self._reports = SpanReports()
        self._began = monotonic()
        self._closed: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def add(self, report: dict[str, Json]) -> None:
        self._reports.add(report)
        if "closed" in report:
            self.close()

    def close(self) -> None:
        if not self._closed.done():
            self._closed.set_result(None)

    async def after_return(self, seconds: float) -> dict[str, Json]:
        """Return the trace's fields for a call that returned or raised after `seconds`, once its spans have ended."""
        if not self._closed.done():
            await awake_clock().wait(LATE_SPANS_SECONDS + _SLACK_SECONDS, self._closed)
        return self._reports.fields(seconds, f"had not ended {LATE_SPANS_SECONDS:g} s after the call")

    def after_loss(self) -> dict[str, Json]:
        """Return the trace's fields for a call that has just timed out or crashed."""
        return self._reports.fields(monotonic() - self._began, "had not ended when the call was lost")


def cannot_record(problem: str, interpreter: str) -> Refused:
    """Return the refusal for what `watch_sdk` found."""
    if problem == DISABLED:
        message = "OTEL_SDK_DISABLED is true, so there would be no spans to record."
        return Refused(message, "Unset it, or turn `spans` off.", field="options.spans")
    message = f"`spans` needs the OpenTelemetry SDK, which {interpreter} can't load ({problem})."
    return Refused(message, "Install opentelemetry-sdk in that environment.", field="options.spans")
