"""Which missing parts a later `CaseRedacted` or `RunPruned` accounts for.

Only events are asked, never projections, which nothing vouches for. The chain vouches for each licence in its turn.
"""

from functools import cached_property, lru_cache
from typing import NamedTuple

from evaltrail.domain.events.cases import CaseEvent
from evaltrail.domain.events.registry import EVENT_TYPES
from evaltrail.domain.events.runs import TrialEvent
from evaltrail.domain.text.jsontext import loads
from evaltrail.eventstore.codec import Row
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.provenance import lender_redacted

QUOTING_TYPES = ("OperationStarted", "CommitsRecorded", "RunEnded", "RunOutputTried", "RunCopied")
"""The events that are about no case, but whose content may be erased for quoting one."""
_RUNS_REMEMBERED = 16
# The plus keeps SQLite on the index of streams.
_IN_STREAM = "from events where stream = ? and +type = ? and json_valid(permanent)"


class _Pruning(NamedTuple):
    position: int
    outputs: bool
    spared: frozenset[str]


class Licences:
    """Memory grows neither with the cases that are redacted nor with the runs that are pruned."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._prunings = lru_cache(_RUNS_REMEMBERED)(self._read_prunings)

    def cover(self, row: Row, part: str) -> bool:
        """`part` is `content` or `trace`. The row's own link in the chain has been checked."""
        if row.type in QUOTING_TYPES:
            return self._quotes.get(row.position, 0) > row.position
        kind, fields = EVENT_TYPES[row.type], loads(row.permanent)
        if issubclass(kind, TrialEvent) and any(
            each.position > row.position
            and (part == "trace" or each.outputs)
            and fields["execution"] not in each.spared
            for each in self._prunings(fields["run"])
        ):
            return True
        if (lenders := fields.get("lenders")) and lender_redacted(self._log.db, lenders, row.position):
            return True
        case = row.stream if issubclass(kind, CaseEvent) else fields.get("case")
        return bool(self._log.value(f"select 1 {_IN_STREAM} and +position > ?", case, "CaseRedacted", row.position))

    def _read_prunings(self, run: str) -> list[_Pruning]:
        query = (
            f"select position, json_extract(permanent, '$.outputs'), json_extract(permanent, '$.spared') {_IN_STREAM}"
        )
        found = self._log.rows(query, run, "RunPruned")
        return [_Pruning(at, bool(outputs), frozenset(loads(spared or "[]"))) for at, outputs, spared in found]

    @cached_property
    def _quotes(self) -> dict[int, int]:
        query = """select quote.value, position from events, json_each(permanent, '$.quotes') as quote
            where events.type = 'CaseRedacted' and json_valid(permanent)"""
        return dict(self._log.rows(query))
