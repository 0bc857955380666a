"""Results on their way from the calls' thread to the writer's. It bounds how much can be lost in a crash."""

import asyncio
import threading
from collections import deque

from evaltrail.domain.events.base import Event

_FREE_TRIALS = 600
"""How far work that costs nothing to repeat may run ahead of the log."""


class Outbox:
    """Each piece of work takes a permit before it starts, which comes back once its events are committed."""

    def __init__(self, loop: asyncio.AbstractEventLoop, concurrency: int) -> None:
        self._loop = loop
        self._permits = {True: asyncio.Semaphore(2 * concurrency), False: asyncio.Semaphore(_FREE_TRIALS)}
        self._enough = {True: concurrency, False: _FREE_TRIALS // 2}
        self._waiting: dict[bool, int] = {True: 0, False: 0}
        self._held: deque[tuple[bool, tuple[Event, ...]]] = deque()
        self.due = threading.Event()
        """Set when waiting for the next regular commit would hold up the calls."""

    async def admit(self, call: bool) -> None:
        if self._permits[call].locked():
            self.due.set()
        await self._permits[call].acquire()

    def put(self, call: bool, *events: Event) -> None:
        self._held.append((call, events))
        self._waiting[call] += 1
        if self._waiting[call] >= self._enough[call] or self._permits[call].locked():
            self._waiting[call] = 0
            self.due.set()

    def take(self) -> tuple[list[Event], list[bool]]:
        """For the writer: the events so far, and the permits to `give_back` once they are committed."""
        self.due.clear()
        taken = [self._held.popleft() for _ in range(len(self._held))]
        return [event for _, events in taken for event in events], [call for call, _ in taken]

    def give_back(self, permits: list[bool]) -> None:
        def release() -> None:
            for call in permits:
                self._permits[call].release()

        self._loop.call_soon_threadsafe(release)
