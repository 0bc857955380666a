"""The help screen, and the list of a screen's keys that both the help and the command palette show."""

from dataclasses import dataclass
from typing import Any, ClassVar

from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import ActiveBinding, Binding, BindingType
from textual.containers import VerticalScroll
from textual.dom import DOMNode
from textual.screen import ModalScreen, Screen
from textual.widgets import Static

from evaltrail.tui.base.app import BaseApp
from evaltrail.tui.base.guarded import Guarded


@dataclass(frozen=True)
class Shortcut:
    keys: str
    description: str
    action: str
    node: DOMNode

    @property
    def moves_cursor(self) -> bool:
        return self.action.startswith("cursor_")


def shortcuts(screen: Screen[Any]) -> list[Shortcut]:
    """Return a screen's active keyboard shortcuts, each described by its binding's `tooltip`. Skip those with none."""
    by_action: dict[tuple[DOMNode, str], list[ActiveBinding]] = {}
    for active in screen.active_bindings.values():
        if active.binding.tooltip and isinstance(active.node, Guarded | BaseApp):
            by_action.setdefault((active.node, active.binding.action), []).append(active)
    found = []
    for (node, action), bindings in by_action.items():
        keys = " ".join(screen.app.get_key_display(active.binding) for active in bindings)
        found.append(Shortcut(keys, bindings[0].binding.tooltip, action, node))
    return found


class HelpScreen(Guarded, ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,question_mark,q", "dismiss", "close")]

    def __init__(self, shortcuts: list[Shortcut]) -> None:
        super().__init__(classes="dialog-screen")
        self._shortcuts = sorted(shortcuts, key=lambda shortcut: shortcut.moves_cursor)

    def compose(self) -> ComposeResult:
        grid = Table.grid(padding=(0, 2))
        grid.add_column(justify="right", style="bold", no_wrap=True)
        for shortcut in self._shortcuts:
            grid.add_row(Text(shortcut.keys), Text(shortcut.description))
        with VerticalScroll(classes="dialog") as dialog:
            dialog.border_title, dialog.border_subtitle = "Keys", "esc close"
            yield Static(grid)

    def on_click(self) -> None:
        self.dismiss()
