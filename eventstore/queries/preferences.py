"""Queries for pairwise judging: two sides' outputs, and the answers that judges and people gave about them."""

from collections.abc import Sequence
from typing import NamedTuple, cast

from evaltrail.domain.events.preferences import PairEvent, PairJudged, PairVoted, PreferenceAsked
from evaltrail.domain.events.runs import RunStarted, TrialExecuted
from evaltrail.domain.text.jsontext import dumps
from evaltrail.eventstore.codec import event_columns, to_event
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries.reusable import DigestIndex

# The unary plus stops SQLite from choosing another index than the one on streams.
_PAIR_EVENTS = f"+events.type in ('{PairJudged.event_type}', '{PairVoted.event_type}')"
_OWN_RUNS = "(select id from runs where deleted is null and copied is null)"


class StoredExecution(NamedTuple):
    executed: TrialExecuted
    case_name: str | None
    """The case's name when the run started, or None if the case was redacted."""
    erased: bool
    """True if the output was redacted or pruned."""


def executions(
    log: Log, run: RunStarted, target: str, places: Sequence[int], *, trace: bool
) -> dict[tuple[int, int], StoredExecution]:
    """Return a target's latest executions for the case indexes `places`, keyed by (case index, iteration)."""
    query = f"""select place, iteration, content is null,
            (select name from cases where id = case_id and valid_from <= ?4 and valid_to > ?4),
            {event_columns(trace=trace)}
        from json_each(?3) cross join trials on run = ?1 and place = json_each.value and target = ?2
        cross join events on position = executed"""
    with log.reading():
        found = log.rows(query, run.number, run.targets.index(target), dumps(places), run.position)
        return {
            (place, iteration): StoredExecution(cast(TrialExecuted, log.traced_event(event)), name, bool(erased))
            for place, iteration, erased, name, *event in found
        }


def _asked(log: Log, where: str, *parameters: object) -> list[PreferenceAsked]:
    query = f"select {event_columns()} from events where type = '{PreferenceAsked.event_type}' and {where}"
    return [cast(PreferenceAsked, to_event(*row)) for row in log.rows(f"{query} order by position desc", *parameters)]


def asked_in_runs(log: Log, runs: Sequence[str]) -> list[PreferenceAsked]:
    """Return the events that began or continued the judgings stored with these runs, newest first."""
    return _asked(log, "+stream in (select value from json_each(?))", dumps(runs))


def asked_in_judging(log: Log, judging: str) -> PreferenceAsked:
    return _asked(log, "json_extract(permanent, '$.judging') = ?", judging)[0]


def asked_by(log: Log, operation: int) -> PreferenceAsked:
    return _asked(log, "operation = ?", operation)[0]


def answers(log: Log, judging: str, trials: Sequence[str]) -> list[PairEvent]:
    """Return a judging's answers about the trials with these stream ids, oldest first and without their traces."""
    query = f"""select {event_columns()} from json_each(?) cross join events on stream = json_each.value
        where {_PAIR_EVENTS} and json_extract(permanent, '$.judging') = ? order by position"""
    return [cast(PairEvent, to_event(*row)) for row in log.rows(query, dumps(trials), judging)]


def index_answers(log: Log) -> DigestIndex:
    """Index the answers that may be reused by the digest of their inputs. Deleted and imported runs offer none."""
    query = f"""select json_extract(content, '$.inputs_digest') as digest, '', position from events
        where type = '{PairJudged.event_type}' and digest is not null
        and json_extract(permanent, '$.winner') is not null and json_extract(permanent, '$.run') in {_OWN_RUNS}
        and json_extract(permanent, '$.against_run') not in (select id from runs where deleted is not null)"""
    return DigestIndex(log.db.execute(query))


def answer_at(log: Log, position: int) -> PairJudged:
    query = f"select {event_columns()} from events where position = ?"
    return cast(PairJudged, to_event(*log.rows(query, position)[0]))


def vote_of(log: Log, first: int) -> PairVoted:
    """Return the vote of the operation that begins at the position `first`. At most two events come before it."""
    query = f"select {event_columns()} from events where position in (?1 + 1, ?1 + 2) and +type = ?2 order by position"
    return cast(PairVoted, to_event(*log.rows(query, first, PairVoted.event_type)[0]))


def votes_on_pair(log: Log, vote: PairVoted) -> list[tuple[int, PairVoted]]:
    """Return the operation and the event of every vote on the same pair in the same judging, oldest first."""
    query = f"""select operation, {event_columns()} from events where stream = ? and +type = '{PairVoted.event_type}'
        and json_extract(permanent, '$.judging', '$.execution', '$.against') = json_array(?, ?, ?) order by version"""
    found = log.rows(query, vote.stream, vote.judging, vote.execution, vote.against)
    return [(row[0], cast(PairVoted, to_event(*row[1:]))) for row in found]
