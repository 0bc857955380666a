"""All that evaltrail does in a process that runs tests: pytest's own, or one of xdist's workers."""

import os
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from evaltrail.domain.errors import Refused, within
from evaltrail.domain.scoring.evaluation import Outcome, worst
from evaltrail.domain.text.control_characters import visible
from evaltrail.domain.values.typed import quoted
from evaltrail.engine.api.pytest_runs import model
from evaltrail.engine.api.pytest_runs.baselines import assign_baselines, refuse_unmatched
from evaltrail.engine.api.pytest_runs.collecting import MarkedTest, Placement, collect_suites, skipped_suites
from evaltrail.engine.api.pytest_runs.planning import SuitePlanner
from evaltrail.engine.api.pytest_runs.recording import SuiteRecorder
from evaltrail.engine.api.pytest_runs.scoring import SuiteScoring
from evaltrail.engine.api.pytest_runs.trial import RunningTest
from evaltrail.engine.editing.editor import Edit, editing
from evaltrail.engine.project.project import FOLDER, Project
from evaltrail.engine.project.run_refs import find_run
from evaltrail.engine.results.run_view import Interrupted
from evaltrail.engine.results.trials import TrialFilter, TrialReader
from evaltrail.engine.runner.launch.run_started import GitState
from evaltrail.engine.runner.launch.start import start_run
from evaltrail.engine.runner.options import RunOptions
from evaltrail.engine.suitefile.planning import plan_file, retry_if_stale
from evaltrail.eventstore import operation_kinds
from evaltrail.eventstore.queries import cases


def find_project(rootdir: Path, invoked_in: Path) -> Project:
    """Return the project that the `evaltrail` command finds where pytest was started, or else that of `rootdir`."""
    nearest = Project(invoked_in if invoked_in.resolve().is_relative_to(rootdir.resolve()) else rootdir).root
    return Project(nearest if (nearest / FOLDER).is_dir() else rootdir, search=False)


class SuiteFile(NamedTuple):
    path: Path
    suite: str
    cases: list[str]


class PytestRunner:
    def __init__(self, rootdir: Path, invoked_in: Path) -> None:
        self._project, self._invoked_in = find_project(rootdir, invoked_in), invoked_in
        self._rootdir = rootdir
        self._placements: dict[MarkedTest, Placement] = {}
        self._suites: list[model.CollectedSuite] = []
        self._skipped_suites: list[str] = []
        self._scorings: dict[str, SuiteScoring] = {}
        self._attempts: Counter[MarkedTest] = Counter()

    def close(self) -> None:
        for scoring in self._scorings.values():
            scoring.close()
        self._project.close()

    def read_suite_file(self, path: Path) -> SuiteFile:
        """List the cases that a suite would have after its file was applied. Nothing is written."""

        def attempt() -> SuiteFile:
            with (
                plan_file(self._project, path) as plan,
                editing(self._project, operation_kinds.APPLY, None, dry_run=True) as editor,
            ):
                suite = plan.apply(editor)
                if not (names := [case.name for case in cases.every(editor.log, suite.id)]):
                    raise Refused(f"The suite {suite.name!r} has no cases.", "Add one, or a source.")
                return SuiteFile(path, suite.name, names)

        return retry_if_stale(attempt)

    def collect(
        self, tests: Sequence[MarkedTest], whole_files: Collection[Path] | None, skipped: Collection[Path]
    ) -> None:
        """Make cases of the marked tests, and prepare to score them. Raises Refused for a bad marker."""
        self._placements = collect_suites(self._project, self._rootdir, tests, whole_files, skipped)
        # With an option such as `-k`, a whole suite may be meant to be left out.
        self._skipped_suites = [] if whole_files is None else skipped_suites(self._project, skipped)
        self._suites = list({suite.name: suite for suite, _ in self._placements.values()}.values())
        for suite in self._suites:
            with within(f"The tests of {suite.name!r}"):
                self._scorings[suite.name] = SuiteScoring(self._project, SuitePlanner(self._project, suite).suite)

    def prepare_runs(
        self,
        files: Sequence[tuple[SuiteFile, list[str]]],
        baselines: Sequence[str],
        *,
        accept_changes: bool,
        publish: Callable[[bytes], object],
    ) -> None:
        """Check that the tests can be recorded, and run the chosen cases of each suite file. Only one process does so.

        `publish` gets the encoded `Collection`, even if a suite file's run is interrupted.
        """
        project, names = self._project, [*(suite.name for suite in self._suites), *(file.suite for file, _ in files)]
        for name in (name for name, count in Counter(names).items() if count > 1):
            raise Refused(
                f"The suite {name!r} is named by a suite file, and by a marker or another file.", "Rename one."
            )
        assigned = assign_baselines(project, baselines, names, self._skipped_suites, self._invoked_in)
        if not accept_changes:
            refuse_unmatched(assigned, names)
        git = GitState.read(project)
        for suite in self._suites:
            suite.baseline = assigned.get(suite.name)
            with within(f"The tests of {suite.name!r}"):
                SuiteRecorder(project, suite, git, accept_changes=accept_changes).rehearse()
        collection = model.Collection(
            suites=self._suites,
            file_runs=[],
            has_baselines=bool(baselines),
            untested=[name for name in assigned if name not in names],
            commit=git.commit,
            uncommitted=git.uncommitted,
        )
        try:
            for file, chosen in files:
                baseline = assigned.get(file.suite)
                options = {"baseline": baseline, "accept_changes": accept_changes and baseline is not None}
                partial = {"cases": chosen} if len(chosen) < len(file.cases) else {}
                self._run_file(file.path, RunOptions.parse(options | partial), collection.file_runs)
        finally:
            publish(collection.encode())

    def _run_file(self, path: Path, options: RunOptions, done: list[model.FileRun]) -> None:
        edits: list[Edit] = []
        file, interrupted = os.path.relpath(path.parent.resolve() / path.name, self._project.root), False
        try:
            run = start_run(self._project, file, options, message=None, on_edit=edits.append)
        except Interrupted as interruption:
            run, interrupted = interruption.run, True
        warnings = [warning for edit in edits for warning in edit.warnings]
        done.append(model.FileRun(file=str(path), run=run.id, warnings=warnings))
        if interrupted:
            raise KeyboardInterrupt

    def begin(self, test: MarkedTest) -> RunningTest:
        self._attempts[test] += 1
        placement = self._placements[test]
        return RunningTest(self._scorings[placement.suite.name], placement, self._attempts[test])

    def run_of(self, file: Path, collection: bytes) -> str | None:
        """Return the id of a suite file's run, from an encoded `Collection`."""
        return next(
            (each.run for each in model.Collection.decode(collection).file_runs if each.file == str(file)), None
        )

    def case_outcome(self, run: str, case: str) -> tuple[Outcome, str]:
        """Return the worst outcome of a case's trials in the run of a suite file, and what went wrong in them."""
        trials = list(TrialReader(self._project).list(run, TrialFilter(case=case)))
        lines = []
        for trial in (each for each in trials if each.outcome in ("failed", "error")):
            lines.append(f"{trial.target}: {trial.reason}")
            lines += [] if trial.error else [f"  output: {quoted(trial.output, 400)}"]
        if len(trials) < len(find_run(self._project.log, run).started.targets) or not all(
            each.outcome for each in trials
        ):
            return "error", "The run ended before this case was done."
        return worst(trial.outcome or "error" for trial in trials), "\n".join(map(visible, lines))
