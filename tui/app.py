"""The TUI's entry point: the first screen, the global keys, navigation, and polling the log for changes."""

import math
import os
import signal
import time
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from textual import events
from textual.actions import ActionParseResult
from textual.app import SystemCommand
from textual.binding import Binding, BindingType
from textual.dom import DOMNode
from textual.screen import Screen
from textual.widgets import Input, TextArea

from evaltrail.engine import RunView, SuiteView, Workspace
from evaltrail.presentation.logged_warnings import showing_logged_warnings
from evaltrail.tui.base.app import BaseApp
from evaltrail.tui.base.themes import DARK, LIGHT, ansi_palette, prefers_light
from evaltrail.tui.help import HelpScreen, shortcuts
from evaltrail.tui.history.maintenance import COMMANDS
from evaltrail.tui.runs.screen import RunScreen
from evaltrail.tui.suites.file_sync import FileSync
from evaltrail.tui.suites.listing import SuitesScreen
from evaltrail.tui.suites.screen import SuiteScreen
from evaltrail.tui.widgets.file_notice import FileNotice
from evaltrail.tui.widgets.page import Page
from evaltrail.tui.widgets.tabbed_page import Tab

_STYLESHEETS = sorted(Path(__file__).parent.rglob("*.tcss"), key=lambda path: (len(path.parts), path))
_WRITING_ACTIONS = ("run", "undo", "redo", "apply_file", "save_file")
_POLL_SECONDS = 0.2
_WARNING_SECONDS = 15
# A run whose process is killed writes nothing, yet its status changes. Without a running run, nothing is forced.
_FORCED_RELOAD_SECONDS = 5.0


