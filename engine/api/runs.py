"""`Workspace.runs`."""

from __future__ import annotations

import builtins
import os
import time
from collections.abc import Callable, Collection, Sequence
from datetime import datetime
from os import PathLike
from typing import TYPE_CHECKING

from evaltrail.domain.events.runs import RunDeleted, RunStopRequested
from evaltrail.engine.editing.editor import Edit, editing
from evaltrail.engine.erasure.pruning import Pruning, RunSelection, prune
from evaltrail.engine.export.reports.exporting import Export, export_run
from evaltrail.engine.project.project import Project
from evaltrail.engine.project.revisions import At, operation_at
from evaltrail.engine.project.run_locks import is_running
from evaltrail.engine.project.run_refs import RunRef, find_run
from evaltrail.engine.results.run_view import RunView, view_run
from evaltrail.engine.runner.options import RescoreOptions, ResumeOptions, RunOptions
from evaltrail.eventstore import operation_kinds
from evaltrail.eventstore.queries import runs, suites

if TYPE_CHECKING:
    from evaltrail.domain.results.explaining.explanation import Explanation
    from evaltrail.domain.results.ranking import Ranking
    from evaltrail.engine.analysis.comparing.case_listing import CaseChange, ComparedCase
    from evaltrail.engine.analysis.comparing.comparison import Comparison
    from evaltrail.engine.analysis.comparing.default_sides import RunAndTarget
    from evaltrail.engine.analysis.comparing.sides import SideRef
    from evaltrail.engine.export.bundles.importing import Import
    from evaltrail.engine.export.reports.comparison_file import ComparisonExport
    from evaltrail.engine.runner.cost.estimate import Estimate

_STOP_PATIENCE = 15


