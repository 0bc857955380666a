"""Queries for a run's trials as a table of cases by targets."""

from collections.abc import Sequence
from typing import NamedTuple

from evaltrail.domain.events.runs import RunStarted
from evaltrail.domain.scoring.evaluation import OUTCOMES, Outcome
from evaltrail.domain.text.jsontext import dumps, loads
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.projections.trials import UNFINISHED
from evaltrail.eventstore.queries.trials import TrialKey, TrialSelection

_FAILED, _ERROR, _PASSED = (OUTCOMES.index(outcome) for outcome in ("failed", "error", "passed"))


class Places(NamedTuple):
    """Indexes among a run's cases, in order."""

    started: list[int]
    disagreeing: list[int]


class CellRecord(NamedTuple):
    """The iterations of one case on one target."""

    key: TrialKey
    """The first of the iterations with the worst outcome."""
    outcome: Outcome | None
    passed: int
    failed: int
    errors: int
    scored: int


def _rank_of_cell(run: RunStarted) -> str:
    """Return SQL for the rank of the worst of a group of iterations, or null while the rest could still spoil it."""
    return f"""case when min(rank) in ({_FAILED}, {_ERROR}) or sum(rank < {UNFINISHED}) = {run.iterations}
        then min(rank) end"""


def _of_targets(targets: Sequence[int]) -> str:
    return f"target in ({', '.join(map(str, targets))})"


def places(log: Log, run: RunStarted, targets: Sequence[int]) -> Places:
    """Find the cases that have a trial on any of these targets, and those where the targets' outcomes differ."""
    source = f"from trials where run = ? and {_of_targets(targets)}"
    cells = f"select place, {_rank_of_cell(run)} as rank {source} group by place, target"
    if run.iterations == 1:  # A cell is then one trial, and grouping only once takes half the time.
        cells = f"select place, nullif(rank, {UNFINISHED}) as rank {source}"
    # Fetched as single values, because sqlite3 releases the GIL at every row.
    query = f"""select json_group_array(place), json_group_array(place) filter (where differ)
        from (select place, min(rank) < max(rank) as differ from ({cells}) group by place)"""
    return Places(*(sorted(loads(found)) for found in log.rows(query, run.number)[0]))


def matching(log: Log, selection: TrialSelection, targets: Sequence[int]) -> set[int]:
    """Return the places of the cases that have a trial in the selection, on any of these targets."""
    source, parameters = selection.sql()
    query = f"select json_group_array(distinct place) {source} and {_of_targets(targets)}"
    return set(loads(log.value(query, *parameters)))


def cells(log: Log, run: RunStarted, targets: Sequence[int], wanted: Sequence[int]) -> list[CellRecord]:
    """Return the cells that have a trial, of the cases at the `wanted` places."""
    query = f"""select place, target, min(rank * {run.iterations} + iteration - 1) % {run.iterations} + 1,
            {_rank_of_cell(run)}, sum(rank = {_PASSED}), sum(rank = {_FAILED}), sum(rank = {_ERROR}),
            sum(rank < {UNFINISHED})
        from trials where run = ? and place in (select value from json_each(?)) and {_of_targets(targets)}
        group by place, target"""
    return [
        CellRecord(TrialKey(place, target, iteration), None if rank is None else OUTCOMES[rank], *counts)
        for place, target, iteration, rank, *counts in log.rows(query, run.number, dumps(list(wanted)))
    ]
