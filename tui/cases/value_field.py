"""The form fields for one value of a case, and for its checks."""

from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.widgets import TextArea

from evaltrail.domain.text.control_characters import visible
from evaltrail.presentation.literal import editable
from evaltrail.tui.widgets.fields import Field

_MAX_EDITABLE_LENGTH = 20_000
_EXAMPLES = {
    "boolean": "true or false",
    "integer": "such as 42",
    "float": "such as 3.5",
    "date": "such as 2026-01-05",
    "timestamp": "such as 2026-01-05T09:30:00Z",
    "json": "any JSON, or plain text",
    "model": "a model's name",
    "file": "its path, such as images/cat.png",
}
_ONE_LINE = _EXAMPLES.keys() - {"json"}


class _ValueArea(TextArea):
    """A text area in which the up and down arrows move to the neighbouring field from the first or last line."""

    def action_cursor_up(self, select: bool = False) -> None:
        if not select and self.navigator.is_first_wrapped_line(self.cursor_location):
            self.screen.focus_previous()
        else:
            super().action_cursor_up(select)

    def action_cursor_down(self, select: bool = False) -> None:
        if not select and self.navigator.is_last_wrapped_line(self.cursor_location):
            self.screen.focus_next()
        else:
            super().action_cursor_down(select)


class _ValueLine(_ValueArea):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "screen.submit", show=False, priority=True)]


class ValueField(Field):
    """A field that grows with its text. Its value is that text, or None if the case has no value in the column."""

    def __init__(self, column: str, type: str, value: str | None) -> None:
        self.column, self.type = column, type
        self._area = (_ValueLine if type in _ONE_LINE else _ValueArea)(compact=True, highlight_cursor_line=False)
        super().__init__(f"values.{column}", column, self._area)
        self._original, self._shown = value, ""

    def on_mount(self) -> None:
        self.fill(self._original)

    def fill(self, value: str | None) -> None:
        text = value or ""
        self._original, self._shown = value, editable(text[:_MAX_EDITABLE_LENGTH])
        self._area.read_only = len(text) > _MAX_EDITABLE_LENGTH
        if self._area.read_only:
            self._shown = f"{len(text):,} characters: ^o edits them.\n{self._shown[:200]}…"
        self.set_error(None)
        self._area.load_text(self._shown)
        if not self._area.read_only:
            self._area.move_cursor(self._area.document.end)
        self._area.placeholder = self._placeholder(value)

    def _placeholder(self, value: str | None) -> str:
        if self.type == "string":
            return "no value" if value is None else "empty text"
        type_name = self.type.replace("[", " of ").strip("]")
        return f"{type_name}: {_EXAMPLES.get(self.type, 'as JSON')}"

    @property
    def file_name(self) -> str:
        """The name of the file in which $EDITOR gets the text."""
        return "value.txt" if self.type == "string" else "value.json"

    @property
    def value(self) -> str | None:
        if (text := self._area.text) == self._shown:
            return self._original
        return _restore_control_characters(text, self._original or "")


class CheckListField(ValueField):
    """The field that holds a case's checks as YAML."""

    def __init__(self, text: str) -> None:
        super().__init__("Checks", "string", text)
        self.key = "checks"
        self.set_hint("One on each line, like “- judge: It is polite.”")

    def _placeholder(self, value: str | None) -> str:
        return "none of its own"

    @property
    def file_name(self) -> str:
        return "checks.yaml"


def _restore_control_characters(text: str, original: str) -> str:
    """Undo display escaping in edited `text`: restore the control characters and CRLF line ends of `original`."""
    unix = original.replace("\r\n", "\n")
    for character in set(unix) - {"\t"}:
        if (escaped := visible(character)) != character and escaped not in original:
            text = text.replace(escaped, character)
    return text.replace("\n", "\r\n") if 0 < original.count("\r\n") == original.count("\n") else text
