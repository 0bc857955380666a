"""Queues a run's events until they are committed, and limits uncommitted work so that a crash loses little."""

import asyncio
import threading
from collections import Counter, deque
from collections.abc import Callable, Sequence
from enum import IntEnum, auto
from typing import NamedTuple

from evaltrail.domain.events.base import Event
from evaltrail.engine.runner.pipeline.permits import Permits

_FREE_PERMITS = 600
_COPY_PERMITS = 40


class Work(IntEnum):
    COSTLY = auto()
    """Work that calls a target, a model or the user's code, so that repeating it after a crash has a cost."""
    FREE = auto()
    """Work that costs nothing to repeat after a crash, so that much more of it may be left uncommitted."""
    COPY = auto()
    """Work that copies an earlier trace. It is free too, but the whole trace is in memory until it is committed."""


class Batch(NamedTuple):
    events: Sequence[Event]
    permits: Sequence[Work]


class Outbox:
    """A queue of a run's uncommitted events. Its permits limit how many calls and scorings may be uncommitted."""

    def __init__(
        self,
        loop: asyncio.AbstractEventLoop,
        concurrency: int,
        on_events: Callable[[Sequence[Event]], None] | None = None,
        *,
        in_callers_process: bool = False,
    ) -> None:
        """`on_events` is called on the event loop with the events of each call or scoring, as they are queued.

        `in_callers_process` is for `evaluate`, whose callables can take far less time than a commit. Its calls don't
        wait for one. Commits come every 50 ms, so a crash still loses few calls of a callable that asks a model.
        """
        self.loop = loop
        self._on_events = on_events
        costly = max(2 * concurrency, _FREE_PERMITS if in_callers_process else 0)
        self._limits = {Work.COSTLY: costly, Work.FREE: _FREE_PERMITS, Work.COPY: _COPY_PERMITS}
        self._permits = {work: Permits(limit) for work, limit in self._limits.items()}
        self._since_commit_request: Counter[Work] = Counter()
        self._queued: deque[tuple[Work, list[Event]]] = deque()
        self.due = threading.Event()
        """Set to ask for an early commit, when waiting for the next regular one would hold up the run's calls."""
        self.due_on_loop = asyncio.Event()
        """Set to ask the writer process for a commit. It mirrors `due`, for code that waits on the event loop."""

    def permit(self, work: Work) -> "_Permit":
        """Return a context that waits until a call or scoring may start, and gives a list for its events."""
        return _Permit(self, work)

    async def acquire(self, work: Work) -> None:
        permits = self._permits[work]
        if not permits.free and self._queued:
            self._request_commit()
        await permits.acquire()

    def queue(self, work: Work, events: list[Event]) -> None:
        """Queue the events of a call or scoring. Its permit is released when they are committed."""
        if self._on_events:
            self._on_events(events)
        self._queued.append((work, events))
        self._since_commit_request[work] += 1
        if self._since_commit_request[work] >= self._limits[work] // 2 or not self._permits[work].free:
            self._since_commit_request[work] = 0
            self._request_commit()

    def take(self) -> Batch:
        """Remove and return all queued events. This may be called from any thread."""
        self.due.clear()
        taken = [self._queued.popleft() for _ in range(len(self._queued))]
        return Batch([event for _, events in taken for event in events], [work for work, _ in taken])

    def release(self, batch: Batch) -> None:
        """Free a committed batch's permits, so that more calls and scorings can start. Call this on the event loop."""
        for work in batch.permits:
            self._permits[work].release()

    def _request_commit(self) -> None:
        self.due_on_loop.set()
        if not self.due.is_set():
            self.due.set()


class _Permit:
    """It is a class because `asynccontextmanager` is slower, which matters to the speed goal on 10,000 cases."""

    def __init__(self, outbox: Outbox, work: Work) -> None:
        self._outbox, self._work = outbox, work
        self._events: list[Event] = []

    async def __aenter__(self) -> list[Event]:
        await self._outbox.acquire(self._work)
        return self._events

    async def __aexit__(self, *_: object) -> None:
        self._outbox.queue(self._work, self._events)
