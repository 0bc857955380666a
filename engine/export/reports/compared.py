"""Gathers what a report shows about two runs: their comparison, its explanation and the first regressions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from evaltrail.domain.errors import Refused
from evaltrail.domain.results.explaining.explanation import Cause, Explanation
from evaltrail.domain.results.explaining.wording import points
from evaltrail.engine.analysis.comparing.case_listing import ComparedCase, read_page
from evaltrail.engine.analysis.comparing.comparison import Comparison, compare
from evaltrail.engine.analysis.comparing.comparison_wording import what_if
from evaltrail.engine.analysis.comparing.side_by_side import SideBySideRow, TextPiece
from evaltrail.engine.analysis.comparing.sides import SideRef
from evaltrail.engine.analysis.comparing.step_comparison import compared_steps
from evaltrail.engine.analysis.comparing.step_wording import case_rows, parting_row, step_findings
from evaltrail.engine.analysis.explaining.explainer import explain
from evaltrail.engine.export.reports.plain_text import excerpt
from evaltrail.engine.export.reports.preferred import ReportedPreference, reported_preferences
from evaltrail.engine.export.reports.report import Report
from evaltrail.engine.project.project import Project
from evaltrail.engine.project.run_refs import find_run
from evaltrail.engine.results.run_view import view_run
from evaltrail.engine.results.trials import TrialReader

_LEAST_REGRESSIONS = 3


class Regression(NamedTuple):
    case: ComparedCase
    rows: list[SideBySideRow]
    """The rows that show a regressed case side by side: its values, its outputs, and why it didn't pass."""


@dataclass(frozen=True)
class ExplainedComparison:
    project: Project
    comparison: Comparison
    explanation: Explanation | None
    refusal: str = ""
    """Why the comparison could not be explained, if `explanation` is None."""

    @property
    def causes(self) -> list[tuple[str, Cause]]:
        """Each cause of the change in pass rate, paired with its effect in percentage points as formatted text."""
        if not self.explanation or not self.explanation.causes:
            return []
        return list(zip(points(self.explanation)[1:], self.explanation.causes, strict=True))

    @property
    def commits(self) -> tuple[str, str] | None:
        """The git commits at which the two runs started, or None if neither has one."""
        old, new = (view_run(self.project, find_run(self.project.log, run)).commit for run in self.comparison.runs)
        return (old or "none", new or "none") if old or new else None

    @property
    def preferences(self) -> list[ReportedPreference]:
        """The stored results of the pairwise judges and of people's votes on these two sides."""
        return reported_preferences(self.project, self.comparison)

    def regressions(self, most: int, limit: int) -> Iterator[Regression]:
        """Yield up to `most` regressed cases, with each value cut to `limit` characters."""
        trials = TrialReader(self.project)
        for case in read_page(self.project.log, self.comparison.cases, 0, min(most, self.comparison.regressions)):
            assert case.first and case.second
            sides = zip(self.comparison.runs, (case.first, case.second), strict=True)
            old, new = (trials.get(run, trial.key) for run, trial in sides)
            values, outputs = case_rows(old, new, limit)
            rows = [row._replace(label=f"case.{row.label}") for row in values]
            steps = compared_steps(self.project, self.comparison, case)
            for sentence, parting in step_findings(steps) if steps else ():
                said = [TextPiece(excerpt(sentence, limit), "note")]
                rows += [
                    SideBySideRow("steps", said, said, same=True),
                    *([parting_row(parting, limit)] if parting else []),
                ]
            rows += outputs
            if case.second.reason:
                rows.append(SideBySideRow("reason", [], [TextPiece(excerpt(case.second.reason, limit))]))
            if note := what_if(self.comparison, case):
                rows.append(SideBySideRow("note", [TextPiece(note, "note")], [TextPiece(note, "note")], same=True))
            yield Regression(case, rows)


def regression_quota(budget: int, among: Sequence[ExplainedComparison]) -> int:
    """Return how many regressions each comparison may list: an equal share of `budget`, but never fewer than three."""
    return max(_LEAST_REGRESSIONS, budget // max(1, sum(bool(each.comparison.regressions) for each in among)))


def compare_and_explain(project: Project, first: SideRef, second: SideRef) -> list[ExplainedComparison]:
    found = []
    for comparison in compare(project, first, second):
        old, new = zip(comparison.runs, comparison.targets, strict=True)
        try:
            found.append(ExplainedComparison(project, comparison, explain(project, old, new)[0]))
        except Refused as refusal:
            found.append(ExplainedComparison(project, comparison, None, refusal.message))
    return found


def compare_with_baseline(report: Report) -> list[ExplainedComparison]:
    """Compare the report's run with `report.baseline`, or else with the run's own baseline if it is in this project."""
    project, run = report.project, report.run
    if report.baseline is not None:
        try:
            return compare_and_explain(project, report.baseline, run.id)
        except Refused as refusal:
            refusal.field = "baseline"
            raise
    if not run.baseline or run.baseline.run is None:
        return []
    pairs = (((run.baseline.id, theirs), (run.id, ours)) for ours, theirs in run.baseline.targets.items())
    return [each for pair in pairs for each in compare_and_explain(project, *pair)]
