"""`Workspace.slices`, which gives results for each value of a column."""

from collections.abc import Sequence

from evaltrail.domain.results.slices import ComparedSlice, Slice
from evaltrail.engine.analysis.baseline_slices import search_against_baseline
from evaltrail.engine.analysis.comparing.case_listing import places_of
from evaltrail.engine.analysis.comparing.comparison import Comparison, with_slices
from evaltrail.engine.analysis.comparing.slices import SliceSearch
from evaltrail.engine.analysis.run_slices import slice_run
from evaltrail.engine.project.project import Project
from evaltrail.engine.project.run_refs import RunRef
from evaltrail.engine.results.run_view import RunView


class Slices:
    """Gives results for each value of a column. `by` is a column, a path into one, or a list of these."""

    def __init__(self, project: Project) -> None:
        self._project = project

    def of_run(self, run: RunRef, by: str | Sequence[str] | None = None) -> dict[str, list[Slice]]:
        """Map each target's name to its slices, weakest first. Without `by`, use every column with few values."""
        return slice_run(self._project.log, run, [by] if isinstance(by, str) else by)

    def of_comparison(self, comparison: Comparison, by: str | Sequence[str]) -> list[ComparedSlice]:
        """Return how each slice changed, worst first. The verdicts are corrected for the slices of their column."""
        return with_slices(self._project.log, comparison, by).slices

    def find_compared(self, comparison: Comparison, chosen: ComparedSlice) -> list[int]:
        """Return the indexes of a slice's cases among those of the comparison, for `runs.compared_at`."""
        return places_of(comparison.cases, *comparison._slicer.members(self._project.log, chosen))

    def against_baseline(self, run: RunView) -> dict[str, SliceSearch]:
        """Search for slices that got worse than the run's baseline, by target name.

        A target with too few regressions for any slice to be worse is left out, and so is a run of over 20,000 trials.
        """
        return search_against_baseline(self._project, run)
