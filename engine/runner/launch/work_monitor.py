"""Waits for the calls of a run or a pairwise judging, and ends them when the user asks."""

import math
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

from evaltrail.domain.events.runs import Ending
from evaltrail.engine.calls.run_loop import RunLoop
from evaltrail.engine.runner.launch.signals import SignalCounter
from evaltrail.engine.runner.pipeline.stop_signal import StopSignal

_GRACE_SECONDS = 5
"""When the user ends the work, calls in flight get this long to finish, because they have been paid for."""


class WorkMonitor:
    """It is used on the thread that started the work, while the calls are made on the event loop's thread."""

    def __init__(self, run_loop: RunLoop, *, poll_seconds: float) -> None:
        self._host, self._poll_seconds = run_loop.services.host, poll_seconds
        self.stop = StopSignal(lambda: run_loop.loop.call_soon_threadsafe(run_loop.services.retries.end))
        self.signals = SignalCounter(partial(self.end_for_user, "interrupted"))
        self.user_ending: tuple[Ending, str] | None = None
        """The status and the reason of the user's first request to end the work."""

    def wait_for(self, work: Future[None], *, commit: Callable[[], None], poll: Callable[[], None]) -> None:
        """Wait until the work ends or the user aborts it, and raise any exception that ended it.

        `commit` is called over and over, so it should wait until a commit is due.
        """
        poll()  # Even work that is over by now reports its progress once.
        next_poll, deadline = time.monotonic() + self._poll_seconds, math.inf
        while not work.done() and time.monotonic() < deadline and not self.user_gave_up():
            if time.monotonic() >= next_poll:
                poll()
                next_poll = time.monotonic() + self._poll_seconds
            if self.user_ending:
                deadline = min(deadline, time.monotonic() + _GRACE_SECONDS)
            commit()
        self.count_interrupts()
        if work.done():
            work.result()

    def end_for_user(self, status: Ending, reason: str) -> None:
        self.user_ending = self.user_ending or (status, reason)
        self.stop.request(reason)

    def user_gave_up(self) -> bool:
        """True after a second Ctrl+C, which skips the wait for calls in flight."""
        self.count_interrupts()
        return self.signals.count > 1

    def count_interrupts(self) -> None:
        """Act on a Ctrl+C that `evaluate` caught, since its run is not on the main thread and so gets no signals."""
        if self._host and self._host.interrupts > self.signals.count:
            self.signals.count = self._host.interrupts
            self.end_for_user("interrupted", "It was interrupted by Ctrl+C.")
