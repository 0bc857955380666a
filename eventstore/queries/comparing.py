"""All that one target got in one run, as narrow rows. No event is decoded."""

from evaltrail.domain.copies import SEPARATOR, copy_id
from evaltrail.domain.events.runs import RunStarted
from evaltrail.domain.jsontext import Json, loads
from evaltrail.eventstore.log import Log

# With the plus, SQLite sees that the primary key is in this order already, and sorts nothing.
_SCORED = "run = ?1 and +target = ?2 and scored is not null"
_ORDER = "order by place, target, iteration"


def ranks(log: Log, run: RunStarted, target: str) -> list[list[int]]:
    """Three columns for the scored trials, in order: place, iteration, and the outcome's index in `OUTCOMES`."""
    # As three values, since a thread waits for its turn in Python at every row.
    query = f"""select group_concat(place), group_concat(iteration), group_concat(rank)
        from (select place, iteration, rank from trials where {_SCORED} {_ORDER})"""
    return [loads(f"[{column or ''}]") for column in log.rows(query, run.number, run.targets.index(target))[0]]


def case_ids(log: Log, run: RunStarted, target: str) -> list[str]:
    """For each trial of `ranks`, its case's id in the log where the run was made."""
    query = f"select json_group_array(case_id) from (select case_id from trials where {_SCORED} {_ORDER})"
    ids: list[str] = loads(log.value(query, run.number, run.targets.index(target)).replace(copy_id(run.stream, ""), ""))
    return ids


def case_names(log: Log, run: RunStarted) -> dict[str, str]:
    """By those ids, as the run saw them. A redacted case has none."""
    query = f"""select json_group_object(substr(id, instr(id, '{SEPARATOR}') + 1), name) from cases
        where suite = ?1 and valid_from <= ?2 and valid_to > ?2 and name is not null"""
    names: dict[str, str] = loads(log.value(query, run.suite, run.position))
    return names


def metrics(log: Log, run: RunStarted, target: str, first: int, last: int) -> tuple[list[Json], list[int]]:
    """For the trials of `ranks` with places in this span: their distinct metrics, and which of those each trial has."""
    query = f"""select group_concat(metrics, char(10)) from (select json_extract(permanent, '$.metrics') as metrics
        from trials cross join events on position = scored where {_SCORED} and place between ?3 and ?4 {_ORDER})"""
    texts = log.value(query, run.number, run.targets.index(target), first, last).split("\n")
    distinct = {text: index for index, text in enumerate(dict.fromkeys(texts))}
    return loads(f"[{','.join(distinct)}]"), list(map(distinct.__getitem__, texts))
