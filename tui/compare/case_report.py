"""Renders one case of a comparison: why its result changed, then both sides' values, outputs and scores."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from evaltrail.domain.results.figures import DASH, measured
from evaltrail.engine import ComparedCase, StepComparison, TrialDetail, TrialView
from evaltrail.engine.frontend import SideBySideRow, case_rows, excerpt, outcome_marks, parting_row, step_findings
from evaltrail.presentation.literal import literal, one_line
from evaltrail.presentation.trial_wording import STYLES
from evaltrail.tui.compare import marks
from evaltrail.tui.compare.grid import MAX_LABEL_WIDTH, Grid, pieces_text
from evaltrail.tui.rendering.marks import outcome_mark

LIMITS = (1_500, 8_000, 30_000)
"""The number of characters shown of a long value: at first, and after each press of `+`."""
_MAX_LEAD_LENGTH = 300


@dataclass(frozen=True)
class CaseReport:
    case: ComparedCase
    names: tuple[str, str]
    details: Sequence[TrialDetail | None]
    """The case's trial on each of the two sides of the comparison."""
    causes: Sequence[str]
    limit: int
    what_if: str | None = None
    steps: StepComparison | None = None

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        case, trials = self.case, (self.case.first, self.case.second)
        head = marks.change_mark(case.change)
        head.stylize("bold")
        if case.flaky and case.change != "flaky":
            head.append(", and flaky", "yellow")
        yield head + literal(f" · {', and '.join(self.causes)}" if self.causes else "")
        if self.what_if:
            yield literal(self.what_if, "yellow")
        own, outputs = case_rows(self.details[0], self.details[1], self.limit)
        scores = list(self._scores())
        labels = [row.label for row in (*own, *outputs)] + [label for label, _, _ in scores]
        most = min(MAX_LABEL_WIDTH, options.max_width // 4)
        grid = Grid(console, min(most, max((cell_len(label) for label in labels), default=0)), options.max_width)
        one_sided = None in trials
        common = [row for row in own if row.same or one_sided]
        common.sort(key=lambda row: pieces_text(row.first or row.second).plain == case.case)  # the case's name last
        # Only the first value, usually the question, goes above the outputs. More would push them off the screen.
        above = (
            common[:1] if common and len(pieces_text(common[0].first or common[0].second)) <= _MAX_LEAD_LENGTH else []
        )
        for row in above:
            yield from grid.across(row.label, pieces_text(row.first or row.second))
        yield Text()
        yield from grid.beside("", *map(self._heading, (0, 1)))
        yield grid.rule()
        if self.steps:
            yield from self._steps(grid, self.steps)
        for row in own:
            if not row.same and not one_sided:
                yield from grid.beside(f"case.{row.label}", *self._sides(row))
        for row in outputs:
            if row.same:
                yield from grid.across(row.label, Text.assemble(("both: ", "dim"), pieces_text(row.first)))
            else:
                yield from grid.beside(row.label, *self._sides(row))
        if scores:
            yield grid.rule()
        for score in scores:
            yield from grid.beside(*score)
        if below := common[len(above) :]:
            yield Text("\nCase", "bold")
        for row in below:
            yield from grid.across(row.label, pieces_text(row.first or row.second))

    def _steps(self, grid: Grid, steps: StepComparison) -> Iterator[Text]:
        for sentence, parting in step_findings(steps):
            yield from grid.across("steps", literal(sentence, "bold" if parting else "yellow" if steps.reason else ""))
            if parting:
                yield from grid.beside("", *self._sides(parting_row(parting, self.limit // 3)))
        yield grid.rule()

    def _heading(self, side: int) -> Text:
        trial = (self.case.first, self.case.second)[side]
        outcomes = (self.case.first_outcomes, self.case.second_outcomes)[side]
        name = Text.assemble((one_line(self.names[side], 40), "bold"), "  ")
        if trial is None:
            return name.append("not here", "dim")
        name.append(outcome_mark(trial.outcome, trial.outcome or "pending"))
        if len(outcomes) > 1:
            name.append(f"\niteration {trial.iteration} of {one_line(outcome_marks(outcomes), 20)}", "dim")
        return name

    def _sides(self, row: SideBySideRow) -> tuple[Text, Text]:
        """Return one row's text for each side of a comparison, with the words that differ highlighted."""
        trials = self.case.first, self.case.second
        old, new = (STYLES[trial.outcome or "pending"] if trial else "" for trial in trials)
        return pieces_text(row.first, old), pieces_text(row.second, new)

    def _scores(self) -> Iterator[tuple[str, Text, Text]]:
        trials = self.case.first, self.case.second
        old, new = (_reason(trial, self.limit) for trial in trials)
        if old or new:
            yield "reason", old, new
        for name in {name: None for trial in trials if trial for name in trial.metrics}:
            old, new = (_score(trial, name) for trial in trials)
            if old.plain == new.plain and not old.spans:
                old.style = new.style = "dim"
            yield name, old, new


def _reason(trial: TrialView | None, limit: int) -> Text:
    return Text(excerpt(trial.reason, limit // 3), STYLES[trial.outcome or "pending"]) if trial else Text()


def _score(trial: TrialView | None, name: str) -> Text:
    if trial is None or name not in trial.metrics:
        return Text(DASH, "dim")
    figure = measured(trial.metrics[name])
    return outcome_mark("failed", figure) if name in trial.missed else Text(figure)
