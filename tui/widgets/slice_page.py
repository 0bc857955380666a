"""The base class of the pages that list the slices of a run or of a comparison, one column at a time."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, ClassVar, Generic, TypeVar

from rich.cells import cell_len
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static

from evaltrail.engine import ComparedSlice, Refused, Slice
from evaltrail.engine.frontend import slice_wording as wording
from evaltrail.presentation.literal import one_line
from evaltrail.tui.base.cycling import next_item
from evaltrail.tui.widgets.background import BackgroundReader
from evaltrail.tui.widgets.browser import Browser, Preview
from evaltrail.tui.widgets.fields import Field, TextField
from evaltrail.tui.widgets.form import Form
from evaltrail.tui.widgets.listing import GAP, Cell, Column, Listing
from evaltrail.tui.widgets.page import Page
from evaltrail.tui.widgets.paged_table import PagedTable

S = TypeVar("S", bound=Slice | ComparedSlice)

SLICES_KEY = Binding("B", "slices", "slices", tooltip="Show the results by category, tag or any other column")
_NO_COLUMNS = "No column divides these cases into a few groups.\nPress c to name a column, or a path into one."
_MAX_LABEL_WIDTH = 40
_MIN_LABEL_WIDTH = 12
_MAX_FIGURE_WIDTH = 20
_MIN_CHART_WIDTH = 11
_MAX_CHART_WIDTH = 41
_FRAME_WIDTH = 5
"""The cells that the list's border, padding and scrollbar take."""


class SliceByForm(Form[str]):
    def __init__(self, check: Callable[[str], object]) -> None:
        super().__init__("Slice by", "Show")
        self._check = check

    def fields(self) -> Iterator[Field]:
        yield TextField("by", "Column", hint="A column, or a path into one, such as meta.language.")

    def save(self, values: dict[str, Any]) -> str:
        if not (name := str(values["by"]).strip()):
            raise Refused("Name a column.", field="by")
        self._check(name)
        return name


