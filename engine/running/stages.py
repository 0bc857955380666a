"""The two stages, overlapped: trials stream through `execute`, and on through a bounded queue to `score`."""

import asyncio
import threading
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

from evaltrail.domain.evaluation import Evaluation
from evaltrail.domain.events.base import Event
from evaltrail.domain.events.runs import TrialExecuted, TrialJudged
from evaltrail.domain.requests import Halt
from evaltrail.domain.scoring import verdict
from evaltrail.domain.suite import Case, Evaluator
from evaltrail.engine.running.lanes import Lane, Trial
from evaltrail.engine.running.outbox import Outbox
from evaltrail.engine.scorers import Scored


class Staging(Protocol):
    """Whatever turns trials into events in the outbox. It is made from the trials, the outbox and the concurrency."""

    stopping: threading.Event
    """Once it is set, no new trial begins, no judge is asked, and `run` returns when the calls in flight have."""

    async def run(self) -> None:
        """On the world's loop. A `Halt` from here stops the run resumably; anything else fails it."""


class _Finished(NamedTuple):
    case: Case
    executed: TrialExecuted
    call: bool
    events: Sequence[Event]


class Stages:
    """Does what each trial still lacks, in this process.

    A `Halt` from executing, judging or scoring leaves that step undone. No new call begins, those in flight finish
    and are kept, and `run` then raises the first `Halt`.
    """

    def __init__(self, trials: Iterator[Trial], outbox: Outbox, concurrency: int) -> None:
        self._trials = trials
        self._outbox = outbox
        self._concurrency = concurrency
        self._to_score: asyncio.Queue[tuple[Trial, TrialExecuted]] = asyncio.Queue(concurrency)
        self._finished: dict[Lane, list[_Finished]] = {}
        self._halt: Halt | None = None
        self.stopping = threading.Event()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            self._group = group
            scorers = [group.create_task(self._score()) for _ in range(self._concurrency)]
            await asyncio.wait([group.create_task(self._execute()) for _ in range(self._concurrency)])
            await self._to_score.join()
            for scorer in scorers:
                scorer.cancel()
        if self._halt:
            raise self._halt

    def _halted(self, halt: Halt, call: bool) -> None:
        self._halt = self._halt or halt
        self.stopping.set()
        self._outbox.put(call)

    async def _execute(self) -> None:
        for trial in self._trials:
            lane, executed, events = trial.lane, trial.executed, trial.unlogged
            call = lane.calls_out and not executed
            await self._outbox.admit(call)
            if self.stopping.is_set():
                self._outbox.put(call)
                return
            if not executed:
                try:
                    executed = await lane.execute(trial)
                except Halt as halt:
                    self._halted(halt, call)
                    return
                events = (executed,)
            if executed.erred or not lane.needs_world:
                self._score_soon(trial, executed, call, events)
            else:
                self._outbox.put(call, *events)
                await self._to_score.put((trial, executed))

    def _score_soon(self, trial: Trial, executed: TrialExecuted, call: bool, events: Sequence[Event]) -> None:
        """With all that finish in this turn of the loop. A budget must see each cost before the next call begins."""
        if not self._finished and not self._outbox.watcher:
            self._group.create_task(self._score_finished())
        self._finished.setdefault(trial.lane, []).append(_Finished(trial.case, executed, call, events))
        if self._outbox.watcher:
            self._put_finished()

    async def _score_finished(self) -> None:
        self._put_finished()

    def _put_finished(self) -> None:
        finished, self._finished = self._finished, {}
        for lane, trials in finished.items():
            for trial, scored in zip(trials, lane.score_at_once([trial[:2] for trial in trials]), strict=True):
                self._outbox.put(trial.call, *trial.events, scored)

    async def _score(self) -> None:
        while True:
            trial, executed = await self._to_score.get()
            await self._score_one(trial, executed)
            self._to_score.task_done()

    async def _score_one(self, trial: Trial, executed: TrialExecuted) -> None:
        lane, judged = trial.lane, {}
        done = {event.evaluator: event for event in trial.judged}
        for judge in lane.judges:
            evaluator = judge.scorer.evaluator
            if evaluator.id in done:
                judged[evaluator.id] = _recalled(evaluator, done[evaluator.id])
                continue
            await self._outbox.admit(True)
            if self.stopping.is_set():
                self._outbox.put(True)
                return
            try:
                judged[evaluator.id], event = await lane.judge(judge, trial.case, executed)
            except Halt as halt:
                self._halted(halt, True)
                return
            self._outbox.put(True, *filter(None, [event]))
        await self._outbox.admit(lane.calls_functions)
        try:
            self._outbox.put(lane.calls_functions, await lane.score(trial.case, executed, judged))
        except Halt as halt:
            self._halted(halt, lane.calls_functions)


def _recalled(evaluator: Evaluator, event: TrialJudged) -> Scored:
    """What a judge gave, under this evaluator's objectives. Its notes and error stay in its own event."""
    unusable, erred = event.lapse == "unusable", event.lapse == "error"
    outcome, missed = verdict(evaluator, event.metrics, unusable)
    made = Evaluation(
        "error" if erred and outcome != "failed" else outcome,
        event.metrics,
        missed=missed,
        error=(event.error or "The call failed.") if erred else None,
        skipped=event.lapse == "skipped",
        unusable=unusable,
    )
    return Scored(made, asked=True)
