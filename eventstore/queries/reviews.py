"""A run's sample, and where its labelled trials are."""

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
    """From the run that called the targets, through each rescoring, to this one."""
    line = [run]
    while line[0].parent and (parent := runs.by_id(log, line[0].parent)):
        line.insert(0, parent.started)
    return line


def draws(log: Log, run: str) -> list[tuple[int, SampleDrawn]]:
    """Oldest first, each with its operation."""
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
    """The trials whose execution has had a label, here or in another run."""
    query = """select place, target, iteration from trials cross join events on position = executed
        where run = ? and coalesce(json_extract(permanent, '$.origin'), json_extract(permanent, '$.execution'))
        in (select execution from labels) order by place, target, iteration"""
    return [TrialKey(*row) for row in log.rows(query, run.number)] if labels.exist(log) else []


def case_names(log: Log, run: RunStarted) -> dict[str, str]:
    """The id of each case that has a trial, by the name that the run knew."""
    query = """select name, id from cases where suite = ?1 and valid_from <= ?2 and valid_to > ?2
        and name is not null and id in (select case_id from trials where run = ?3)"""
    return dict(log.rows(query, run.suite, run.position, run.number))
