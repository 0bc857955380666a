"""The field for one of a case's values."""

from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.widgets import TextArea

from evaltrail.domain.text.control_characters import visible
from evaltrail.presentation.literal import editable
from evaltrail.tui.widgets.fields import Field

_LONGEST_TYPED = 20_000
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


class _Area(TextArea):
    """Past its first or last line, the arrows lead on to the next field."""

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


class _Line(_Area):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "screen.submit", show=False, priority=True)]


class ValueField(Field):
    """Its value is text, or None for no value. It grows with its text."""

    def __init__(self, column: str, type: str, value: str | None) -> None:
        self.column, self.type = column, type
        self._area = (_Line if type in _ONE_LINE else _Area)(compact=True, highlight_cursor_line=False)
        super().__init__(f"values.{column}", column, self._area)
        self._given, self._shown = value, ""

    def on_mount(self) -> None:
        self.fill(self._given)

    def fill(self, value: str | None) -> None:
        text = value or ""
        self._given, self._shown = value, editable(text[:_LONGEST_TYPED])
        self._area.read_only = len(text) > _LONGEST_TYPED
        if self._area.read_only:
            self._shown = f"{len(text):,} characters: ^o edits them.\n{self._shown[:200]}…"
        self.set_error(None)
        self._area.load_text(self._shown)
        if not self._area.read_only:
            self._area.move_cursor(self._area.document.end)
        example = _EXAMPLES.get(self.type, "as JSON")
        blank = "no value" if value is None else "empty text"
        self._area.placeholder = (
            blank if self.type == "string" else f"{self.type.replace('[', ' of ').strip(']')}: {example}"
        )

    @property
    def value(self) -> str | None:
        if (text := self._area.text) == self._shown:
            return self._given
        return _respelled(text, self._given or "")


def _respelled(text: str, given: str) -> str:
    """Control characters are shown spelled out. Editing the text around them must not turn them into their spelling."""
    unix = given.replace("\r\n", "\n")
    for character in set(unix) - {"\t"}:
        if (spelled := visible(character)) != character and spelled not in given:
            text = text.replace(spelled, character)
    return text.replace("\n", "\r\n") if 0 < given.count("\r\n") == given.count("\n") else text
