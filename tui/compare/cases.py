"""The compared cases, regressions first, with the one under the cursor side by side."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from rich.text import Text
from textual.widget import Widget

from evaltrail.domain.results.figures import DASH
from evaltrail.engine import Cause, ComparedCase, Comparison, Workspace
from evaltrail.engine.frontend import side_names, what_if
from evaltrail.presentation.literal import one_line
from evaltrail.tui.compare import marks
from evaltrail.tui.compare.case_report import LIMITS, CasePage
from evaltrail.tui.compare.causes import kind_of
from evaltrail.tui.compare.loading import Why
from evaltrail.tui.rendering.marks import marked
from evaltrail.tui.widgets.background import Background
from evaltrail.tui.widgets.browser import Browser, Preview
from evaltrail.tui.widgets.listing import Cell, Column, Listing

_COLUMNS = (Column("  case", least=18), Column("", least=5), Column("why", least=8))


class CaseRow(NamedTuple):
    place: int
    """Among all the comparison's cases."""
    case: ComparedCase


class ComparedCases:
    """Its owner sets `comparison`, `why`, `cause` and `empty`, and then reloads `browser`."""

    def __init__(self, owner: Widget, workspace: Workspace) -> None:
        self.comparison: Comparison | None = None
        self.why: Why | None = None
        self.cause: int | None = None
        """With it, only the cases that this cause moved are listed."""
        self.empty = ""
        self.browser = Browser(self._listing, self._preview, placeholder="part of a name, or flaky, erred…", id="cases")
        self._workspace = workspace
        self._places: Sequence[int] = ()
        self._search: Background[list[int]] = Background(owner, self.browser.reload)
        self._more: dict[int, int] = {}

    def _listing(self, text: str) -> Listing[CaseRow]:
        comparison, runs, why, cause = self.comparison, self._workspace.runs, self.why, self.cause
        title, empty, pending = "cases", self.empty, comparison is None
        places: Sequence[int]
        if comparison is None:
            places = ()
        elif not text and cause is None:
            places, empty = range(comparison.cases.count()), "Neither side has a scored case yet."
        else:

            def search() -> list[int]:
                moves = why.moves.items() if why else ()
                moved = {name for name, own in moves if cause in own}
                return runs.find_compared(comparison, text, None if cause is None else moved)

            found = self._search.get((comparison.cases, text, cause), why is None, search)
            places, empty = ((), "Searching…") if found is None else (found, "It moved none of these cases.")
            pending = found is None
            title += " · searching…" * pending
            if why and why.explanation and cause is not None:
                title = f"moved by {why.explanation.causes[cause].what}"
        self._places = places
        self.browser.set_title(title)

        def page(offset: int, limit: int) -> list[CaseRow]:
            chosen = places[offset : offset + limit]
            return list(map(CaseRow, chosen, runs.compared_at(comparison, chosen))) if comparison else []

        def index_of(place: int) -> int | None:
            return places.index(place) if place in places else None

        return Listing(_COLUMNS, self._cells, lambda row: row.place, places.__len__, page, index_of, empty, pending)

    def _causes(self, case: ComparedCase) -> list[Cause]:
        if not self.why or not (explanation := self.why.explanation):
            return []
        return [explanation.causes[index] for index in self.why.moves.get(case.case, ())]

    def _cells(self, row: CaseRow) -> list[Cell]:
        case = row.case
        outcomes = (marked(trial.outcome) if trial else Text(DASH, "dim") for trial in (case.first, case.second))
        name = Text.assemble(marks.marked(case.change, ""), " ", one_line(case.case, 40))
        why = ", ".join(map(kind_of, self._causes(case))) or ("flaky" if case.flaky else "")
        return [name, Text.assemble((" → ", "dim")).join(outcomes), Text(one_line(why, 100), "dim")]

    def _preview(self, row: CaseRow) -> Preview:
        comparison, case = self.comparison, row.case
        if comparison is None:
            return Preview("", "")
        values = [
            self._workspace.trials.get(run, trial.key).case.values if trial else {}
            for run, trial in zip(comparison.runs, (case.first, case.second), strict=True)
        ]
        limit = LIMITS[self._more.get(row.place, 0)]
        causes = [cause.what for cause in self._causes(case)]
        return Preview(
            case.case, CasePage(case, side_names(comparison), values, causes, limit, what_if(comparison, case))
        )

    def show_more(self) -> bool:
        """False where a screen shows no more."""
        row = self.browser.table.current
        if row is None or (step := self._more.get(row.place, 0) + 1) == len(LIMITS):
            return False
        self._more = {row.place: step}
        self.browser.reload()
        return True

    def step_regression(self, step: int) -> bool:
        """They head the list, and the step wraps around them. False where none is listed."""
        count = bisect_left(self._places, self.comparison.regressions) if self.comparison else 0
        if count:
            cursor = self.browser.table.cursor
            self.browser.table.move_to((cursor + step) % count if cursor < count else 0 if step > 0 else count - 1)
        return count > 0
