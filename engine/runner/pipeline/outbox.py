"""The queue of events that wait to be committed. Its permits bound how much work a crash can lose."""

import asyncio
import threading
from collections import Counter, deque
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from enum import IntEnum, auto
from typing import NamedTuple

from evaltrail.domain.events.base import Event

_FREE_PERMITS = 600


class Work(IntEnum):
    COSTLY = auto()
    """The step calls a target, a model or the user's code, so repeating it after a crash has a cost."""
    FREE = auto()
    """The step costs nothing to repeat, so it may run further ahead of the log."""


class Batch(NamedTuple):
    events: Sequence[Event]
    permits: Sequence[Work]


class Outbox:
    """Each step of a trial takes a permit before it starts. The permit is released once its events are committed."""

    def __init__(
        self,
        loop: asyncio.AbstractEventLoop,
        concurrency: int,
        on_events: Callable[[Sequence[Event]], None] | None = None,
    ) -> None:
        """`on_events` is called on the event loop with each step's events, before the next step can begin."""
        self.loop = loop
        self._on_events = on_events
        self._limits = {Work.COSTLY: 2 * concurrency, Work.FREE: _FREE_PERMITS}
        self._permits = {work: asyncio.Semaphore(limit) for work, limit in self._limits.items()}
        self._since_commit_request: Counter[Work] = Counter()
        self._queued: deque[tuple[Work, list[Event]]] = deque()
        self.due = threading.Event()
        """This event is set when waiting for the next regular commit would hold up the calls."""
        self.due_on_loop = asyncio.Event()
        """This event is set along with `due`, for a writer that waits on the event loop."""

    @asynccontextmanager
    async def permit(self, work: Work) -> AsyncIterator[list[Event]]:
        """Wait for a permit, and yield a list for the step's events. They are queued when the block ends."""
        permits = self._permits[work]
        if permits.locked() and self._queued:
            self._request_commit()
        await permits.acquire()
        events: list[Event] = []
        try:
            yield events
        finally:
            if self._on_events:
                self._on_events(events)
            self._queued.append((work, events))
            self._since_commit_request[work] += 1
            if self._since_commit_request[work] >= self._limits[work] // 2 or permits.locked():
                self._since_commit_request[work] = 0
                self._request_commit()

    def take(self) -> Batch:
        """Remove and return all queued events. The writer may call this from any thread."""
        self.due.clear()
        taken = [self._queued.popleft() for _ in range(len(self._queued))]
        return Batch([event for _, events in taken for event in events], [work for work, _ in taken])

    def release(self, batch: Batch) -> None:
        """Release the permits of a batch that has been committed. Call this on the event loop."""
        for work in batch.permits:
            self._permits[work].release()

    def _request_commit(self) -> None:
        self.due_on_loop.set()
        if not self.due.is_set():
            self.due.set()
