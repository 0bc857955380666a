"""The widget that shows a filterable list beside a preview of the selected row."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Generic, TypeVar

from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.timer import Timer
from textual.widgets import Input, Static

from evaltrail.presentation.literal import literal, one_line
from evaltrail.presentation.parse_input import may_lack_quotes
from evaltrail.tui.base.app import result_or_refusal
from evaltrail.tui.base.guarded import Guarded
from evaltrail.tui.widgets.background import BackgroundReader
from evaltrail.tui.widgets.listing import Listing
from evaltrail.tui.widgets.paged_table import PagedTable
from evaltrail.tui.widgets.rich_view import RichView

T = TypeVar("T")

TWO_PANE_WIDTH = 110
_DEBOUNCE_SECONDS = 0.12
_BACKGROUND_SEARCH_ROWS = 2_000
"""A list with more rows than this is searched off the UI thread."""


@dataclass(frozen=True)
class Preview:
    title: str
    body: RenderableType
    """The preview's content. Any text from users in it must have been escaped with `literal`."""


@dataclass(frozen=True)
class _SafeRenderable:
    """Renders an error message if `body` raises, since an error while painting would blank the whole screen."""

    body: RenderableType
    log_fault: Callable[[Exception], str]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        try:
            return list(console.render(self.body, options))
        except Exception as error:
            note = self.log_fault(error)
            return [literal(f"✗ This can't be shown. {type(error).__name__}: {error} {note}".rstrip(), "red")]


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
    """A filterable list beside a preview. `listing` maps the filter's text to rows, and `reload` loads them.

    Enter focuses the preview, which replaces the list on a narrow screen. With `opens`, the parent handles
    `PagedTable.Opened` instead. When a long list is filtered, the listing's `count` is first called in a thread, so a
    listing that caches its search never blocks the UI.
    """

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("slash", "filter", "filter", tooltip="Filter the list"),
        Binding("right_square_bracket", "step(1)", "next", tooltip="Show the next row"),
        Binding("left_square_bracket", "step(-1)", "previous", tooltip="Show the previous row"),
        Binding("escape", "back", "back", tooltip="Return to the list, or clear its filter or marks"),
    ]

    def __init__(
        self,
        listing: Callable[[str], Listing[T]],
        preview: Callable[[T], Preview],
        *,
        title: str = "",
        markable: bool = False,
        opens: bool = False,
        placeholder: str = "type to filter",
        takes_conditions: bool = False,
        id: str | None = None,
    ) -> None:
        super().__init__(id=id)
        self.table: PagedTable[T] = PagedTable(markable=markable)
        self.text = self._listed_text = ""
        self._listing, self._preview, self._opens = listing, preview, opens
        self._takes_conditions = takes_conditions
        placeholder = "text, or COLUMN=VALUE" if takes_conditions else placeholder
        self._input = Input(placeholder=placeholder, compact=True, select_on_focus=False)
        self._filter_bar = Horizontal(Static("/"), self._input, classes="filter")
        self._filter_bar.display = False
        self._list = Vertical(self.table, self._filter_bar, classes="pane list")
        self._body = RichView()
        self._pane = PreviewPane(self._body, classes="pane preview")
        self._previewed_key: object = None
        self._debounce: Timer | None = None
        self._unfiltered_count = 0
        self._typed_text = ""
        self._search: BackgroundReader[int | str] = BackgroundReader(self, self._filter_when_ready)
        self.set_title(title)

    def compose(self) -> ComposeResult:
        yield self._list
        yield self._pane

    def current_or_warn(self, warning: str) -> T | None:
        """Return the item at the cursor. If the list is empty, show the warning and return None."""
        if self.table.current is None:
            self.app.warn(warning)
        return self.table.current

    def set_title(self, title: str) -> None:
        self._list.border_title = Text(one_line(title, 200))

    def reload(self, *, keep: bool = True) -> None:
        listing = self._listing(self.text)
        if self.text and not listing.pending:
            lacks_quotes = self._takes_conditions and may_lack_quotes(self.text)
            hint = (
                'Quote a value that has spaces, as in topic="late fee".' if lacks_quotes else "Esc clears the filter."
            )
            listing = replace(listing, empty=f"Nothing matches “{one_line(self.text, 40)}”.\n{hint}")
            if isinstance(refusal := result_or_refusal(listing.count), str):
                listing = replace(listing, count=lambda: 0, index_of=lambda _: None, empty=refusal)
        self.table.show(listing, keep=keep, top_if_missing=self.text != self._listed_text)
        self._listed_text = self.text
        if not self.text:
            self._unfiltered_count = self.table.count

    def on_resize(self) -> None:
        self.set_class(self.size.width < TWO_PANE_WIDTH, "-narrow")
        self._show_detail(shown=self._pane.has_focus)

    def _show_detail(self, *, shown: bool) -> None:
        # Changing a CSS class restyles every widget, so it is done only on a narrow screen, which needs it.
        self.set_class(shown and self.has_class("-narrow"), "-detail")

    def on_descendant_focus(self) -> None:
        self._show_detail(shown=self._pane.has_focus)
        self._filter_bar.display = bool(self._input.value) or self._input.has_focus

    def on_paged_table_highlighted(self, event: PagedTable.Highlighted) -> None:
        table = self.table
        # A held key piles up these messages, and only the last one needs a preview.
        if event.item is not table.current:
            return
        self._show_position()
        self.set_class(table.current is None, "-empty")
        if table.current is None and self._pane.has_focus:
            self._focus_list()
        preview = Preview("", "") if table.current is None else self._preview(table.current)
        self._pane.border_title = Text(one_line(preview.title, 200))
        body = preview.body
        self._body.update(body if isinstance(body, Text) else _SafeRenderable(body, self.app.log_fault))
        if table.current_key != self._previewed_key:
            self._previewed_key = table.current_key
            self._pane.scroll_home(animate=False)

    def _show_position(self) -> None:
        table = self.table
        parts = ["searching…"] if self._typed_text != self.text else []
        if table.marked:
            parts.append(f"{len(table.marked):,} marked")
        if table.count:
            parts.append(f"{table.cursor + 1:,} of {table.count:,}")
        self._list.border_subtitle = " · ".join(parts)

    def on_paged_table_opened(self, event: PagedTable.Opened) -> None:
        if not self._opens:
            event.stop()
            self.enter_preview()

    def enter_preview(self) -> None:
        self._show_detail(shown=True)
        self.screen.set_focus(self._pane)

    def clear_filter(self) -> None:
        self._input.value, self._filter_bar.display = "", False
        self._apply_filter()

    def on_input_changed(self, event: Input.Changed) -> None:
        event.stop()
        if self._debounce:
            self._debounce.stop()
        self._debounce = self.set_timer(_DEBOUNCE_SECONDS, self._apply_filter)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        self._apply_filter()
        self._focus_list()

    def _apply_filter(self) -> None:
        self._typed_text = self._input.value.strip()
        self._filter_when_ready()

    def _filter_when_ready(self) -> None:
        """Filter the list by the typed text. A long list keeps its old rows until the background search finishes."""
        if (text := self._typed_text) != self.text:
            slow = text and self._unfiltered_count > _BACKGROUND_SEARCH_ROWS
            if (
                not slow
                or self._search.get(text, None, partial(result_or_refusal, self._listing(text).count)) is not None
            ):
                self.text = text
                self.reload()
        self._show_position()

    def _focus_list(self) -> None:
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
        self._filter_bar.display = True
        self.screen.set_focus(self._input)

    def action_step(self, rows: int) -> None:
        self.table.action_cursor_by(rows)

    def action_back(self) -> None:
        if self.screen.focused is self.table and not self._input.value:
            self.table.clear_marks()
        elif self.screen.focused is not self._pane:
            self.clear_filter()
        self._focus_list()
        self.refresh_bindings()
