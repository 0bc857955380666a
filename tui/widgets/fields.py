"""The fields of forms. Each has a label, a control, a hint and a line for an error."""

from collections.abc import Collection, Sequence
from typing import Any, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.suggester import Suggester
from textual.widget import Widget
from textual.widgets import Button, Checkbox, Input, Select, Static, TextArea

from evaltrail.presentation.literal import editable, literal, one_line


class Field(Horizontal):
    """The base class of form fields. `key` names the value, and an error whose `field` matches it is shown here."""

    def __init__(self, key: str, label: str, control: Widget, hint: str = "") -> None:
        super().__init__()
        self.key, self.label, self.control = key, one_line(label, 60), control
        self._hint = Static(classes="hint")
        self.set_hint(hint)
        self._error = Static(classes="error")
        self._error.display = False

    def compose(self) -> ComposeResult:
        yield Static(Text(self.label), classes="label")
        yield Vertical(self.control, self._error, self._hint, classes="entry")

    @property
    def value(self) -> Any:
        return None

    @property
    def has_error(self) -> bool:
        return self._error.display

    def set_hint(self, hint: str) -> None:
        self._hint.update(literal(hint))
        self._hint.display = bool(hint)

    def set_error(self, message: str | None) -> None:
        """Show an error beside the field, or clear it with None. An error also reveals a hidden field."""
        self.display = self.display or message is not None
        self._error.update(literal(f"✗ {message}"))
        self._error.display = message is not None

    def take_focus(self) -> None:
        next(widget for widget in self.control.walk_children(Widget, with_self=True) if widget.can_focus).focus()


class TextField(Field):
    def __init__(
        self, key: str, label: str, value: str = "", *, hint: str = "", placeholder: str = "", hidden: bool = False
    ) -> None:
        self._original, self._shown = value, one_line(value)
        self._input = Input(self._shown, one_line(placeholder), password=hidden, compact=True)
        super().__init__(key, label, self._input, hint)

    @property
    def value(self) -> str:
        """The field's text. If unedited, this is the initial text, without the escapes shown for control characters."""
        return self._original if self.is_unchanged else self._input.value

    def fill(self, value: str) -> None:
        self._original, self._shown = value, one_line(value)
        self._input.value = self._shown

    @property
    def is_unchanged(self) -> bool:
        return self._input.value == self._shown

    def set_placeholder(self, text: str) -> None:
        self._input.placeholder = one_line(text)

    def suggest(self, suggester: Suggester) -> None:
        self._input.suggester = suggester


class LinesField(Field):
    def __init__(self, key: str, label: str, value: str = "", *, hint: str = "") -> None:
        self._original, self._shown = value, editable(value)
        self._area = TextArea(self._shown, compact=True, highlight_cursor_line=False)
        super().__init__(key, label, self._area, hint)

    @property
    def value(self) -> str:
        return self._original if self._area.text == self._shown else self._area.text


class ChoiceField(Field):
    def __init__(
        self, key: str, label: str, choices: Sequence[str], value: str | None = None, *, hint: str = ""
    ) -> None:
        options = [(Text(one_line(choice)), choice) for choice in choices]
        self._select = Select(options, value=choices[0] if value is None else value, allow_blank=False, compact=True)
        super().__init__(key, label, self._select, hint)

    @property
    def value(self) -> str:
        return str(self._select.value)


class ButtonField(Field):
    """A button for a value that is entered in a separate dialog."""

    def __init__(self, key: str, label: str, text: str, action: str) -> None:
        self._button = Button(compact=True, action=action)
        self.set_text(text)
        super().__init__(key, label, self._button)

    def set_text(self, text: str) -> None:
        self._button.label = Text(one_line(text, 40))


class _TextCheckbox(Checkbox):
    """A checkbox drawn as `[x]` or `[ ]`, because Textual's own shows its state by colour alone."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "screen.submit", show=False)]

    def render(self) -> Any:
        return Text.assemble("[x] " if self.value else "[ ] ", self.label.plain)

    def get_content_width(self, *_: object) -> int:
        return 4 + self.label.cell_length


class ChecksField(Field):
    def __init__(
        self, key: str, label: str, choices: Sequence[str], value: Collection[str] = (), *, hint: str = ""
    ) -> None:
        self._boxes = {
            choice: _TextCheckbox(Text(one_line(choice)), choice in value, compact=True) for choice in choices
        }
        super().__init__(key, label, Vertical(*self._boxes.values(), classes="checks"), hint)

    @property
    def value(self) -> list[str]:
        return [choice for choice, box in self._boxes.items() if box.value]
