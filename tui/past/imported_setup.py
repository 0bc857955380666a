"""The page that shows an imported run's setup, which came in its bundle and isn't in this project's history."""

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.widgets import Static

from evaltrail.engine import RunView, SuiteView
from evaltrail.presentation.literal import one_line
from evaltrail.tui.setup.tab import SetupTab
from evaltrail.tui.widgets.tabbed_page import TabbedPage, TabEntry


class _ImportedSetupTab(SetupTab):
    def action_blame(self) -> None:
        self.app.warn("A bundle holds no history. Ask in the project that the run was made in.")


class ImportedSetupPage(TabbedPage):
    tabs: ClassVar = {"Setup": TabEntry(2, _ImportedSetupTab)}
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", "back", tooltip="Return to the run")]

    def __init__(self, suite: SuiteView, run: RunView) -> None:
        super().__init__(suite)
        self.at, self._run = run.operation, run

    def body(self) -> ComposeResult:
        origin = one_line(self._run.imported.words) if self._run.imported else ""
        moment = Text.assemble((f"Read-only: the setup that came with run {self._run.run}\n", "bold"), origin)
        yield Horizontal(Static(moment, id="moment"), Static("esc returns", id="moment-keys"), id="banner")
        yield from super().body()

    def reload(self) -> None:
        self.set_breadcrumbs([self.suite.name, f"run {self._run.run}"])
        super().reload()
