"""Plays a suite's history back, one operation a second."""

from collections.abc import Callable

from textual.timer import Timer
from textual.widget import Widget

_STEP_SECONDS = 1.0


class Playback:
    """Calls `step` once a second until it returns False. `on_toggle` is called when playback starts or pauses."""

    def __init__(self, owner: Widget, step: Callable[[], bool], on_toggle: Callable[[], object]) -> None:
        self._owner, self._step, self._on_toggle = owner, step, on_toggle
        self._timer: Timer | None = None

    @property
    def playing(self) -> bool:
        return self._timer is not None

    def start(self) -> None:
        self._timer = self._timer or self._owner.set_interval(_STEP_SECONDS, self._tick)
        self._on_toggle()

    def pause(self) -> None:
        if self._timer:
            self._timer.stop()
            self._timer = None
            self._on_toggle()

    def _tick(self) -> None:
        if not (self._owner.display and self._owner.screen.is_active and self._step()):
            self.pause()
