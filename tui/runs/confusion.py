"""The screen of a run's classifications: the overall figures, the confusion matrix and each class's figures."""

from collections.abc import Callable, Iterator
from typing import ClassVar, TypeAlias

from rich.console import Group
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import Screen

from evaltrail.domain.results import class_wording
from evaltrail.domain.results.classification import Classification
from evaltrail.engine import RunView, TrialFilter
from evaltrail.presentation.literal import one_line
from evaltrail.tui.base.app import BaseApp
from evaltrail.tui.base.cycling import next_item
from evaltrail.tui.rendering.metrics import overall_line
from evaltrail.tui.rendering.progress import progress_note
from evaltrail.tui.runs.confusion_grid import ConfusionGrid
from evaltrail.tui.widgets.background import BackgroundReader
from evaltrail.tui.widgets.listing import Cell, Column, Listing
from evaltrail.tui.widgets.page import Page
from evaltrail.tui.widgets.paged_table import PagedTable
from evaltrail.tui.widgets.rich_view import RichView

CONFUSION_KEY = Binding("K", "confusion", "confusion", show=False, tooltip="Show the confusion matrix and each class")
_WIDE = 100
"""From this width on, the table of classes has room for intervals in full."""
TrialsScreen: TypeAlias = Callable[[RunView, TrialFilter], Screen[None]]


def open_confusion(app: BaseApp, run: RunView, target: str | None, trials_screen: TrialsScreen) -> None:
    """Show a run's classifications, starting with `target`'s. `trials_screen` makes the screen of a cell's trials."""
    if any(each.classification for each in run.targets):
        app.push_screen(ConfusionScreen(run, target, trials_screen))
    else:
        app.warn(
            f"Run {run.run} has no evaluator of the kind classification. Add one in Setup, and R rescores the run."
        )


def cell_title(only: TrialFilter) -> list[str]:
    """Return the parts of a list's title that say which cell of a confusion matrix its trials are in."""
    sides = {"expected": only.expected, "predicted": only.predicted}
    return [f"{side} {class_wording.column_name(name)}" for side, name in sides.items() if name is not None]


class ConfusionScreen(Page):
    AUTO_FOCUS = "ConfusionGrid"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("t", "next", "next matrix", tooltip="Show the next target or evaluator"),
        Binding("escape", "dismiss", "back", tooltip="Return to the run"),
    ]
    optional_keys = ("u",)

    def __init__(self, run: RunView, target: str | None, trials_screen: TrialsScreen) -> None:
        super().__init__()
        self.run, self._trials_screen = run, trials_screen
        self._choices = [(each.name, evaluator) for each in run.targets for evaluator in each.classification]
        self._chosen = next((choice for choice in self._choices if choice[0] == target), self._choices[0])
        self._reader: BackgroundReader[Classification] = BackgroundReader(self, self._show)
        self._found: Classification | None = None
        self._overall, self._grid, self._table = RichView(), ConfusionGrid(), PagedTable[str]()

    def body(self) -> ComposeResult:
        yield self._overall
        yield self._grid
        with Vertical(classes="pane") as pane:
            pane.border_title, pane.border_subtitle = "classes", "95% intervals in brackets"
            yield self._table

    def reload(self) -> None:
        if run := self.read_or_close(lambda: self.workspace.runs.get(self.run.id)):
            self.run = run
            self._show()

    def on_resize(self) -> None:
        self._show()

    def _show(self) -> None:
        run, (target, evaluator) = self.run, self._chosen
        self.set_breadcrumbs([run.suite, f"run {run.run}", target, evaluator], progress_note(run))
        own = next(each.classification for each in run.targets if each.name == target)
        self._found = found = self._reader.get(self._chosen, self.workspace.stamp(), lambda: own[evaluator])
        if not found:
            self._overall.update(Text("Reading the trials…", "dim"))
            return
        self._overall.update(Group(overall_line(found), *_notes(found)))
        self._grid.show(found)
        self._table.show(_class_listing(found, short=self.size.width < _WIDE))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return action != "next" or len(self._choices) > 1

    def action_next(self) -> None:
        self._chosen = next_item(self._choices, self._chosen)
        self._show()

    def on_confusion_grid_opened(self, message: ConfusionGrid.Opened) -> None:
        self._open_trials(message.expected, message.predicted)

    def on_paged_table_opened(self, message: PagedTable.Opened) -> None:
        if self._found and message.item in self._found.confusion:
            self._open_trials(message.item, None)
        else:
            self._open_trials(None, message.item)

    def _open_trials(self, expected: str | None, predicted: str | None) -> None:
        if self._found:  # Otherwise the cells on the screen are still those of another target.
            target, evaluator = self._chosen
            only = TrialFilter(target, evaluator=evaluator, expected=expected, predicted=predicted)
            self.app.push_screen(self._trials_screen(self.run, only))


def _notes(found: Classification) -> Iterator[Text]:
    return (Text(note, "dim") for note in class_wording.notes(found))


def _class_listing(found: Classification, *, short: bool) -> Listing[str]:
    def cells(name: str) -> list[Cell]:
        figures = class_wording.class_figures(own := found.classes[name], short=short)
        shown = (Text.assemble(f"{value:>5} ", (bounds, "dim")) for value, bounds in figures)
        return [one_line(name, 40), *shown, f"{own.support:,}"]

    figures = [Column(title, min_width=24) for title in ("precision", "recall", "F1")]
    columns = [Column("class"), *figures, Column("support", right=True)]
    return Listing.of(list(found.classes), columns, cells, key=str, empty="No trial has an expected label.")
