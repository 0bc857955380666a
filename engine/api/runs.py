"""`Workspace.runs`, which starts, reads, compares, exports and erases runs.

Only the code that reads a run is imported here, and the rest inside methods, so that `run list` starts quickly.
"""

from __future__ import annotations

import builtins
import os
import time
from collections.abc import Callable, Collection, Sequence
from datetime import datetime
from os import PathLike
from typing import TYPE_CHECKING

from evaltrail.domain.events.runs import RunDeleted, RunStopRequested
from evaltrail.engine.project.project import Project
from evaltrail.engine.project.revisions import At, operation_number_at
from evaltrail.engine.project.run_locks import any_running, is_running
from evaltrail.engine.project.run_refs import RunRef, find_run
from evaltrail.engine.results.run_view import RunView, view_run
from evaltrail.eventstore import operation_kinds
from evaltrail.eventstore.queries import runs, suites

if TYPE_CHECKING:
    from evaltrail.domain.results.explaining.explanation import Explanation
    from evaltrail.domain.results.ranking import Ranking
    from evaltrail.engine.analysis.comparing.case_listing import CaseChange, ComparedCase
    from evaltrail.engine.analysis.comparing.comparison import Comparison
    from evaltrail.engine.analysis.comparing.default_sides import RunAndTarget
    from evaltrail.engine.analysis.comparing.sides import SideRef
    from evaltrail.engine.analysis.comparing.step_comparison import StepComparison
    from evaltrail.engine.editing.editor import Edit
    from evaltrail.engine.erasure.pruning import Pruning
    from evaltrail.engine.export.bundles.importing import Import
    from evaltrail.engine.export.reports.comparison_file import ComparisonExport
    from evaltrail.engine.export.reports.exporting import Export
    from evaltrail.engine.runner.cost.estimate import Estimate
    from evaltrail.engine.runner.launch import detached
    from evaltrail.engine.runner.options import RescoreOptions, ResumeOptions, RunOptions

_STOP_WAIT_SECONDS = 15


