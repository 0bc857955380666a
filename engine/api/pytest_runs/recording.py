"""Records the finished tests of one suite as a run, after applying the tests to the suite."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import NamedTuple

from evaltrail.domain.errors import Refused
from evaltrail.domain.events.runs import Ending, RunStarted, TrialExecuted, TrialJudged
from evaltrail.domain.scoring.evaluation import Evaluation
from evaltrail.domain.scoring.scorer import Scorer
from evaltrail.domain.suite.model import Evaluator, Target
from evaltrail.domain.text.jsontext import digest
from evaltrail.engine.api.pytest_runs.model import CollectedSuite, FinishedTest
from evaltrail.engine.api.pytest_runs.planning import SuitePlanner, pytest_target
from evaltrail.engine.api.pytest_runs.scoring import FinishedCall
from evaltrail.engine.api.pytest_runs.spool import ResultSpool
from evaltrail.engine.calls.run_loop import RunLoop, open_run_loop
from evaltrail.engine.calls.scorers import OpenScorer, ScoreResult, plugin_fingerprint
from evaltrail.engine.calls.services import Services
from evaltrail.engine.calls.targets.base import Reply
from evaltrail.engine.editing.editor import Editor
from evaltrail.engine.project.ids import new_id
from evaltrail.engine.project.project import Project
from evaltrail.engine.results.run_view import RunView
from evaltrail.engine.runner.baseline.choosing import resolve_baseline, with_baseline
from evaltrail.engine.runner.launch.checks import with_checks
from evaltrail.engine.runner.launch.run_started import GitState, apply_plan, record_start
from evaltrail.engine.runner.launch.start import choose_targets, planned_run, planned_trials
from evaltrail.engine.runner.launch.supervisor import Supervisor
from evaltrail.engine.runner.options import RunOptions
from evaltrail.engine.runner.pipeline.checks import CheckScorers
from evaltrail.engine.runner.pipeline.opening import open_scoring_pipelines
from evaltrail.engine.runner.pipeline.target_pipeline import TargetPipeline, Trial
from evaltrail.engine.suitefile.planning import retry_if_stale
from evaltrail.eventstore import operation_kinds
from evaltrail.eventstore.queries import cases

_SKIPPED = Evaluation(skipped=True)


class RecordedRun(NamedTuple):
    run: RunView
    warnings: Sequence[str]
    cases: set[str]
    """The names of the run's cases. A test whose case was redacted is not among them."""


@dataclass(slots=True)
class _ScoredTrial(Trial):
    unlogged: Mapping[str, TrialJudged] = field(default_factory=dict)
    """The results of the judges that the test asked, by check id."""


class _ScoredChecks(CheckScorers):
    """Opens no client, since the tests have scored their checks, maybe with keys that only their fixtures had."""

    async def _open_scorer(self, check: Evaluator) -> OpenScorer:
        return OpenScorer(Scorer(check, self._target), plugin_fingerprint(check.kind), self._services)


class _ScoredPipeline(TargetPipeline):
    """Logs the results that the tests have. Only the suite's own evaluators, if it has any, are still to be run."""

    def __init__(self, target: Target, scorers: Sequence[OpenScorer], services: Services) -> None:
        super().__init__(target, FinishedCall(Reply(None, 0.0)), scorers, services)
        self.checks = _ScoredChecks(target.id, services)

    async def judge(
        self, judge: OpenScorer, trial: Trial, executed: TrialExecuted
    ) -> tuple[ScoreResult, TrialJudged | None]:
        assert isinstance(trial, _ScoredTrial) and trial.kept
        if (id := judge.scorer.evaluator.id) not in trial.kept:
            return await super().judge(judge, trial, executed)
        event = trial.unlogged.get(id)
        return ScoreResult(trial.kept[id], asked=event is not None), event


