"""The two stages, overlapped: trials stream through `execute`, and on through a bounded queue to `score`."""

import asyncio
import threading
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

from evaltrail.domain.events.base import Event
from evaltrail.domain.events.runs import TrialExecuted, TrialJudged
from evaltrail.domain.scoring.evaluation import Evaluation
from evaltrail.domain.scoring.requests import AbortRun
from evaltrail.domain.scoring.scorer import outcome_of
from evaltrail.domain.suite.model import Case, Evaluator
from evaltrail.engine.calls.scorers import ScoreResult
from evaltrail.engine.runner.pipeline.outbox import Outbox
from evaltrail.engine.runner.pipeline.trial import TargetPipeline, Trial


class Staging(Protocol):
    """Whatever turns trials into events in the outbox. It is made from the trials, the outbox and the concurrency."""

    stopping: threading.Event
    """Once it is set, no new trial begins, no judge is asked, and `run` returns when the calls in flight have."""

    async def run(self) -> None:
        """On the run_loop's loop. A `AbortRun` from here stops the run resumably; anything else fails it."""


class _Finished(NamedTuple):
    case: Case
    executed: TrialExecuted
    call: bool
    events: Sequence[Event]


class TrialScheduler:
    """Does what each trial still lacks, in this process.

    A `AbortRun` from executing, judging or scoring leaves that step undone. No new call begins, those in flight finish
    and are kept, and `run` then raises the first `AbortRun`.
    """

    def __init__(self, trials: Iterator[Trial], outbox: Outbox, concurrency: int) -> None:
        self._trials = trials
        self._outbox = outbox
        self._concurrency = concurrency
        self._to_score: asyncio.Queue[tuple[Trial, TrialExecuted]] = asyncio.Queue(concurrency)
        self._finished: dict[TargetPipeline, list[_Finished]] = {}
        self._halt: AbortRun | None = None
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

    def _halted(self, halt: AbortRun, call: bool) -> None:
        self._halt = self._halt or halt
        self.stopping.set()
        self._outbox.put(call)

    async def _execute(self) -> None:
        for trial in self._trials:
            pipeline, executed, events = trial.pipeline, trial.executed, trial.unlogged
            call = pipeline.calls_out and not executed
            await self._outbox.admit(call)
            if self.stopping.is_set():
                self._outbox.put(call)
                return
            if not executed:
                try:
                    executed = await pipeline.execute(trial)
                except AbortRun as halt:
                    self._halted(halt, call)
                    return
                events = (executed,)
            if executed.erred or not pipeline.needs_io:
                self._score_soon(trial, executed, call, events)
            else:
                self._outbox.put(call, *events)
                await self._to_score.put((trial, executed))

    def _score_soon(self, trial: Trial, executed: TrialExecuted, call: bool, events: Sequence[Event]) -> None:
        """With all that finish in this turn of the loop. A budget must see each cost before the next call begins."""
        if not self._finished and not self._outbox.watcher:
            self._group.create_task(self._score_finished())
        self._finished.setdefault(trial.pipeline, []).append(_Finished(trial.case, executed, call, events))
        if self._outbox.watcher:
            self._put_finished()

    async def _score_finished(self) -> None:
        self._put_finished()

    def _put_finished(self) -> None:
        finished, self._finished = self._finished, {}
        for pipeline, trials in finished.items():
            for trial, scored in zip(trials, pipeline.score_at_once([trial[:2] for trial in trials]), strict=True):
                self._outbox.put(trial.call, *trial.events, scored)

    async def _score(self) -> None:
        while True:
            trial, executed = await self._to_score.get()
            await self._score_one(trial, executed)
            self._to_score.task_done()

    async def _score_one(self, trial: Trial, executed: TrialExecuted) -> None:
        pipeline, judged = trial.pipeline, {}
        done = {event.evaluator: event for event in trial.judged}
        for judge in pipeline.judges:
            evaluator = judge.scorer.evaluator
            if evaluator.id in done:
                judged[evaluator.id] = _recalled(evaluator, done[evaluator.id])
                continue
            await self._outbox.admit(True)
            if self.stopping.is_set():
                self._outbox.put(True)
                return
            try:
                judged[evaluator.id], event = await pipeline.judge(judge, trial.case, executed)
            except AbortRun as halt:
                self._halted(halt, True)
                return
            self._outbox.put(True, *filter(None, [event]))
        await self._outbox.admit(pipeline.calls_functions)
        try:
            self._outbox.put(pipeline.calls_functions, await pipeline.score(trial.case, executed, judged))
        except AbortRun as halt:
            self._halted(halt, pipeline.calls_functions)


def _recalled(evaluator: Evaluator, event: TrialJudged) -> ScoreResult:
    """What a judge gave, under this evaluator's objectives. Its notes and error stay in its own event."""
    unusable, erred = event.lapse == "unusable", event.lapse == "error"
    outcome, missed = outcome_of(evaluator, event.metrics, unusable)
    made = Evaluation(
        "error" if erred and outcome != "failed" else outcome,
        event.metrics,
        missed=missed,
        error=(event.error or "The call failed.") if erred else None,
        skipped=event.lapse == "skipped",
        unusable=unusable,
    )
    return ScoreResult(made, asked=True)
