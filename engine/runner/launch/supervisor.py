"""Supervises a run from the thread that started it: commits results, reports progress, and records how it ended."""

from collections.abc import Callable, Coroutine, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from evaltrail.domain.errors import EvaltrailError, Unfinished
from evaltrail.domain.events.runs import Ending, RunEnded
from evaltrail.engine.analysis.comparing.cross_scoring import CrossScoring
from evaltrail.engine.calls.run_loop import RunLoop
from evaltrail.engine.export.outputs.adding import add_to_output
from evaltrail.engine.project.fault_log import describe_fault, log_fault
from evaltrail.engine.project.ids import now
from evaltrail.engine.project.project import Project
from evaltrail.engine.project.run_locks import keep_unlogged_failure, write_notice
from evaltrail.engine.project.run_refs import find_run
from evaltrail.engine.results.run_view import Interrupted, RunView, view_run
from evaltrail.engine.runner.baseline.rounds import Rounds
from evaltrail.engine.runner.baseline.scoring import BaselineScoring, baseline_scorings, missing_scores
from evaltrail.engine.runner.baseline.verdicts import completed_event
from evaltrail.engine.runner.cost.budget import Budget
from evaltrail.engine.runner.launch.work_monitor import WorkMonitor
from evaltrail.engine.runner.pipeline.committer import Committer
from evaltrail.engine.runner.pipeline.outbox import Outbox
from evaltrail.engine.runner.pipeline.reuse import Reuse, with_parent_outputs
from evaltrail.engine.runner.pipeline.stray_pages import page_errors
from evaltrail.engine.runner.pipeline.target_pipeline import TargetPipeline, Trial
from evaltrail.engine.runner.pipeline.trial_runner import TrialRunner
from evaltrail.engine.runner.pipeline.writer_process import WriterChild
from evaltrail.eventstore.queries import runs, suites
from evaltrail.eventstore.sqlite_errors import replaced

_POLL_SECONDS = 0.2


