"""The base classes of pages that show a suite in numbered tabs, and of those tabs."""

from collections.abc import Mapping
from typing import ClassVar, NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container, Horizontal, Vertical
from textual.widgets import Static

from evaltrail.engine import SuiteView
from evaltrail.tui.base.guarded import Guarded
from evaltrail.tui.widgets.page import Page


class Tab(Guarded, Vertical):
    """The base class of a suite's tabs, mounted when first shown. Don't cache `suite`: each reload replaces it."""

    read_only_actions: ClassVar[tuple[str, ...]] = ()
    """The names of the actions that stay allowed while the tab shows an earlier, read-only state of the suite."""

    def __init__(self, suite: SuiteView) -> None:
        super().__init__()
        self.suite = suite
        self.at: int | None = None
        """The past operation at which `suite` was read, or None for the present."""

    def reload(self) -> None:
        """Read the tab's data again. This is called when the tab appears, and after any write while it is visible."""
        raise NotImplementedError

    def is_blocked(self, action: str) -> bool:
        return self.at is not None and action not in self.read_only_actions

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return not self.is_blocked(action)

    def take_focus(self) -> None:
        for widget in self.screen.focus_chain:
            if self in widget.ancestors:
                self.screen.set_focus(widget)
                return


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
    """A page that shows a suite in tabs. Subclasses set `tabs`, bind `tab_keys`, and update `suite` before `reload`."""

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
