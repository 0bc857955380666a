"""One suite: its numbered tabs, and under them the run that is going."""

from collections.abc import Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Horizontal
from textual.widgets import Static

from evaltrail.engine import SuiteView
from evaltrail.tui.page import Page
from evaltrail.tui.runs.start import start_run
from evaltrail.tui.runs.status import RunStatus
from evaltrail.tui.runs.tab import RunsTab
from evaltrail.tui.suites.following import as_now
from evaltrail.tui.suites.tabs import TABS
from evaltrail.tui.tab import Tab

_ARCHIVED = "archived, so read-only"


class TabLabel(Static):
    ALLOW_SELECT = False

    def __init__(self, number: int, title: str) -> None:
        super().__init__(f"{number} {title}", name=title)

    async def on_click(self) -> None:
        await self.run_action(f"screen.show_tab({self.name!r})")


class SuiteScreen(Page):
    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("r", "run", "run", tooltip="Run the suite"),
        Binding("escape", "dismiss", "suites", tooltip="Return to the suites"),
        *(
            Binding(str(number), f"show_tab({title!r})", title, show=False, tooltip=f"Go to {title}")
            for number, title in enumerate(TABS, 1)
        ),
    ]

    def __init__(self, suite: SuiteView) -> None:
        super().__init__()
        self.suite = suite
        self.tab: Tab | None = None
        self._tabs: dict[str, Tab] = {}
        self._status = RunStatus(suite)

    def body(self) -> ComposeResult:
        yield Horizontal(*(TabLabel(number, title) for number, title in enumerate(TABS, 1)), id="tabs")
        yield Container(id="tab-bodies")
        yield self._status

    async def on_mount(self) -> None:
        await self.action_show_tab(next(iter(TABS)))

    def reload(self) -> None:
        self.suite = suite = as_now(self.app.workspace, self.suite)
        self.set_crumbs([suite.name], _ARCHIVED if suite.archived else "")
        self._status.suite = self.suite
        self._status.reload()
        if self.tab is not None:
            self.tab.suite = self.suite
            self.tab.reload()

    async def action_show_tab(self, title: str) -> None:
        if title not in self._tabs:
            self._tabs[title] = TABS[title](self.suite)
            await self.query_one("#tab-bodies").mount(self._tabs[title])
        self.tab = self._tabs[title]
        for tab in self._tabs.values():
            tab.display = tab is self.tab
        for label in self.query(TabLabel):
            label.set_class(label.name == title, "-active")
        self.reload()
        self.tab.enter()

    def on_tab_run_wanted(self, event: Tab.RunWanted) -> None:
        self.run_cases(event.cases)

    def action_run(self) -> None:
        self.run_cases()

    def run_cases(self, cases: Sequence[str] = ()) -> None:
        """Offers to run the named cases, or all, then shows the run."""

        if self.suite.archived:
            self.notify("This suite is archived. Restore it among the suites: A shows it.", severity="warning")
            return

        async def start() -> None:
            if (number := await start_run(self.app, self.suite.name, cases)) is not None:
                await self.show_run(number)

        self.run_worker(start())

    async def show_run(self, number: int) -> None:
        await self.action_show_tab("Runs")
        self.query_one(RunsTab).open_run(number)
