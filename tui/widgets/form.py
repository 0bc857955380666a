"""The base of every dialog that asks for values and saves them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, ClassVar, TypeVar

from rich.cells import cell_len
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Button, Input, Static

from evaltrail.engine import Edit, EvaltrailError, Workspace
from evaltrail.presentation.literal import literal, one_line
from evaltrail.tui.base.errors import worded
from evaltrail.tui.base.guarded import Guarded
from evaltrail.tui.widgets.fields import Field

R = TypeVar("R")

_WIDEST_LABEL = 20


class _Why(Horizontal):
    """No `Field`, since it is no part of the draft: it changes no preview, and no form finds it among its values."""

    def __init__(self) -> None:
        self.input = Input(placeholder="optional: a message for the history", compact=True)
        super().__init__(Static("Why"), self.input, classes="why")

    def on_input_changed(self, event: Input.Changed) -> None:
        event.stop()


class Form(Guarded, ModalScreen[R | None]):
    """A subclass gives `fields` and `save`. The form is dismissed with what `save` returns, or None if cancelled."""

    AUTO_FOCUS = "Field *"
    asks_why: ClassVar[bool] = False
    """For a form that edits a suite. Its `save` hands `message` on."""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s", "submit", "save", priority=True),
        Binding("escape", "cancel", "cancel"),
        Binding("down", "app.focus_next", show=False),
        Binding("up", "app.focus_previous", show=False),
    ]

    def __init__(self, title: str, verb: str = "Save") -> None:
        super().__init__(classes="dialog-screen")
        self._heading, self._verb = title, verb
        self._status = Static(classes="status")
        self._status.display = False
        self._saving = False
        self._why = _Why()
        self.message: str | None = None

    @property
    def workspace(self) -> Workspace:
        return self.app.workspace

    def fields(self) -> Iterable[Widget]:
        """Fields, or containers of them."""
        raise NotImplementedError

    def save(self, values: dict[str, Any]) -> R:
        """Gets the values by key. It runs off the UI thread, so it touches no widget. It may raise `Refused`."""
        raise NotImplementedError

    def unread(self, warnings: Sequence[str]) -> tuple[str, ...]:
        """Those that the form has not shown already."""
        return tuple(warnings)

    def more_buttons(self) -> Iterable[Button]:
        return ()

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = Text(one_line(self._heading, 60))
            yield VerticalScroll(*self.fields(), classes="fields", can_focus=False)
            with Vertical(classes="closing"):
                if self.asks_why:
                    yield self._why
                yield self._status
                with Horizontal(classes="buttons"):
                    yield from self.more_buttons()
                    yield Button(f"{self._verb} ^s", "primary", compact=True, action="screen.submit")
                    yield Button("Cancel esc", compact=True, action="screen.cancel")

    def on_mount(self) -> None:
        self._align_labels()

    def _align_labels(self) -> None:
        widest = max((cell_len(field.label) for field in self.query(Field)), default=0)
        for label in self.query("Field > .label, .why > Static"):
            label.styles.width = min(widest, _WIDEST_LABEL) + 2

    def on_descendant_focus(self) -> None:
        for field in self.query(Field):
            field.query_one(".label").set_class(field.has_focus_within, "-current")

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        self.action_submit()

    def action_submit(self) -> None:
        if self._saving:
            return
        values = self._hand_in()
        self._saving, self.message = True, self._why.input.value.strip() or None
        self._say("… working")

        def work() -> Any:
            result: object = self.save(values)
            return replace(result, warnings=self.unread(result.warnings)) if isinstance(result, Edit) else result

        self.app.write(work, self._saved, self._refused)

    def _values(self) -> dict[str, Any]:
        return {field.key: field.value for field in self.query(Field)}

    def _hand_in(self) -> dict[str, Any]:
        self._clear_errors()
        return self._values()

    def _clear_errors(self) -> None:
        self._say("")
        for field in self.query(Field):
            field.set_error(None)

    def action_cancel(self) -> None:
        # A save can't be called back, and its refusal would have no draft to return to.
        if not self._saving:
            self.dismiss(None)

    def _saved(self, result: R) -> None:
        while self.app.screen is not self:
            self.app.pop_screen()
        self.dismiss(result)

    def _refused(self, error: Exception) -> None:
        self._saving = False
        self._say("")
        if not isinstance(error, EvaltrailError):
            self.app.report(error)
        elif field := self._field_at(error.field or ""):
            field.set_error(worded(error))
            field.enter()
            field.call_after_refresh(field.scroll_visible, animate=False)
        else:
            self._say(f"✗ {worded(error)}", error=True)

    def _field_at(self, place: str) -> Field | None:
        """`options.tools.0` is shown at `options.tools`, or failing that at `options`."""
        around = [field for field in self.query(Field) if f"{place}.".startswith(f"{field.key}.")]
        return max(around, key=lambda field: len(field.key), default=None)

    def _say(self, text: str, *, error: bool = False) -> None:
        self._status.update(literal(text))
        self._status.set_class(error, "error").display = bool(text)
