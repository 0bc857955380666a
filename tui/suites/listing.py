"""The first screen: every suite, and how it has been doing."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from evaltrail.tui.page import Page
from evaltrail.tui.suites.screen import SuiteScreen
from evaltrail.tui.suites.standing import COLUMNS, Standing, Standings, cells, preview
from evaltrail.tui.widgets.browser import Browser
from evaltrail.tui.widgets.listing import Listing

_EMPTY = """No suites here yet.

Press D to write a demo project into this folder,
or bring your own with: evaltrail apply suite.yaml"""


class SuitesScreen(Page):
    AUTO_FOCUS = "PagedTable"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("r", "run", "run", tooltip="Run the suite"),
        Binding("D", "demo", "demo", tooltip="Write a demo project into this folder"),
    ]

    def body(self) -> ComposeResult:
        self._standings = Standings(self.app.workspace)
        self._has_suites = False
        self._browser = Browser(self._listing, preview, title="suites", opens=True)
        yield self._browser

    def reload(self) -> None:
        self.set_crumbs([], self.app.workspace.root.name)
        self._browser.reload()

    def _listing(self, text: str) -> Listing[Standing]:
        suites = self.app.workspace.suites.list()
        self._has_suites = bool(suites)
        found = [self._standings.of(suite) for suite in suites if text.casefold() in suite.name.casefold()]
        return Listing.of(found, COLUMNS, cells, lambda standing: standing.suite.id, _EMPTY)

    def on_browser_opened(self, event: Browser.Opened) -> None:
        if self.is_current:
            self.app.push_screen(SuiteScreen(event.item.suite))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return not self._has_suites if action == "demo" else True

    async def action_run(self) -> None:
        if standing := self._browser.table.current:
            await self.app.push_screen(screen := SuiteScreen(standing.suite))
            screen.run_cases()
        else:
            self.notify("There is no suite to run.", severity="warning")

    def action_demo(self) -> None:
        from evaltrail.engine.demo import create_demo

        if not any(worker.group == "writes" for worker in self.app.workers):
            self.notify("Writing the demo, and running it…")
            self.app.write(lambda: create_demo(self.app.workspace))
