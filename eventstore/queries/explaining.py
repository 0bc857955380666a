"""Queries for explaining why two runs' results differ. They read a few fields of many trials, and decode no events."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from evaltrail.domain.events.cases import CaseAdded, CaseRemoved
from evaltrail.domain.events.runs import RunStarted, TrialJudged
from evaltrail.domain.suite.model import Suite
from evaltrail.domain.text.jsontext import Json, dumps, loads
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.projections.suites import to_suite
from evaltrail.eventstore.queries.cases import AS_OF

Key = tuple[int, int]
"""(index of the case in the run's order, iteration), which identifies a trial among those of one target."""

_AT_PLACES = """json_each(?3) cross join trials on run = ?1 and place = json_each.value and target = ?2
    and scored is not null"""
_TARGET_VERSION = "json_extract(permanent, '$.recipe', '$.fingerprint')"


class Execution(NamedTuple):
    position: int
    erred: int
    target_version: str
    """A JSON array of two hashes: one of the target's settings and code (`recipe`), and one of its code alone."""
    origin: str
    """The id of the execution that called the target. It differs from `id` if the output was reused."""
    output: str | None
    """A JSON array of the output and the error, or None if they were erased."""
    inputs_digest: str | None
    stream: str
    id: str
    user_erred: int | None


def executions(log: Log, run: RunStarted, target: str, places: Sequence[int]) -> dict[Key, Execution]:
    query = f"""select place, iteration, executed, erred, {_TARGET_VERSION},
            coalesce(json_extract(permanent, '$.origin'), json_extract(permanent, '$.execution')),
            json_extract(content, '$.output', '$.error'), json_extract(content, '$.inputs_digest'),
            stream, json_extract(permanent, '$.execution'), json_extract(permanent, '$.user_erred')
        from {_AT_PLACES} cross join events on position = executed"""
    found = log.rows(query, run.number, run.targets.index(target), dumps(places))
    return {row[:2]: Execution._make(row[2:]) for row in found}


def scores(log: Log, run: RunStarted, target: str, places: Sequence[int]) -> dict[Key, str | None]:
    """Map each scored trial to a JSON array of its `metrics`, `lapses` and `by_checks`, or None if its call failed."""
    query = f"""select place, iteration,
            case when erred then null else json_extract(permanent, '$.metrics', '$.lapses', '$.by_checks') end
        from {_AT_PLACES} cross join events on position = scored"""
    found = log.rows(query, run.number, run.targets.index(target), dumps(places))
    return {(place, iteration): text for place, iteration, text in found}


def target_version(log: Log, run: RunStarted, target: str) -> str:
    """Return the hashes of a target's settings and code, as JSON, from one trial. A successful one is preferred."""
    query = f"""select {_TARGET_VERSION} from trials cross join events on position = executed
        where run = ? and target = ? and erred <= ? limit 1"""
    found = (log.value(query, run.number, run.targets.index(target), erred) for erred in (0, 1))
    return next(filter(None, found), "[null,null]")


def prompt_versions(log: Log, run: RunStarted, target: str, judges: Collection[str]) -> dict[str, int]:
    """Return the version of the built-in prompt that each judge was called with, by evaluator id."""
    query = f"""select json_extract(judged.permanent, '$.prompt_version')
        from trials cross join events as last on last.position = scored cross join events as judged using (stream)
        where run = ?1 and target = ?2 and not erred and +judged.type = '{TrialJudged.event_type}'
        and json_extract(judged.permanent, '$.evaluator') = ?3 limit 1"""
    at = run.number, run.targets.index(target)
    return {judge: version for judge in judges if (version := log.value(query, *at, judge)) is not None}


def case_values(log: Log, run: RunStarted, ids: Sequence[str]) -> dict[str, str | None]:
    """Return each case's values as the run saw them, as JSON text, or None if they were erased."""
    query = f"""select cases.id, json_extract(content, '$.values') from {AS_OF}
        cross join events on position = valid_from"""
    return dict(log.rows(query, dumps(ids), run.position))


def case_checks(log: Log, run: RunStarted, ids: Sequence[str]) -> dict[str, list[Json]]:
    """Return the checks that these cases had in the run. A case that had none is omitted."""
    query = f"""select cases.id, json_extract(content, '$.checks') from {AS_OF}
        cross join events on position = valid_from"""
    found = log.rows(query, dumps(ids), run.position) if run.check_groups else ()
    return {id: loads(checks) for id, checks in found if checks}


def case_names(log: Log, run: RunStarted, ids: Sequence[str]) -> dict[str, str | None]:
    return dict(log.rows(f"select cases.id, name from {AS_OF}", dumps(ids), run.position))


def rescorings(log: Log, suite: str) -> list[str]:
    """Return the ids of a suite's runs that rescored another run, newest first. Deleted runs are omitted."""
    query = """select id from runs cross join events on position = started
        where suite = ? and deleted is null and json_extract(permanent, '$.parent') is not null order by number desc"""
    return [id for (id,) in log.rows(query, suite)]


def suite_revisions(log: Log, suite: str, after: int, until: int) -> list[tuple[int, Suite]]:
    """Return the suite's revisions between two positions, each with its operation's number, oldest first."""
    query = """select operation, settings from suites where id = ? and valid_from > ? and valid_from <= ?
        order by valid_from"""
    return [(number, to_suite(suite, settings, "null")) for number, settings in log.rows(query, suite, after, until)]


def membership_operations(log: Log, ids: Sequence[str], after: int, until: int) -> list[tuple[str, int]]:
    """Return each case that was added or removed between two positions, with the last operation that did so."""
    query = f"""select json_each.value, (select operation from events where stream = json_each.value and +position > ?2
        and +position <= ?3 and +type in ('{CaseAdded.event_type}', '{CaseRemoved.event_type}')
        order by version desc limit 1) from json_each(?1)"""
    return [(id, number) for id, number in log.rows(query, dumps(ids), after, until) if number]


def case_revisions(log: Log, ids: Sequence[str], after: int, until: int) -> list[tuple[str, int, str | None]]:
    """Return (case id, operation, [values, checks] as JSON) for each revision in effect between two log positions."""
    query = """select cases.id, operation, json_extract(content, '$.values', '$.checks') from json_each(?1)
        cross join cases indexed by cases_by_id on cases.id = json_each.value and valid_from <= ?3 and valid_to > ?2
        cross join events on position = valid_from order by cases.id, valid_from"""
    return log.rows(query, dumps(ids), after, until)
