"""Queries that follow a suite over many runs. Each reads only what changed or was asked for."""

from bisect import bisect_left
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from evaltrail.domain.events.cases import CaseAdded, CaseEdited, CaseRemoved
from evaltrail.domain.events.runs import RunStarted
from evaltrail.domain.scoring.evaluation import OUTCOMES
from evaltrail.domain.text.jsontext import Json, dumps, loads
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.projections.base import OPEN
from evaltrail.eventstore.queries.cases import AS_OF

_COLUMNS = """case_id, place, iteration, rank, case when erred then
    (select json_extract(permanent, '$.outage') from events where position = executed) end"""
_FAILING = f"{OUTCOMES.index('failed')}, {OUTCOMES.index('error')}"


class CaseTrial(NamedTuple):
    case: str
    place: int
    iteration: int
    rank: int
    """The index of the trial's outcome in `OUTCOMES`, or a larger number if it isn't scored."""
    outage: int | None


def deleted_runs(log: Log, suite: str) -> list[int]:
    query = "select number from runs where suite = ? and deleted is not null order by number"
    return [number for (number,) in log.rows(query, suite)]


def revised_cases(log: Log, suite: str, after: int, until: int) -> dict[str, tuple[int | None, int | None]]:
    """Map each case that was added, edited or removed between two positions to its revision at each, if it existed."""
    revises = f"+type in ('{CaseAdded.event_type}', '{CaseEdited.event_type}', '{CaseRemoved.event_type}')"
    revision = f"""(select case when type != '{CaseRemoved.event_type}' then position end from events
        where stream = id and {revises} and version {{}} order by version desc limit 1)"""
    query = f"""select id, {revision.format("< earliest")}, {revision.format("<= latest")} from (
        select stream as id, min(version) as earliest, max(version) as latest
        from operations cross join events on position between first and last
        where suite = ? and first > ? and first <= ? and added + edited + removed > 0 and {revises} group by stream)"""
    return {id: (was, now) for id, was, now in log.rows(query, suite, after, until)}


def revision_contents(log: Log, positions: Sequence[int | None]) -> list[Json]:
    """Return the `values` and `checks` of the revisions at these positions. Both are None if they were erased."""
    query = """select json_extract(coalesce(content, '{}'), '$.values', '$.checks')
        from json_each(?) left join events on position = json_each.value order by json_each.key"""
    return [loads(text) for (text,) in log.rows(query, dumps(positions))]


def revision_positions(log: Log, ids: Collection[str]) -> dict[str, list[int]]:
    """Return the positions at which each case was added or edited, oldest first."""
    query = """select cases.id, group_concat(valid_from) from json_each(?)
        cross join cases indexed by cases_by_id on cases.id = json_each.value group by cases.id"""
    return {id: sorted(loads(f"[{positions}]")) for id, positions in log.rows(query, dumps(list(ids)))}


def trials_of_cases(log: Log, run: RunStarted, target: str, likely: Mapping[str, int | None]) -> list[CaseTrial]:
    """Return the trials on one target of the cases in `likely`, which maps each to a guess at its index in the run.

    Trials have no index by case, which would slow every run down. A case mostly keeps its index from one run to the
    next, so only those that moved are searched for.
    """
    at = run.number, run.targets.index(target)
    guesses = [place for place in set(likely.values()) if place is not None]
    query = f"""select {_COLUMNS} from json_each(?3)
        cross join trials on run = ?1 and place = json_each.value and target = ?2"""
    rows = [row for row in log.rows(query, *at, dumps(guesses)) if row[0] in likely]
    if missing := likely.keys() - {row[0] for row in rows}:
        query = f"""select {_COLUMNS} from trials where run = ?1 and +target = ?2 and place >= ?3
            and case_id in (select value from json_each(?4)) order by place limit ?5"""
        start = _first_place(log, run, missing)
        rows += log.rows(query, *at, start, dumps(list(missing)), len(missing) * run.iterations)
    return list(map(CaseTrial._make, rows))


def _first_place(log: Log, run: RunStarted, ids: Collection[str]) -> int:
    """Return an index in a run before which it has none of these cases. A run keeps its suite's order."""
    query = "select min(place) from cases indexed by cases_by_id where id in (select value from json_each(?))"
    added = log.value(query, dumps(list(ids)))
    query = """select (select place from cases indexed by cases_by_id where id = case_id)
        from trials where run = ? and place >= ? order by place limit 1"""
    return bisect_left(range(run.case_count), added, key=lambda place: log.value(query, run.number, place) or OPEN)


def failing_cases(log: Log, run: RunStarted, target: str) -> dict[str, int]:
    """Map the id of each case that failed or erred on a target to its index in the run."""
    query = f"""select json_group_object(case_id, place) from trials indexed by trials_by_rank
        where run = ? and rank in ({_FAILING}) and target = ?"""
    places: dict[str, int] = loads(log.value(query, run.number, run.targets.index(target)))
    return places


def in_suite_order(log: Log, ids: Collection[str], at: int) -> list[str]:
    """Return those of the cases that existed at a position, in their suite's order."""
    query = f"select json_group_array(id) from (select cases.id from {AS_OF} order by place)"
    found: list[str] = loads(log.value(query, dumps(list(ids)), at))
    return found


def runs_of_target(log: Log, suite: str, target: str, begun_by: int | None) -> list[int]:
    """Return the numbers of a suite's undeleted runs of one target, newest first, up to the operation `begun_by`."""
    query = """select number from runs cross join events on position = started
        where suite = ? and deleted is null and runs.operation <= coalesce(?, runs.operation)
        and exists (select 1 from json_each(permanent, '$.targets') where value = ?) order by number desc"""
    return [number for (number,) in log.rows(query, suite, begun_by, target)]
