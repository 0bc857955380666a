"""Queues key presses, so that typing fast has the same effect as typing slowly."""

import asyncio
from collections import deque

from textual import events
from textual.app import App
from textual.message_pump import MessagePump
from textual.widgets import Input, TextArea

_CLOSE_CHECK_SECONDS = 0.02


class KeysInOrder(App[None]):
    """An app that delays each key press until the previous one has had its effect.

    Textual passes a key to the focused widget at once, but runs its binding only after it has bubbled up to the app. By
    then the keys after a Tab have gone to the old field, and those after a Backspace are already typed.
    """

    def __init__(self) -> None:
        super().__init__()
        self._held: deque[events.Event] = deque()
        self._feeder: asyncio.Task[None] | None = None
        self.pressed_at = 0.0
        """The time when the user made the key press or click that is being handled, before any wait in the queue."""

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.MouseDown):
            self.pressed_at = event.time
        if not isinstance(event, events.Key | events.Paste) or event.is_forwarded:
            await super().on_event(event)
        elif self._feeder and not self._feeder.done():
            self._held.append(event)
        else:
            self.pressed_at = event.time
            await super().on_event(event)
            self._feeder = asyncio.create_task(self._feed(event))

    async def _feed(self, last: events.Event) -> None:
        while True:
            # Consecutive letters typed into one field need no wait, because the field's queue keeps their order.
            if not (self._held and self._is_typing(last) and self._is_typing(self._held[0])):
                await self._settle()
            if not self._held or not self.screen_stack:
                return
            last = self._held.popleft()
            self.pressed_at = last.time
            self.call_later(super().on_event, last)
            await _wait_for_queue(self)

    def _is_typing(self, event: events.Event) -> bool:
        typed = isinstance(event, events.Key) and event.is_printable
        return typed and bool(self.screen_stack) and isinstance(self.focused, Input | TextArea)

    async def _settle(self) -> None:
        # One round each for the key, for the message that its action posts, and for the focus that this moves.
        for _ in range(3):
            if self.screen_stack:
                for node in (self.focused or self.screen).ancestors_with_self:
                    await _wait_for_queue(node)


async def _wait_for_queue(node: MessagePump) -> None:
    """Wait until `node` has handled the messages that are in its queue now, or has closed."""
    reached = asyncio.get_running_loop().create_future()
    # Textual reads a callback's signature, which for a built-in method takes longer than handling the key.
    if not node.call_later(lambda: reached.set_result(None)):
        return
    while not reached.done():
        await asyncio.wait([reached], timeout=_CLOSE_CHECK_SECONDS)
        if not node.is_running:
            return
