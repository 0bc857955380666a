"""Results on their way from the calls to the log's writer. It bounds how much can be lost in a crash."""

import asyncio
import threading
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

from evaltrail.domain.events.base import Event

_FREE_TRIALS = 600
"""How far work that costs nothing to repeat may run ahead of the log."""


class Batch(NamedTuple):
    events: Sequence[Event]
    permits: Sequence[bool]


class _Permits:
    """First come, first served. asyncio's semaphore walks through its waiters at every step."""

    def __init__(self, loop: asyncio.AbstractEventLoop, count: int) -> None:
        self.free = count
        self._loop = loop
        self._waiters: deque[asyncio.Future[None]] = deque()

    def wait(self) -> asyncio.Future[None]:
        self._waiters.append(turn := self._loop.create_future())
        return turn

    def release(self) -> None:
        while self._waiters:
            if not (turn := self._waiters.popleft()).cancelled():
                turn.set_result(None)
                return
        self.free += 1


class Outbox:
    """Each piece of work takes a permit before it starts, which comes back once its events are committed."""

    def __init__(self, loop: asyncio.AbstractEventLoop, concurrency: int) -> None:
        self.loop = loop
        self._permits = {True: _Permits(loop, 2 * concurrency), False: _Permits(loop, _FREE_TRIALS)}
        self._enough = {True: concurrency, False: _FREE_TRIALS // 2}
        self._waiting: dict[bool, int] = {True: 0, False: 0}
        self._held: deque[tuple[bool, tuple[Event, ...]]] = deque()
        self.due = threading.Event()
        """Set when waiting for the next regular commit would hold up the calls."""
        self.courier: Callable[[], None] | None = None
        """Is called in the calls' thread, in place of setting `due`."""
        self.watcher: Callable[[Sequence[Event]], None] | None = None
        """Sees each result as it is put, in the calls' thread."""

    async def admit(self, call: bool) -> None:
        permits = self._permits[call]
        if permits.free:
            permits.free -= 1
            return
        if self._held:
            self._hurry()
        await permits.wait()

    def put(self, call: bool, *events: Event) -> None:
        if self.watcher:
            self.watcher(events)
        self._held.append((call, events))
        self._waiting[call] += 1
        if self._waiting[call] >= self._enough[call] or not self._permits[call].free:
            self._waiting[call] = 0
            self._hurry()

    def _hurry(self) -> None:
        if self.courier:
            self.courier()
        elif not self.due.is_set():
            self.due.set()

    def take(self) -> Batch:
        """For the writer, in any thread: all that was put so far."""
        self.due.clear()
        taken = [self._held.popleft() for _ in range(len(self._held))]
        return Batch([event for _, events in taken for event in events], [call for call, _ in taken])

    def committed(self, batch: Batch) -> None:
        """In the calls' thread."""
        for call in batch.permits:
            self._permits[call].release()
