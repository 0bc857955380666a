"""A list that can be filtered, and a preview that follows its cursor."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Generic, TypeVar

from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.message import Message
from textual.timer import Timer
from textual.widgets import Input, Static

from evaltrail.presentation.literal import literal, one_line
from evaltrail.tui.base.guarded import Guarded
from evaltrail.tui.widgets.background import Background
from evaltrail.tui.widgets.listing import Listing
from evaltrail.tui.widgets.paged_table import PagedTable
from evaltrail.tui.widgets.rich_view import Sheet

T = TypeVar("T")

TWO_PANES = 110
_TYPING_PAUSE = 0.12
_MANY = 2_000
"""A list of more rows is searched off the UI thread."""


@dataclass(frozen=True)
class Preview:
    title: str
    body: RenderableType
    """Users' text in it has been through `literal`."""


@dataclass(frozen=True)
class _Contained:
    """An error while painting would keep the whole screen from being painted, its own report too."""

    body: RenderableType

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        try:
            return list(console.render(self.body, options))
        except Exception as error:
            return [literal(f"✗ This can't be shown. {type(error).__name__}: {error}", "red")]


class PreviewPane(Guarded, VerticalScroll):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,j", "cursor_by(1)", show=False, tooltip="Scroll down"),
        Binding("up,k", "cursor_by(-1)", show=False, tooltip="Scroll up"),
        Binding("g", "scroll_home", show=False),
        Binding("G", "scroll_end", show=False),
    ]

    def action_cursor_by(self, lines: int) -> None:
        self.scroll_relative(y=lines, animate=False)


class Browser(Guarded, Horizontal, Generic[T]):
    """`listing` is given the filter's text. Call `reload` to fill it, and whenever the rows may have changed.

    Enter moves into the preview, which on a narrow screen takes the list's place. With `opens`, Enter posts
    `Browser.Opened` instead.

    When a filter is typed on a long list, its listing's `count` is first called in a thread. A listing that keeps
    what that found is searched without holding up the keys.
    """

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("slash", "filter", "filter", tooltip="Filter the list"),
        Binding("right_square_bracket", "step(1)", "next", tooltip="Show the next row"),
        Binding("left_square_bracket", "step(-1)", "previous", tooltip="Show the previous row"),
        Binding("escape", "back", "back", tooltip="Return to the list, or clear its filter or marks"),
    ]

    @dataclass
    class Opened(Message):
        browser: "Browser[Any]"
        item: Any

        @property
        def control(self) -> "Browser[Any]":
            return self.browser

    def __init__(
        self,
        listing: Callable[[str], Listing[T]],
        preview: Callable[[T], Preview],
        *,
        title: str = "",
        markable: bool = False,
        opens: bool = False,
        placeholder: str = "type to filter",
        id: str | None = None,
    ) -> None:
        super().__init__(id=id)
        self.table: PagedTable[T] = PagedTable(markable=markable)
        self.text = self._listed_text = ""
        self._listing, self._preview, self._opens = listing, preview, opens
        self._input = Input(placeholder=placeholder, compact=True, select_on_focus=False)
        self._bar = Horizontal(Static("/"), self._input, classes="filter")
        self._bar.display = False
        self._list = Vertical(self.table, self._bar, classes="pane list")
        self._body = Sheet()
        self._pane = PreviewPane(self._body, classes="pane preview")
        self._previewed: object = None
        self._preview_title = ""
        self._typing: Timer | None = None
        self._unfiltered = 0
        self._asked = ""
        self._search: Background[int] = Background(self, self._searched)
        self.set_title(title)

    def compose(self) -> ComposeResult:
        yield self._list
        yield self._pane

    def set_title(self, title: str) -> None:
        self._list.border_title = Text(one_line(title, 200))

    def reload(self, *, keep: bool = True) -> None:
        listing = self._listing(self.text)
        if self.text and not listing.pending:
            listing = replace(listing, empty=f"Nothing matches “{one_line(self.text, 40)}”.\nEsc clears the filter.")
        self.table.show(listing, keep=keep, or_first=self.text != self._listed_text)
        self._listed_text = self.text
        if not self.text:
            self._unfiltered = self.table.count

    def on_resize(self) -> None:
        self.set_class(self.size.width < TWO_PANES, "-narrow")
        self._show_detail(self._pane.has_focus)

    def _show_detail(self, shown: bool) -> None:
        # A class has every widget's styles worked out again, and beside its list the preview needs none.
        self.set_class(shown and self.has_class("-narrow"), "-detail")

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        self._show_detail(self._pane.has_focus)
        self._bar.display = bool(self._input.value) or self._input.has_focus

    def on_paged_table_highlighted(self, event: PagedTable.Highlighted) -> None:
        table = self.table
        # Of the messages that a held key piles up, only the last needs a preview.
        if event.item is not table.current:
            return
        self._show_place()
        self.set_class(table.current is None, "-empty")
        if table.current is None and self._pane.has_focus:
            self._to_list()
        preview = Preview("", "") if table.current is None else self._preview(table.current)
        if preview.title != self._preview_title:  # setting it repaints the whole pane
            self._preview_title = preview.title
            self._pane.border_title = Text(one_line(preview.title, 200))
        self._body.update(preview.body if isinstance(preview.body, Text) else _Contained(preview.body))
        if table.current_key != self._previewed:
            self._previewed = table.current_key
            self._pane.scroll_home(animate=False)

    def _show_place(self) -> None:
        table = self.table
        parts = [
            "searching…" * (self._asked != self.text),
            f"{len(table.marked):,} marked" * bool(table.marked),
            f"{table.cursor + 1:,} of {table.count:,}" * bool(table.count),
        ]
        if (place := " · ".join(filter(None, parts))) != (self._list.border_subtitle or ""):
            self._list.border_subtitle = place

    def on_paged_table_opened(self, event: PagedTable.Opened) -> None:
        event.stop()
        if self._opens:
            self.post_message(self.Opened(self, event.item))
        else:
            self.enter_preview()

    def enter_preview(self) -> None:
        self._show_detail(True)
        self.screen.set_focus(self._pane)

    def clear_filter(self) -> None:
        self._input.value, self._bar.display = "", False
        self._apply_filter()

    def on_input_changed(self, event: Input.Changed) -> None:
        event.stop()
        if self._typing:
            self._typing.stop()
        self._typing = self.set_timer(_TYPING_PAUSE, self._apply_filter)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        self._apply_filter()
        self._to_list()

    def _apply_filter(self) -> None:
        self._asked = self._input.value.strip()
        self._searched()

    def _searched(self) -> None:
        """The rows of before stay until the search for the latest text is done."""
        if (text := self._asked) != self.text:
            slow = text and self._unfiltered > _MANY
            if not slow or self._search.get(text, None, self._listing(text).count) is not None:
                self.text = text
                self.reload()
        self._show_place()

    def _to_list(self) -> None:
        self.remove_class("-detail")
        self.screen.set_focus(self.table)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "back":
            return self.screen.focused is not self.table or bool(self._input.value or self.table.marked)
        if action == "filter":
            return bool(self.table.count or self.text)
        return self.screen.focused is self._pane if action == "step" else True

    def action_filter(self) -> None:
        self.remove_class("-detail")
        self._bar.display = True
        self.screen.set_focus(self._input)

    def action_step(self, rows: int) -> None:
        self.table.action_cursor_by(rows)

    def action_back(self) -> None:
        if self.screen.focused is self.table and not self._input.value:
            self.table.clear_marks()
        elif self.screen.focused is not self._pane:
            self.clear_filter()
        self._to_list()
        self.refresh_bindings()
