"""Catches Ctrl+C and other signals while calls are being paid for, so that their results can still be committed."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class SignalCounter:
    """Counts signals instead of raising, since an exception could land inside a commit.

    The first signal should stop the work, and the second one should skip the wait for calls in flight.
    """

    def __init__(self, on_signal: Callable[[str], None]) -> None:
        """`on_signal` receives a sentence that says what interrupted the work."""
        self._on_signal = on_signal
        self.count = 0

    def _handle(self, number: int, _frame: object) -> None:
        # Closing a terminal sends SIGHUP twice, from the shell and from the kernel.
        self.count = max(self.count, 1) if number == signal.SIGHUP else self.count + 1
        cause = "Ctrl+C" if number == signal.SIGINT else signal.Signals(number).name
        self._on_signal(f"It was interrupted by {cause}.")

    @contextmanager
    def catching(self) -> Iterator[None]:
        caught = []
        if threading.current_thread() is threading.main_thread():
            caught = [signal.SIGINT, signal.SIGTERM]
            if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # Under nohup, SIGHUP must stay ignored.
                caught.append(signal.SIGHUP)
        before = {number: signal.signal(number, self._handle) for number in caught}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