class Runs:
    """Starts, reads, compares and exports runs. A run is given by its number, its id, `latest` or `SUITE@latest`."""

    def __init__(self, project: Project) -> None:
        self._project = project

    def start(
        self,
        suite: str | PathLike[str],
        options: RunOptions | None = None,
        *,
        message: str | None = None,
        force: bool = False,
        on_edit: Callable[[Edit], None] | None = None,
        on_progress: Callable[[RunView], None] | None = None,
    ) -> RunView:
        """Run a suite, or a suite file, in this process, and return when the run has ended.

        `on_edit` receives the edits made by applying the file and syncing the sources. Ctrl+C ends the run cleanly and
        raises `Interrupted`. With `force`, the file wins where it and the stored suite changed the same setting.
        """
        from evaltrail.engine.runner.launch.start import start_run
        from evaltrail.engine.runner.options import RunOptions

        options = options or RunOptions.parse({})
        return start_run(
            self._project, str(suite), options, message=message, on_edit=on_edit, on_progress=on_progress, force=force
        )

    def estimate(
        self, suite: str | PathLike[str], options: RunOptions | None = None, *, force: bool = False
    ) -> Estimate:
        """Validate a run without starting it, and estimate its calls and their cost. Nothing is written or called."""
        from evaltrail.engine.runner.launch.dry_run import estimate_run
        from evaltrail.engine.runner.options import RunOptions

        return estimate_run(self._project, str(suite), options or RunOptions.parse({}), force=force)

    def spawn(
        self,
        suite: str,
        options: RunOptions | None = None,
        *,
        message: str | None = None,
        on_warnings: detached.OnWarnings | None = None,
    ) -> int:
        """Start a run in a detached process, and return its number once it has begun."""
        from evaltrail.engine.runner.launch import detached

        request = detached.LaunchRequest(suite, options.model_dump() if options else {}, message)
        return detached.spawn(
            self._project, detached.start_job, request, title=f"run start {suite}", on_warnings=on_warnings
        )

    def failure_options(self, run: RunRef) -> RunOptions:
        """Return the options that run a run's failures again, with its targets, iterations and limits."""
        from evaltrail.engine.runner.options import RunOptions

        log = self._project.log
        record = find_run(log, run)
        started, limits = record.started, record.resumed or record.started
        originals = {(started.variants or {}).get(id, {}).get("of", id) for id in started.targets}
        return RunOptions(
            failed_in=str(started.number),
            targets=[each.name for each in suites.existing(log, started.suite).targets if each.id in originals],
            iterations=started.iterations,
            concurrency=limits.concurrency,
            timeout=limits.timeout,
            max_cost=limits.max_cost,
        )

    def resume(
        self,
        run: RunRef,
        options: ResumeOptions | None = None,
        *,
        message: str | None = None,
        on_progress: Callable[[RunView], None] | None = None,
    ) -> RunView:
        """Finish an incomplete run in this process. `options.errors` also retries errors, even in a complete run."""
        from evaltrail.engine.runner.launch.resume import resume_run
        from evaltrail.engine.runner.options import ResumeOptions

        options = options or ResumeOptions.parse({})
        return resume_run(self._project, run, options, message=message, on_progress=on_progress)

    def spawn_resume(self, run: RunRef, options: ResumeOptions | None = None, *, message: str | None = None) -> int:
        """Resume a run in a detached process, and return its number once it is running."""
        from evaltrail.engine.runner.launch import detached

        request = detached.LaunchRequest(str(run), options.model_dump() if options else {}, message)
        return detached.spawn(self._project, detached.resume_job, request, title=f"run resume {run}")

    def rescore(
        self,
        run: RunRef,
        options: RescoreOptions | None = None,
        *,
        message: str | None = None,
        on_edit: Callable[[Edit], None] | None = None,
        on_progress: Callable[[RunView], None] | None = None,
    ) -> RunView:
        """Score a run's outputs with the suite's current evaluators and expected values, as a new run."""
        from evaltrail.engine.runner.launch.rescore import rescore_run
        from evaltrail.engine.runner.options import RescoreOptions

        options = options or RescoreOptions.parse({})
        return rescore_run(self._project, run, options, message=message, on_edit=on_edit, on_progress=on_progress)

    def spawn_rescore(
        self,
        run: RunRef,
        options: RescoreOptions | None = None,
        *,
        message: str | None = None,
        on_warnings: detached.OnWarnings | None = None,
    ) -> int:
        """Rescore a run in a detached process, and return the new run's number once it has begun."""
        from evaltrail.engine.runner.launch import detached

        request = detached.LaunchRequest(str(run), options.model_dump() if options else {}, message)
        return detached.spawn(
            self._project, detached.rescore_job, request, title=f"run rescore {run}", on_warnings=on_warnings
        )

    def count(self, suite: str | None = None) -> int:
        """Count the runs of one suite, or of the whole project."""
        return runs.count(self._project.log, self._suite_id(suite))

    def list(
        self, suite: str | None = None, *, offset: int = 0, limit: int | None = None, at: At = None
    ) -> builtins.list[RunView]:
        """Return runs, newest first. With `at`, return only those that had begun by then, in their current state."""
        log = self._project.log
        found = runs.newest_first(log, self._suite_id(suite), offset, limit, operation_number_at(log, at))
        return [view_run(self._project, record) for record in found]

    def endings(self, suite: str | None = None, *, imported: bool = False) -> dict[int, int | None]:
        """Map run numbers, newest first, to a cache key that changes when the run ends or tries to write its output."""
        return runs.endings(self._project.log, self._suite_id(suite), imported=imported)

    def any_running(self) -> bool:
        """True if any process is carrying out a run or a pairwise judging in this project."""
        return any_running(self._project)

    def _suite_id(self, name: str | None) -> str | None:
        return None if name is None else suites.id_for_runs(self._project.log, name)

    def get(self, run: RunRef) -> RunView:
        """Return a run's status and results."""
        return view_run(self._project, find_run(self._project.log, run))

    def compare(self, first: SideRef, second: SideRef, *, by: str | Sequence[str] = ()) -> builtins.list[Comparison]:
        """Compare two runs or targets, each given as `RUN`, `RUN:TARGET` or (run, target). Runs pair shared targets.

        `by` names one or more columns, whose values each get a verdict of their own in `slices`.
        """
        from evaltrail.engine.analysis.comparing.comparison import compare

        return compare(self._project, first, second, by)

    def default_sides(self, side: SideRef = "latest") -> builtins.list[tuple[RunAndTarget, RunAndTarget]]:
        """Return pairs that compare a run or target with its baseline, or else with the last comparable earlier run.

        There are several pairs only if the baseline's targets have other names.
        """
        from evaltrail.engine.analysis.comparing.default_sides import default_sides

        return default_sides(self._project, side)

    def passed_over(self, run: RunRef, since: int = 0) -> builtins.list[int]:
        """Return the numbers of the suite's runs, between run `since` and `run`, that skipped a case that `run` has."""
        from evaltrail.engine.analysis.comparing.narrower_runs import narrower_runs

        return narrower_runs(self._project.log, find_run(self._project.log, run).started, since)

    def compared_cases(
        self, comparison: Comparison, offset: int, limit: int, only: CaseChange | None = None
    ) -> tuple[ComparedCase, ...]:
        """Return one page of a comparison's cases, regressions first. `comparison.cases.count(only)` counts them."""
        from evaltrail.engine.analysis.comparing.case_listing import read_page

        return read_page(self._project.log, comparison.cases, offset, limit, only)

    def compared_steps(self, comparison: Comparison, case: ComparedCase) -> StepComparison | None:
        """Find where a compared case's steps first differ. Return None if it lacks a side, or if neither has steps."""
        from evaltrail.engine.analysis.comparing.step_comparison import compared_steps

        return compared_steps(self._project, comparison, case)

    def rank(self, run: RunRef | RunView) -> Ranking | None:
        """Rank a run's targets, and test each against the best. Return None if it is incomplete or has one target."""
        from evaltrail.engine.analysis.comparing.ranking import rank_run

        return rank_run(self._project.log, run if isinstance(run, RunView) else self.get(run))

    def explain(self, first: SideRef, second: SideRef) -> builtins.list[Explanation]:
        """Split the change in pass rate between two runs or targets into causes. No model or user code runs."""
        from evaltrail.engine.analysis.explaining.explainer import explain

        return explain(self._project, first, second)

    def find_compared(
        self, comparison: Comparison, text: str = "", among: Collection[str] | None = None
    ) -> builtins.list[int]:
        """Return indexes of cases whose name has `text` or whose change of result is `text`. `among` limits names."""
        from evaltrail.engine.analysis.comparing.case_listing import find_places

        return find_places(self._project.log, comparison.cases, text, among)

    def compared_at(self, comparison: Comparison, places: Sequence[int]) -> tuple[ComparedCase, ...]:
        """Return a comparison's cases at the indexes that `find_compared` gave."""
        from evaltrail.engine.analysis.comparing.case_listing import read_at

        return read_at(self._project.log, comparison.cases, places)

    def export_comparison(
        self,
        first: SideRef,
        second: SideRef,
        file: str | PathLike[str],
        *,
        replace: bool = True,
        by: str | Sequence[str] = (),
    ) -> ComparisonExport:
        """Write the results of `compare` and `explain` to a Markdown or HTML file. `replace` works as in `export`."""
        from evaltrail.engine.export.reports.comparison_file import export_comparison

        return export_comparison(self._project, first, second, os.fspath(file), replace=replace, by=by)

    def export(
        self, run: RunRef, file: str | PathLike[str], *, replace: bool = True, baseline: RunRef | None = None
    ) -> Export:
        """Write a run to a file, in the format that its extension names. A failure leaves an existing file intact.

        Without `replace`, an existing file raises `FileExistsError`. Markdown and HTML compare the run with `baseline`,
        or else with its own baseline.
        """
        from evaltrail.engine.export.reports.exporting import export_run

        return export_run(self._project, run, os.fspath(file), replace=replace, baseline=baseline)

    def import_bundle(self, file: str | PathLike[str], *, message: str | None = None) -> Import:
        """Verify a `.evaltrail` file and add its run, unless the project has that run already. No suite changes."""
        from evaltrail.engine.export.bundles.importing import import_run

        return import_run(self._project, os.fspath(file), message)

    def add_to_output(self, run: RunRef, *, message: str | None = None) -> bool:
        """Add a complete run's trials to its suite's current output. Return False if they are there already.

        A run does this itself when it ends, and `RunView.output` reports the result.
        """
        from evaltrail.engine.export.outputs.adding import retry_output

        return retry_output(self._project, run, message)

    def stop(self, run: RunRef, *, wait: bool = True, message: str | None = None) -> Edit:
        """Ask a run to stop, if it is running. Calls in flight get a few seconds to finish."""
        from evaltrail.engine.editing.editor import editing

        id = find_run(self._project.log, run).started.stream
        with editing(self._project, operation_kinds.RUN_STOP, message) as editor:
            record = find_run(editor.log, id)
            if not record.ended and not record.stop_requested and is_running(self._project, id):
                editor.append([RunStopRequested(id)])
        deadline = time.monotonic() + _STOP_WAIT_SECONDS
        while wait and is_running(self._project, id) and time.monotonic() < deadline:
            time.sleep(0.05)
        return editor.result

    def prune(
        self,
        *runs: RunRef,
        keep: int | None = None,
        before: str | datetime | None = None,
        suite: str | None = None,
        outputs: bool = False,
        dry_run: bool = False,
        message: str | None = None,
    ) -> Pruning:
        """Erase the traces of the runs that meet every given condition. `keep` spares each suite's newest runs.

        With `outputs`, erase their outputs, errors and notes too. The result's `unfinished` says if any text remains.
        """
        from evaltrail.engine.erasure.pruning import RunSelection, prune

        selection = RunSelection(runs, suite, keep, before)
        return prune(self._project, selection, outputs=outputs, message=message, dry_run=dry_run)

    def delete(self, run: RunRef, *, message: str | None = None) -> Edit:
        """Stop a run and hide it. Its events stay in the log."""
        from evaltrail.engine.editing.editor import editing

        id = find_run(self._project.log, run).started.stream
        with editing(self._project, operation_kinds.RUN_DELETE, message) as editor:
            editor.append([RunDeleted(find_run(editor.log, id).started.stream)])
        return editor.result
