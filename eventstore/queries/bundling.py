"""Streams the events that a bundle copies. The caller must hold a read transaction."""

from collections.abc import Iterator
from typing import cast

from evaltrail.domain.events.base import Event
from evaltrail.domain.events.cases import CaseRedacted, CaseRevised
from evaltrail.domain.events.runs import RunStarted
from evaltrail.eventstore.codec import event_columns, to_event
from evaltrail.eventstore.log import Log

_NOT_AGAINST_DELETED = """not exists (
    select 1 from runs where id = json_extract(permanent, '$.against_run') and deleted is not null)"""


def identity(log: Log) -> str:
    """Return the hash of the first event, which identifies the log."""
    return str(log.value("select lower(hex(hash)) from events where position = 1"))


def has_stream(log: Log, id: str) -> bool:
    return bool(log.value("select 1 from events where stream = ?", id))


def pinned_cases(log: Log, run: RunStarted) -> Iterator[CaseRevised]:
    query = f"""select {event_columns()} from cases cross join events on position = valid_from
        where suite = ?1 and valid_from <= ?2 and valid_to > ?2 order by place"""
    chosen = set(run.cases or ())
    for row in log.db.execute(query, (run.suite, run.position)):
        if not chosen or row[0] in chosen:
            yield cast(CaseRevised, to_event(*row))


def judgings(log: Log, run: RunStarted) -> Iterator[Event]:
    """Yield the events that began or continued the pairwise judgings that are stored with a run."""
    query = f"""select {event_columns()} from events
        where stream = ? and +type = 'PreferenceAsked' and {_NOT_AGAINST_DELETED} order by version"""
    return (to_event(*row) for row in log.db.execute(query, (run.stream,)))


def trial_events(log: Log, run: RunStarted) -> Iterator[Event]:
    """Yield all events of a run's trials except labels, trial by trial."""
    streams = """select stream from trials cross join events on position = executed
        where run = ? order by place, target, iteration"""
    for stream in log.db.execute(streams, (run.number,)):
        query = f"""select {event_columns(trace=True)} from events
            where stream = ? and +type != 'TrialLabelled'
            and (+type not in ('PairJudged', 'PairVoted') or {_NOT_AGAINST_DELETED}) order by version"""
        yield from map(log.traced_event, log.db.execute(query, stream))


def redactions(log: Log) -> Iterator[CaseRedacted]:
    for row in log.db.execute(f"select {event_columns()} from events where type = 'CaseRedacted'"):
        yield cast(CaseRedacted, to_event(*row))
