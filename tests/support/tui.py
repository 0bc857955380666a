"""Drives the TUI as a user would, and reads its screen as text."""

import asyncio
import time
from contextlib import asynccontextmanager
from functools import cache

from textual import events, screen
from textual._compositor import Compositor
from textual._context import visible_screen_stack
from textual._wait import wait_for_idle
from textual.css.model import RuleSet
from textual.css.stylesheet import Stylesheet
from textual.keys import _character_to_key
from textual.message_pump import MessagePump
from textual.widgets import Input, TextArea

from evaltrail.engine import EvaltrailError
from evaltrail.tui.app import EvaltrailApp
from evaltrail.tui.widgets.fields import Field

NARROW, WIDE = (80, 24), (120, 36)
AWKWARD = "[/] list[int] \x1b[31mred 日本語"
AWKWARD_SHOWN = "[/] list[int] \\x1b[31mred 日本語"

_KEY_CHARACTERS = {"space": " ", "enter": "\r", "tab": "\t"}
_PARSED = {}
_parse_rules, _paint = Stylesheet._parse_rules, Compositor.render_update
_replace_rules, _find_handlers = Stylesheet.replace_rules, MessagePump._get_dispatch_methods


def _parse_once(sheet, css, *args, **options):
    """Cache parsed stylesheets, which every test's app would otherwise parse again."""
    key = css, args, tuple(options.items()), tuple(sheet._variables.items())
    if key not in _PARSED:
        _PARSED[key] = _parse_rules(sheet, css, *args, **options)
    return _PARSED[key]


def _paint_on_request(compositor, full=False, *args, **options):
    """Skip partial repaints, because no terminal shows them. The driver paints after each key and before reading."""
    return _paint(compositor, full, *args, **options) if full else None


def _replace_changed_rules(node, rules, animate=False):
    """Skip setting each of a widget's styles to the value that it has, which Textual does whenever a screen resumes."""
    if animate or node.styles.base._rules != rules:
        _replace_rules(node, rules, animate)
    else:
        node.notify_style_update()


@cache
def _has_handler(pump_type, name, message_type):
    return any(
        name in members or f"_{name}" in members or members.get("_decorated_handlers", {}).keys() & message_type.__mro__
        for members in map(vars, pump_type.__mro__)
    )


def _find_handlers_if_any(pump, name, message):
    """Most messages have no handler, and Textual would search all the classes of a widget for one every time."""
    return _find_handlers(pump, name, message) if _has_handler(type(pump), name, type(message)) else ()


RuleSet.__hash__ = object.__hash__  # Textual's own hashes by identity too, but in Python, which is slow.
Stylesheet._parse_rules = _parse_once
Stylesheet.replace_rules = staticmethod(_replace_changed_rules)
MessagePump._get_dispatch_methods = _find_handlers_if_any
Compositor.render_update = _paint_on_request
screen.UPDATE_PERIOD = 1 / 15


class Driver:
    def __init__(self, app, pilot):
        self.app, self.pilot = app, pilot

    @property
    def lines(self):
        # Textual sets this before it paints. Without it, a dialog could cache a blank instead of the screen behind it.
        visible_screen_stack.set(self.app._background_screens)
        return [strip.text for strip in self.app.screen._compositor.render_strips()]

    @property
    def text(self):
        return "\n".join(self.lines)

    @property
    def toasts(self):
        return list(self.app._notifications)

    @property
    def fields(self):
        return {field.key: field for field in self.app.screen.query(Field)}

    async def open_suite(self, tab=None, then=None):
        """Open the project's only suite. With `tab`, press that key and wait for the text `then`."""
        await self.sees("1 of 1")
        await self.press("enter")
        await self.sees("1 Cases", "3 Runs")
        if tab:
            await self.press(tab)
        if then:
            await self.sees(then)

    async def press(self, *keys):
        """Press keys, waiting for each one's effect. Letters for a text field are sent in one burst, as when typing."""
        for key, following in zip(keys, [*keys[1:], ""], strict=False):
            typed = len(key) == 1
            name = _character_to_key(key) if typed and not key.isalnum() else key
            event = events.Key(name, key if typed else _KEY_CHARACTERS.get(key))
            event.set_sender(self.app)
            self.app.post_message(event)
            if not (typed and len(following) == 1 and isinstance(self.app.focused, Input | TextArea)):
                await self.settle()

    async def settle(self):
        """Wait until no message or frame is pending. Textual's pilot would sleep until the process looks idle."""
        app, calm, deadline = self.app, 0, time.monotonic() + 2
        while calm < 3 and app.is_running and app.screen_stack:
            if app._held or (app._feeder and not app._feeder.done()):
                calm = 0
                await asyncio.wait([app._feeder], timeout=0.1)
            elif time.monotonic() > deadline:
                return
            elif any(node.message_queue_size for node in (app, *app._registry)):
                calm = 0
                await self.pilot._wait_for_screen()
            elif app.screen._layout_required or app.screen._dirty_widgets or app.screen._callbacks:
                calm = 0
                with app.screen._context():
                    app.screen._on_timer_update()
            else:
                calm += 1
            await asyncio.sleep(0 if calm else 0.001)
        if app.is_running and app.screen_stack:
            _paint(app.screen._compositor, screen_stack=app._background_screens)
        if any(worker.is_running for worker in app.workers):
            await wait_for_idle(0)

    async def until(self, condition, seconds=60):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, f"timed out, at this screen:\n{self.text}"
            await asyncio.sleep(0.02)

    async def sees(self, *texts):
        await self._shows(lambda shown: all(text in shown for text in texts))

    async def loses(self, text):
        """Wait until `text` is no longer on the screen."""
        await self._shows(lambda shown: text not in shown)

    async def _shows(self, condition):
        """Wait until the screen's text meets `condition`. Reading the text is slow, so it is done once per frame."""
        read = None

        def look():
            nonlocal read
            fresh, read = read != self.app.frames, self.app.frames
            return fresh and condition(self.text)

        await self.until(look)


@asynccontextmanager
async def open_tui(workspace, size=WIDE, *, errors=False):
    """Yield a Driver for the app. The app survives unexpected errors, so raise the first one unless `errors` is set."""
    unexpected = []

    class Watched(EvaltrailApp):
        frames = 0

        def _display(self, *frame):
            self.frames += 1
            super()._display(*frame)

        def report(self, error):
            if not isinstance(getattr(error, "error", error), EvaltrailError):
                unexpected.append(error)
            super().report(error)

    app = Watched(workspace)
    app.animation_level = "none"
    try:
        async with app.run_test(size=size, notifications=True) as pilot:
            yield Driver(app, pilot)
    finally:
        if unexpected and not errors:
            raise unexpected[0]
