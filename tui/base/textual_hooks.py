"""All of the TUI's overrides of Textual's private methods. They keep the app running after an exception.

Textual exits at the first unhandled exception, and has no public hook to prevent that. tests/tui/test_textual_hooks.py
fails if these methods change, and pyproject.toml pins Textual's minor version.
"""

from typing import cast

from textual.app import App
from textual.message import Message
from textual.message_pump import MessagePump


class ReportsHandlerErrors(MessagePump):
    """A mixin that reports an exception from a message handler, which would otherwise end the widget's message loop."""

    async def _dispatch_message(self, message: Message) -> None:
        try:
            await super()._dispatch_message(message)
        except Exception as error:
            cast(ErrorReportingApp, self.app).report(error)


class ErrorReportingApp(ReportsHandlerErrors, App[None]):
    """An app that passes exceptions from handlers, timers and workers to `report` instead of exiting."""

    def report(self, error: BaseException) -> None:
        raise NotImplementedError

    def log_fault(self, error: BaseException) -> str:
        raise NotImplementedError

    def _handle_exception(self, error: Exception) -> None:
        # Before the first screen exists, there is nowhere to show an error.
        if self.screen_stack and self.is_running:
            self.report(error)
        else:
            self.log_fault(error)
            super()._handle_exception(error)
