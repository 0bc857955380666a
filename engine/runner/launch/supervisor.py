"""Sees a run through: has its results committed, reports its progress, and ends it when told to."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress

from evaltrail.domain.errors import EvaltrailError, Unfinished
from evaltrail.domain.events.runs import Ending, RunEnded
from evaltrail.domain.scoring.requests import AbortRun
from evaltrail.engine.calls.run_loop import RunLoop
from evaltrail.engine.export.outputs.adding import add_to_output
from evaltrail.engine.project.ids import now
from evaltrail.engine.project.project import Project
from evaltrail.engine.project.run_refs import find_run
from evaltrail.engine.results.run_view import Interrupted, RunView, view_run
from evaltrail.engine.runner.baseline.scoring import BaselineScoring
from evaltrail.engine.runner.baseline.verdicts import completion
from evaltrail.engine.runner.cost.budget import Budget
from evaltrail.engine.runner.pipeline.committing import COMMIT_SECONDS, Committer
from evaltrail.engine.runner.pipeline.outbox import Outbox
from evaltrail.engine.runner.pipeline.scheduler import Staging, TrialScheduler
from evaltrail.engine.runner.pipeline.trial import Trial
from evaltrail.eventstore.queries import runs, suites

_LOOK_SECONDS = 0.2
GRACE_SECONDS = 5
"""How long calls in flight get once a run is told to end. They have been paid for."""


class Supervisor:
    def __init__(
        self, project: Project, run: str, on_progress: Callable[[RunView], None] | None, operation: int | None = None
    ) -> None:
        """Results are of the `operation`, which by default is the one that started the run."""
        self._project = project
        self._record = find_run(project.log, run)
        self._run = run
        self._committer = Committer(project, run, operation or self._record.operation, lambda: self._signals > 1)
        self._on_progress = on_progress
        self._signals = 0
        self._ending: tuple[Ending, str] | None = None

    def carry_out(
        self,
        run_loop: RunLoop,
        trials: Iterator[Trial],
        staging: Callable[[Iterator[Trial], Outbox, int], Staging] = TrialScheduler,
    ) -> RunView:
        """`staging` makes what does the work. After a `AbortRun` from it the run is `stopped`, for the reason given."""
        outbox = Outbox(run_loop.loop, run_loop.services.concurrency)
        self._stages = staging(trials, outbox, run_loop.services.concurrency)
        budget = self._budget(run_loop, outbox)
        with self._catching_signals(), self._naming_the_way_on():
            self._see_through(run_loop, outbox)
            view, started = self._view(), self._record.started
            unfinished = view.scored < view.trials or bool(self._record.retrying)
            cut_short = bool(self._ending or (budget and budget.reason))
            if started.baseline and not (cut_short and unfinished):
                self._stages = scoring = BaselineScoring(self._project, started, run_loop.services, outbox)
                if cut_short:
                    scoring.stopping.set()
                self._see_through(run_loop, outbox)
                unfinished = not scoring.finished
            if budget and budget.reason:
                self._ending = self._ending or ("stopped", budget.reason)
            if self._ending and unfinished:
                self._committer.commit([RunEnded(self._run, self._ending[0], now(), self._ending[1])])
            else:
                self._committer.commit([completion(self._project, started)])
                self._add_to_output()
        if self._signals:
            raise Interrupted(self._view())
        return self._view()

    def _see_through(self, run_loop: RunLoop, outbox: Outbox) -> None:
        """Run the present stages until they end or are given up, and commit all that they produced."""
        stages = self._stages
        work = run_loop.submit(stages.run())
        work.add_done_callback(lambda _: outbox.due.set())
        try:
            self._follow(work, stages, outbox)
        except BaseException as error:
            stages.stopping.set()
            work.cancel()
            cause = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error
            with suppress(EvaltrailError):  # a disk that is full takes nothing more
                self._committer.finish(outbox)
            with suppress(EvaltrailError):
                self._committer.commit([RunEnded(self._run, "failed", now(), str(cause) or repr(cause))])
            if isinstance(cause, EvaltrailError):
                raise Unfinished(cause.message, cause.hint) from None
            raise
        work.cancel()
        self._committer.finish(outbox)

    def _budget(self, run_loop: RunLoop, outbox: Outbox) -> Budget | None:
        if (view := self._view()).max_cost is None:
            return None
        budget = Budget(
            view.max_cost, run_loop.services.suite, view.run, view.targets, lambda: self._stages.stopping.set()
        )
        outbox.watcher = budget.count
        return budget

    def _add_to_output(self) -> None:
        started = self._record.started
        if (suite := suites.of_run(self._project.log, started)).output:
            self._committer.commit([add_to_output(self._project, self._run, suite)[0]])

    def _follow(self, work: Future[None], stages: Staging, outbox: Outbox) -> None:
        self._look()  # even a run that is over by now reports its progress once
        next_look, give_up = time.monotonic() + _LOOK_SECONDS, math.inf
        while not work.done() and time.monotonic() < give_up and self._signals < 2:
            if time.monotonic() >= next_look:
                self._look()
                next_look = time.monotonic() + _LOOK_SECONDS
            if self._ending and give_up == math.inf:
                stages.stopping.set()
                give_up = time.monotonic() + GRACE_SECONDS
            outbox.due.wait(COMMIT_SECONDS)
            self._committer.keep_up(outbox)
        if work.done():
            try:
                work.result()
            except AbortRun as halt:
                self._ending = self._ending or ("stopped", " ".join(filter(None, [halt.message, halt.hint])))

    def _look(self) -> None:
        self._record = runs.by_id(self._project.log, self._run) or self._record
        if self._record.stop_requested or self._record.deleted:
            self._ending = self._ending or (
                "stopped",
                f"It was {'deleted' if self._record.deleted else 'told to stop'}.",
            )
        if self._on_progress:
            self._on_progress(self._view())

    def _view(self) -> RunView:
        return view_run(self._project, self._record)

    @contextmanager
    def _naming_the_way_on(self) -> Iterator[None]:
        try:
            yield
        except Unfinished as error:
            if not self._project.file.exists():
                raise
            way_on = f"`evaltrail run resume {self._record.started.number}` goes on from what is kept."
            raise Unfinished(error.message, f"{error.hint or ''} {way_on}".lstrip()) from None

    @contextmanager
    def _catching_signals(self) -> Iterator[None]:
        """An exception could land inside a commit, so a signal only leaves a mark. A second one skips the grace."""

        def mark(number: int, _frame: object) -> None:
            self._signals += 1
            cause = "Ctrl+C" if number == signal.SIGINT else signal.Signals(number).name
            self._ending = self._ending or ("interrupted", f"It was interrupted by {cause}.")

        caught = (
            (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
            if threading.current_thread() is threading.main_thread()
            else ()
        )
        # Under nohup, SIGHUP is ignored, and must stay so.
        caught_now = [
            number for number in caught if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN
        ]
        before = {number: signal.signal(number, mark) for number in caught_now}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
