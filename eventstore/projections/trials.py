"""Maintains two tables: the positions of each trial's latest events, and each run's totals for each target."""

import sqlite3
from collections.abc import Sequence
from typing import TypeAlias, cast

from evaltrail.domain.events.runs import (
    RunStarted,
    TrialCrossScored,
    TrialEvent,
    TrialExecuted,
    TrialJudged,
    TrialScored,
)
from evaltrail.domain.results.tally import FinishedTrial, Tally
from evaltrail.domain.scoring.evaluation import OUTCOMES
from evaltrail.eventstore.codec import Stored, event_columns, to_event
from evaltrail.eventstore.projections.base import Projection

UNFINISHED = len(OUTCOMES)
"""The sort rank of a trial that is not yet scored. Other trials rank by their outcome's index in `OUTCOMES`."""
_RANKS = {outcome: rank for rank, outcome in enumerate(OUTCOMES)}
_PERMANENT = event_columns(content=False)
_USER_ERRED = """case when erred then
    (select json_extract(e.permanent, '$.user_erred') from events as e where e.position = executed) end"""
_Iterations: TypeAlias = dict[int, FinishedTrial | None]


class _RunBatch:
    """Applies a batch of one run's events to the `trials` and `tallies` tables, buffering rows to save writes."""

    def __init__(self, db: sqlite3.Connection, id: str) -> None:
        self._db = db
        query = f"select {_PERMANENT} from runs join events on position = started where id = ?"
        self._started = cast(RunStarted, to_event(*db.execute(query, (id,)).fetchone()))
        self._targets = {target: index for index, target in enumerate(self._started.targets)}
        self._stored = dict(db.execute("select target, tally from tallies where run = ?", (self._started.number,)))
        self._tallies: dict[int, Tally] = {}
        self._executions: dict[str, tuple[int, TrialExecuted]] = {}
        self._rows: dict[str, tuple[object, ...]] = {}
        self._cases: dict[tuple[int, str], _Iterations] = {}

    def execute(self, position: int, event: TrialExecuted) -> None:
        self._executions[event.stream] = position, event
        tally = self._tally(event)
        tally.executed += event.attempt == 1
        if event.origin:
            tally.reused += not event.erred
            tally.count_copy(event.latency, event.origin_usage)
        else:
            tally.count_call(event.latency, event.usage)
            if event.user_usage:
                tally.spend(event.user_usage, "user_usage")
        if event.attempt > 1:
            self._recount(event, None)
        self._buffer(event, position, None, UNFINISHED)

    def judge(self, position: int, event: TrialJudged) -> None:
        _, executed = self._execution(event.stream, position)
        self._tally(executed).reused_scores += bool(event.origin)
        if event.usage:
            self._tally(executed).count_judging(event.evaluator, event.usage)

    def cross_score(self, position: int, event: TrialCrossScored) -> None:
        if event.usage:
            _, executed = self._execution(event.stream, position)
            self._tally(executed).spend(event.usage, "judge_usage")

    def score(self, position: int, event: TrialScored) -> None:
        executed_at, executed = self._execution(event.stream, position)
        if event.execution != executed.execution:
            return  # a later attempt has replaced the execution that this scores
        finished = _finished(event, executed.erred, bool(executed.user_erred))
        if self._started.iterations > 1 or executed.attempt > 1 or self._is_scored(executed):
            self._recount(executed, finished)
        else:
            self._tally(executed).count_case([finished], bool(executed.must_pass))
        self._buffer(executed, executed_at, position, _RANKS[event.outcome])

    def save(self) -> None:
        self._flush()
        rows = [(self._started.number, target, tally.to_text()) for target, tally in self._tallies.items()]
        self._db.executemany("insert or replace into tallies values (?, ?, ?)", rows)

    def _tally(self, executed: TrialExecuted) -> Tally:
        target = self._targets[executed.target]
        if target not in self._tallies:
            self._tallies[target] = Tally.from_text(self._stored[target]) if target in self._stored else Tally()
        return self._tallies[target]

    def _execution(self, stream: str, before: int) -> tuple[int, TrialExecuted]:
        if stream in self._executions:
            return self._executions[stream]
        position, *stored = self._db.execute(
            f"""select position, {_PERMANENT} from events where stream = ? and +type = 'TrialExecuted' and position < ?
            order by version desc limit 1""",
            (stream, before),
        ).fetchone()
        return position, cast(TrialExecuted, to_event(*stored))

    def _is_scored(self, trial: TrialExecuted) -> bool:
        """True if the trial already has scores, as it does when an evaluator's error is being retried."""
        if row := self._rows.get(trial.stream):
            return row[4] != UNFINISHED
        query = "select scored from trials where (run, place, target, iteration) = (?, ?, ?, ?)"
        key = self._started.number, trial.place, self._targets[trial.target], trial.iteration
        return self._db.execute(query, key).fetchone()[0] is not None

    def _buffer(self, trial: TrialExecuted, executed: int, scored: int | None, rank: int) -> None:
        key = self._started.number, trial.place, self._targets[trial.target], trial.iteration
        self._rows[trial.stream] = *key, rank, trial.case, executed, scored, int(trial.erred), trial.latency

    def _flush(self) -> None:
        self._db.executemany("insert or replace into trials values (?,?,?,?,?,?,?,?,?,?)", self._rows.values())
        self._rows.clear()

    def _recount(self, trial: TrialExecuted, finished: FinishedTrial | None) -> None:
        """Update the run's totals for a trial's new result, by subtracting its whole case and adding it again."""
        tally, iterations = self._tally(trial), self._iterations(trial)
        tally.count_case(_in_order(iterations), bool(trial.must_pass), -1)
        iterations[trial.iteration] = finished
        tally.count_case(_in_order(iterations), bool(trial.must_pass))

    def _iterations(self, trial: TrialExecuted) -> _Iterations:
        """Return the results of the scored iterations of a trial's case on its target, cached for the batch."""
        case = trial.place, trial.target
        if case not in self._cases:
            if self._started.iterations == 1:  # only then can a buffered row have been counted
                self._flush()
            found = self._db.execute(
                f"""select iteration, erred, {_USER_ERRED}, {_PERMANENT} from trials join events on position = scored
                where run = ? and place = ? and target = ?""",
                (self._started.number, trial.place, self._targets[trial.target]),
            )
            self._cases[case] = {
                iteration: _finished(cast(TrialScored, to_event(*scored)), bool(erred), bool(user_erred))
                for iteration, erred, user_erred, *scored in found
            }
        return self._cases[case]


