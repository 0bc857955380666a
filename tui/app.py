"""The application: it follows the log, runs writes off the UI thread, and shows errors instead of closing."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from textual.actions import ActionParseResult
from textual.app import SystemCommand
from textual.binding import Binding, BindingType
from textual.dom import DOMNode
from textual.notifications import SeverityLevel
from textual.reactive import var
from textual.screen import Screen
from textual.worker import WorkerFailed

from evaltrail.domain.text.control_characters import visible
from evaltrail.domain.text.wording import counted
from evaltrail.engine import Edit, EvaltrailError, Refused, RunView, Workspace
from evaltrail.tui.guarded import Guarded
from evaltrail.tui.help import HelpScreen, shortcuts
from evaltrail.tui.history.upkeep import COMMANDS
from evaltrail.tui.key_order import KeysInOrder
from evaltrail.tui.page import Page
from evaltrail.tui.refusals import worded
from evaltrail.tui.suites.listing import SuitesScreen
from evaltrail.tui.suites.screen import SuiteScreen
from evaltrail.tui.tab import Tab
from evaltrail.tui.themes import DARK, LIGHT, palette, prefers_light

R = TypeVar("R")

_STYLESHEETS = sorted(Path(__file__).parent.rglob("*.tcss"), key=lambda path: (len(path.parts), path))
_POLL = 0.2
# A run whose process is killed writes nothing, yet its status changes.
_RELOAD_ANYWAY = 5.0
_ERROR_SECONDS = 10.0
_TOAST_LENGTH = 600
_READ_ONLY = "This is the past, which is read-only. Esc returns to the present."


class EvaltrailApp(Guarded, KeysInOrder):
    TITLE = "evaltrail"
    # A package styles its widgets by keeping a .tcss file beside them.
    CSS_PATH: ClassVar = [*_STYLESHEETS]
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("u", "undo", "undo", tooltip="Undo your latest edit"),
        Binding("U", "redo", "redo", show=False, tooltip="Redo what you last undid"),
        Binding("question_mark", "help", "help", tooltip="List the keys"),
        Binding("q", "quit", "quit", tooltip="Quit. Runs go on"),
        Binding("ctrl+q", "quit", show=False, priority=True),
        Binding("ctrl+p", "command_palette", "commands", show=False, priority=True, tooltip="Search the commands"),
        Binding("ctrl+t", "toggle_theme", "theme", show=False, tooltip="Switch the theme: light or dark"),
    ]
    upkeep = var("")
    """How far the log's verifying, rebuilding or copying has got. Every header shows it."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.workspace = workspace
        self._stamp = workspace.stamp()
        self._reloaded = self._rests_until = time.monotonic()
        self.rebuilds = 0
        self.in_order = ThreadPoolExecutor(1)
        """For work that must keep the order of its keys, and be done even if the next key quits."""
        self._reported: dict[str, float] = {}
        self.register_theme(DARK)
        self.register_theme(LIGHT)
        self.ansi_theme_dark, self.ansi_theme_light = palette(DARK), palette(LIGHT)
        self.theme = (LIGHT if prefers_light() else DARK).name

    def get_default_screen(self) -> Screen[None]:
        return SuitesScreen()

    def on_mount(self) -> None:
        self.set_interval(_POLL, self._poll)

    def on_unmount(self) -> None:
        self.in_order.shutdown()

    def _poll(self) -> None:
        if (began := time.monotonic()) < self._rests_until:
            return
        if self.workspace.stamp() != self._stamp or began - self._reloaded > _RELOAD_ANYWAY:
            self.reload()
            # However slow a page is to read, keys get most of the time.
            self._rests_until = began + 3 * (time.monotonic() - began)

    def reload(self) -> None:
        """Brings the visible page up to date, under a dialog too. Other pages catch up when they return."""
        self._stamp, self._reloaded = self.workspace.stamp(), time.monotonic()
        page = next((screen for screen in reversed(self.screen_stack) if isinstance(screen, Page)), None)
        # On quitting, a page loses its widgets before the timers stop.
        if page and page.is_mounted and self.is_running:
            page.reload()

    def edition(self) -> tuple[int, int]:
        """While this stays, so do all cases and operations: what a run writes changes neither."""
        return self.workspace.history.latest(), self.rebuilds

    @property
    def in_past(self) -> bool:
        return any(isinstance(screen, Page) and screen.at is not None for screen in self.screen_stack)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return not (action in ("undo", "redo") and self.in_past)

    async def run_action(
        self,
        action: "str | ActionParseResult",
        default_namespace: DOMNode | None = None,
        namespaces: Mapping[str, DOMNode] | None = None,
    ) -> bool:
        """The past leaves the keys that write out of the footer and the help. Pressed even so, they say why."""
        if isinstance(action, str) and self.in_past:
            name, node = action.partition("(")[0], default_namespace
            if node.withholds(name) if isinstance(node, Tab) else not self.check_action(name, ()):
                self.action_refuse_in_past()
                return True
        return await super().run_action(action, default_namespace, namespaces)

    def action_refuse_in_past(self) -> None:
        self.notify(_READ_ONLY, severity="warning")

    async def show_operation(self, number: int) -> None:
        """Leaves the pages that lie over a suite's, for its history."""
        while not isinstance(screen := self.screen, SuiteScreen):
            await self.pop_screen()
        await screen.show_operation(number)

    async def compare_run(self, run: RunView) -> None:
        """In the suite that is open, or else in the run's own."""
        if not any(isinstance(screen, SuiteScreen) for screen in self.screen_stack):
            await self.push_screen(SuiteScreen(self.workspace.suites.get(run.suite)))
        while not isinstance(screen := self.screen, SuiteScreen):
            await self.pop_screen()
        await screen.compare_run(run)

    def write(
        self,
        work: Callable[[], R],
        then: Callable[[R], object] | None = None,
        failed: Callable[[Exception], object] | None = None,
        *,
        names_suite: bool = False,
        in_order: bool = False,
    ) -> None:
        """Calls `work` in a thread. Back on the UI thread, an `Edit` is announced and `then` gets the result.

        An error is shown, or handed to `failed`. `names_suite` is for an edit that may be of a suite not on screen.
        In the past, `work` is not called.
        """
        if self.in_past:
            self.call_later(failed or self.report, Refused(_READ_ONLY))
            return
        if in_order:
            work = self.in_order.submit(work).result

        def finish(result: R) -> None:
            if isinstance(result, Edit):
                self.announce(result.summary, result.warnings, title=(result.suite or "") if names_suite else "")
            if then:
                then(result)
            self.reload()

        def attempt() -> None:
            try:
                self.call_later(finish, work())
            except Exception as error:
                self.call_later(failed or self.report, error)

        self.run_worker(attempt, group="writes", thread=True)

    def announce(self, summary: str, warnings: Sequence[str], *, title: str = "") -> None:
        """The warnings share one toast, since a toast for each would cover a small screen."""
        self.notify(summary, title=title)
        if warnings:
            count = counted(len(warnings), "warning") if warnings[1:] else ""
            self.notify("\n! ".join(warnings), title=count, severity="warning", timeout=_ERROR_SECONDS)

    def report(self, error: BaseException) -> None:
        """Shows an error. One that recurs with every refresh is shown once at a time."""
        if isinstance(error, WorkerFailed):
            error = error.error
        expected = isinstance(error, EvaltrailError)
        text = worded(error) if expected else f"{type(error).__name__}: {error}"
        now = time.monotonic()
        self._reported = {seen: when for seen, when in self._reported.items() if now - when < _ERROR_SECONDS}
        if text not in self._reported:
            self._reported[text] = now
            self.notify(text, title="" if expected else "Unexpected error", severity="error", timeout=_ERROR_SECONDS)

    def _handle_exception(self, error: Exception) -> None:
        # Errors of timers and workers arrive here. Before there is a screen, there is nowhere to show one.
        if self.screen_stack and self._running:
            self.report(error)
        else:
            super()._handle_exception(error)

    def notify(
        self,
        message: str,
        *,
        title: str = "",
        severity: SeverityLevel = "information",
        timeout: float | None = None,
        markup: bool = False,
    ) -> None:
        """Never as markup, whatever the caller says: nearly every message quotes users' text."""
        symbol = {"information": "", "warning": "! ", "error": "✗ "}[severity]
        text = symbol + visible(message[:_TOAST_LENGTH]) + "…" * (len(message) > _TOAST_LENGTH)
        super().notify(text, title=visible(title), severity=severity, timeout=timeout, markup=False)

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        for shortcut in (bound := shortcuts(screen)):
            if not shortcut.moves and shortcut.action != "command_palette":
                run = partial(self.run_action, shortcut.action, shortcut.node)
                yield SystemCommand(shortcut.meaning, shortcut.keys, run)
        for meaning, command in COMMANDS.items():
            if isinstance(screen, Page) and not self.in_past and all(each.meaning != meaning for each in bound):
                yield SystemCommand(meaning, "", partial(command, self))

    def action_undo(self) -> None:
        self.write(self.workspace.history.undo, names_suite=True, in_order=True)

    def action_redo(self) -> None:
        self.write(self.workspace.history.redo, names_suite=True, in_order=True)

    def action_help(self) -> None:
        self.push_screen(HelpScreen(shortcuts(self.screen)))

    def action_toggle_theme(self) -> None:
        self.theme = (LIGHT if self.current_theme.dark else DARK).name


def run_tui(workspace: Workspace) -> None:
    EvaltrailApp(workspace).run()
