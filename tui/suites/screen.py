"""The screen of one suite: its numbered tabs, and a status line for its latest run."""

import time
from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widget import Widget

from evaltrail.engine import RunView, SuiteView
from evaltrail.tui.base.guarded import Guarded
from evaltrail.tui.cases.tab import CasesTab
from evaltrail.tui.compare.tab import CompareTab
from evaltrail.tui.history.tab import HistoryTab
from evaltrail.tui.rendering.progress import progress_line
from evaltrail.tui.runs.start import start_run
from evaltrail.tui.runs.tab import RunsTab
from evaltrail.tui.setup.tab import SetupTab
from evaltrail.tui.trend.break_page import BreakPage
from evaltrail.tui.trend.tab import TrendTab
from evaltrail.tui.widgets.tabbed_page import TabbedPage, TabEntry, tab_keys

_ARCHIVED = "archived, so read-only"
_TABS = {
    "Cases": TabEntry(1, CasesTab),
    "Setup": TabEntry(2, SetupTab),
    "Runs": TabEntry(3, RunsTab),
    "Compare": TabEntry(4, CompareTab),
    "History": TabEntry(5, HistoryTab),
    "Trend": TabEntry(6, TrendTab),
}


class RunStatus(Guarded, Widget):
    """Shows the suite's newest running run, or its newest run if none is running."""

    def __init__(self, suite: SuiteView) -> None:
        super().__init__()
        self.suite = suite
        self.run: RunView | None = None
        self.display = False

    def on_mount(self) -> None:
        self.set_interval(1, self._tick)

    def _tick(self) -> None:
        """Repaint a running run, so that the time it has left is current even while nothing is being logged."""
        if self.run and self.run.status == "running":
            self.refresh()

    def reload(self) -> None:
        runs = self.workspace.runs
        endings = runs.endings(self.suite.name)
        unended = (runs.get(number) for number, ending in endings.items() if ending is None)
        going = next((run for run in unended if run.status == "running"), None)
        self.run = going or (runs.get(next(iter(endings))) if endings else None)
        self.display = self.run is not None
        self.refresh()

    def render(self) -> Text:
        line = progress_line(self.run, time.time(), self.size.width) if self.run else Text()
        line.truncate(self.size.width, overflow="ellipsis")
        return line


class SuiteScreen(TabbedPage):
    tabs = _TABS
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("r", "run", "run", tooltip="Run the suite, or only the marked cases"),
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

    def on_cases_tab_break_requested(self, event: CasesTab.BreakRequested) -> None:
        self.app.push_screen(BreakPage(self.suite, event.case, event.target))

    def action_run(self) -> None:
        table = self.tab.browser.table if isinstance(self.tab, CasesTab) else None
        if not (table and table.marked):
            self.run_cases()
        elif marked := table.listed_marks():
            self.run_cases([case.name for case in marked])
        else:
            self.app.warn("None of the marked cases is listed. Esc clears the filter, and then the marks.")

    def run_cases(self, cases: Sequence[str] = ()) -> None:
        """Open the form that starts a run of the named cases, or of all cases, and then show the run."""
        suite = self.workspace.suites.by_id(self.suite.id)  # This screen doesn't reload while another covers it.
        if suite.archived:
            self.app.warn("This suite is archived. Restore it among the suites: A shows it.")
            return
        if not suite.targets:
            self.app.warn("There is nothing to test yet. Press 2 for Setup, and a to add a target.")
            return
        if all(target.kind == "pytest" for target in suite.targets):
            self.app.warn("pytest runs this suite's tests. Run it in a shell, and the run will show here.")
            return

        async def start() -> None:
            if (number := await start_run(self.app, suite.name, cases)) is not None:
                await self.show_run(number)

        self.run_worker(start())

    async def show_operation(self, number: int) -> None:
        await self.action_show_tab("History")
        self.query_one(HistoryTab).show_operation(number)

    async def compare_run(self, run: RunView) -> None:
        await self.action_show_tab("Compare")
        self.query_one(CompareTab).show_run(run)

    async def show_run(self, number: int) -> None:
        """Open a run's page in place of any pages that cover this screen."""
        while self.app.screen is not self:
            await self.app.pop_screen()
        if self.app.is_running:  # The user may have quit while those pages were closing.
            await self.action_show_tab("Runs")
            self.query_one(RunsTab).open_run(number)
