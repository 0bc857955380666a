"""What `run prune` may take, and what it has taken."""

from collections.abc import Collection

from evaltrail.domain.text.jsontext import dumps
from evaltrail.eventstore.log import Log


def run_ids(log: Log) -> list[str]:
    """Newest first, the deleted ones too."""
    return [id for (id,) in log.rows("select id from runs order by number desc")]


def referred_to(log: Log, run: str, going: Collection[str], outputs: bool) -> list[str]:
    """The run's executions that something kept refers to. A run is not kept once it is deleted, or pruned as far."""
    query = """select distinct execution from execution_references where run = ?1 and referrer not in (
        select value from json_each(?2) union select id from runs where deleted is not null
        union select run from prunings where outputs >= ?3)"""
    return [id for (id,) in log.rows(query, run, dumps(list(going)), outputs)]


def pruned_by(log: Log, operation: int) -> list[tuple[int, bool]]:
    """Each run's number, and whether its outputs went."""
    query = """select number, json_extract(permanent, '$.outputs') from events cross join runs on id = stream
        where type = 'RunPruned' and events.operation = ? order by number"""
    return log.rows(query, operation)


def lost_outputs(log: Log, run: str) -> bool:
    return bool(log.value("select outputs from prunings where run = ?", run))


def lost_trace(log: Log, trial: str) -> bool:
    query = "select 1 from events where stream = ? and trace_digest is not null and trace_salt is null"
    # A trace that was pruned before it was bundled leaves no digest. Its licence came in the same import.
    bundled = """select 1 from events as trial cross join events as pruned
        on pruned.stream = json_extract(trial.permanent, '$.run')
        where trial.stream = ? and +pruned.type = 'RunPruned' and pruned.operation = trial.operation
        and json_extract(trial.permanent, '$.execution') not in (
            select value from json_each(pruned.permanent, '$.spared'))"""
    return bool(log.value(query, trial) or log.value(bundled, trial))
