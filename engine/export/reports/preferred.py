"""Gathers what a report shows about the pairwise judgings of a comparison's two sides."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from evaltrail.engine.analysis.comparing.comparison import Comparison
from evaltrail.engine.analysis.comparing.side_by_side import SideBySideRow
from evaltrail.engine.analysis.comparing.sides import resolve_sides
from evaltrail.engine.analysis.preferences import preference_wording as wording
from evaltrail.engine.analysis.preferences.details import PreferredCaseDetail, case_detail
from evaltrail.engine.analysis.preferences.results import Preference, stored_preferences
from evaltrail.engine.project.project import Project


class ReportedCase(NamedTuple):
    detail: PreferredCaseDetail
    rows: list[SideBySideRow]


@dataclass(frozen=True)
class ReportedPreference:
    project: Project
    preference: Preference
    wording = wording
    """The module that words a result, which the HTML template reaches through this class."""

    def cases(self, most: int, limit: int) -> Iterator[ReportedCase]:
        """Yield up to `most` losses, wins and errors each, with each value cut to `limit` characters."""
        preference = self.preference
        for outcome in ("loss", "win", "error"):
            for case in [each for each in preference.cases if each.outcome == outcome][:most]:
                detail = case_detail(self.project.log, preference, case)
                yield ReportedCase(detail, wording.detail_rows(detail, wording.side_names(preference), limit))


def reported_preferences(project: Project, comparison: Comparison) -> list[ReportedPreference]:
    (sides,) = resolve_sides(project.log, *zip(comparison.runs, comparison.targets, strict=True))
    return [ReportedPreference(project, each) for each in stored_preferences(project, sides)]
