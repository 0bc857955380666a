"""Queries for a run's review sample and its labelled trials."""

from collections.abc import Collection
from typing import cast

from evaltrail.domain.events.reviews import SampleDrawn
from evaltrail.domain.events.runs import RunStarted
from evaltrail.domain.text.jsontext import dumps
from evaltrail.eventstore.codec import event_columns, to_event
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import labels, runs
from evaltrail.eventstore.queries.trials import TrialKey


def lineage(log: Log, run: RunStarted) -> list[RunStarted]:
    """Return `run` and the runs that it was rescored from, directly or not, oldest first."""
    line = [run]
    while line[0].parent and (parent := runs.by_id(log, line[0].parent)):
        line.insert(0, parent.started)
    return line


def draws(log: Log, run: str) -> list[tuple[int, SampleDrawn]]:
    """Return the samples drawn from a run, each with its operation's number, oldest first."""
    query = f"select operation, {event_columns()} from events where stream = ? and +type = ? order by version"
    return [(row[0], cast(SampleDrawn, to_event(*row[1:]))) for row in log.rows(query, run, SampleDrawn.event_type)]


def cases_at(log: Log, run: RunStarted, places: Collection[int]) -> dict[int, str]:
    query = "select place, case_id from trials where run = ? and place in (select value from json_each(?))"
    return dict(log.rows(query, run.number, dumps(list(places))))


def keys_by_case(log: Log, run: RunStarted, ids: Collection[str]) -> dict[str, list[TrialKey]]:
    query = """select case_id, place, target, iteration from trials
        where run = ? and case_id in (select value from json_each(?)) order by place, target, iteration"""
    found: dict[str, list[TrialKey]] = {}
    for case, *key in log.rows(query, run.number, dumps(list(ids))):
        found.setdefault(case, []).append(TrialKey(*key))
    return found


def ever_labelled(log: Log, run: RunStarted) -> list[TrialKey]:
    """Return the trials whose execution has ever been labelled, in this run or another."""
    query = """select place, target, iteration from trials cross join events on position = executed
        where run = ? and coalesce(json_extract(permanent, '$.origin'), json_extract(permanent, '$.execution'))
        in (select execution from labels) order by place, target, iteration"""
    return [TrialKey(*row) for row in log.rows(query, run.number)] if labels.exist(log) else []


def case_names(log: Log, run: RunStarted) -> dict[str, str]:
    """Return the id of each case that has a trial, keyed by the case's name at the time of the run."""
    query = """select name, id from cases where suite = ?1 and valid_from <= ?2 and valid_to > ?2
        and name is not null and id in (select case_id from trials where run = ?3)"""
    return dict(log.rows(query, run.suite, run.position, run.number))
