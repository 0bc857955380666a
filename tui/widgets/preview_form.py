"""A form that shows what saving would do, whenever typing pauses."""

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
from evaltrail.tui.base.errors import worded
from evaltrail.tui.widgets.form import Form

R = TypeVar("R")
P = TypeVar("P")

_TYPING_PAUSE = 0.4


class PreviewingForm(Form[R], Generic[R, P]):
    """A subclass also gives `rehearse` and `describe`."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("pagedown", "turn(1)", show=False, priority=True),
        Binding("pageup", "turn(-1)", show=False, priority=True),
    ]
    waiting: ClassVar[str]
    """What stands in the preview's place."""

    def __init__(self, title: str, verb: str) -> None:
        super().__init__(title, verb)
        self._preview = Static(Text(self.waiting, "dim"))
        self._pane = VerticalScroll(self._preview, classes="rehearsal", can_focus=False)
        self._typing: Timer | None = None
        self._rehearsing = False
        self._described = ""

    def rehearse(self, values: dict[str, Any]) -> P | None:
        """Like `save`, but it writes nothing. None where there is nothing to show yet."""
        raise NotImplementedError

    def describe(self, outcome: P, width: int) -> Text:
        raise NotImplementedError

    def unread(self, warnings: Sequence[str]) -> tuple[str, ...]:
        return tuple(warning for warning in warnings if visible(warning) not in self._described)

    def on_mount(self) -> None:
        self.query_one(".dialog").mount(self._pane, after=self.query_one(".fields"))

    def action_turn(self, pages: int) -> None:
        self._pane.scroll_relative(y=pages * max(self._pane.size.height - 1, 1), animate=False)

    @on(Input.Changed)
    @on(Checkbox.Changed)
    @on(Select.Changed)
    def _changed(self) -> None:
        self._clear_errors()
        self._described = ""
        self._preview.update(Text("… reading", "dim"))
        if self._typing:
            self._typing.stop()
        self._typing = self.set_timer(_TYPING_PAUSE, self._rehearse)

    def _rehearse(self) -> None:
        """One at a time, since each holds the log's lock."""
        if not self._rehearsing and not self._saving:
            self._rehearsing = True
            show = partial(self._rehearsed, asked := self._values())
            self.app.write(lambda: self.rehearse(asked), show, show)

    def _rehearsed(self, asked: dict[str, Any], outcome: P | Exception | None) -> None:
        self._rehearsing = False
        if self not in self.app.screen_stack:
            return
        self._pane.scroll_home(animate=False)
        if asked != self._values():
            self._rehearse()
        elif outcome is None:
            self._preview.update(Text(self.waiting, "dim"))
        elif not isinstance(outcome, Exception):
            described = self.describe(outcome, self._pane.size.width - 2)
            self._preview.update(described)
            if not self._saving:  # the form is about to close, before this can be read
                self._described = described.plain
        elif not isinstance(outcome, EvaltrailError):
            self.app.report(outcome)
        elif field := self._field_at(outcome.field or ""):
            field.set_error(worded(outcome))
            self._preview.update(Text(self.waiting, "dim"))
        else:
            self._preview.update(literal(f"✗ {worded(outcome)}", "red"))

    def _refused(self, error: Exception) -> None:
        if self._typing:
            self._typing.stop()
        self._preview.update("")
        super()._refused(error)
