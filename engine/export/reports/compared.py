"""What a report says of two sides: the comparison, its explanation, and the first regressions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from evaltrail.domain.errors import Refused
from evaltrail.domain.results.explaining.explanation import Cause, Explanation
from evaltrail.domain.results.explaining.wording import points
from evaltrail.engine.analysis.comparing.case_listing import ComparedCase, read_page
from evaltrail.engine.analysis.comparing.comparison import Comparison, compare
from evaltrail.engine.analysis.comparing.comparison_wording import what_if
from evaltrail.engine.analysis.comparing.side_by_side import Row, Span, output_rows, value_rows
from evaltrail.engine.analysis.comparing.sides import SideRef
from evaltrail.engine.analysis.explaining.explainer import explain
from evaltrail.engine.export.reports.plain_text import excerpt
from evaltrail.engine.export.reports.report import Report
from evaltrail.engine.project.project import Project
from evaltrail.engine.project.run_refs import find_run
from evaltrail.engine.results.run_view import view_run
from evaltrail.engine.results.trials import TrialReader

_LEAST_REGRESSIONS = 3


class Regression(NamedTuple):
    case: ComparedCase
    rows: list[Row]
    """The case's values, the outputs, and the reason for not passing."""


@dataclass(frozen=True)
class Compared:
    project: Project
    comparison: Comparison
    explanation: Explanation | None
    refusal: str = ""
    """Why there is no explanation."""

    @property
    def causes(self) -> list[tuple[str, Cause]]:
        """Each with its points, as they are shown."""
        if not self.explanation or not self.explanation.causes:
            return []
        return list(zip(points(self.explanation)[1:], self.explanation.causes, strict=True))

    @property
    def commits(self) -> tuple[str, str] | None:
        """The git commit that each side ran at, if either has one."""
        old, new = (view_run(self.project, find_run(self.project.log, run)).commit for run in self.comparison.runs)
        return (old or "none", new or "none") if old or new else None

    def regressions(self, most: int, limit: int) -> Iterator[Regression]:
        """`limit` is in characters, for each value."""
        trials = TrialReader(self.project)
        for case in read_page(self.project.log, self.comparison.cases, 0, min(most, self.comparison.regressions)):
            assert case.first and case.second
            sides = zip(self.comparison.runs, (case.first, case.second), strict=True)
            old, new = (trials.get(run, trial.key).case.values for run, trial in sides)
            own = [row._replace(label=f"case.{row.label}") for row in value_rows(old, new, limit)]
            reason = Row("reason", [], [Span(excerpt(case.second.reason, limit))])
            note = what_if(self.comparison, case)
            notes = [Row("note", [Span(note, "note")], [Span(note, "note")], same=True)] if note else []
            rows = [*own, *output_rows(case.first, case.second, limit), *[reason] * bool(case.second.reason), *notes]
            yield Regression(case, rows)


def share_of(regressions: int, among: Sequence[Compared]) -> int:
    """How many regressions each may list."""
    return max(_LEAST_REGRESSIONS, regressions // max(1, sum(bool(each.comparison.regressions) for each in among)))


def compared(project: Project, first: SideRef, second: SideRef) -> list[Compared]:
    found = []
    for comparison in compare(project, first, second):
        old, new = zip(comparison.runs, comparison.targets, strict=True)
        try:
            found.append(Compared(project, comparison, explain(project, old, new)[0]))
        except Refused as refusal:
            found.append(Compared(project, comparison, None, refusal.message))
    return found


def against_baseline(report: Report) -> list[Compared]:
    """The one that the report was asked for, or else the run's own, if this project has it."""
    project, run = report.project, report.run
    if report.baseline is not None:
        try:
            return compared(project, report.baseline, run.id)
        except Refused as refusal:
            refusal.field = "baseline"
            raise
    if not run.baseline or run.baseline.run is None:
        return []
    pairs = (((run.baseline.id, theirs), (run.id, ours)) for ours, theirs in run.baseline.targets.items())
    return [each for pair in pairs for each in compared(project, *pair)]
