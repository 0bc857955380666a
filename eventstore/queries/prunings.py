"""Queries for what `run prune` may erase, and what it has erased."""

from collections.abc import Collection

from evaltrail.domain.text.jsontext import dumps
from evaltrail.eventstore.log import Log


def run_ids(log: Log) -> list[str]:
    """Return the ids of all runs, including deleted ones, newest first."""
    return [id for (id,) in log.rows("select id from runs order by number desc")]


def referred_to(log: Log, run: str, being_pruned: Collection[str], *, outputs: bool) -> list[str]:
    """Return the run's executions that pruning must spare, since a label, review sample or retained run needs them."""
    query = """select distinct execution from execution_references where run = ?1 and referrer not in (
        select value from json_each(?2) union select id from runs where deleted is not null
        union select run from prunings where outputs >= ?3)"""
    return [id for (id,) in log.rows(query, run, dumps(list(being_pruned)), outputs)]


def pruned_by(log: Log, operation: int) -> list[tuple[int, bool]]:
    """Return the number of each run that an operation pruned, and whether its outputs were erased too."""
    query = """select number, json_extract(permanent, '$.outputs') from events cross join runs on id = stream
        where type = 'RunPruned' and events.operation = ? order by number"""
    return log.rows(query, operation)


def lost_outputs(log: Log, run: str) -> bool:
    return bool(log.value("select outputs from prunings where run = ?", run))


def lost_trace(log: Log, trial: str) -> bool:
    # A pairwise judge's trace is also pruned with the other side's run, which leaves this trial's own trace whole.
    query = """select 1 from events where stream = ? and trace_digest is not null and trace_salt is null
        and +type != 'PairJudged'"""
    # A trace that was pruned before its run was bundled has no digest, so look for the import's `RunPruned` event.
    bundled = """select 1 from events as trial cross join events as pruned
        on pruned.stream = json_extract(trial.permanent, '$.run')
        where trial.stream = ? and +pruned.type = 'RunPruned' and pruned.operation = trial.operation
        and json_extract(trial.permanent, '$.execution') not in (
            select value from json_each(pruned.permanent, '$.spared'))"""
    return bool(log.value(query, trial) or log.value(bundled, trial))
