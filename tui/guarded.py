"""Keeps a widget alive when one of its handlers raises."""

from __future__ import annotations

from typing import TYPE_CHECKING

from textual.message import Message
from textual.message_pump import MessagePump

if TYPE_CHECKING:
    from evaltrail.tui.app import EvaltrailApp


class Guarded(MessagePump):
    """The first base of every widget or screen that has handlers of its own.

    Textual ends a widget's message loop at the first exception, and has no public hook before that.
    """

    if TYPE_CHECKING:

        @property
        def app(self) -> EvaltrailApp: ...  # type: ignore[override]

    async def _dispatch_message(self, message: Message) -> None:
        try:
            await super()._dispatch_message(message)
        except Exception as error:
            self.app.report(error)
