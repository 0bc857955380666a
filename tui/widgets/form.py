"""The base class of every dialog that asks for values and saves them."""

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

from evaltrail.engine import Edit, EvaltrailError
from evaltrail.presentation.literal import literal, one_line
from evaltrail.tui.base.app import error_text
from evaltrail.tui.base.guarded import Guarded
from evaltrail.tui.widgets.fields import Field

R = TypeVar("R")

_MAX_LABEL_WIDTH = 20


class _MessageRow(Horizontal):
    """The input for the optional message that is saved with an edit. It isn't a `Field`, so it is not a form value."""

    def __init__(self) -> None:
        self.input = Input(placeholder="optional: a message for the history", compact=True)
        super().__init__(Static("Why"), self.input, classes="why")

    def on_input_changed(self, event: Input.Changed) -> None:
        event.stop()


class Form(Guarded, ModalScreen[R | None]):
    """A dialog that is dismissed with the result of `save`, or None. A subclass implements `fields` and `save`."""

    AUTO_FOCUS = "Field *"
    asks_for_message: ClassVar[bool] = False
    """True if the form asks for a history message. Its `save` must then pass `message` to the engine."""
    field_prefix: ClassVar[str] = ""
    """A prefix, such as `gate.`, that is removed from an error's path before it is matched to a form field."""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s", "submit", "save", priority=True),
        Binding("escape", "cancel", "cancel"),
        Binding("down", "app.focus_next", show=False),
        Binding("up", "app.focus_previous", show=False),
    ]

    def __init__(self, title: str, verb: str = "Save") -> None:
        super().__init__(classes="dialog-screen")
        self._heading, self.verb = title, verb
        self._status = Static(classes="status")
        self._status.display = False
        self.saving = False
        self.message_row = _MessageRow()
        self.message: str | None = None

    def fields(self) -> Iterable[Widget]:
        """Yield the form's fields, or containers of fields."""
        raise NotImplementedError

    def save(self, values: dict[str, Any]) -> R:
        """Save the fields' values, or raise `Refused`. This runs off the UI thread, so it must not touch widgets."""
        raise NotImplementedError

    def unseen_warnings(self, warnings: Sequence[str]) -> tuple[str, ...]:
        """Return the warnings that the form has not already shown to the user."""
        return tuple(warnings)

    def more_buttons(self) -> Iterable[Button]:
        return ()

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = Text(one_line(self._heading, 60))
            yield VerticalScroll(*self.fields(), classes="fields", can_focus=False)
            with Vertical(classes="closing"):
                if self.asks_for_message:
                    yield self.message_row
                yield self._status
                with Horizontal(classes="buttons"):
                    yield from self.more_buttons()
                    yield Button(f"{self.verb} ^s", "primary", compact=True, action="screen.submit")
                    yield Button("Cancel esc", compact=True, action="screen.cancel")

    def on_mount(self) -> None:
        self.align_labels()

    def align_labels(self) -> None:
        widest = max((cell_len(field.label) for field in self.query(Field)), default=0)
        for label in self.query("Field > .label, .why > Static"):
            label.styles.width = min(widest, _MAX_LABEL_WIDTH) + 2

    def on_descendant_focus(self) -> None:
        for field in self.query(Field):
            field.query_one(".label").set_class(field.has_focus_within, "-current")

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        self.action_submit()

    def action_submit(self) -> None:
        if self.saving:
            return
        values = self.collect_values()
        self.saving, self.message = True, self.message_row.input.value.strip() or None
        self.show_status("… working")

        def work() -> Any:
            result: object = self.save(values)
            if isinstance(result, Edit):
                return replace(result, warnings=self.unseen_warnings(result.warnings))
            return result

        self.app.write(work, self.finish, self.show_error)

    def field_values(self) -> dict[str, Any]:
        return {field.key: field.value for field in self.query(Field)}

    def collect_values(self) -> dict[str, Any]:
        self.clear_errors()
        return self.field_values()

    def clear_errors(self) -> None:
        self.show_status("")
        for field in self.query(Field):
            field.set_error(None)

    def action_cancel(self) -> None:
        # A save can't be cancelled, and if it is refused the user needs the form to correct it.
        if not self.saving:
            self.dismiss(None)

    def finish(self, result: R) -> None:
        while self.app.screen is not self:
            self.app.pop_screen()
        self.dismiss(result)

    def show_error(self, error: Exception) -> None:
        self.saving = False
        self.show_status("")
        if not isinstance(error, EvaltrailError):
            self.app.report(error)
        elif field := self.field_at(error.field or ""):
            field.set_error(error_text(error))
            field.take_focus()
            field.call_after_refresh(field.scroll_visible, animate=False)
        else:
            self.show_status(f"✗ {error_text(error)}", error=True)

    def field_at(self, path: str) -> Field | None:
        """Return the field whose key is the longest prefix of an error's path, such as `options` for `options.a.0`."""
        path = path.removeprefix(self.field_prefix)
        enclosing = [field for field in self.query(Field) if f"{path}.".startswith(f"{field.key}.")]
        return max(enclosing, key=lambda field: len(field.key), default=None)

    def show_status(self, text: str, *, error: bool = False) -> None:
        self._status.update(literal(text))
        self._status.set_class(error, "error").display = bool(text)
