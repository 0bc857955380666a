"""Keeps the traces that survive an erasure readable, by packing anew those that referred to erased or replaced text."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import lru_cache

from evaltrail.eventstore import opening
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.packed_traces import IS_PACKED, BrokenReference, TextSource, TraceReader, parse
from evaltrail.eventstore.trace_packing import FirstTraces, TracedEvent, TracePacker


class Repacker:
    """Compares the log in a write transaction with the log as it was before, which a second connection still sees."""

    def __init__(self, log: Log, before: sqlite3.Connection) -> None:
        self._log, self._before = log, before
        self.earlier = TraceReader(before)
        """Reads the traces as they were when the transaction began."""
        self._first_traces: FirstTraces = {}
        self._successors: dict[int, int] = {}
        """For each erased trace, the first surviving one that referred to it, and that now stores their shared text."""
        self._has_changed = lru_cache(1024)(self._compare)

    def repack(self, first: int, last: int) -> None:
        """Repack the traces between two positions that were replaced, or whose sources were erased or replaced.

        Call this for ascending ranges, each once all other changes up to its end are made.
        """
        packer = TracePacker(self._log.db, self._first_traces)
        query = f"select position, trace from events where position between ? and ? and {IS_PACKED}"
        for position, stored in self._before.execute(query, (first, last)):
            # A trace that was unreadable already stays so, for `verify` to report. The erasure must still happen.
            with suppress(BrokenReference):
                sources = parse(stored).sources
                if self._compare(TextSource(position, "trace")):
                    text = self._log.value("select trace from events where position = ?", position)
                else:
                    text = self.earlier.whole(stored) if any(map(self._has_changed, sources)) else None
                if text:
                    self._store(packer, position, text, sources)

    def _store(self, packer: TracePacker, position: int, text: str, sources: list[TextSource]) -> None:
        similar = [
            each.position if _salt(self._log.db, each) else self._successors.setdefault(each.position, position)
            for each in sources
            if each.form == "trace"
        ]
        [parts] = self._log.rows("select stream, type, permanent, content from events where position = ?", position)
        stored = packer.pack(TracedEvent._make((position, *parts, text)), similar)
        self._log.rows("update events set trace = ? where position = ?", stored, position)

    def _compare(self, source: TextSource) -> bool:
        # A part loses its salt when it is erased, and gets a new one when a text in it is replaced.
        return _salt(self._log.db, source) != _salt(self._before, source)


def _salt(db: sqlite3.Connection, source: TextSource) -> list[object]:
    column = "trace_salt" if source.form == "trace" else "content_salt"
    query = f"select {column} from events where position = ? and {column} is not null"
    return db.execute(query, (source.position,)).fetchall()


@contextmanager
def repacking(log: Log) -> Iterator[Repacker]:
    """Give a `Repacker` for the log's write transaction. Enter this before any event is changed."""
    if log.value("pragma journal_mode") != "wal":
        # Another tool has copied this log. Changes would lock out the second connection unless they stay in memory.
        log.db.execute(f"pragma cache_spill = {2**30}")
    with closing(opening.connect(log.file, "mode=ro")) as before:
        yield Repacker(log, before)


@contextmanager
def keeping_other_traces(log: Log) -> Iterator[None]:
    """Let the block erase parts of events, and then repack every trace that referred to them."""
    with repacking(log) as repacker:
        changes = log.db.total_changes
        yield
        if log.db.total_changes != changes:
            repacker.repack(1, log.head()[0])
