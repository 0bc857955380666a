"""The Compare tab's list of cases, regressions first, with a side-by-side preview of the selected case."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from rich.text import Text
from textual.widget import Widget

from evaltrail.domain.results.figures import DASH
from evaltrail.engine import Cause, ComparedCase, ComparedSlice, Comparison, Workspace
from evaltrail.engine.frontend import side_names, slice_wording, what_if
from evaltrail.presentation.literal import one_line
from evaltrail.presentation.trial_wording import case_in_list
from evaltrail.tui.compare import marks
from evaltrail.tui.compare.case_report import LIMITS, CaseReport
from evaltrail.tui.compare.causes import cause_label
from evaltrail.tui.compare.loading import ExplanationResult
from evaltrail.tui.rendering.marks import outcome_mark
from evaltrail.tui.spans.screen import TracedTrial, stored_trial
from evaltrail.tui.widgets.background import BackgroundReader
from evaltrail.tui.widgets.browser import Browser, Preview
from evaltrail.tui.widgets.listing import Cell, Column, Listing

_COLUMNS = (Column("  case", min_width=18), Column("", min_width=5), Column("why", min_width=8))


class CaseRow(NamedTuple):
    position: int
    """The case's index among all cases of the comparison, before any filter."""
    case: ComparedCase


class ComparedCases:
    """Builds the Compare tab's case list, `browser`. The tab sets the public attributes, then reloads the list."""

    def __init__(self, owner: Widget, workspace: Workspace) -> None:
        self.comparison: Comparison | None = None
        self.why: ExplanationResult | None = None
        self.cause: int | None = None
        """An index into the causes of the change in score. If set, only that cause's cases are listed."""
        self.slice: ComparedSlice | None = None
        """If set, only this slice's cases are listed."""
        self.empty = ""
        self.browser = Browser(self._listing, self._preview, placeholder="part of a name, or flaky, erred…", id="cases")
        self._workspace = workspace
        self._indexes: Sequence[int] = ()
        self._search: BackgroundReader[list[int]] = BackgroundReader(owner, self.browser.reload)
        self._limit_steps: dict[int, int] = {}

    def _listing(self, text: str) -> Listing[CaseRow]:
        comparison, runs, why, cause = self.comparison, self._workspace.runs, self.why, self.cause
        title, empty, pending, chosen_slice = "cases", self.empty, comparison is None, self.slice
        indexes: Sequence[int]
        if comparison is None:
            indexes = ()
        elif not text and cause is None and chosen_slice is None:
            indexes, empty = range(comparison.cases.count()), "Neither side has a scored case yet."
        else:

            def search() -> list[int]:
                moves = why.moves.items() if why else ()
                moved = {name for name, own in moves if cause in own}
                found = runs.find_compared(comparison, text, None if cause is None else moved)
                if chosen_slice:
                    return sorted(
                        set(found).intersection(self._workspace.slices.find_compared(comparison, chosen_slice))
                    )
                return found

            key = comparison.cases, text, cause, chosen_slice and chosen_slice.where
            found = self._search.get(key, why is None, search)
            indexes, empty = ((), "Searching…") if found is None else (found, "It moved none of these cases.")
            pending = found is None
            title = "cases · searching…" if pending else "cases"
            if why and why.explanation and cause is not None:
                title = f"moved by {why.explanation.causes[cause].what}"
            if chosen_slice:
                title += f" · {slice_wording.slice_label(chosen_slice)}"
        self._indexes = indexes
        self.browser.set_title(title)

        def page(offset: int, limit: int) -> list[CaseRow]:
            chosen = indexes[offset : offset + limit]
            return list(map(CaseRow, chosen, runs.compared_at(comparison, chosen))) if comparison else []

        return Listing(
            columns=_COLUMNS,
            cells=self._cells,
            key=lambda row: row.position,
            count=indexes.__len__,
            page=page,
            index_of=lambda index: indexes.index(index) if index in indexes else None,
            empty=empty,
            pending=pending,
        )

    def _causes(self, case: ComparedCase) -> list[Cause]:
        if not self.why or not (explanation := self.why.explanation):
            return []
        return [explanation.causes[index] for index in self.why.moves.get(case.case, ())]

    def _cells(self, row: CaseRow) -> list[Cell]:
        case = row.case
        outcomes = (outcome_mark(trial.outcome) if trial else Text(DASH, "dim") for trial in (case.first, case.second))
        name = Text.assemble(marks.change_mark(case.change, ""), " ", one_line(case_in_list(case.case), 40))
        why = ", ".join(map(cause_label, self._causes(case))) or ("flaky" if case.flaky else "")
        return [name, Text.assemble((" → ", "dim")).join(outcomes), Text(one_line(why, 100), "dim")]

    def _preview(self, row: CaseRow) -> Preview:
        comparison, case = self.comparison, row.case
        if comparison is None:
            return Preview("", "")
        details = [
            self._workspace.trials.get(run, trial.key) if trial else None
            for run, trial in zip(comparison.runs, (case.first, case.second), strict=True)
        ]
        limit = LIMITS[self._limit_steps.get(row.position, 0)]
        causes = [cause.what for cause in self._causes(case)]
        names, note = side_names(comparison), what_if(comparison, case)
        steps = self._workspace.runs.compared_steps(comparison, case)
        return Preview(case.case, CaseReport(case, names, details, causes, limit, what_if=note, steps=steps))

    def show_slice(self, chosen: ComparedSlice) -> None:
        self.slice, self.cause = chosen, None
        self.browser.clear_filter()
        self.browser.reload(keep=False)

    def traced_trials(self) -> list[TracedTrial]:
        """Return the selected case's trials, with the second side's first."""
        if not (self.comparison and (row := self.browser.table.current)):
            return []
        sides = zip(self.comparison.runs, (row.case.first, row.case.second), strict=True)
        return [stored_trial(self._workspace, run, trial.key) for run, trial in sides if trial][::-1]

    def show_more(self) -> bool:
        """Raise the limit on how much of the selected case's values is shown. Return False if it is at its maximum."""
        row = self.browser.table.current
        if row is None or (step := self._limit_steps.get(row.position, 0) + 1) == len(LIMITS):
            return False
        self._limit_steps = {row.position: step}
        self.browser.reload()
        return True

    def step_regression(self, step: int) -> bool:
        """Move the cursor to the next or previous regression, wrapping around. Return False if none is listed."""
        count = bisect_left(self._indexes, self.comparison.regressions) if self.comparison else 0
        table = self.browser.table
        if table.cursor < count:
            table.move_to((table.cursor + step) % count)
        elif count:
            table.move_to(0 if step > 0 else count - 1)
        return count > 0
