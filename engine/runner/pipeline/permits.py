"""A semaphore for a run's calls and scorings, which releases many permits at a time."""

import asyncio
from collections import deque


class Permits:
    """Unlike `asyncio.Semaphore`, it doesn't search past the waiters that it has already woken on every release.

    That search is slow when many calls end at once, so this is kept for the speed goals in benchmarks/README.md.
    """

    def __init__(self, count: int) -> None:
        self.free = count
        self._waiting: deque[asyncio.Future[None]] = deque()

    async def acquire(self) -> None:
        if self.free:
            self.free -= 1
            return
        self._waiting.append(turn := asyncio.get_running_loop().create_future())
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():  # It had been given the permit already.
                self.release()
            raise

    def release(self) -> None:
        while self._waiting:
            if not (turn := self._waiting.popleft()).cancelled():
                turn.set_result(None)
                return
        self.free += 1
