"""The read-only pages that show a suite as it was after an earlier operation, or as an imported run had it."""

from contextlib import suppress
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.widgets import Static

from evaltrail.engine import Refused, RunView, SuiteView
from evaltrail.presentation.literal import one_line
from evaltrail.presentation.times import local_time
from evaltrail.tui.cases.tab import CasesTab
from evaltrail.tui.compare.tab import CompareTab
from evaltrail.tui.past.playback import Playback
from evaltrail.tui.rendering.operations import author_of, summary_line
from evaltrail.tui.setup.sections import SECTIONS
from evaltrail.tui.setup.tab import SetupTab
from evaltrail.tui.widgets.tabbed_page import TabbedPage, TabEntry, tab_keys

_TABS = {"Cases": TabEntry(1, CasesTab), "Setup": TabEntry(2, SetupTab), "Compare": TabEntry(4, CompareTab)}


class PastPage(TabbedPage):
    at: int
    tabs = _TABS
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("less_than_sign", "step(-1)", "earlier", tooltip="Step to the operation before"),
        Binding("greater_than_sign", "step(1)", "later", tooltip="Step to the operation after"),
        Binding("p", "play", "play", tooltip="Play the later operations back, or pause"),
        Binding("o", "operation", "operation", tooltip="Go to this operation in the history"),
        Binding("escape", "dismiss", "present", tooltip="Return to the present"),
        Binding("r", "app.refuse_in_past", show=False),
        *tab_keys(_TABS),
    ]

    def __init__(self, suite: SuiteView, operation: int) -> None:
        super().__init__(suite)
        self.at = operation
        self._shown: object = None
        self._playback = Playback(self, self._play_next, self._show_keys)
        self._banner, self._keys = Static(id="moment"), Static(id="moment-keys")

    def body(self) -> ComposeResult:
        yield Horizontal(self._banner, self._keys, id="banner")
        yield from super().body()

    def reload(self) -> None:
        workspace = self.workspace
        if (shown := (self.at, self.app.data_version())) != self._shown:
            self.suite, self._shown = workspace.suites.by_id(self.suite.id, at=self.at), shown
            self.set_breadcrumbs([self.suite.name], "archived then" if self.suite.archived else "")
            operation = workspace.history.show(self.at, limit=0).operation
            when = f"Read-only: as it stood after #{self.at} · {local_time(operation.time)}\n"
            author = one_line(author_of(operation), 20)
            self._banner.update(Text.assemble((when, "bold"), author, " ", summary_line(operation)))
            self._show_keys()
        super().reload()

    async def show_first_tab(self) -> None:
        await self._select_change()

    async def _select_change(self) -> None:
        """Move the cursor to a case, or else a Setup item, that was changed by the operation being viewed."""
        workspace = self.workspace
        diff = workspace.history.show(self.at, limit=1).diff
        sections = {section.noun: section.name for section in SECTIONS}
        part = None if diff.cases else next((each for each in diff.settings if each.noun in sections), None)
        if part or diff.cases or self.tab is None:
            await self.action_show_tab("Setup" if part else "Cases")
        if part:
            self.query_one(SetupTab).browser.table.select((sections[part.noun], part.name or ""))
        for case in diff.cases:
            with suppress(Refused):  # the case was removed, or its name has been erased
                id = workspace.cases.get(self.suite.name, case.name or "", at=self.at).id
                self.query_one(CasesTab).browser.table.select(id)

    def _show_keys(self) -> None:
        self._keys.update(f"{'▶ playing · p pause' if self._playback.playing else '< > step · p play'}\nesc returns")

    def _neighbour(self, direction: int) -> int | None:
        history, name = self.workspace.history, self.current_name(self.suite)
        if (place := history.index_of(self.at, name)) is None or place < direction:
            return None
        beside = history.list(name, offset=place - direction, limit=1)
        return next((each.operation for each in beside if history.existed(self.suite.id, each.operation)), None)

    def _step(self, direction: int) -> bool:
        if operation := self._neighbour(direction):
            self.at = operation
            self.reload()
        return operation is not None

    def _play_next(self) -> bool:
        if self._step(1):
            self.call_later(self._select_change)
        return self._neighbour(1) is not None

    def action_step(self, direction: int) -> None:
        self._playback.pause()
        if not self._step(direction):
            self.app.warn(f"This is the suite's {'latest' if direction > 0 else 'first'} operation.")

    def action_play(self) -> None:
        if self._playback.playing:
            self._playback.pause()
        elif self._neighbour(1):
            self._playback.start()
        else:
            self.app.warn("This is the suite's latest operation. < steps back.")

    def action_operation(self) -> None:
        self.app.call_later(self.app.show_operation, self.at)


class _ImportedSetupTab(SetupTab):
    def action_blame(self) -> None:
        self.app.warn("A bundle holds no history. Ask in the project that the run was made in.")


class ImportedSetupPage(TabbedPage):
    """Shows an imported run's setup, which came in its bundle and isn't in this project's history."""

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
