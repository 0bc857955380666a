"""Runs and their tallies."""

from typing import NamedTuple, cast

from evaltrail.domain.events.runs import RunEnded, RunOutputTried, RunStarted
from evaltrail.domain.jsontext import loads
from evaltrail.domain.tally import Tally
from evaltrail.eventstore.codec import EVENT_WIDTH, event_columns, to_event
from evaltrail.eventstore.log import Log


class RunRecord(NamedTuple):
    operation: int
    stop_requested: bool
    deleted: bool
    started: RunStarted
    ended: RunEnded | None
    output: RunOutputTried | None


def _select(log: Log, where: str, *parameters: object) -> list[RunRecord]:
    query = f"""select runs.operation, stop_requested, deleted, {event_columns("first")}, {event_columns("last")},
        {event_columns("tried")}
        from runs join events as first on first.position = started left join events as last on last.position = ended
        left join events as tried on tried.position = output where {where}"""
    records = []
    for operation, stop_requested, deleted, *events in log.rows(query, *parameters):
        started, ended, tried = events[:EVENT_WIDTH], events[EVENT_WIDTH:-EVENT_WIDTH], events[-EVENT_WIDTH:]
        first, last = cast(RunStarted, to_event(*started)), cast(RunEnded, to_event(*ended)) if ended[0] else None
        output = cast(RunOutputTried, to_event(*tried)) if tried[0] else None
        records.append(RunRecord(operation, bool(stop_requested), bool(deleted), first, last, output))
    return records


def next_number(log: Log) -> int:
    return int(log.value("select coalesce(max(number), 0) + 1 from runs"))


def by_number(log: Log, number: int) -> RunRecord | None:
    return next(iter(_select(log, "number = ?", number)), None) if abs(number) < 2**63 else None


def by_id(log: Log, id: str) -> RunRecord | None:
    return next(iter(_select(log, "id = ?", id)), None)


def _shown(suite: str | None) -> str:
    return f"deleted is null and {'suite = ?' if suite else '? is null'}"


def count(log: Log, suite: str | None) -> int:
    return int(log.value(f"select count(*) from runs where {_shown(suite)}", suite))


def newest_first(log: Log, suite: str | None, offset: int = 0, limit: int | None = None) -> list[RunRecord]:
    where = f"{_shown(suite)} order by number desc limit ? offset ?"
    return _select(log, where, suite, -1 if limit is None else limit, offset)


def endings(log: Log, suite: str | None) -> dict[int, int | None]:
    """The position at which each run ended, or its output was last tried, by number, newest first."""
    query = f"select number, coalesce(output, ended) from runs where {_shown(suite)} order by number desc"
    return dict(log.rows(query, suite))


def tallies(log: Log, run: RunStarted) -> dict[str, Tally]:
    """By target id."""
    stored = dict(log.rows("select target, tally from tallies where run = ?", run.number))
    return {
        target: Tally.from_json(loads(stored[index])) if index in stored else Tally()
        for index, target in enumerate(run.targets)
    }
