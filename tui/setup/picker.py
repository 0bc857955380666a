"""A dialog for picking one item from a short list."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from rich.cells import cell_len, set_cell_size
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import OptionList

from evaltrail.presentation.literal import one_line
from evaltrail.tui.base.guarded import Guarded

T = TypeVar("T")


@dataclass(frozen=True)
class PickerItem(Generic[T]):
    label: str
    note: str
    value: T


class _ItemList(OptionList):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j", "cursor_down", show=False),
        Binding("k", "cursor_up", show=False),
        Binding("g", "first", show=False),
        Binding("G", "last", show=False),
    ]


class Picker(Guarded, ModalScreen[T | None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", "cancel")]

    def __init__(self, title: str, items: Sequence[PickerItem[T]], start: T | None = None) -> None:
        super().__init__(classes="dialog-screen")
        self._heading, self._items = title, items
        self._start_index = next((index for index, item in enumerate(items) if item.value == start), 0)

    def compose(self) -> ComposeResult:
        labels = [one_line(item.label, 40) for item in self._items]
        width = max(map(cell_len, labels))
        lines = [
            Text.assemble(set_cell_size(label, width + 2), (one_line(item.note, 64 - width), "dim"))
            for label, item in zip(labels, self._items, strict=True)
        ]
        items = _ItemList(*lines, compact=True)
        items.highlighted = self._start_index
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = Text(one_line(self._heading, 60))
            dialog.border_subtitle = "enter choose · esc cancel"
            yield items

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(self._items[event.option_index].value)
