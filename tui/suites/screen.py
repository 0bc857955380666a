"""The screen of one suite: its numbered tabs, and a status line for its latest run."""

from collections.abc import Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from evaltrail.engine import RunView, SuiteView
from evaltrail.tui.cases.tab import CasesTab
from evaltrail.tui.compare.tab import CompareTab
from evaltrail.tui.history.tab import HistoryTab
from evaltrail.tui.runs.start import start_run
from evaltrail.tui.runs.status import RunStatus
from evaltrail.tui.runs.tab import RunsTab
from evaltrail.tui.setup.tab import SetupTab
from evaltrail.tui.widgets.tab import Tab
from evaltrail.tui.widgets.tabbed_page import TabbedPage, TabEntry, tab_keys

_ARCHIVED = "archived, so read-only"
_TABS = {
    "Cases": TabEntry(1, CasesTab),
    "Setup": TabEntry(2, SetupTab),
    "Runs": TabEntry(3, RunsTab),
    "Compare": TabEntry(4, CompareTab),
    "History": TabEntry(5, HistoryTab),
}


class SuiteScreen(TabbedPage):
    tabs = _TABS
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("r", "run", "run", tooltip="Run the suite"),
        Binding("escape", "dismiss", "suites", tooltip="Return to the suites"),
        *tab_keys(_TABS),
    ]

    def __init__(self, suite: SuiteView) -> None:
        super().__init__(suite)
        self._status = RunStatus(suite)

    def body(self) -> ComposeResult:
        yield from super().body()
        yield self._status

    def reload(self) -> None:
        self.suite = self._status.suite = suite = self.workspace.suites.by_id(self.suite.id)
        self.set_breadcrumbs([suite.name], _ARCHIVED if suite.archived else "")
        self._status.reload()
        super().reload()

    def on_tab_run_requested(self, event: Tab.RunRequested) -> None:
        self.run_cases(event.cases)

    def action_run(self) -> None:
        self.run_cases()

    def run_cases(self, cases: Sequence[str] = ()) -> None:
        """Open the form that starts a run of the named cases, or of all cases, and then show the run."""
        if self.suite.archived:
            self.app.warn("This suite is archived. Restore it among the suites: A shows it.")
            return
        if not self.workspace.suites.get(self.suite.name).targets:
            self.app.warn("There is nothing to test yet. Press 2 for Setup, and a to add a target.")
            return

        async def start() -> None:
            if (number := await start_run(self.app, self.suite.name, cases)) is not None:
                await self.show_run(number)

        self.run_worker(start())

    async def show_operation(self, number: int) -> None:
        await self.action_show_tab("History")
        self.query_one(HistoryTab).show_operation(number)

    async def compare_run(self, run: RunView) -> None:
        await self.action_show_tab("Compare")
        self.query_one(CompareTab).show_run(run)

    async def show_run(self, number: int) -> None:
        await self.action_show_tab("Runs")
        self.query_one(RunsTab).open_run(number)
