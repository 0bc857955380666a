"""Reads that go through all of a long list, and so stay off the UI thread."""

import threading
import time
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from textual.widget import Widget

from evaltrail.engine import EvaltrailError
from evaltrail.tui.base.errors import worded

T = TypeVar("T")

_REST = 4
"""While a run goes on, the same read rests this many times as long as it took."""


class Background(Generic[T]):
    """One read at a time, and of those asked for meanwhile only the last. `arrived` is called after each."""

    def __init__(self, owner: Widget, arrived: Callable[[], object]) -> None:
        self._owner, self._arrived = owner, arrived
        self._wanted: tuple[Hashable, Hashable, Callable[[], T]] | None = None
        self._found: tuple[Hashable, Hashable, T | None] | None = None
        self._busy = False
        self._rested = 0.0

    def get(self, subject: Hashable, version: Hashable, read: Callable[[], T]) -> T | None:
        """The latest that is known of the subject. Where that isn't of this version, it is read again."""
        self._wanted = subject, version, read
        self._start()
        return self._found[2] if self._found and self._found[0] == subject else None

    def _start(self) -> None:
        if self._busy or not self._wanted or (self._found and self._found[:2] == self._wanted[:2]):
            return
        subject, version, read = self._wanted
        if self._found and self._found[0] == subject and time.monotonic() < self._rested:
            return

        def work() -> None:
            began = time.monotonic()
            try:
                found: T | EvaltrailError = read()
            except EvaltrailError as error:
                found = error
            self._owner.call_later(self._finish, subject, version, found, time.monotonic() - began)

        self._busy = True
        self._owner.run_worker(work, thread=True, group="background")

    def _finish(self, subject: Hashable, version: Hashable, found: T | EvaltrailError, took: float) -> None:
        rest = max(0.05, took * _REST)
        self._busy, self._rested = False, time.monotonic() + rest
        self._owner.set_timer(rest + 0.01, self._start)
        if isinstance(found, EvaltrailError):
            self._found = subject, version, None
            self._owner.notify(worded(found), severity="error")
        else:
            self._found = subject, version, found
            self._arrived()


def run_in_background(asker: Widget, work: Callable[[], T], then: Callable[[T | Exception], object]) -> None:
    """For users' code, which may hang: quitting doesn't wait for it, and an asker that has closed gets no answer."""

    def attempt() -> None:
        try:
            result: T | Exception = work()
        except Exception as error:
            result = error
        if asker.is_running:
            asker.call_later(then, result)

    threading.Thread(target=attempt, daemon=True).start()
