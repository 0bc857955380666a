"""All that one target got in one run, as narrow rows. No event is decoded."""

from evaltrail.domain.copies import SEPARATOR
from evaltrail.domain.events.runs import RunStarted
from evaltrail.domain.jsontext import loads
from evaltrail.eventstore.log import Log

_SCORED = "run = ?1 and target = ?2 and scored is not null"
# Without it SQLite may walk the index by rank, and sort.
_ORDER = "order by place, target, iteration"


def ranks(log: Log, run: RunStarted, target: str) -> list[list[int]]:
    """Three columns for the scored trials, in order: place, iteration, and the outcome's index in `OUTCOMES`."""
    # As three values, since a thread waits for its turn in Python at every row.
    query = f"""select json_group_array(place), json_group_array(iteration), json_group_array(rank)
        from (select place, iteration, rank from trials where {_SCORED} {_ORDER})"""
    return list(map(loads, log.rows(query, run.number, run.targets.index(target))[0]))


def case_ids(log: Log, run: RunStarted, target: str) -> list[str]:
    """For each trial of `ranks`, its case's id in the log where the run was made."""
    query = f"""select json_group_array(substr(case_id, instr(case_id, '{SEPARATOR}') + 1))
        from (select case_id from trials where {_SCORED} {_ORDER})"""
    ids: list[str] = loads(log.value(query, run.number, run.targets.index(target)))
    return ids


def case_names(log: Log, run: RunStarted) -> dict[str, str]:
    """By those ids, as the run saw them. A redacted case has none."""
    query = f"""select json_group_object(substr(id, instr(id, '{SEPARATOR}') + 1), name) from cases
        where suite = ?1 and valid_from <= ?2 and valid_to > ?2 and name is not null"""
    names: dict[str, str] = loads(log.value(query, run.suite, run.position))
    return names


def metrics(log: Log, run: RunStarted, target: str, first: int, last: int) -> list[dict[str, dict[str, float]]]:
    """For the trials of `ranks` whose places are in this span: the metrics by evaluator id."""
    query = f"""select group_concat(metrics) from (select json_extract(permanent, '$.metrics') as metrics
        from trials cross join events on position = scored where {_SCORED} and place between ?3 and ?4 {_ORDER})"""
    found: list[dict[str, dict[str, float]]] = loads(
        f"[{log.value(query, run.number, run.targets.index(target), first, last) or ''}]"
    )
    return found
