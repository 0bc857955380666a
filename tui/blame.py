"""The page that shows who last changed each value of a case or each setting of the setup, when and why."""

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from evaltrail.domain.results.figures import DASH
from evaltrail.domain.values.typed import as_text
from evaltrail.engine import Blame, Change, Difference, Refused, SuiteView
from evaltrail.presentation.diff_text import difference_lines
from evaltrail.presentation.literal import one_line
from evaltrail.tui.rendering.operations import author_of, byline, reason, short_time
from evaltrail.tui.widgets.browser import Browser, Preview
from evaltrail.tui.widgets.listing import Cell, Column, Listing
from evaltrail.tui.widgets.page import Page

_COLUMNS = (
    Column("what", min_width=16),
    Column("value", min_width=8),
    Column("who", min_width=6),
    Column("when", min_width=11),
    Column("why"),
)


class BlamePage(Page):
    """Shows who last changed each value of one item in a suite. `noun` is its type, such as "case" or "target"."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("o", "operation", "operation", tooltip="Go to the operation that made this change"),
        Binding("escape", "dismiss", "back", tooltip="Return to the suite"),
    ]

    def __init__(self, suite: SuiteView, noun: str, name: str | None, at: int | None = None) -> None:
        super().__init__()
        self.at = at
        self._suite, self._noun, self._owner_name = suite, noun, name
        self._data_version: object = None
        self._found: list[Blame] = []
        self._empty = ""
        self._browser = Browser(self._listing, _preview, title="last changes")

    def body(self) -> ComposeResult:
        yield self._browser

    def reload(self) -> None:
        workspace, noun, name = self.workspace, self._noun, self._owner_name
        if (data_version := self.app.data_version()) == self._data_version:
            return
        self._data_version, suite = data_version, workspace.suites.by_id(self._suite.id, at=self.at).name
        try:
            found = workspace.history.blame(suite, name if noun == "case" else None, at=self.at)
            self._empty = f"Nobody has set anything in the {noun}."
        except Refused as refusal:
            found, self._empty = [], refusal.message
        self._found = [each for each in found if noun == "case" or (each.noun, each.name) == (noun, name)]
        self.set_breadcrumbs([suite, f"{noun} {name or ''}".rstrip(), "blame"], f"after #{self.at}" if self.at else "")
        self._browser.reload()

    def _listing(self, text: str) -> Listing[Blame]:
        rows = [each for each in self._found if any(text.casefold() in str(cell).casefold() for cell in _cells(each))]
        return Listing.of(rows, _COLUMNS, _cells, key=lambda blame: blame.place, empty=self._empty)

    def action_operation(self) -> None:
        if blame := self._browser.current_or_warn("There is no change to go to."):
            self.app.call_later(self.app.show_operation, blame.operation)


def _cells(blame: Blame) -> list[Cell]:
    value = Text(DASH, "dim") if blame.value is None else as_text(blame.value)
    return [blame.label, value, one_line(author_of(blame), 14), short_time(blame.time), reason(blame)]


def _preview(blame: Blame) -> Preview:
    change = Change(blame.place, blame.before, blame.value)
    _, *lines = difference_lines(Difference("edited", blame.noun, blame.name, (change,)))
    heading = Text.assemble((f"Last changed in #{blame.operation}\n", "bold"), byline(blame), "\n")
    return Preview(blame.label, Text("\n").join([heading, *lines, Text("\no goes to that operation.", "dim")]))
