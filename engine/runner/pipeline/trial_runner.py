"""The life of a trial: call the target, ask the judges, score the output, and commit each result.

Each step holds a permit from the outbox, and appends its events to `to_commit`. Leaving the `async with` block hands
them to the `Committer`, which appends them to the log in its next transaction and then releases the permit.
"""

import asyncio
from collections.abc import Iterator

from evaltrail.domain.events.runs import TrialExecuted, TrialJudged
from evaltrail.engine.calls.scorers import OpenScorer, ScoreResult
from evaltrail.engine.runner.pipeline.outbox import Outbox, Work
from evaltrail.engine.runner.pipeline.permits import Permits
from evaltrail.engine.runner.pipeline.reuse import Reuse
from evaltrail.engine.runner.pipeline.stop_signal import StopSignal
from evaltrail.engine.runner.pipeline.target_pipeline import Trial, stored_result


class TrialRunner:
    """Executes, judges and scores a run's trials, with up to `concurrency` target calls and as many scorings at once.

    After a stop is requested, no target or judge is called. Calls in flight finish, and their results are committed.
    """

    def __init__(
        self, trials: Iterator[Trial], outbox: Outbox, stop: StopSignal, *, concurrency: int, reuse: Reuse | None
    ) -> None:
        self._trials = trials
        self._outbox = outbox
        self._stop = stop
        self._concurrency = concurrency
        self._reuse = reuse
        self._scoring_slots = Permits(concurrency)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for _ in range(self._concurrency):
                tasks.create_task(self._run_trials(tasks))

    async def _run_trials(self, tasks: asyncio.TaskGroup) -> None:
        """Execute trials until none is left or the run stops. Scoring that needs I/O is handed to a new task."""
        with self._stop.catching_abort():
            for trial in self._trials:
                pipeline, executed = trial.pipeline, trial.executed
                if self._reuse and not executed:
                    executed = self._reuse.execution(trial)
                if executed:
                    work = Work.COPY if executed.exchange else Work.FREE
                else:
                    work = Work.COSTLY if pipeline.calls_out else Work.FREE
                async with self._outbox.permit(work) as to_commit:
                    if self._stop.requested:
                        return
                    executed = executed or await pipeline.execute(trial)
                    if not trial.execution_logged:
                        to_commit.append(executed)
                    if executed.erred or not pipeline.needs_io:
                        to_commit.append(await pipeline.score(trial, executed, judged={}))
                        continue
                # Judges and Python evaluators take time, so they get a task of their own and the next call can begin.
                await self._scoring_slots.acquire()
                scoring = tasks.create_task(self._judge_and_score(trial, executed))
                scoring.add_done_callback(lambda _: self._scoring_slots.release())

    async def _judge_and_score(self, trial: Trial, executed: TrialExecuted) -> None:
        pipeline, judged = trial.pipeline, {}
        with self._stop.catching_abort():
            for judge in pipeline.judges:
                if not (result := await self._judge(judge, trial, executed)):
                    return
                judged[judge.scorer.evaluator.id] = result
            async with self._outbox.permit(Work.COSTLY if pipeline.calls_functions else Work.FREE) as to_commit:
                to_commit.append(await pipeline.score(trial, executed, judged))

    async def _judge(self, judge: OpenScorer, trial: Trial, executed: TrialExecuted) -> ScoreResult | None:
        """Return the judge's result, or None if the run is stopping and the judge would have to be asked."""
        if earlier := await self._earlier_judgement(judge, trial, executed):
            return stored_result(judge.scorer.objectives, earlier)
        async with self._outbox.permit(Work.COSTLY) as to_commit:
            if self._stop.requested:
                return None
            result, event = await trial.pipeline.judge(judge, trial, executed)
            if event:
                to_commit.append(event)
            return result

    async def _earlier_judgement(self, judge: OpenScorer, trial: Trial, executed: TrialExecuted) -> TrialJudged | None:
        """Return a judge's result logged before a resume, or else one reused from an earlier run, or None."""
        for logged in trial.judged:
            if logged.evaluator == judge.scorer.evaluator.id:
                return logged
        if not self._reuse:
            return None
        transformed = await judge.transformed(trial.pipeline.scope(trial, executed))
        if not (copy := self._reuse.judgement(judge, trial, executed, transformed)):
            return None
        async with self._outbox.permit(Work.COPY) as to_commit:
            to_commit.append(copy)
        return copy
