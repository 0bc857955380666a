"""The table widget for long lists. It fetches rows in pages, and keeps only those near the visible ones."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from evaltrail.domain.text.control_characters import visible
from evaltrail.tui.base.guarded import Guarded
from evaltrail.tui.widgets.listing import Listing, align_row, as_line, fit_widths, heading

T = TypeVar("T")

_PAGE_SIZE = 64
_CACHED_PAGES = 8
_GUTTER = 2


class PagedTable(Guarded, ScrollView, Generic[T], can_focus=True):
    """A table that fetches a `Listing` page by page. Call `show` to refresh it: the cursor stays on the same item."""

    COMPONENT_CLASSES: ClassVar[set[str]] = {"table--cursor", "table--header"}
    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "open", key_display="enter", tooltip="Open the row"),
        Binding("space", "mark", "mark", tooltip="Mark the row, or unmark it"),
        Binding("down,j", "cursor_by(1)", show=False, tooltip="Next row"),
        Binding("up,k", "cursor_by(-1)", show=False, tooltip="Previous row"),
        Binding("pagedown", "cursor_page(1)", show=False, tooltip="Next page"),
        Binding("pageup", "cursor_page(-1)", show=False, tooltip="Previous page"),
        Binding("home,g", "cursor_first", show=False, tooltip="First row"),
        Binding("end,G", "cursor_last", show=False, tooltip="Last row"),
    ]

    @dataclass
    class Highlighted(Message):
        """Posted when the cursor moves or the rows are reloaded. `item` is None if the table is empty."""

        item: Any

    @dataclass
    class Opened(Message):
        item: Any

    def __init__(self, *, markable: bool = False) -> None:
        super().__init__()
        self.cursor = 0
        self.count = 0
        self.current: T | None = None
        self.marked: dict[Hashable, T] = {}
        """The items that the user marked with Space, by row key. They stay marked while a filter hides them."""
        self._markable = markable
        self._listing: Listing[T] = Listing.of([], [], lambda _: (), key=lambda _: None, empty="")
        self._pages: dict[int, list[tuple[T, list[Text]]]] = {}
        self._wanted_widths: list[int] = []
        self._widths: list[int] = []
        self._row_style = Style()
        self._header_height = 1

    def show(self, listing: Listing[T], *, keep: bool = True, top_if_missing: bool = False) -> None:
        """Show a listing. Unless `keep` is set, the cursor goes to the top and the marks are cleared.

        If the cursor's item is gone, the cursor keeps its row number, or goes to the top with `top_if_missing`.
        """
        # A live run adds rows above the cursor between finding its item's place and fetching that place.
        with self.workspace.reading():
            index = listing.index_of(self.current_key) if keep and self.current is not None else None
            was_empty, self.count = not self.count, listing.count()
            if was_empty != (not self.count):
                self.refresh_bindings()
            if not keep or list(listing.columns) != list(self._listing.columns):
                self._wanted_widths = [heading(column).cell_len for column in listing.columns]
            if not keep:
                self.cursor, self.marked = 0, {}
            elif index is None and top_if_missing:
                self.cursor = 0
            self._listing, self._pages = listing, {}
            self._header_height = 2 if any(column.subtitle for column in listing.columns) else 1
            self.virtual_size = Size(0, self.count + self._header_height)
            if index is not None and index != self.cursor and self.scroll_offset.y:
                self._scroll(self.scroll_offset.y + index - self.cursor)
            # A user who has scrolled away from the cursor with the wheel is not pulled back.
            self.move_to(self.cursor if index is None else index, reveal=index != self.cursor)

    @property
    def current_key(self) -> Hashable:
        return None if self.current is None else self._listing.key(self.current)

    def select(self, key: Hashable) -> None:
        """Move the cursor to the item with this key, if that item is listed."""
        if (index := self._listing.index_of(key)) is not None:
            self.move_to(index)

    def chosen(self) -> list[T]:
        """Return the items that an action applies to: those marked and listed, or else the one at the cursor."""
        return self.listed_marks() or ([] if self.current is None else [self.current])

    def listed_marks(self) -> list[T]:
        """Return the marked items that the filter doesn't hide."""
        return [item for key, item in self.marked.items() if self._listing.index_of(key) is not None]

    def clear_marks(self) -> None:
        self.marked = {}
        self.move_to(self.cursor)

    def move_to(self, index: int, *, reveal: bool = True) -> None:
        self.cursor = max(0, min(index, self.count - 1))
        row = self._row(self.cursor)
        self.current = row[0] if row else None
        if reveal:
            self._reveal()
        self.refresh()
        self.post_message(self.Highlighted(self.current))

    @property
    def _rows_shown(self) -> int:
        return max(1, self.size.height - self._header_height)

    def _reveal(self) -> None:
        if self.size.height:
            self._scroll(min(max(self.scroll_offset.y, self.cursor - self._rows_shown + 1), self.cursor))

    def _scroll(self, top: int) -> None:
        self.scroll_to(y=top, animate=False, immediate=True, force=True)

    def _row(self, index: int) -> tuple[T, list[Text]] | None:
        if not 0 <= index < self.count:
            return None
        number, within = divmod(index, _PAGE_SIZE)
        if number not in self._pages:
            self._fetch_page(number)
        rows = self._pages[number]
        return rows[within] if within < len(rows) else None

    def _fetch_page(self, number: int) -> None:
        listing = self._listing
        if len(self._pages) >= _CACHED_PAGES:
            del self._pages[max(self._pages, key=lambda kept: abs(kept - number))]
        rows = self._pages[number] = []
        try:
            for item in listing.page(number * _PAGE_SIZE, _PAGE_SIZE):
                cells = [as_line(cell) for cell in listing.cells(item)]
                # Columns only ever widen, so that they hold still while the rows scroll.
                self._wanted_widths = list(map(max, self._wanted_widths, (cell.cell_len for cell in cells)))
                rows.append((item, cells))
                if (key := listing.key(item)) in self.marked:
                    self.marked[key] = item
        except Exception as error:  # this may be in the middle of painting, which must go on
            self.app.report(error)

    def render_lines(self, crop: Region) -> list[Strip]:
        top = self.scroll_offset.y
        for index in range(top, top + self._rows_shown):
            self._row(index)
        available = self.scrollable_content_region.width - _GUTTER - 1
        widths = fit_widths(self._listing.columns, self._wanted_widths, available)
        if widths != self._widths:
            self._widths = widths
            self.refresh()
        self._row_style = self.rich_style  # Textual recomputes this from all ancestors at each use
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        width, style, columns = self.scrollable_content_region.width, self._row_style, self._listing.columns
        index = self.scroll_offset.y + y - self._header_height
        if not self.count:
            line = self._empty_line(y, width)
        elif y == 0:
            titles = [heading(column, room) for column, room in zip(columns, self._widths, strict=False)]
            line = Text(" " * _GUTTER) + align_row(columns, self._widths, titles)
            if len(titles) < len(columns):
                line.truncate(width - 1, pad=True)
                line.append("›", "dim")
            style = self.get_component_rich_style("table--header")
        elif y < self._header_height:
            line = Text(" " * _GUTTER) + align_row(columns, self._widths, [as_line(each.subtitle) for each in columns])
            style = self.get_component_rich_style("table--header")
        elif row := self._row(index):
            gutter = ("▌" if index == self.cursor else " ") + ("●" if self._listing.key(row[0]) in self.marked else " ")
            if index == self.cursor:
                style = self.get_component_rich_style("table--cursor")
            line = Text(gutter) + align_row(columns, self._widths, row[1])
        else:
            line = Text()
        return Strip(line.render(self.app.console)).adjust_cell_length(width, Style()).apply_style(style)

    def _empty_line(self, y: int, width: int) -> Text:
        lines = Text(visible(self._listing.empty)).wrap(self.app.console, max(1, width - 4), justify="center")
        at = y - max(0, (self.size.height - len(lines)) // 3)
        return Text("  ") + lines[at] if 0 <= at < len(lines) else Text()

    def on_resize(self) -> None:
        self._reveal()

    def on_click(self, event: events.Click) -> None:
        at = event.get_content_offset(self)
        below = -1 if at is None else at.y - self._header_height
        if below >= 0 and (index := self.scroll_offset.y + below) < self.count:
            self.move_to(index)
            if event.chain == 2:
                self.action_open()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return {"mark": self._markable and self.count > 0, "open": self.count > 0}.get(action, True)

    def action_open(self) -> None:
        if self.current is not None:
            self.post_message(self.Opened(self.current))

    def action_mark(self) -> None:
        if self.current is not None:
            if self.marked.pop(key := self._listing.key(self.current), None) is None:
                self.marked[key] = self.current
            self.move_to(self.cursor + 1)

    def action_cursor_by(self, rows: int) -> None:
        self.move_to(self.cursor + rows)

    def action_cursor_page(self, pages: int) -> None:
        self._scroll(self.scroll_offset.y + pages * self._rows_shown)
        self.move_to(self.cursor + pages * self._rows_shown)

    def action_cursor_first(self) -> None:
        self.move_to(0)

    def action_cursor_last(self) -> None:
        self.move_to(self.count - 1)
