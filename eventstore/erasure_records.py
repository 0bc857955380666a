"""Decides whether an event's missing content or trace was erased on purpose, by a later redaction or pruning.

This reads only events, which the hash chain protects, and never projections, which it doesn't.
"""

from functools import cached_property, lru_cache
from typing import NamedTuple

from evaltrail.domain.events.cases import CaseEvent
from evaltrail.domain.events.preferences import PairJudged
from evaltrail.domain.events.registry import EVENT_TYPES
from evaltrail.domain.events.runs import TrialEvent
from evaltrail.domain.text.jsontext import loads
from evaltrail.eventstore.codec import Row
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.provenance import lender_redacted

QUOTING_TYPES = ("OperationStarted", "CommitsRecorded", "RunEnded", "RunOutputTried", "RunCopied")
"""The event types that belong to no case, but whose content may be erased because it quotes a case."""
_CACHED_RUNS = 16
# The unary plus stops SQLite from choosing another index than the one on streams.
_IN_STREAM = "from events where stream = ? and +type = ? and json_valid(permanent)"


class _Pruning(NamedTuple):
    position: int
    outputs: bool
    spared: frozenset[str]


class ErasureRecords:
    """Tells whether an event's missing text was redacted or pruned. It queries on demand, to keep memory flat."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._prunings = lru_cache(_CACHED_RUNS)(self._read_prunings)
        self._digests = lru_cache(_CACHED_RUNS)(self._read_digests)

    def account_for(self, row: Row, part: str) -> bool:
        """True if a later erasure explains why a row lacks its `content` or `trace`. Check the row's hash first."""
        if row.type in QUOTING_TYPES:
            return self._quotes.get(row.position, 0) > row.position
        kind, fields = EVENT_TYPES[row.type], loads(row.permanent)
        executions = [(fields["run"], fields["execution"])] if issubclass(kind, TrialEvent) else []
        executions += [(fields["against_run"], fields["against"])] if kind is PairJudged else []
        if any(
            each.position > row.position and (part == "trace" or each.outputs) and execution not in each.spared
            for run, execution in executions
            for each in self._prunings(run)
        ):
            return True
        if (lenders := fields.get("lenders")) and lender_redacted(self._log.db, lenders, row.position):
            return True
        case = row.stream if issubclass(kind, CaseEvent) else fields.get("case")
        return bool(self._log.value(f"select 1 {_IN_STREAM} and +position > ?", case, "CaseRedacted", row.position))

    def new_digest(self, row: Row, part: str) -> str | None:
        """Return the hex digest of a row's `content` or `trace` after a text was last redacted in it, if one was."""
        key = f"{row.position}.{part}"
        for position, first, last in self._text_redactions:
            if first <= row.position <= last < position and key in (digests := self._digests(position)):
                return digests[key]
        return None

    @cached_property
    def _text_redactions(self) -> list[tuple[int, int, int]]:
        query = """select position, json_extract(permanent, '$.first') + 0, json_extract(permanent, '$.last') + 0
            from events where type = 'TextRedacted' and json_valid(permanent) order by position desc"""
        return [found for found in self._log.rows(query) if None not in found]

    def _read_digests(self, position: int) -> dict[str, str]:
        query = "select key, value from events, json_each(permanent, '$.digests') where position = ?"
        return dict(self._log.rows(query, position))

    def _read_prunings(self, run: str) -> list[_Pruning]:
        query = f"""select position, json_extract(permanent, '$.outputs'), json_extract(permanent, '$.spared')
            {_IN_STREAM}"""
        found = self._log.rows(query, run, "RunPruned")
        return [_Pruning(at, bool(outputs), frozenset(loads(spared or "[]"))) for at, outputs, spared in found]

    @cached_property
    def _quotes(self) -> dict[int, int]:
        query = """select quote.value, position from events, json_each(permanent, '$.quotes') as quote
            where events.type = 'CaseRedacted' and json_valid(permanent)"""
        return dict(self._log.rows(query))
