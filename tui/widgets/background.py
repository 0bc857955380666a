"""Runs slow reads and users' code off the UI thread."""

import threading
import time
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar, cast

from textual.widget import Widget

from evaltrail.engine import EvaltrailError
from evaltrail.tui.base.app import BaseApp, error_text

T = TypeVar("T")

_COOLDOWN_FACTOR = 4
"""`BackgroundReader` waits this multiple of the last read's duration before it refreshes a cached result."""


class BackgroundReader(Generic[T]):
    """Loads data in a thread, caches the latest result, and calls `on_result` when a result arrives."""

    def __init__(self, owner: Widget, on_result: Callable[[], object]) -> None:
        self._owner, self._on_result = owner, on_result
        self._request: tuple[Hashable, Hashable, Callable[[], T]] | None = None
        self._cached: tuple[Hashable, Hashable, T | None] | None = None
        self._busy = False
        self._cooldown_ends = 0.0

    def get(self, key: Hashable, version: Hashable, read: Callable[[], T]) -> T | None:
        """Return the cached result for `key`, or None. If it is missing or `version` changed, schedule `read`."""
        self._request = key, version, read
        self._start()
        return self._cached[2] if self._cached and self._cached[0] == key else None

    def _start(self) -> None:
        if self._busy or not self._request or (self._cached and self._cached[:2] == self._request[:2]):
            return
        key, version, read = self._request
        if self._cached and self._cached[0] == key and time.monotonic() < self._cooldown_ends:
            return

        def work() -> None:
            started = time.monotonic()
            try:
                result: T | EvaltrailError = read()
            except EvaltrailError as error:
                result = error
            self._owner.call_later(self._finish, key, version, result, time.monotonic() - started)

        self._busy = True
        self._owner.run_worker(work, thread=True, group="background")

    def _finish(self, key: Hashable, version: Hashable, result: T | EvaltrailError, took: float) -> None:
        cooldown = max(0.05, took * _COOLDOWN_FACTOR)
        self._busy, self._cooldown_ends = False, time.monotonic() + cooldown
        self._owner.set_timer(cooldown + 0.01, self._start)
        if isinstance(result, EvaltrailError):
            self._cached = key, version, None
            self._owner.notify(error_text(result), severity="error")
        else:
            self._cached = key, version, result
            self._on_result()


def run_in_background(owner: Widget, work: Callable[[], T], on_done: Callable[[T | Exception], object]) -> None:
    """Run `work`, which may hang, in a daemon thread. If `owner` is still open, `on_done` gets the result or error."""
    app = cast(BaseApp, owner.app)

    def attempt() -> None:
        try:
            result: T | Exception = work()
        except Exception as error:
            app.log_fault(error)
            result = error
        if owner.is_running:
            owner.call_later(on_done, result)

    threading.Thread(target=attempt, daemon=True).start()
