"""Erases the content and trace of events, with their salts.

Only `rewriting` and `trace_repacking` also update the events table.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from evaltrail.domain.events.runs import RunPruned
from evaltrail.domain.text.jsontext import dumps
from evaltrail.eventstore import vacuum
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.packed_traces import TraceReader
from evaltrail.eventstore.provenance import REUSED_FROM
from evaltrail.eventstore.trace_repacking import keeping_other_traces

_AMONG = "in (select value from json_each(?1))"
_TRIAL_STREAMS = "select stream from trials cross join events on position = executed"
_OF_CASES = f"(stream {_AMONG} or stream in ({_TRIAL_STREAMS} where case_id {_AMONG}) or {REUSED_FROM})"
_OF_RUN = f"""stream in ({_TRIAL_STREAMS} where run = (select number from runs where id = ?2))
    and json_extract(permanent, '$.execution') not {_AMONG}"""
# A pairwise judge's answer holds the outputs of two runs, so pruning either of them erases it.
_AGAINST_RUN = f"""type = 'PairJudged' and json_extract(permanent, '$.against_run') = ?2
    and json_extract(permanent, '$.against') not {_AMONG}"""
_PRUNED = f"""position in (
    select position from events where {_OF_RUN} union select position from events where {_AGAINST_RUN})"""


class EventText(NamedTuple):
    position: int
    stream: str
    type: str
    operation: int
    run: str | None
    text: str


def _erase(log: Log, parts: Collection[str], where: str, *parameters: object) -> None:
    erased = ", ".join(f"{part} = null, {part}_salt = null" for part in parts)
    present = " or ".join(f"{part}_salt is not null" for part in parts)
    log.rows(f"update events set {erased} where {where} and ({present})", *parameters)
    vacuum.mark_pending(log.db)


def erase_cases(log: Log, ids: Collection[str], quotes: Collection[int]) -> None:
    with keeping_other_traces(log):
        _erase(log, ("content", "trace"), _OF_CASES, dumps(list(ids)))
        _erase(log, ("content",), f"position {_AMONG}", dumps(list(quotes)))


def other_texts(log: Log, ids: Collection[str]) -> Iterator[EventText]:
    """Yield the content and trace of the events that would keep their text if the cases `ids` were redacted."""
    query = f"""select position, stream, type, operation, json_extract(permanent, '$.run'),
        coalesce(content, ''), coalesce(trace, '') from events
        where (content_salt is not null or trace_salt is not null) and not {_OF_CASES}"""
    traces = TraceReader(log.db)
    for *fields, content, trace in log.db.execute(query, (dumps(list(ids)),)):
        yield EventText._make((*fields, content + traces.searchable(trace)))


def _parts(pruned: RunPruned) -> tuple[str, ...]:
    return ("content", "trace") if pruned.outputs else ("trace",)


def prunable_bytes(log: Log, pruned: RunPruned) -> int:
    sizes = " + ".join(f"total(length(cast({part} as blob)))" for part in _parts(pruned))
    return int(log.value(f"select {sizes} from events where {_PRUNED}", dumps(pruned.spared or []), pruned.stream))


def erase_run(log: Log, pruned: RunPruned) -> None:
    """Erase a run's parts. Call this inside `keeping_other_traces`, which is best entered once for all runs."""
    _erase(log, _parts(pruned), _PRUNED, dumps(pruned.spared or []), pruned.stream)
