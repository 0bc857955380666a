"""Maintains the positions of each trial's latest events, and the totals of each run's targets and repeated cases."""

import sqlite3
from collections.abc import Sequence
from typing import cast

from evaltrail.domain.events.runs import (
    RunStarted,
    TrialCrossScored,
    TrialEvent,
    TrialExecuted,
    TrialJudged,
    TrialScored,
)
from evaltrail.domain.results.tally import CaseTally, FinishedTrial, Tally
from evaltrail.domain.scoring.evaluation import OUTCOMES
from evaltrail.eventstore.codec import Stored, event_columns, to_event
from evaltrail.eventstore.projections.base import Projection

UNFINISHED = len(OUTCOMES)
"""The sort rank of a trial that is not yet scored. Other trials rank by their outcome's index in `OUTCOMES`."""
_RANKS = {outcome: rank for rank, outcome in enumerate(OUTCOMES)}
_PERMANENT = event_columns(content=False)
_USER_ERRED = """case when erred then
    (select json_extract(e.permanent, '$.user_erred') from events as e where e.position = executed) end"""


class _RunBatch:
    """Applies a batch of one run's events to the tables, buffering rows to save writes."""

    def __init__(self, db: sqlite3.Connection, id: str) -> None:
        self._db = db
        query = f"select {_PERMANENT} from runs join events on position = started where id = ?"
        self._started = cast(RunStarted, to_event(*db.execute(query, (id,)).fetchone()))
        self._targets = {target: index for index, target in enumerate(self._started.targets)}
        self._stored = dict(db.execute("select target, tally from tallies where run = ?", (self._started.number,)))
        self._tallies: dict[int, Tally] = {}
        self._executions: dict[str, tuple[int, TrialExecuted]] = {}
        self._rows: dict[str, tuple[object, ...]] = {}
        self._results: dict[str, FinishedTrial | None] = {}
        """The result of each trial in `_rows`, or None if it is not scored."""
        self._cases: dict[tuple[int, int, int], CaseTally] = {}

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
        self._buffer(event, position, None, None)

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
        self._recount(executed, finished)
        self._buffer(executed, executed_at, position, finished)

    def save(self) -> None:
        self._db.executemany("insert or replace into trials values (?,?,?,?,?,?,?,?,?,?)", self._rows.values())
        cases = [(*key, case.to_text()) for key, case in self._cases.items()]
        self._db.executemany("insert or replace into case_tallies values (?, ?, ?, ?)", cases)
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

    def _case_key(self, trial: TrialExecuted) -> tuple[int, int, int]:
        return self._started.number, trial.place, self._targets[trial.target]

    def _buffer(self, trial: TrialExecuted, executed: int, scored: int | None, result: FinishedTrial | None) -> None:
        key, rank = (*self._case_key(trial), trial.iteration), _RANKS[result.outcome] if result else UNFINISHED
        self._rows[trial.stream] = *key, rank, trial.case, executed, scored, int(trial.erred), trial.latency
        self._results[trial.stream] = result

    def _recount(self, trial: TrialExecuted, result: FinishedTrial | None) -> None:
        """Update the totals for a trial's new result, which replaces any earlier one."""
        tally, earlier, must_pass = self._tally(trial), self._result(trial), bool(trial.must_pass)
        if self._started.iterations == 1:
            if earlier:
                tally.count_case([earlier], must_pass, -1)
            if result:
                tally.count_case([result], must_pass)
            return
        case = self._case_tally(trial)
        tally.count_case_tally(case, must_pass, -1)
        if earlier:
            case.count_trial(earlier, -1)
        if result:
            case.count_trial(result)
        tally.count_case_tally(case, must_pass)

    def _result(self, trial: TrialExecuted) -> FinishedTrial | None:
        """Return the result that the totals hold for a trial. It has one when its error is being retried."""
        if trial.stream in self._results:
            return self._results[trial.stream]
        query = f"""select erred, {_USER_ERRED}, {_PERMANENT} from trials join events on position = scored
            where run = ? and place = ? and target = ? and iteration = ?"""
        if not (row := self._db.execute(query, (*self._case_key(trial), trial.iteration)).fetchone()):
            return None
        erred, user_erred, *scored = row
        return _finished(cast(TrialScored, to_event(*scored)), bool(erred), bool(user_erred))

    def _case_tally(self, trial: TrialExecuted) -> CaseTally:
        if (key := self._case_key(trial)) not in self._cases:
            query = "select tally from case_tallies where run = ? and place = ? and target = ?"
            row = self._db.execute(query, key).fetchone()
            self._cases[key] = CaseTally.from_text(row[0]) if row else CaseTally()
        return self._cases[key]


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
    8,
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
        # Only the cases of a run with several iterations have a row.
        "case_tallies": """(
            run integer not null, place integer not null, target integer not null, tally text not null,
            primary key (run, place, target)
        ) without rowid""",
    },
    ("trials_by_rank on trials (run, rank)",),
    _apply,
)
