"""The base class of pages that show a suite in numbered tabs."""

from collections.abc import Mapping
from typing import ClassVar, NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container, Horizontal
from textual.widgets import Static

from evaltrail.engine import SuiteView
from evaltrail.tui.widgets.page import Page
from evaltrail.tui.widgets.tab import Tab


class TabEntry(NamedTuple):
    key: int
    tab: type[Tab]


def tab_keys(tabs: Mapping[str, TabEntry]) -> list[Binding]:
    return [
        Binding(str(each.key), f"show_tab({title!r})", title, show=False, tooltip=f"Go to {title}")
        for title, each in tabs.items()
    ]


class TabLabel(Static):
    ALLOW_SELECT = False

    def __init__(self, number: int, title: str) -> None:
        super().__init__(f"{number} {title}", name=title)

    async def on_click(self) -> None:
        await self.run_action(f"screen.show_tab({self.name!r})")


class TabbedPage(Page):
    """A page of tabs. A subclass sets `tabs`, binds their `tab_keys`, and updates `suite` before it calls `reload`."""

    AUTO_FOCUS = ""
    tabs: ClassVar[Mapping[str, TabEntry]]

    def __init__(self, suite: SuiteView) -> None:
        super().__init__()
        self.suite = suite
        self.tab: Tab | None = None
        self._tabs: dict[str, Tab] = {}

    def body(self) -> ComposeResult:
        yield Horizontal(*(TabLabel(each.key, title) for title, each in self.tabs.items()), id="tabs")
        yield Container(id="tab-bodies")

    async def on_mount(self) -> None:
        await self.show_first_tab()

    async def show_first_tab(self) -> None:
        await self.action_show_tab(next(iter(self.tabs)))

    def reload(self) -> None:
        if self.tab is not None:
            self.tab.suite, self.tab.at = self.suite, self.at
            self.tab.reload()

    async def action_show_tab(self, title: str) -> None:
        if title not in self._tabs:
            self._tabs[title] = self.tabs[title].tab(self.suite)
            await self.query_one("#tab-bodies").mount(self._tabs[title])
        self.tab = self._tabs[title]
        for tab in self._tabs.values():
            tab.display = tab is self.tab
        for label in self.query(TabLabel):
            label.set_class(label.name == title, "-active")
        self.reload()
        self.tab.take_focus()
