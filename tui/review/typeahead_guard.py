"""Keeps a key that was typed ahead or held down from labelling a trial that the user hasn't seen."""

import math

from textual.message import Message

from evaltrail.engine import TrialKey
from evaltrail.tui.widgets.page import Page

MIN_READ_SECONDS = 0.3
"""The minimum time that a trial must be on screen before a key can label it."""


class TypeaheadGuard:
    def __init__(self, page: Page) -> None:
        self._page = page
        self._key: TrialKey | None = None
        self._since = math.inf

    def show(self, key: TrialKey | None) -> None:
        if key != self._key:
            self._key, self._since = key, math.inf
            self._page.call_after_refresh(self._painted, key)

    def _painted(self, key: TrialKey | None) -> None:
        if key == self._key:
            self._since = Message().time  # the clock that keys are stamped by

    def accepts(self, key: TrialKey) -> bool:
        """True if the key press being handled was made after the trial `key` had been on screen long enough."""
        pressed = self._page.app.pressed_at
        if key == self._key and pressed >= self._since + MIN_READ_SECONDS:
            return True
        # The wait starts again, so a key that is held down never gets through.
        self._since = max(self._since, pressed)
        return False
