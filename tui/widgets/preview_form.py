"""The base class of forms that preview what saving would do, whenever typing pauses."""

from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar, Generic, TypeVar

from rich.text import Text
from textual import on
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.timer import Timer
from textual.widgets import Checkbox, Input, Select, Static

from evaltrail.domain.text.control_characters import visible
from evaltrail.engine import EvaltrailError
from evaltrail.presentation.literal import literal
from evaltrail.tui.base.app import error_text
from evaltrail.tui.widgets.form import Form

R = TypeVar("R")
P = TypeVar("P")

_DEBOUNCE_SECONDS = 0.4


class PreviewForm(Form[R], Generic[R, P]):
    """A form with a preview pane. A subclass also implements `compute_preview` and `format_preview`."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("pagedown", "scroll_preview(1)", show=False, priority=True),
        Binding("pageup", "scroll_preview(-1)", show=False, priority=True),
    ]
    placeholder: ClassVar[str]
    """The text that is shown in the preview pane until there is a preview."""

    def __init__(self, title: str, verb: str) -> None:
        super().__init__(title, verb)
        self._preview = Static(Text(self.placeholder, "dim"))
        self._pane = VerticalScroll(self._preview, classes="dry-run", can_focus=False)
        self._debounce: Timer | None = None
        self._previewing = False
        self._preview_text = ""

    def compute_preview(self, values: dict[str, Any]) -> P | None:
        """Do a dry run of `save`, off the UI thread. Return None if there is nothing to preview yet."""
        raise NotImplementedError

    def format_preview(self, outcome: P, width: int) -> Text:
        raise NotImplementedError

    def unseen_warnings(self, warnings: Sequence[str]) -> tuple[str, ...]:
        return tuple(warning for warning in warnings if visible(warning) not in self._preview_text)

    def on_mount(self) -> None:
        self.query_one(".dialog").mount(self._pane, after=self.query_one(".fields"))

    def action_scroll_preview(self, pages: int) -> None:
        self._pane.scroll_relative(y=pages * max(self._pane.size.height - 1, 1), animate=False)

    @on(Input.Changed)
    @on(Checkbox.Changed)
    @on(Select.Changed)
    def _schedule_preview(self) -> None:
        self.clear_errors()
        self._preview_text = ""
        self._preview.update(Text("… reading", "dim"))
        if self._debounce:
            self._debounce.stop()
        self._debounce = self.set_timer(_DEBOUNCE_SECONDS, self._start_preview)

    def _start_preview(self) -> None:
        """Compute the form's preview in a thread, unless a preview or a save is running, since each locks the log."""
        if not self._previewing and not self.saving:
            self._previewing = True
            show = partial(self._show_preview, values := self.field_values())
            self.app.write(lambda: self.compute_preview(values), show, show)

    def _show_preview(self, values: dict[str, Any], outcome: P | Exception | None) -> None:
        self._previewing = False
        if self not in self.app.screen_stack:
            return
        self._pane.scroll_home(animate=False)
        if values != self.field_values():
            self._start_preview()
        elif outcome is None:
            self._preview.update(Text(self.placeholder, "dim"))
        elif not isinstance(outcome, Exception):
            text = self.format_preview(outcome, self._pane.size.width - 2)
            self._preview.update(text)
            if not self.saving:  # a form that is saving closes before the user can read the warnings
                self._preview_text = text.plain
        elif not isinstance(outcome, EvaltrailError):
            self.app.report(outcome)
        elif field := self.field_at(outcome.field or ""):
            field.set_error(error_text(outcome))
            self._preview.update(Text(self.placeholder, "dim"))
        else:
            self._preview.update(literal(f"✗ {error_text(outcome)}", "red"))

    def show_error(self, error: Exception) -> None:
        if self._debounce:
            self._debounce.stop()
        self._preview.update("")
        super().show_error(error)