class Supervisor:
    def __init__(
        self,
        project: Project,
        run: str,
        run_loop: RunLoop,
        *,
        on_progress: Callable[[RunView], None] | None,
        operation: int | None = None,
        writer: WriterChild | None = None,
    ) -> None:
        """Prepare to supervise a run. Its events are logged under `operation`, by default the one that started it."""
        self._project, self._run, self._run_loop, self._on_progress = project, run, run_loop, on_progress
        self._record = find_run(project.log, run)
        self._monitor = WorkMonitor(run_loop, poll_seconds=_POLL_SECONDS)
        self._stop = self._monitor.stop
        self._notice: str | None = None
        self._given_ending: tuple[Ending, str] | None = None
        view, services = self._view(), run_loop.services
        budget = None if view.max_cost is None else Budget(view.max_cost, view, services.suite, self._stop)
        self._outbox = Outbox(
            run_loop.loop,
            services.concurrency,
            budget.count if budget else None,
            in_callers_process=services.host is not None,
        )
        self._committer = Committer(
            project.log,
            self._outbox,
            run=run,
            operation=operation or self._record.operation,
            child=writer,
            user_gave_up=self._monitor.user_gave_up,
        )

    def run(
        self, pipelines: Sequence[TargetPipeline], trials: Iterator[Trial], *, ending: tuple[Ending, str] | None = None
    ) -> RunView:
        """Run the trials, do any scoring that a baseline needs, and end the run. Raise Interrupted after a signal.

        If the trials are known not to be all that there should be, `ending` is the run's status and its reason.
        """
        self._given_ending = ending
        if self._record.started.parent:
            trials = with_parent_outputs(self._project, self._record.started, trials)
        return self._carry_out(partial(self._run_to_end, pipelines, trials))

    def run_until_decided(
        self, pipelines: Sequence[TargetPipeline], trials_of: Callable[[Mapping[str, int]], Iterator[Trial]]
    ) -> RunView:
        """Do as `run` does, but stop once decided. `trials_of` gets the places of some cases, by the cases' ids."""
        return self._carry_out(partial(self._run_rounds, pipelines, trials_of))

    def _carry_out(self, work: Callable[[], RunEnded]) -> RunView:
        started, services = self._record.started, self._run_loop.services
        with self._project.keeping_log(), self._monitor.signals.catching(), self._hinting_at_resume():
            with self._recording_failure():
                ended = work()
                self._committer.commit([ended.replace(warnings=list(services.warnings.values()) or None)])
            if ended.status == "completed" and (suite := suites.of_run(self._project.log, started)).output:
                self._committer.commit([add_to_output(self._project, self._run, suite)[0]])
            view = self._view()
        if self._monitor.signals.count:
            raise Interrupted(view)
        return view

    def _run_to_end(self, pipelines: Sequence[TargetPipeline], trials: Iterator[Trial]) -> RunEnded:
        self._run_trials(pipelines, trials, self._reuse(pipelines))
        return self._conclude()

    def _run_rounds(
        self, pipelines: Sequence[TargetPipeline], trials_of: Callable[[Mapping[str, int]], Iterator[Trial]]
    ) -> RunEnded:
        started, reuse = self._record.started, self._reuse(pipelines)
        rounds = Rounds(self._project, started)
        for places in rounds:
            if self._run_trials(pipelines, trials_of({rounds.ids[place]: place for place in places}), reuse):
                places = [*rounds.forget(), *places]
            if self._ending() or rounds.is_last(places):
                break
            is_missing = next(missing_scores(started, rounds.scorings(places)), None)
            if is_missing and not self._score_for_baseline(rounds.scorings(places)):
                break
            rounds.count(places)
            evidence, decided = rounds.events()
            self._committer.commit([evidence])
            if decided:
                return decided
        return self._conclude()

    def _reuse(self, pipelines: Sequence[TargetPipeline]) -> Reuse | None:
        return Reuse(self._project, self._record.started, pipelines) if self._record.started.reuse else None

    def _run_trials(self, pipelines: Sequence[TargetPipeline], trials: Iterator[Trial], reuse: Reuse | None) -> bool:
        """Run trials and commit their results. Return True if stray web pages then replaced outcomes with errors."""
        concurrency, changed = self._run_loop.services.concurrency, False
        self._supervise(TrialRunner(trials, self._outbox, self._stop, concurrency=concurrency, reuse=reuse).run())
        for errors in page_errors(self._project.log, self._record.started, pipelines):
            self._committer.commit(errors)
            changed = True
        return changed

    def _score_for_baseline(self, scorings: Iterable[CrossScoring]) -> bool:
        """Get the scores that the comparison with the baseline lacks. Return False if the run stopped first."""
        scoring = BaselineScoring(self._record.started, scorings, self._run_loop.services, self._outbox, self._stop)
        self._supervise(scoring.run())
        return scoring.finished

    def _conclude(self) -> RunEnded:
        """Do any scoring that the baseline needs after the last trial. Return the event that says how the run ended."""
        started, view = self._record.started, self._view()
        if view.scored < view.trials and not self._ending():
            raise Unfinished(
                f"The log holds only {view.scored:,} of the run's {view.trials:,} trials, though all were done.",
                "If its files were overwritten meanwhile, check them with `evaltrail verify`.",
            )
        unfinished = view.scored < view.trials or bool(self._record.retrying or self._given_ending)
        if started.baseline and not (self._ending() and unfinished):
            unfinished = not self._score_for_baseline(baseline_scorings(self._project, started))
        if unfinished and (ending := self._ending()):
            return RunEnded(self._run, ending[0], now(), ending[1], retry_errors=self._stop.retry_errors or None)
        return completed_event(self._project, started)

    def _ending(self) -> tuple[Ending, str] | None:
        """Return the status and the reason with which the run should end early, or None if it shouldn't."""
        reason = self._run_loop.services.secrets.mask_message(self._stop.reason)
        return self._monitor.user_ending or (("stopped", reason) if reason else self._given_ending)

    def _supervise(self, coroutine: Coroutine[Any, Any, None]) -> None:
        """Run the coroutine on the run's event loop until it ends or the user aborts it, and commit its events."""
        self._monitor.count_interrupts()
        work = self._run_loop.submit(coroutine)
        work.add_done_callback(lambda _: self._outbox.due.set())
        try:
            self._monitor.wait_for(work, commit=self._committer.commit_when_due, poll=self._poll)
        except BaseException:
            self._stop.request()
            raise
        finally:
            work.cancel()
        self._committer.flush()

    @contextmanager
    def _recording_failure(self) -> Iterator[None]:
        """End the run as failed if the block raises, after committing what can still be committed."""
        try:
            yield
        except BaseException as error:
            cause = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error
            if self._project.log.is_replaced():  # Any other error only follows from this one.
                cause = replaced(self._project.file)
            reason = str(cause) or repr(cause)
            if isinstance(cause, Exception) and not isinstance(cause, EvaltrailError):
                note = log_fault(self._project.root, f"run {self._record.started.number}", error)
                reason = f"{describe_fault(self._project.root, cause)} {note}".strip()
            with suppress(Exception):  # The fault may be in these very events, or be a full disk.
                self._committer.flush()
            try:
                self._committer.commit([RunEnded(self._run, "failed", now(), reason)])
            except EvaltrailError as unwritable:
                keep_unlogged_failure(self._project, self._run, str(unwritable))
            if isinstance(cause, EvaltrailError):
                raise Unfinished(cause.message, cause.hint) from None
            raise

    def _poll(self) -> None:
        """Check the log for whether the run was deleted or asked to stop, and report its progress."""
        self._record = runs.by_id(self._project.log, self._run) or self._record
        if self._record.deleted:
            self._monitor.end_for_user("stopped", "It was deleted.")
        elif self._record.stop_requested:
            self._monitor.end_for_user("stopped", "It was told to stop.")
        if (notice := self._run_loop.services.retries.notice()) != self._notice:
            self._notice = notice
            write_notice(self._project, self._run, notice)
        if self._on_progress:
            self._on_progress(self._view())

    def _view(self) -> RunView:
        return view_run(self._project, self._record)

    @contextmanager
    def _hinting_at_resume(self) -> Iterator[None]:
        try:
            yield
        except Unfinished as error:
            if not self._project.file.exists():
                raise
            resume = f"`evaltrail run resume {self._record.started.number}` goes on from what is kept."
            raise Unfinished(error.message, f"{error.hint or ''} {resume}".lstrip()) from None