class EvaltrailApp(BaseApp):
    TITLE = "evaltrail"
    # A package styles its widgets by keeping a .tcss file beside them.
    CSS_PATH: ClassVar = [*_STYLESHEETS]
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("r", "run", "run", show=False, tooltip="Run the suite"),
        Binding("R", "explain_rescore", show=False),
        Binding("u", "undo", "undo", tooltip="Undo your latest edit"),
        Binding("U", "redo", "redo", show=False, tooltip="Redo what you last undid"),
        Binding("ctrl+l", "apply_file", "apply", show=False, priority=True, tooltip="Apply the suite file's changes"),
        Binding("W", "save_file", "save", show=False, tooltip="Write the suite's edits into its file"),
        Binding("question_mark", "help", "help", tooltip="List the keys"),
        Binding("q", "quit", "quit", tooltip="Quit. Runs go on"),
        Binding("ctrl+q", "quit", show=False, priority=True),
        Binding("ctrl+p", "command_palette", "commands", show=False, priority=True, tooltip="Search the commands"),
        Binding("ctrl+t", "toggle_theme", "theme", show=False, tooltip="Switch the theme: light or dark"),
    ]

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._note_reload()
        self._next_poll = time.monotonic()
        self.register_theme(DARK)
        self.register_theme(LIGHT)
        self.ansi_theme_dark, self.ansi_theme_light = ansi_palette(DARK), ansi_palette(LIGHT)
        self.theme = (LIGHT if prefers_light() else DARK).name

    def get_default_screen(self) -> Screen[None]:
        return SuitesScreen()

    def on_mount(self) -> None:
        self._files = FileSync(self, self.screen_stack[0])
        self.set_interval(_POLL_SECONDS, self._poll)

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        # A blinking cursor repaints its screen twice a second, which takes more CPU time than all else in an idle app.
        if isinstance(event.widget, Input | TextArea):
            event.widget.cursor_blink = False

    def _poll(self) -> None:
        if not self.is_headless:
            _end_if_terminal_closed()
        if (started := time.monotonic()) < self._next_poll:
            return
        if self.is_running:
            self._files.watch(self._open_suite())
        if self.workspace.stamp() != self._stamp or started > self._forced_reload_at:
            self.reload()
            # Wait in proportion to the reload's cost, so that a slow page still leaves most of the time for keys.
            self._next_poll = started + 3 * (time.monotonic() - started)

    def _note_reload(self) -> None:
        self._stamp = self.workspace.stamp()
        wait = _FORCED_RELOAD_SECONDS if self.workspace.runs.any_running() else math.inf
        self._forced_reload_at = time.monotonic() + wait

    def reload(self) -> None:
        self._note_reload()
        page = next((screen for screen in reversed(self.screen_stack) if isinstance(screen, Page)), None)
        # On quitting, a page loses its widgets before the timers stop.
        if page and page.is_mounted and self.is_running:
            page.reload()

    @property
    def in_past(self) -> bool:
        return any(isinstance(screen, Page) and screen.at is not None for screen in self.screen_stack)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "apply_file" and not (isinstance(self.screen, Page) or self.screen.query(FileNotice)):
            return False
        return not (action in _WRITING_ACTIONS and self.in_past)

    async def run_action(
        self,
        action: "str | ActionParseResult",
        default_namespace: DOMNode | None = None,
        namespaces: Mapping[str, DOMNode] | None = None,
    ) -> bool:
        """Run a Textual action. While a suite's past is shown, refuse the app's and the tabs' actions that write."""
        if isinstance(action, str) and self.in_past:
            name, node = action.partition("(")[0], default_namespace
            if node.is_blocked(name) if isinstance(node, Tab) else not self.check_action(name, ()):
                self.action_refuse_in_past()
                return True
        return await super().run_action(action, default_namespace, namespaces)

    async def show_operation(self, number: int) -> None:
        while not isinstance(screen := self.screen, SuiteScreen):
            await self.pop_screen()
        await screen.show_operation(number)

    async def compare_run(self, run: RunView) -> None:
        if not any(isinstance(screen, SuiteScreen) for screen in self.screen_stack):
            await self.push_screen(SuiteScreen(self.workspace.suites.get(run.suite)))
        while not isinstance(screen := self.screen, SuiteScreen):
            await self.pop_screen()
        await screen.compare_run(run)

    async def action_run(self) -> None:
        """Run the suite that the current page belongs to. The pages that list suites or cases bind `r` themselves."""
        screens = self.screen_stack[::-1]
        opened = next((screen for screen in screens if isinstance(screen, SuiteScreen)), None)
        run = next((screen.run for screen in screens if isinstance(screen, RunScreen)), None)
        if opened and not (run and run.imported and run.suite != opened.suite.name):
            opened.run_cases()
        elif run is None:
            self.warn("No suite is open. Open a run or a suite first.")
        elif suite := {each.name: each for each in self.workspace.suites.list(archived=True)}.get(run.suite):
            await self.push_screen(opened := SuiteScreen(suite))
            opened.run_cases()
        else:
            self.warn(f"Run {run.run} was imported, and this project has no suite {run.suite!r} to run.")

    def action_explain_rescore(self) -> None:
        self.warn("R rescores a run, in the Runs tab or on its page. r runs the suite, or only the marked cases.")

    def _open_suite(self) -> SuiteView | None:
        """Return the suite that the top page belongs to or, on the list of suites, the one at the cursor."""
        pages = [screen for screen in self.screen_stack if isinstance(screen, Page)]
        opened = next((page for page in reversed(pages) if isinstance(page, SuiteScreen)), pages[-1] if pages else None)
        return opened.suite if isinstance(opened, SuiteScreen | SuitesScreen) else None

    def action_apply_file(self) -> None:
        self._with_suite(self._files.apply)

    def action_save_file(self) -> None:
        self._with_suite(self._files.save)

    def _with_suite(self, act: Callable[[SuiteView], None]) -> None:
        if suite := self._open_suite():
            act(suite)
        else:
            self.warn("No suite is open.")

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        for shortcut in (bound := shortcuts(screen)):
            if not shortcut.moves_cursor and shortcut.action != "command_palette":
                run = partial(self.run_action, shortcut.action, shortcut.node)
                yield SystemCommand(shortcut.description, shortcut.keys, run)
        for description, command in COMMANDS.items():
            if isinstance(screen, Page) and not self.in_past and all(each.description != description for each in bound):
                yield SystemCommand(description, "", partial(command, self))

    def action_undo(self) -> None:
        self.write(self.workspace.history.undo, title_with_suite=True, in_order=True)

    def action_redo(self) -> None:
        self.write(self.workspace.history.redo, title_with_suite=True, in_order=True)

    def action_help(self) -> None:
        self.push_screen(HelpScreen(shortcuts(self.screen)))

    def action_toggle_theme(self) -> None:
        self.theme = (LIGHT if self.current_theme.dark else DARK).name


def _end_if_terminal_closed() -> None:
    """End the process as SIGHUP would. Where that signal doesn't arrive, Textual would poll the terminal for ever."""
    if not os.isatty(0):
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
        signal.raise_signal(signal.SIGHUP)


def run_tui(workspace: Workspace) -> None:
    app = EvaltrailApp(workspace)
    with showing_logged_warnings(partial(app.notify, severity="warning", timeout=_WARNING_SECONDS)):
        app.run()
