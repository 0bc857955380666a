"""Tells a key that answers the trial on the screen from one that was typed ahead of it."""

import math

from textual.message import Message

from evaltrail.engine import TrialKey
from evaltrail.tui.widgets.page import Page

MIN_READ_SECONDS = 0.3
"""Nobody has read a trial in fewer seconds."""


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
        """Whether the key now being handled was pressed with this trial in view."""
        pressed = self._page.app.pressed_at
        if key == self._key and pressed >= self._since + MIN_READ_SECONDS:
            return True
        # The wait starts again, so a key that is held down never gets through.
        self._since = max(self._since, pressed)
        return False
