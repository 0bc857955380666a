"""Drives the TUI as a user would, and reads its screen as text."""

import asyncio
import time
from contextlib import asynccontextmanager

from textual._context import visible_screen_stack

from evaltrail.engine import EvaltrailError
from evaltrail.tui.app import EvaltrailApp

NARROW, WIDE = (80, 24), (120, 36)
AWKWARD = "[/] list[int] \x1b[31mred 日本語"
AWKWARD_SHOWN = "[/] list[int] \\x1b[31mred 日本語"


class Driver:
    def __init__(self, app, pilot):
        self.app, self.pilot = app, pilot

    @property
    def lines(self):
        # As Textual does before it paints. Otherwise a dialog could cache a blank where the screen behind it shows.
        visible_screen_stack.set(self.app._background_screens)
        return [strip.text for strip in self.app.screen._compositor.render_strips()]

    @property
    def text(self):
        return "\n".join(self.lines)

    async def press(self, *keys):
        await self.pilot.press(*keys)

    async def until(self, condition, seconds=60):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, f"waited in vain, at this screen:\n{self.text}"
            await asyncio.sleep(0.02)

    async def sees(self, *texts):
        await self.until(lambda: all(text in self.text for text in texts))

    async def loses(self, text):
        await self.until(lambda: text not in self.text)


@asynccontextmanager
async def open_tui(workspace, size=WIDE, *, errors=False):
    """The app survives any error, so the test fails here on one that was unexpected, unless `errors` allows it."""
    unexpected = []

    class Watched(EvaltrailApp):
        def report(self, error):
            if not isinstance(getattr(error, "error", error), EvaltrailError):
                unexpected.append(error)
            super().report(error)

    app = Watched(workspace)
    try:
        async with app.run_test(size=size, notifications=True) as pilot:
            yield Driver(app, pilot)
    finally:
        if unexpected and not errors:
            raise unexpected[0]
