"""The page for picking one side of a comparison. It has a row for each target of each run."""

from collections.abc import Callable
from typing import ClassVar, NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from evaltrail.domain.results.figures import percent
from evaltrail.engine import RunView, TargetSummary
from evaltrail.tui.compare.sides import ChosenSide, Sides, runs_among
from evaltrail.tui.rendering import marks
from evaltrail.tui.rendering.metrics import MetricTable
from evaltrail.tui.rendering.operations import short_time
from evaltrail.tui.rendering.target_names import short_names
from evaltrail.tui.widgets.background import BackgroundReader
from evaltrail.tui.widgets.browser import Browser, Preview
from evaltrail.tui.widgets.listing import Cell, Column, Listing
from evaltrail.tui.widgets.page import Page
from evaltrail.tui.widgets.paged_table import PagedTable

_LOADING = "Reading the runs…"
_SIDE_NAMES = ("first", "second")
_COLUMNS = (
    Column("run", right=True),
    Column("target", min_width=28),
    Column("passed", right=True),
    Column("now", min_width=6),
    Column("started", min_width=11),
    Column("about"),
)


class _Choice(NamedTuple):
    run: RunView
    target: TargetSummary
    about: str

    @property
    def side(self) -> ChosenSide:
        return ChosenSide(self.run.run, self.target.name)


class SidePicker(Page):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", "back", tooltip="Keep the side as it is")]

    def __init__(
        self, suite: str, sides: Sides, *, at: int | None, side_index: int, on_pick: Callable[[ChosenSide], None]
    ) -> None:
        super().__init__()
        self.at = at
        self._suite, self._sides, self._side_index, self._on_pick = suite, sides, side_index, on_pick
        self._choices: list[_Choice] | None = None
        self._reader: BackgroundReader[list[_Choice]] = BackgroundReader(self, self.reload)
        title = f"Enter picks the {_SIDE_NAMES[side_index]} side"
        self._browser = Browser(self._listing, _preview, title=title, opens=True)

    def body(self) -> ComposeResult:
        yield self._browser

    def reload(self) -> None:
        self.set_breadcrumbs([self._suite, "compare", f"{_SIDE_NAMES[self._side_index]} side"])
        opening = self._choices is None
        self._choices = self._reader.get(None, self.app.data_version(), self._read)
        self._browser.reload()
        if opening:
            self._browser.table.select(self._sides[self._side_index])

    def _read(self) -> list[_Choice]:
        workspace, choices = self.workspace, []
        numbers = workspace.runs.endings(self._suite) | workspace.runs.endings(imported=True)
        for run in runs_among(workspace, numbers, self.at):
            about = [
                marks.status(run).plain if run.status != "completed" else "",
                f"imported from {run.suite}" if run.imported else "",
                workspace.history.show(run.operation, limit=0).operation.message or "",
                *(f"{name}={value}" for name, value in run.tags.items()),
            ]
            choices += [_Choice(run, target, " · ".join(filter(None, about))) for target in run.targets]
        return choices

    def _listing(self, text: str) -> Listing[_Choice]:
        wanted, choices, pending = text.casefold(), self._choices or [], self._choices is None
        rows = [row for row in choices if wanted in f"{row.run.run} {row.target.name} {row.about}".casefold()]
        return Listing.of(rows, _COLUMNS, self._cells, key=lambda row: row.side, empty=_LOADING, pending=pending)

    def _cells(self, choice: _Choice) -> list[Cell]:
        role = Text(_SIDE_NAMES[self._sides.index(choice.side)], "cyan") if choice.side in self._sides else ""
        name, rate = short_names(choice.run, 40)[choice.target.name], percent(choice.target.pass_rate)
        return [str(choice.run.run), name, rate, role, short_time(choice.run.started), choice.about]

    def on_paged_table_opened(self, event: PagedTable.Opened) -> None:
        event.stop()
        self._on_pick(event.item.side)
        self.dismiss()


def _preview(choice: _Choice) -> Preview:
    return Preview(f"run {choice.run.run}", MetricTable(choice.target, final=choice.run.has_verdict))
