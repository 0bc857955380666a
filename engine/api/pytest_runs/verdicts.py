"""Records a pytest session's runs when it ends, and says what each means for pytest's exit code."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from evaltrail.domain.errors import EvaltrailError, Refused
from evaltrail.domain.events.runs import Ending
from evaltrail.domain.suite.model import Gate
from evaltrail.domain.text.wording import counted, listed
from evaltrail.engine.analysis.baseline_slices import search_against_baseline
from evaltrail.engine.analysis.comparing.slice_wording import worse_than_baseline
from evaltrail.engine.api.pytest_runs import model
from evaltrail.engine.api.pytest_runs.recording import RecordedRun, SuiteRecorder
from evaltrail.engine.api.pytest_runs.running import find_project
from evaltrail.engine.api.pytest_runs.spool import ResultSpool
from evaltrail.engine.project.run_refs import find_run
from evaltrail.engine.results.run_view import Interrupted, RunView, view_run
from evaltrail.engine.runner.launch.run_started import GitState
from evaltrail.eventstore.queries import suites

_UNTESTED = "It has a baseline but none of its tests was run, which --evaltrail-accept-changes allows."


@dataclass(frozen=True)
class SuiteVerdict:
    suite: str
    run: RunView | None
    """The suite's run, or None if none was recorded."""
    fails: bool
    """True if the session must fail, whatever pytest made of each test."""
    excused: Collection[tuple[str, str | None]] = ()
    """The tests whose failures don't fail the session, since the gate holds: (suite, case), or (suite file, None)."""
    warnings: Sequence[str] = ()
    notes: list[str] = field(default_factory=list)
    problem: str | None = None
    """Why the run was not recorded, or not as was asked."""
    lacks_baseline: bool = False
    """True if baselines were given, but none for this suite."""


class PytestRecorder:
    """Takes the finished tests of all processes. Under xdist, it is in the controller."""

    def __init__(self, rootdir: Path, invoked_in: Path) -> None:
        self._project, self._spool = find_project(rootdir, invoked_in), ResultSpool()
        self.root = self._project.root

    def add(self, data: bytes) -> tuple[str, str]:
        """Keep an encoded `FinishedTest`, and return the names of its suite and its case."""
        test = self._spool.add(data)
        return test.suite, test.case

    def finish(self, data: bytes, *, accept_changes: bool, ending: tuple[Ending, str] | None) -> list[SuiteVerdict]:
        """Record a run of each suite in an encoded `Collection`, unless none of its tests finished.

        `ending` says why the session may lack tests that nobody knows of, as after an error in collecting them.
        """
        collection = model.Collection.decode(data)
        git = GitState(collection.commit, collection.uncommitted)
        try:
            with self._spool:
                recorded = [self._record(suite, git, accept_changes, ending) for suite in collection.suites]
            verdicts = [*map(self._of_file, collection.file_runs), *recorded]
            if collection.has_baselines:
                verdicts = [replace(each, lacks_baseline=not (each.run and each.run.baseline)) for each in verdicts]
            return [
                *verdicts,
                *(SuiteVerdict(name, None, fails=False, problem=_UNTESTED) for name in collection.untested),
            ]
        finally:
            self._project.close()

    def _of_file(self, file: model.FileRun) -> SuiteVerdict:
        run = view_run(self._project, find_run(self._project.log, file.run, deleted=True))
        fails = _is_unfinished(run) or run.passed is False
        excused = () if fails else [(file.file, None)]
        return SuiteVerdict(run.suite, run, fails, excused, file.warnings, list(self._worse_slices(run)))

    def _worse_slices(self, run: RunView) -> Iterator[str]:
        for target, search in search_against_baseline(self._project, run).items():
            whose = f"{target}: " if len(run.targets) > 1 else ""
            yield from (whose + sentence for sentence in worse_than_baseline(search))

    def _record(
        self, suite: model.CollectedSuite, git: GitState, accept_changes: bool, ending: tuple[Ending, str] | None
    ) -> SuiteVerdict:
        planned, finished = sum(case.selected for case in suite.cases), self._spool.count(suite.name)
        if not finished:
            return SuiteVerdict(suite.name, None, fails=True, problem="None of its tests finished, so it has no run.")
        if finished < planned:
            ending = "stopped", f"pytest ended without finishing {planned - finished:,} of {counted(planned, 'test')}."
        recorder, problem = SuiteRecorder(self._project, suite, git, accept_changes=accept_changes), None
        try:
            try:
                recorded = recorder.record(self._spool, ending)
            except Refused as error:
                if suite.baseline is None:
                    raise
                # The baseline may have been deleted while the tests ran, and their results are worth keeping.
                problem, suite.baseline = f"The run was recorded without its baseline. {error}", None
                recorded = recorder.record(self._spool, ending)
        except Interrupted as interruption:
            return SuiteVerdict(suite.name, interruption.run, fails=True)
        except EvaltrailError as error:
            return SuiteVerdict(suite.name, None, fails=True, problem=f"Its run could not be recorded. {error}")
        verdict = self._verdict(suite, recorded)
        return replace(verdict, fails=True, excused=(), problem=problem) if problem else verdict

    def _verdict(self, suite: model.CollectedSuite, recorded: RecordedRun) -> SuiteVerdict:
        run, expected, repeated = recorded.run, 0, 0
        for test in self._spool.of_suite(suite.name):
            expected, repeated = expected + test.expected_to_fail, repeated + (test.attempt > 1)
        stored = suites.of_run(self._project.log, find_run(self._project.log, run.id, deleted=True).started)
        default_gate = stored.gate == Gate()
        # Without a gate of the user's choosing, a test that is expected to fail means to pytest what it always does.
        as_expected = default_gate and not suite.gated and run.targets[0].failed + run.targets[0].errors <= expected
        fails = _is_unfinished(run) or (run.passed is False and not as_expected)
        excused = {(suite.name, case) for case in recorded.cases} if suite.gated and run.passed and not fails else ()

        def notes() -> Iterator[str]:
            yield from self._worse_slices(run)
            if suite.partial:
                yield "This is a partial run, so no case was removed from the suite."
            if suite.skipped:
                files = listed(sorted({name.partition("::")[0] for name in suite.skipped}))
                yield f"pytest skipped {files}, so the run counts {counted(len(suite.skipped), 'case')} as skipped."
            if repeated:
                yield f"pytest repeated {counted(repeated, 'test')}. Only the last attempt counts."
            if expected:
                also = "" if fails or suite.gated else ", though not for pytest's exit code"
                yield f"The run counts {counted(expected, 'expected failure')} (xfail) as not passed{also}."
            if default_gate and suite.baseline and run.targets[0].failed + run.targets[0].errors:
                yield "The default gate allows no failure. With min_pass_rate=0, the baseline alone decides."

        return SuiteVerdict(suite.name, run, fails, excused, [*suite.warnings, *recorded.warnings], list(notes()))


def _is_unfinished(run: RunView) -> bool:
    return run.status != "completed" or bool(run.output and run.output.error)
