"""A clock for timeouts, which stands still while this process can't attend to its calls.

That happens when the machine sleeps, when the process is stopped, and when our own work holds up the event loop.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from time import monotonic, process_time, time
from typing import TypeVar
from weakref import WeakKeyDictionary

from evaltrail.domain.scoring.requests import CallFailed

T = TypeVar("T")

_TICK = 0.1
_SLEEP_SECONDS = 2
"""If the event loop stands still for this long without using the CPU, the process was asleep."""


class AwakeClock:
    def __init__(self) -> None:
        self._sleeps = 0
        self._lost = 0.0
        self._last, self._last_wall, self._last_cpu = monotonic(), time(), process_time()
        self._keep_ticking()

    def now(self) -> float:
        if (now := monotonic()) - self._last > 2 * _TICK:
            now = self._tick()
        return now - self._lost

    @property
    def sleeps(self) -> int:
        """How often the process has slept. A call during which this rose has no meaningful duration."""
        self.now()
        return self._sleeps

    @asynccontextmanager
    async def timeout(self, seconds: float) -> AsyncIterator[None]:
        """Like `asyncio.timeout`, but on this clock."""
        loop, deadline = asyncio.get_running_loop(), self.now() + seconds
        timer: asyncio.TimerHandle

        def expire() -> None:
            nonlocal timer
            if (left := deadline - self.now()) > 0:
                timer = loop.call_later(left, expire)
            else:
                limit.reschedule(loop.time())

        async with asyncio.timeout(None) as limit:
            timer = loop.call_later(seconds, expire)
            try:
                yield
            finally:
                timer.cancel()

    async def wait(self, seconds: float, *futures: asyncio.Future[None]) -> None:
        """Return when one of the futures is done, or after `seconds` on this clock."""
        with suppress(TimeoutError):
            async with self.timeout(seconds):
                await asyncio.wait(futures, return_when=asyncio.FIRST_COMPLETED)

    async def repeat_after_sleep(self, call: Callable[[], Awaitable[T]]) -> T:
        """Make a call, and make it again if it fails across a sleep, which breaks connections and others' timeouts."""
        sleeps = self.sleeps
        try:
            return await call()
        except CallFailed as failure:
            if self.sleeps == sleeps or failure.usage:  # With usage, the model did answer, and was paid.
                raise
        return await call()

    def _keep_ticking(self) -> None:
        self._tick()
        asyncio.get_running_loop().call_later(_TICK, self._keep_ticking)

    def _tick(self) -> float:
        now, wall, cpu = monotonic(), time(), process_time()
        if now - self._last > 2 * _TICK:
            self._lost += now - self._last - _TICK
        # The monotonic clock runs on in a stopped process, but only the wall clock does in a suspended machine.
        if max(now - self._last, wall - self._last_wall) - (cpu - self._last_cpu) > _SLEEP_SECONDS:
            self._sleeps += 1
        self._last, self._last_wall, self._last_cpu = now, wall, cpu
        return now


_clocks: WeakKeyDictionary[asyncio.AbstractEventLoop, AwakeClock] = WeakKeyDictionary()


def awake_clock() -> AwakeClock:
    """Return the running event loop's clock."""
    if (clock := _clocks.get(loop := asyncio.get_running_loop())) is None:
        clock = _clocks[loop] = AwakeClock()
    return clock