class SlicePage(Page, Generic[S]):
    """Steps through the columns. Enter closes the page, and gives the slice at the cursor to `on_pick`."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("B,right,l", "column(1)", "next column", key_display="B →", tooltip="Show the next column"),
        Binding("left,h", "column(-1)", "previous column", show=False, tooltip="Show the previous column"),
        Binding("c", "choose", "other column", tooltip="Name any column, or a path into one"),
        Binding("escape", "dismiss", "back", tooltip="Close the slices"),
    ]
    optional_keys = ("u", "slash")
    chart_after: ClassVar[str]
    """The heading of the column that the chart follows."""
    optional_headings: ClassVar[tuple[str, ...]]
    """The columns that a narrow table drops, in this order."""

    def __init__(self, start: S | None, on_pick: Callable[[S], object]) -> None:
        super().__init__()
        self._start: S | None = start
        self._on_pick: Callable[[S], object] = on_pick
        self._column = start.column if start else None
        self._named: tuple[str, ...] = ()
        """The columns and paths that the user asked for, beyond those with few values."""
        self._found: dict[str, list[S]] | None = None
        self._reader: BackgroundReader[dict[str, list[S]]] = BackgroundReader(self, self._show)
        self._tabs, self._notes = Static(id="slice-columns"), Static(id="slice-notes")
        self.browser: Browser[S] = Browser(
            self._listing, lambda _: Preview("", ""), opens=True, placeholder="part of a value"
        )

    def read(self, by: Sequence[str] | None) -> list[S]:
        """Return the slices of these columns, or of all that have few values. This runs off the UI thread."""
        raise NotImplementedError

    def version(self) -> tuple[Hashable, Hashable]:
        """Return what `read` is about, and a value that changes whenever it should be called again."""
        raise NotImplementedError

    def rows(self, slices: Sequence[S]) -> list[dict[str, Text]]:
        """Return each slice's cells by heading, without its value and its chart."""
        raise NotImplementedError

    def chart(self, slices: Sequence[S], width: int) -> tuple[str, Callable[[S], Text]]:
        """Return the heading of the chart's column, and the function that draws one slice in it."""
        raise NotImplementedError

    def list_title(self) -> str:
        raise NotImplementedError

    def notes(self, slices: Sequence[S], current: S) -> list[Text]:
        """Return the lines to show below the list, about one column's slices and the one at the cursor."""
        raise NotImplementedError

    def body(self) -> ComposeResult:
        yield from (self._tabs, self.browser, self._notes)

    def reload(self) -> None:
        self._show()

    def on_resize(self) -> None:
        self._show()

    def _read_columns(self, named: Sequence[str | None]) -> dict[str, list[S]]:
        found = wording.by_column(self.read(None))
        others = [name for name in dict.fromkeys(named) if name and name not in found]
        return found | (wording.by_column(self.read(others)) if others else {})

    def _show(self) -> None:
        (subject, version), named = self.version(), (*self._named, self._start.column if self._start else None)
        was_loading = self._found is None
        self._found = self._reader.get((subject, named), version, lambda: self._read_columns(named))
        if self._found and self._column not in self._found:
            self._column = next(iter(self._found))
        self.browser.set_title(self.list_title())
        self._tabs.update(self._column_tabs())
        self.browser.reload(keep=not was_loading)
        if was_loading and self._start and self._column == self._start.column:
            self.browser.table.select(self._start.where)
        self.refresh_bindings()

    @property
    def _slices(self) -> list[S]:
        return (self._found or {}).get(self._column or "", [])

    def _column_tabs(self) -> Text:
        """Return the columns' names in one line, starting late enough for the current one to be in sight."""
        names = list(self._found or ())
        tabs = [Text(f" {one_line(name, 30)} ", "bold reverse" if name == self._column else "dim") for name in names]
        current, first = names.index(self._column) if self._column in names else 0, 0
        while first < current and sum(tab.cell_len + 1 for tab in tabs[first : current + 1]) > self.size.width - 8:
            first += 1
        return Text(" ").join([Text("by …" if first else "by", "dim"), *tabs[first:]]) if tabs else Text()

    def _listing(self, text: str) -> Listing[S]:
        slices = self._slices
        rows = {each.where: row for each, row in zip(slices, self.rows(slices), strict=True)}
        headings = list(next(iter(rows.values()), ()))
        widths = {name: max(cell_len(name), *(row[name].cell_len for row in rows.values())) for name in headings}
        labels = [self._column or "", *map(wording.value_label, slices)]
        label_width = min(
            max(cell_len(one_line(label, _MAX_LABEL_WIDTH)) for label in labels),
            self.size.width // 2 - _MAX_FIGURE_WIDTH,
        )

        def spare() -> int:
            return self.size.width - _FRAME_WIDTH - label_width - sum(width + GAP for width in widths.values()) - GAP

        for name in self.optional_headings:
            if spare() < _MIN_CHART_WIDTH:
                widths.pop(name, None)
        columns = [Column(self._column or "", min_width=_MIN_LABEL_WIDTH)]
        columns += (
            Column(name.lower(), right=name in wording.NUMERIC_HEADINGS, min_width=_MAX_FIGURE_WIDTH) for name in widths
        )
        chart_width = max(min(spare(), _MAX_CHART_WIDTH), _MIN_CHART_WIDTH)
        axis, draw = self.chart(slices, chart_width)
        at = list(widths).index(self.chart_after) + 2 if widths else 1
        columns.insert(at, Column(axis, min_width=chart_width))

        def cells(each: S) -> list[Cell]:
            label = Text(one_line(wording.value_label(each), _MAX_LABEL_WIDTH), "italic" if each.value is None else "")
            own = [label, *(rows[each.where][name] for name in widths)]
            return [*own[:at], draw(each), *own[at:]]

        listed = [each for each in slices if text.casefold() in wording.value_label(each).casefold()]
        pending = self._found is None
        empty = "Reading the cases…" if pending else _NO_COLUMNS
        return Listing.of(listed, columns, cells, key=lambda each: each.where, empty=empty, pending=pending)

    def on_paged_table_highlighted(self) -> None:
        current, slices = self.browser.table.current, self._slices
        self._notes.update(Text("\n").join(self.notes(slices, current) if current and slices else []))

    def on_paged_table_opened(self, event: PagedTable.Opened) -> None:
        self.app.pop_screen()
        self._on_pick(event.item)

    def action_column(self, step: int) -> None:
        if len(names := list(self._found or ())) > 1 and self._column:
            self._set_column(next_item(names, self._column, step))
        elif self._found is not None:
            self.app.warn("No other column has few values. Press c to name one.")

    def _set_column(self, name: str) -> None:
        self._column = name
        self.browser.clear_filter()
        self._show()
        self.browser.table.move_to(0)

    def action_choose(self) -> None:
        def show(name: str | None) -> None:
            if name:
                self._named += () if name in (self._found or ()) else (name,)
                self._set_column(name)

        self.app.push_screen(SliceByForm(lambda name: self.read([name])), show)
