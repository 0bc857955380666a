"""Scores a test's checks and masks its results, in the process that runs the test."""

import os
from contextlib import ExitStack
from dataclasses import replace

from evaltrail.domain.commands.validation import check_checks
from evaltrail.domain.errors import Refused
from evaltrail.domain.events.runs import TrialExecuted
from evaltrail.domain.scoring.checks import check_evaluators
from evaltrail.domain.scoring.requests import CallFailed
from evaltrail.domain.suite.model import Case, Suite
from evaltrail.domain.suite.paths import Path, Scope
from evaltrail.domain.suite.trace_fields import COMPUTED
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.secrets import Secrets
from evaltrail.domain.values.column_types import as_entered
from evaltrail.domain.values.typed import Value, decode
from evaltrail.engine.api.pytest_runs.model import CollectedCase, ScoredCheck
from evaltrail.engine.api.pytest_runs.planning import pytest_target
from evaltrail.engine.api.pytest_runs.spans import require_sdk
from evaltrail.engine.calls.run_loop import RunLoop, open_run_loop
from evaltrail.engine.calls.scorers import open_scorer
from evaltrail.engine.calls.spans.traces import Traced, read_reported_spans
from evaltrail.engine.calls.targets.base import Caller, Reply
from evaltrail.engine.calls.workers.runtime.spans import ignore_this_thread
from evaltrail.engine.editing.binding import Binder, with_old_names
from evaltrail.engine.editing.checks import bind_checks
from evaltrail.engine.project.project import Project
from evaltrail.engine.runner.options import RunOptions
from evaltrail.engine.runner.pipeline.target_pipeline import TargetPipeline, Trial


class FinishedCall(Caller):
    """Stands in for the target, which the test has called already. A test may give it any of its case's values."""

    def __init__(self, result: Reply | CallFailed) -> None:
        self.reads = {"parameters": Path("case")}
        self._result = result

    async def call(self, inputs: dict[str, Value], scope: Scope) -> Reply:
        if isinstance(self._result, CallFailed):
            raise self._result
        return self._result


class _TestPipeline(TargetPipeline):
    async def call(self, trial: Trial) -> TrialExecuted:
        # A test that has no output, or whose fixture sets it, has no latency, and 0 would pass for a fast call.
        executed = await super().call(trial)
        return executed.replace(latency=executed.latency or None)


class SuiteScoring:
    """The judges' clients and the secrets of one suite, which its tests share."""

    def __init__(self, project: Project, suite: Suite) -> None:
        self._project, self._suite, self._target = project, suite, pytest_target(suite)
        self.root = project.root
        self.records_spans = bool(self._target.options.get("spans"))
        if self.records_spans:
            require_sdk()
        self._held = ExitStack()
        self._process: int | None = None
        self._environ: dict[str, str] | None = None
        self._run_loop: RunLoop

    def close(self) -> None:
        if self._process == os.getpid():
            self._close_services()
            self._held.close()

    def follow_environment(self) -> None:
        """Use the environment variables as they are now, since a fixture may have set a key or a judge's address.

        Call this before a test's set-up too. A plug-in may forbid sockets from then on, and an event loop needs some.
        """
        environ = {name: value for name, value in os.environ.items() if name != "PYTEST_CURRENT_TEST"}
        if self._process != os.getpid():  # A forked process doesn't have its parent's threads.
            timeout, self._process = RunOptions.parse({}).timeout, os.getpid()
            opened = open_run_loop(self._project, self._suite, timeout=timeout, concurrency=10, can_abort=False)
            self._run_loop = self._held.enter_context(opened)
            # The judges use a client that the application may have instrumented.
            self._run_loop.loop.call_soon_threadsafe(ignore_this_thread)
        elif environ != self._environ:
            services = replace(self._run_loop.services, environ=self._project.environ())
            self._close_services()
            self._run_loop = replace(self._run_loop, services=services)
        self._environ = environ

    def _close_services(self) -> None:
        self._run_loop.submit(self._run_loop.services.__aexit__()).result()

    @property
    def secrets(self) -> Secrets:
        return self._run_loop.services.secrets

    def read_spans(self, reported: dict[str, Json]) -> Traced:
        return read_reported_spans(reported, self._run_loop.services)

    def execution(self, case: CollectedCase, result: Reply | CallFailed) -> TrialExecuted:
        """Return the event for a test's output or error, with its secrets masked."""
        trial = self._trial(case, result)
        return self._run_loop.submit(trial.pipeline.execute(trial)).result()

    def score(self, case: CollectedCase, written: dict[str, Json], reply: Reply, *, has_output: bool) -> ScoredCheck:
        """Score an output with one check. Raises Refused if the check can't work."""
        trial, submit = self._trial(case, reply), self._run_loop.submit
        checks = bind_checks(Binder.of(self.root, self._suite), [written])
        check_checks(self._suite, replace(trial.case, checks=checks))
        [evaluator] = check_evaluators(self._suite, checks)
        opened = submit(open_scorer(evaluator, self._target.id, self._run_loop.services)).result()
        paths = opened.scorer.reads.values()
        if not has_output and any(path.root != "case" and path.steps[:1] != (COMPUTED,) for path in paths):
            raise Refused("There is no output to check yet.", "Set `trial.output` first, or give the check `actual=`.")
        executed = submit(trial.pipeline.execute(trial)).result()
        result, judged = submit(trial.pipeline.judge(opened, trial, executed)).result()
        return ScoredCheck(written=written, evaluation=replace(result.evaluation, inputs={}), judged=judged)

    def _trial(self, case: CollectedCase, result: Reply | CallFailed) -> Trial:
        values = {
            column.id: as_entered(decode(case.values[column.name]), column.type)
            for column in with_old_names(self._suite.columns)
            if case.values.get(column.name) is not None
        }
        pipeline = _TestPipeline(self._target, FinishedCall(result), [], self._run_loop.services)
        return Trial("", "", 0, Case("", self._suite.id, case.name, values), pipeline, 1)