class Runs:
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
        """Run a suite, or a suite file, in this process, and return when it has ended.

        `on_edit` is told what applying the file and syncing the sources did. Ctrl+C ends the run in good order, then
        raises `Interrupted`. With `force`, the file wins where it and the suite both changed one thing.
        """
        from evaltrail.engine.runner.launch.start import start_run

        options = options or RunOptions.parse({})
        return start_run(
            self._project, str(suite), options, message=message, on_edit=on_edit, on_progress=on_progress, force=force
        )

    def estimate(
        self, suite: str | PathLike[str], options: RunOptions | None = None, *, force: bool = False
    ) -> Estimate:
        """Check all that `start` would, and count and price its calls. Nothing is written or called."""
        from evaltrail.engine.runner.launch.dry_run import estimate_run

        return estimate_run(self._project, str(suite), options or RunOptions.parse({}), force=force)

    def spawn(self, suite: str, options: RunOptions | None = None, *, message: str | None = None) -> int:
        """Start a run in a process that outlives this one. Returns its number once it has begun."""
        from evaltrail.engine.runner.launch.detached import spawn_run

        return spawn_run(self._project, suite, options or RunOptions.parse({}), message)

    def resume(
        self,
        run: RunRef,
        options: ResumeOptions | None = None,
        *,
        message: str | None = None,
        on_progress: Callable[[RunView], None] | None = None,
    ) -> RunView:
        """Do what a run still lacks, in this process. It ends as `start` does. A complete run stays as it is."""
        from evaltrail.engine.runner.launch.resume import resume_run

        return resume_run(
            self._project, run, options or ResumeOptions.parse({}), message=message, on_progress=on_progress
        )

    def spawn_resume(self, run: RunRef, options: ResumeOptions | None = None, *, message: str | None = None) -> int:
        """Resume a run in a process that outlives this one. Returns its number once it is going."""
        from evaltrail.engine.runner.launch.detached import spawn_resume

        return spawn_resume(self._project, str(run), options or ResumeOptions.parse({}), message)

    def rescore(
        self,
        run: RunRef,
        options: RescoreOptions | None = None,
        *,
        message: str | None = None,
        on_edit: Callable[[Edit], None] | None = None,
        on_progress: Callable[[RunView], None] | None = None,
    ) -> RunView:
        """Score a run's outputs under today's evaluators and expectations, as a new run. It ends as `start` does."""
        from evaltrail.engine.runner.launch.rescore import rescore_run

        return rescore_run(
            self._project,
            run,
            options or RescoreOptions.parse({}),
            message=message,
            on_edit=on_edit,
            on_progress=on_progress,
        )

    def spawn_rescore(self, run: RunRef, options: RescoreOptions | None = None, *, message: str | None = None) -> int:
        """Rescore a run in a process that outlives this one. Returns the new run's number once it has begun."""
        from evaltrail.engine.runner.launch.detached import spawn_rescore

        return spawn_rescore(self._project, str(run), options or RescoreOptions.parse({}), message)

    def count(self, suite: str | None = None) -> int:
        return runs.count(self._project.log, self._suite_id(suite))

    def list(
        self, suite: str | None = None, *, offset: int = 0, limit: int | None = None, at: At = None
    ) -> builtins.list[RunView]:
        """Newest first. With `at`, those that had begun by then, as they stand now."""
        log = self._project.log
        begun_by = None if at is None else operation.number if (operation := operation_at(log, at)) else 0
        found = runs.newest_first(log, self._suite_id(suite), offset, limit, begun_by)
        return [view_run(self._project, record) for record in found]

    def endings(self, suite: str | None = None, *, imported: bool = False) -> dict[int, int | None]:
        """Every run's number, newest first, with a token of its end: while that stays, so do its results."""
        return runs.endings(self._project.log, self._suite_id(suite), imported=imported)

    def _suite_id(self, name: str | None) -> str | None:
        return None if name is None else suites.id_for_runs(self._project.log, name)

    def get(self, run: RunRef) -> RunView:
        return view_run(self._project, find_run(self._project.log, run))

    def compare(self, first: SideRef, second: SideRef) -> builtins.list[Comparison]:
        """Each is `RUN`, `RUN:TARGET` or `(run, target)`. One for each target in common, or for the two named."""
        from evaltrail.engine.analysis.comparing.comparison import compare

        return compare(self._project, first, second)

    def default_sides(self, side: SideRef = "latest") -> builtins.list[tuple[RunAndTarget, RunAndTarget]]:
        """Arguments for `compare` or `explain`: its baseline, or else its suite's complete run before it, then `side`.

        There are several pairs only where the baseline's targets have other names.
        """
        from evaltrail.engine.analysis.comparing.default_sides import default_sides

        return default_sides(self._project, side)

    def passed_over(self, run: RunRef, since: int = 0) -> builtins.list[int]:
        """The runs between `since` and this one that left out cases which it has, and so are no default side."""
        from evaltrail.engine.analysis.comparing.narrower_runs import narrower_runs

        return narrower_runs(self._project.log, find_run(self._project.log, run).started, since)

    def compared_cases(
        self, comparison: Comparison, offset: int, limit: int, only: CaseChange | None = None
    ) -> tuple[ComparedCase, ...]:
        """Regressed first, then improved, flaky and the rest. `comparison.cases.count(only)` is how many there are."""
        from evaltrail.engine.analysis.comparing.case_listing import read_page

        return read_page(self._project.log, comparison.cases, offset, limit, only)

    def rank(self, run: RunRef | RunView) -> Ranking | None:
        """A complete run's targets, best first, each tested against the leader. None unless it has several."""
        from evaltrail.engine.analysis.comparing.ranking import rank_run

        return rank_run(self._project.log, run if isinstance(run, RunView) else self.get(run))

    def explain(self, first: SideRef, second: SideRef) -> builtins.list[Explanation]:
        """Why the pass rate moved, for the sides that `compare` pairs. No model and no user's code is called."""
        from evaltrail.engine.analysis.explaining.explainer import explain

        return explain(self._project, first, second)

    def find_compared(
        self, comparison: Comparison, text: str = "", among: Collection[str] | None = None
    ) -> builtins.list[int]:
        """The places of the cases whose name holds `text`, or whose change it names. `among` are case names."""
        from evaltrail.engine.analysis.comparing.case_listing import find_places

        return find_places(self._project.log, comparison.cases, text, among)

    def compared_at(self, comparison: Comparison, places: Sequence[int]) -> tuple[ComparedCase, ...]:
        from evaltrail.engine.analysis.comparing.case_listing import read_at

        return read_at(self._project.log, comparison.cases, places)

    def export_comparison(
        self, first: SideRef, second: SideRef, file: str | PathLike[str], *, replace: bool = True
    ) -> ComparisonExport:
        """Write what `compare` and `explain` find to a Markdown or HTML file, as `export` writes a run."""
        from evaltrail.engine.export.reports.comparison_file import export_comparison

        return export_comparison(self._project, first, second, os.fspath(file), replace=replace)

    def export(
        self, run: RunRef, file: str | PathLike[str], *, replace: bool = True, baseline: RunRef | None = None
    ) -> Export:
        """Write a run to a file, in the format of its ending. If that fails, an existing file stays as it was.

        Without `replace`, an existing file raises `FileExistsError`. Markdown and HTML compare the run with
        `baseline`, or else with its own.
        """
        return export_run(self._project, run, os.fspath(file), replace=replace, baseline=baseline)

    def import_bundle(self, file: str | PathLike[str], *, message: str | None = None) -> Import:
        """Verify a `.evaltrail` file and add its run, unless that is here already. No suite changes."""
        from evaltrail.engine.export.bundles.importing import import_run

        return import_run(self._project, os.fspath(file), message)

    def add_to_output(self, run: RunRef, *, message: str | None = None) -> bool:
        """Add a complete run's trials to the output that its suite has now. False if they are there already.

        A run does this itself as it ends, and `RunView.output` says how that went.
        """
        from evaltrail.engine.export.outputs.adding import retry_output

        return retry_output(self._project, run, message)

    def stop(self, run: RunRef, *, wait: bool = True, message: str | None = None) -> Edit:
        """Calls in flight get a few seconds to finish. A run that isn't going is left as it is."""
        id = find_run(self._project.log, run).started.stream
        with editing(self._project, operation_kinds.RUN_STOP, message) as editor:
            record = find_run(editor.log, id)
            if not record.ended and not record.stop_requested and is_running(self._project, id):
                editor.append([RunStopRequested(id)])
        deadline = time.monotonic() + _STOP_PATIENCE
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
        """Erase the traces of the runs that meet every condition given. `keep` leaves each suite's newest alone.

        With `outputs`, their outputs, errors and notes go too. Check the result's `unfinished`.
        """
        return prune(
            self._project, RunSelection(runs, suite, keep, before), outputs=outputs, message=message, dry_run=dry_run
        )

    def delete(self, run: RunRef, *, message: str | None = None) -> Edit:
        """Stop it and hide it. Its events stay in the log."""
        id = find_run(self._project.log, run).started.stream
        with editing(self._project, operation_kinds.RUN_DELETE, message) as editor:
            editor.append([RunDeleted(find_run(editor.log, id).started.stream)])
        return editor.result