def _in_order(iterations: _Iterations) -> list[FinishedTrial]:
    """Return a case's finished trials by iteration, so that the stored totals don't depend on event batching."""
    return list(filter(None, map(iterations.get, sorted(iterations))))


def _finished(scored: TrialScored, erred: bool, user_erred: bool) -> FinishedTrial:
    return FinishedTrial(scored.outcome, erred, scored.metrics, scored.lapses or {}, user_erred)


def _apply(db: sqlite3.Connection, batch: Sequence[Stored]) -> None:
    runs: dict[str, _RunBatch] = {}
    for position, _, event in batch:
        if isinstance(event, TrialEvent):
            run = runs.get(event.run) or runs.setdefault(event.run, _RunBatch(db, event.run))
            if isinstance(event, TrialExecuted):
                run.execute(position, event)
            elif isinstance(event, TrialScored):
                run.score(position, event)
            elif isinstance(event, TrialJudged):
                run.judge(position, event)
            elif isinstance(event, TrialCrossScored):
                run.cross_score(position, event)
    for run in runs.values():
        run.save()


PROJECTION = Projection(
    "trials",
    7,
    {
        # `target` is an index into the run's targets; `executed` and `scored` are positions.
        "trials": """(
            run integer not null, place integer not null, target integer not null, iteration integer not null,
            rank integer not null, case_id text not null, executed integer not null, scored integer,
            erred integer not null, latency real,
            primary key (run, place, target, iteration)
        ) without rowid""",
        "tallies": """(
            run integer not null, target integer not null, tally text not null, primary key (run, target)
        ) without rowid""",
    },
    ("trials_by_rank on trials (run, rank)",),
    _apply,
)
