"""The base class of every full screen: a header with breadcrumbs, a body that reloads on changes, and a footer."""

from collections.abc import Callable, Sequence
from typing import ClassVar, TypeVar

from rich.text import Text
from textual import events, on
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.screen import Screen
from textual.widgets import Static

from evaltrail.engine import Refused
from evaltrail.presentation.literal import one_line
from evaltrail.tui.base.app import Maintenance
from evaltrail.tui.base.guarded import Guarded
from evaltrail.tui.widgets.file_notice import FileBadge
from evaltrail.tui.widgets.key_bar import KeyBar

T = TypeVar("T")


class Page(Guarded, Screen[None]):
    AUTO_FOCUS = "PagedTable"
    at: int | None = None
    """The number of a past operation. If set, the page is read-only and shows the suite as of that operation."""
    optional_keys: ClassVar[tuple[str, ...]] = ()
    """The page's least important keyboard shortcuts, which a narrow footer drops in this order."""

    def compose(self) -> ComposeResult:
        with Horizontal(id="header"):
            yield Static(id="crumbs")
            if self.at is None:
                yield FileBadge()
            yield Static(id="task")
            yield Static("● LIVE" if self.at is None else "◷ PAST", id="mode")
        yield from self.body()
        yield KeyBar(self.optional_keys)

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def reload(self) -> None:
        """Read the page's data again. This is called when the page appears, and after any process has written."""
        raise NotImplementedError

    def read_or_close(self, read: Callable[[], T]) -> T | None:
        """Read a part of a run. If the run was deleted, close this page, and the run's page below it will say so."""
        try:
            return read()
        except Refused:
            if self.is_active:
                self.app.pop_screen()
            return None

    @on(events.Mount)
    def _set_header(self) -> None:
        self.set_class(self.at is not None, "-past")
        self.watch(self.app, "maintenance", self._show_task)

    def _show_task(self, running: Maintenance | None) -> None:
        self.query_one("#task", Static).update(f"{running.task} {running.progress}" if running else "")

    def on_screen_resume(self) -> None:
        try:
            self.reload()
        except Exception as error:  # Textual's own handler must run next, or neither page nor toast is ever painted.
            self.app.report(error)

    def set_breadcrumbs(self, crumbs: Sequence[str], note: str = "") -> None:
        line = Text.assemble(("evaltrail", "bold"))
        for crumb in crumbs:
            line.append(" › ", "dim").append(one_line(crumb, 60))
        self.query_one("#crumbs", Static).update(line.append(f"  {one_line(note)}", "dim"))
