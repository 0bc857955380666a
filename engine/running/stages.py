"""The two stages, overlapped: trials stream through `execute`, and on through a bounded queue to `score`."""

import asyncio
import threading
from collections.abc import Iterator

from evaltrail.domain.events.runs import TrialExecuted
from evaltrail.engine.running.lanes import Trial
from evaltrail.engine.running.outbox import Outbox


class Stages:
    def __init__(self, trials: Iterator[Trial], outbox: Outbox, concurrency: int) -> None:
        self._trials = trials
        self._outbox = outbox
        self._concurrency = concurrency
        self._to_score: asyncio.Queue[tuple[Trial, TrialExecuted]] = asyncio.Queue(concurrency)
        self.stopping = threading.Event()
        """Once it is set, no new trial begins, and no judge is asked."""

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            scorers = [group.create_task(self._score()) for _ in range(self._concurrency)]
            await asyncio.wait([group.create_task(self._execute()) for _ in range(self._concurrency)])
            await self._to_score.join()
            for scorer in scorers:
                scorer.cancel()

    async def _execute(self) -> None:
        for trial in self._trials:
            lane = trial.lane
            await self._outbox.admit(lane.calls_out)
            if self.stopping.is_set():
                self._outbox.put(lane.calls_out)
                return
            executed = await lane.execute(trial)
            if executed.erred or not lane.needs_world:
                self._outbox.put(lane.calls_out, executed, lane.score_at_once(trial.case, executed))
            else:
                self._outbox.put(lane.calls_out, executed)
                await self._to_score.put((trial, executed))

    async def _score(self) -> None:
        while True:
            trial, executed = await self._to_score.get()
            await self._score_one(trial, executed)
            self._to_score.task_done()

    async def _score_one(self, trial: Trial, executed: TrialExecuted) -> None:
        lane, judged = trial.lane, {}
        for judge in lane.judges:
            await self._outbox.admit(True)
            if self.stopping.is_set():
                self._outbox.put(True)
                return
            judged[judge.scorer.evaluator.id], event = await lane.judge(judge, trial.case, executed)
            self._outbox.put(True, *filter(None, [event]))
        await self._outbox.admit(lane.calls_functions)
        self._outbox.put(lane.calls_functions, await lane.score(trial.case, executed, judged))