class SuiteRecorder:
    def __init__(self, project: Project, collected: CollectedSuite, git: GitState, *, accept_changes: bool) -> None:
        self._project, self._collected, self._git = project, collected, git
        self._accept_changes = accept_changes and collected.baseline is not None

    def rehearse(self) -> None:
        """Raise Refused if the run could not be recorded, as with a bad baseline. Nothing is written."""

        def attempt() -> None:
            with ExitStack() as held, ResultSpool() as nothing:
                self._begin(held, nothing, dry_run=True)

        retry_if_stale(attempt)

    def record(self, spool: ResultSpool, ending: tuple[Ending, str] | None) -> RecordedRun:
        """Record the run. If there is an `ending`, the run ends that way, and so has no verdict."""

        def attempt() -> RecordedRun:
            with ExitStack() as held:
                started, run_loop, pipeline, warnings = self._begin(held, spool, dry_run=False)
                names: set[str] = set()
                supervisor = Supervisor(self._project, started.stream, run_loop, on_progress=None)
                run = supervisor.run([pipeline], self._trials(started, pipeline, spool, names), ending=ending)
                return RecordedRun(run, warnings, names)

        return retry_if_stale(attempt)

    def _begin(
        self, held: ExitStack, spool: ResultSpool, *, dry_run: bool
    ) -> tuple[RunStarted, RunLoop, TargetPipeline, Sequence[str]]:
        project, collected, actor = self._project, self._collected, self._project.actor
        planner, options = SuitePlanner(project, collected), RunOptions.parse({})
        reached, ended_early = {}, set()
        for test in spool.of_suite(collected.name):
            reached[test.case] = [check.written for check in test.checks]
            ended_early |= set() if test.reached_end else {test.case}
        baseline = None if dry_run else resolve_baseline(project, collected.baseline)
        with planner.plan(reached, ended_early) as plan:
            chosen = choose_targets(project, plan.suite, options.changed(targets=[pytest_target(plan.suite).name]))
            run_loop = held.enter_context(
                open_run_loop(project, chosen.suite, timeout=options.timeout, concurrency=options.concurrency)
            )
            [opened] = run_loop.submit(open_scoring_pipelines(chosen.targets, run_loop.services)).result()
            pipeline = _ScoredPipeline(opened.target, opened.scorers, run_loop.services)
            with project.writing(dry_run=dry_run) as log:
                if dry_run:
                    baseline = resolve_baseline(project, collected.baseline, Editor(log, "run import", actor, None))
                editor = Editor(log, operation_kinds.APPLY, actor, None)
                planner.take_back_edits(editor)
                suite, edit = apply_plan(project, plan, editor)
                selected = collected.chosen
                stored = cases.by_names(log, suite.id, selected)
                if not (names := [name for name in selected if name in stored]):
                    raise Refused(f"The cases of all the chosen tests of {suite.name!r} were redacted.")
                options = options.changed(cases=names if len(names) < cases.count(log, suite.id) else [])
                started, _ = planned_run(project, suite, chosen, [pipeline], options, self._git)
                started = with_checks(log, started, run_loop, [pipeline])
                started = with_baseline(log, started, baseline, accept_changes=self._accept_changes)
                if not dry_run:
                    record_start(project, started, Editor(log, "run start", actor, None), held)
        return started, run_loop, pipeline, edit.warnings

    def _trials(
        self, run: RunStarted, pipeline: TargetPipeline, spool: ResultSpool, names: set[str]
    ) -> Iterator[Trial]:
        suite, skipped = self._collected.name, set(self._collected.skipped)
        for trial in planned_trials(self._project, run, [pipeline]):
            if test := spool.get(suite, trial.case.name):
                names.add(test.case)
                yield self._scored(trial, test)
            elif trial.case.name in skipped:
                yield self._scored(trial, FinishedTest.in_skipped_file(suite, trial.case.name))

    def _scored(self, trial: Trial, test: FinishedTest) -> Trial:
        case, pipeline = trial.case, trial.pipeline
        ids = {"stream": trial.stream, "run": trial.run, "case": case.id, "execution": new_id()}
        executed = test.executed.replace(
            **ids,
            place=trial.place,
            target=pipeline.target.id,
            must_pass=case.must_pass or None,
            fingerprint=self._collected.fingerprint,
            recipe=digest(self._collected.fingerprint),
            inputs_digest=pipeline.inputs_digest(case),
        )
        *made, assertions = (check["id"] for check in case.checks)
        checks = dict(zip(made, test.checks, strict=False))
        # A skipped test has no output for the suite's own evaluators either.
        skipped = [each.scorer.evaluator.id for each in pipeline.scorers] if test.assertions.skipped else made
        kept = dict.fromkeys(skipped, _SKIPPED) | {id: check.evaluation for id, check in checks.items()}
        unlogged = {id: check.judged.replace(**ids, evaluator=id) for id, check in checks.items() if check.judged}
        return _ScoredTrial(
            *(trial.run, trial.stream, trial.place, case, pipeline, trial.iteration),
            executed=executed,
            kept=kept | {assertions: test.assertions},
            unlogged=unlogged,
        )
