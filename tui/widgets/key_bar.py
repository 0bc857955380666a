"""The footer, which lists the keys that currently work."""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

from rich.cells import cell_len
from rich.text import Text
from textual import events
from textual.widget import Widget

from evaltrail.tui.base.guarded import Guarded

# A narrow footer drops keys in this order. Keys in neither list are dropped in between, from the right.
_DROPPED_FIRST = ("q", "space", "left_square_bracket")
_DROPPED_LAST = ("r", "u", "escape", "question_mark")


class _Key(NamedTuple):
    key: str
    display: str
    description: str
    enabled: bool

    @property
    def width(self) -> int:
        return cell_len(f" {self.display} {self.description} ")


class KeyBar(Guarded, Widget):
    """A footer drawn as one line of text. Textual's `Footer` remounts a widget for each key at every focus change."""

    ALLOW_SELECT = False
    COMPONENT_CLASSES: ClassVar[set[str]] = {"key-bar--key"}
    DEFAULT_CSS = """
    KeyBar { dock: bottom; height: 1; color: $footer-description-foreground; background: $panel; }
    KeyBar > .key-bar--key { color: $footer-key-foreground; text-style: bold; }
    """

    def __init__(self, optional: Sequence[str] = ()) -> None:
        super().__init__()
        self._dropped_first = (*_DROPPED_FIRST, *optional)
        self._keys: list[_Key] = []

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, self._read_keys)
        # The signal comes only after the paint that shows the new focus.
        self.watch(self.screen, "focused", self._read_keys, init=False)

    def on_unmount(self) -> None:
        self.screen.bindings_updated_signal.unsubscribe(self)

    def _read_keys(self, _: object) -> None:
        if not self.app.app_focus:  # the terminal's window is in the background, and no widget has the focus
            return
        by_action: dict[str, _Key] = {}
        for _node, binding, enabled, _tooltip in self.screen.active_bindings.values():
            if binding.show:
                key = _Key(binding.key, self.app.get_key_display(binding), binding.description, enabled)
                by_action.setdefault(binding.action, key)
        if (keys := list(by_action.values())) != self._keys:
            self._keys = keys
            self.refresh()

    def _priority(self, key: str) -> int:
        if key in self._dropped_first:
            return self._dropped_first.index(key) - len(self._dropped_first)
        return _DROPPED_LAST.index(key) + 1 if key in _DROPPED_LAST else 0

    def _visible_keys(self) -> list[_Key]:
        """Return the keys that fit the footer's width, dropping the least important first."""
        keys = list(self._keys)
        for key in sorted(self._keys, key=lambda key: (self._priority(key.key), -self._keys.index(key))):
            if sum(each.width for each in keys) > self.size.width + 1:
                keys.remove(key)
        return keys

    def render(self) -> Text:
        line, style = Text(no_wrap=True), self.get_component_rich_style("key-bar--key")
        for key in self._visible_keys():
            dim = "" if key.enabled else "dim"
            line += Text.assemble((f" {key.display} ", style), f"{key.description} ", style=dim)
        line.rstrip()
        return line

    def on_click(self, event: events.Click) -> None:
        end = 0
        for key in self._visible_keys():
            if event.x < (end := end + key.width):
                self.app.simulate_key(key.key)
                return
