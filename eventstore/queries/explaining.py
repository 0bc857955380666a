"""The few fields of many trials that explaining a change needs. No event is decoded."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from evaltrail.domain.events.cases import CaseAdded, CaseRemoved
from evaltrail.domain.events.runs import RunStarted, TrialJudged
from evaltrail.domain.suite.model import Suite
from evaltrail.domain.text.jsontext import dumps
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.projections.suites import to_suite

Key = tuple[int, int]
"""A trial's place and iteration."""

_AT_PLACES = """json_each(?3) cross join trials on run = ?1 and place = json_each.value and target = ?2
    and scored is not null"""
_MAKER = "json_extract(permanent, '$.recipe', '$.fingerprint')"


class Execution(NamedTuple):
    position: int
    erred: int
    target_version: str
    """JSON: its recipe and fingerprint."""
    origin: str
    """The execution that called the target."""
    output: str | None
    """JSON: its output and error. None where they were erased."""
    inputs_digest: str | None
    stream: str
    id: str


def executions(log: Log, run: RunStarted, target: str, places: Sequence[int]) -> dict[Key, Execution]:
    query = f"""select place, iteration, executed, erred, {_MAKER},
            coalesce(json_extract(permanent, '$.origin'), json_extract(permanent, '$.execution')),
            json_extract(content, '$.output', '$.error'), json_extract(content, '$.inputs_digest'),
            stream, json_extract(permanent, '$.execution')
        from {_AT_PLACES} cross join events on position = executed"""
    found = log.rows(query, run.number, run.targets.index(target), dumps(places))
    return {row[:2]: tuple.__new__(Execution, row[2:]) for row in found}


def scores(log: Log, run: RunStarted, target: str, places: Sequence[int]) -> dict[Key, str | None]:
    """JSON: each trial's metrics and lapses. None where its target erred."""
    query = f"""select place, iteration, iif(erred, null, json_extract(permanent, '$.metrics', '$.lapses'))
        from {_AT_PLACES} cross join events on position = scored"""
    found = log.rows(query, run.number, run.targets.index(target), dumps(places))
    return {(place, iteration): text for place, iteration, text in found}


def target_version(log: Log, run: RunStarted, target: str) -> str:
    """As in an `Execution`, of one that was answered, if any was."""
    query = f"""select {_MAKER} from trials cross join events on position = executed
        where run = ? and target = ? and erred <= ? limit 1"""
    found = (log.value(query, run.number, run.targets.index(target), erred) for erred in (0, 1))
    return next(filter(None, found), "[null,null]")


def prompt_versions(log: Log, run: RunStarted, target: str, judges: Collection[str]) -> dict[str, int]:
    """By evaluator id, the version of our prompt with which each of these judges was asked, if it ever was."""
    query = f"""select json_extract(judged.permanent, '$.prompt_version')
        from trials cross join events as last on last.position = scored cross join events as judged using (stream)
        where run = ?1 and target = ?2 and not erred and +judged.type = '{TrialJudged.event_type}'
        and json_extract(judged.permanent, '$.evaluator') = ?3 limit 1"""
    at = run.number, run.targets.index(target)
    return {judge: version for judge in judges if (version := log.value(query, *at, judge)) is not None}


def case_values(log: Log, run: RunStarted, ids: Sequence[str]) -> dict[str, str | None]:
    """JSON, as the run saw them. None where they were erased."""
    query = """select cases.id, json_extract(content, '$.values') from json_each(?1)
        cross join cases indexed by cases_by_id on cases.id = json_each.value and valid_from <= ?2 and valid_to > ?2
        cross join events on position = valid_from"""
    return dict(log.rows(query, dumps(ids), run.position))


def case_names(log: Log, run: RunStarted, ids: Sequence[str]) -> dict[str, str | None]:
    query = """select cases.id, name from json_each(?1)
        cross join cases indexed by cases_by_id on cases.id = json_each.value and valid_from <= ?2 and valid_to > ?2"""
    return dict(log.rows(query, dumps(ids), run.position))


def rescorings(log: Log, suite: str) -> list[str]:
    """The ids of a suite's runs that rescored another, newest first."""
    query = """select id from runs cross join events on position = started
        where suite = ? and deleted is null and json_extract(permanent, '$.parent') is not null order by number desc"""
    return [id for (id,) in log.rows(query, suite)]


def suite_revisions(log: Log, suite: str, after: int, until: int) -> list[tuple[int, Suite]]:
    """Each with its operation, oldest first."""
    query = """select operation, settings from suites where id = ? and valid_from > ? and valid_from <= ?
        order by valid_from"""
    return [(number, to_suite(suite, settings, "null")) for number, settings in log.rows(query, suite, after, until)]


def membership_operations(log: Log, ids: Sequence[str], after: int, until: int) -> list[tuple[str, int]]:
    """Each of these cases, with the operation that last added or removed it."""
    query = f"""select json_each.value, (select operation from events where stream = json_each.value and +position > ?2
        and +position <= ?3 and +type in ('{CaseAdded.event_type}', '{CaseRemoved.event_type}')
        order by version desc limit 1) from json_each(?1)"""
    return [(id, number) for id, number in log.rows(query, dumps(ids), after, until) if number]


def case_revisions(log: Log, ids: Sequence[str], after: int, until: int) -> list[tuple[str, int, str | None]]:
    """Case by case, oldest first, from the revision that stood at `after`: the id, the operation, and the values."""
    query = """select cases.id, operation, json_extract(content, '$.values') from json_each(?1)
        cross join cases indexed by cases_by_id on cases.id = json_each.value and valid_from <= ?3 and valid_to > ?2
        cross join events on position = valid_from order by cases.id, valid_from"""
    return log.rows(query, dumps(ids), after, until)
