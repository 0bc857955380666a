"""The spans that have arrived for one request or one run of a command."""

import asyncio
import secrets
import time

from evaltrail.domain.spans.model import Span
from evaltrail.domain.spans.otlp import NANOSECONDS, Exported
from evaltrail.domain.spans.timing import timed_from

MAX_SPANS = 10_000
MAX_SPANS_MB = 50
_EARLY_SECONDS = 0.25


class Inbox:
    def __init__(self, *, needs_entry: bool) -> None:
        """With `needs_entry`, the spans aren't complete without one whose parent is our `traceparent`."""
        self.trace, self._parent = secrets.token_hex(16), secrets.token_hex(8)
        self.traceparent = f"00-{self.trace}-{self._parent}-01"
        self.losses: dict[str, None] = {}
        """A sentence for each way in which spans are known to have been lost."""
        self.has_untaken = False
        """True if a span has arrived since the last `take`."""
        self._changed = asyncio.Event()
        self._is_full = False
        self._began = time.time_ns()
        self._needs_entry = needs_entry
        self._entry: Exported | None = None
        self._spans: dict[tuple[str, str], Exported] = {}
        self._missing_parents: set[tuple[str, str]] = set()
        self._size = 0

    @property
    def is_empty(self) -> bool:
        return not self._spans

    @property
    def is_complete(self) -> bool:
        """True if nothing shows that a span is still to come. A span is exported when it ends, so parents come last."""
        return not (self.is_empty or self._missing_parents or (self._needs_entry and not self._entry))

    def add(self, exported: Exported, size: int) -> None:
        trace, span = exported.trace, exported.span
        if (trace, span["id"]) in self._spans:  # An exporter that got no answer sends its batch again.
            return
        if self._is_full or len(self._spans) == MAX_SPANS or self._size + size > MAX_SPANS_MB * 10**6:
            self._is_full = True
            self.lose(f"Only the first {MAX_SPANS:,} spans or {MAX_SPANS_MB} MB of a call are taken.")
            return
        self._size += size
        self.has_untaken = True
        self._spans[trace, span["id"]] = exported
        self._missing_parents.discard((trace, span["id"]))
        if span["parent"] == self._parent:
            span["parent"], self._entry = None, exported
        elif span["parent"] and (trace, span["parent"]) not in self._spans:
            self._missing_parents.add((trace, span["parent"]))
        if span.get("lost_attributes"):
            self.lose("The SDK dropped some attributes. Raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT.")
        self._changed.set()

    def lose(self, sentence: str) -> None:
        self.losses[sentence] = None
        self._changed.set()

    async def wait_if_entry_ended_early(self) -> None:
        """Wait for one more export if the service's span ended well before the reply did, as it may for a stream.

        The spans of the time between may then still be queued, although nothing shows that they are missing.
        """
        if self._needs_entry and (entry := self._entry):
            since_end = (time.time_ns() - entry.began) / NANOSECONDS - entry.span["duration"]
            # A span from before the call began only shows that the service's clock is behind.
            if since_end > _EARLY_SECONDS and entry.began > self._began - _EARLY_SECONDS * NANOSECONDS:
                self._changed.clear()
                await self._changed.wait()

    async def wait(self) -> None:
        """Return when the spans are complete, or no more would be kept."""
        while not (self.is_complete or self._is_full):
            self._changed.clear()
            await self._changed.wait()

    def take(self) -> list[Span]:
        """Return the spans so far, timed from the start of the call."""
        self.has_untaken = False
        # The other process's clock may be a little behind ours.
        origin = min([self._began, *(each.began for each in self._spans.values())])
        return timed_from(origin, list(self._spans.values()))
