"""Guards the keys that label a trial or vote on a pair against presses that were meant for the item before."""

import math
from collections.abc import Hashable

from textual.message import Message

from evaltrail.tui.widgets.page import Page

MIN_READ_SECONDS = 0.3
"""The minimum time that an item must be on screen before a key can rate it."""


class TypeaheadGuard:
    """Keeps a key that was typed ahead or held down from rating an item that the user hasn't seen."""

    def __init__(self, page: Page) -> None:
        self._page = page
        self._key: Hashable = None
        self._since = math.inf

    def show(self, key: Hashable) -> None:
        if key != self._key:
            self._key, self._since = key, math.inf
            self._page.call_after_refresh(self._painted, key)

    def _painted(self, key: Hashable) -> None:
        if key == self._key:
            self._since = Message().time  # the clock that keys are stamped by

    def accepts(self, key: Hashable) -> bool:
        """True if the item identified by `key` was on screen for `MIN_READ_SECONDS` before the current key press."""
        pressed = self._page.app.pressed_at
        if key == self._key and pressed >= self._since + MIN_READ_SECONDS:
            return True
        # The wait starts again, so a key that is held down never gets through.
        self._since = max(self._since, pressed)
        return False
