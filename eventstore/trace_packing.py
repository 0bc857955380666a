"""Stores a long trace as references to its case, its output and other traces, where it repeats their text."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple, TypeAlias

from evaltrail.domain.events.base import Event
from evaltrail.domain.text.jsontext import loads
from evaltrail.eventstore import schema
from evaltrail.eventstore.codec import NewRow
from evaltrail.eventstore.packed_traces import (
    BrokenReference,
    PackedTrace,
    Reference,
    TextSource,
    TraceReader,
    checksum,
    is_packed,
    length_of,
    parse,
)
from evaltrail.eventstore.text_matching import IndexedText, shared_passages

_SHORTEST_PACKED = 1024
"""A shorter trace is stored as it is, since searching it would slow a run of small cases and save little."""
_CACHED_INDEXES = 16
_MOST_FIRST_TRACES = 1000
_CASE_AND_EXECUTION = """select (
        select max(position) from events where stream = ?1 and +type in ('CaseAdded', 'CaseEdited') and +position <= (
            select json_extract(permanent, '$.position') from events where stream = ?2 and version = 1)
    ), (
        select position from events where stream = ?3 and +type = 'TrialExecuted' and +position < ?4
        order by version desc limit 1)"""

_SourcesAndPieces: TypeAlias = tuple[list[TextSource], list[str | Reference]]
FirstTraces: TypeAlias = dict[tuple[object, ...], int]
"""The position of the first long trace of each target and judge in a run. It has the prompts that later ones repeat."""


class TracedEvent(NamedTuple):
    """A trial's event, with its parts as JSON text. `trace` is whole."""

    position: int
    stream: str
    type: str
    permanent: str
    content: str | None
    trace: str


class TracePacker:
    """Packs traces in the order of their positions. It caches texts, so use it within one write transaction.

    Which sources it tries affects only the size of the result, since it compares each with the text that the log has.
    """

    def __init__(self, db: sqlite3.Connection, first_traces: FirstTraces) -> None:
        self._db, self._first_traces = db, first_traces
        self._reader = TraceReader(db)
        self._indexes: dict[TextSource, IndexedText | None] = {}
        self._is_marked = False

    def pack(self, event: TracedEvent, similar: Sequence[int] = ()) -> str:
        """Return the trace to store. `similar` has the positions of events whose traces it may share text with."""
        sources, pieces = self._as_copy(event, similar) or self._as_pieces(event, similar)
        packed = PackedTrace(checksum(event.trace), sources, pieces).to_json()
        if len(packed) >= len(event.trace):
            return event.trace
        if not self._is_marked:
            schema.allow_packed_traces(self._db)
            self._is_marked = True
        return packed

    def pack_rows(self, events: Sequence[Event], rows: Iterable[NewRow]) -> Iterator[NewRow]:
        """Yield new events' rows with their long traces packed. Insert each row before asking for the next."""
        for event, row in zip(events, rows, strict=True):
            if len(row[-1]) < _SHORTEST_PACKED:
                yield row
                continue
            position, stream, _, type, _, _, permanent, *_, content, trace = row
            original = getattr(event, "read_from", None)
            traced = TracedEvent(position, stream, type, permanent, content or None, trace)
            yield *row[:-1], self.pack(traced, [original] if original else [])

    def _as_copy(self, event: TracedEvent, similar: Sequence[int]) -> _SourcesAndPieces | None:
        for source in self._traces(similar, before=event.position):
            if self._text(source) == event.trace:
                return [source], [Reference(0, 0, len(event.trace))]
        return None

    def _as_pieces(self, event: TracedEvent, similar: Sequence[int]) -> _SourcesAndPieces:
        # A new event is not in the log yet.
        self._reader.remember(TextSource(event.position, "content"), event.content)
        indexed = {source: index for source in self._candidates(event, similar) if (index := self._index(source))}
        passages = shared_passages(event.trace, list(indexed.values()))
        used = sorted({passage.source for passage in passages} | {len(indexed)})
        pieces: list[str | Reference] = []
        covered = 0
        for start, end, source, offset in passages:
            pieces += [event.trace[covered:start], Reference(used.index(source), offset, end - start)]
            covered = end
        pieces.append(event.trace[covered:])
        return [source for number, source in enumerate(indexed) if number in used], list(filter(None, pieces))

    def _candidates(self, event: TracedEvent, similar: Sequence[int]) -> Iterator[TextSource]:
        fields = loads(event.permanent)
        ids = fields["case"], fields["run"], event.stream, event.position
        case, execution = self._db.execute(_CASE_AND_EXECUTION, ids).fetchone()
        execution = None if event.type == "TrialExecuted" else execution
        for position in filter(None, (case, execution, event.position)):
            yield TextSource(position, "content")
            # A text that a prompt holds as JSON has its escapes escaped once more in the trace.
            if "\\\\" in event.trace:
                yield TextSource(position, "escaped")
        role = fields["run"], event.type, fields.get("target"), fields.get("evaluator")
        if len(self._first_traces) > _MOST_FIRST_TRACES:
            self._first_traces.clear()
        first = self._first_traces.get(role)
        if not first or first >= event.position or not self._text(TextSource(first, "trace")):
            self._first_traces[role] = first = event.position
        yield from self._traces([execution, first, *similar], before=event.position)

    def _traces(self, positions: Sequence[int | None], *, before: int) -> Iterator[TextSource]:
        """Yield these events' traces. For a copy, yield its original, so that repeated reuse builds no long chain."""
        for position in positions:
            if position and position < before:
                match self._packed(position):
                    case PackedTrace(sources=[TextSource(form="trace") as original], pieces=[Reference()]):
                        yield original
                    case _:
                        yield TextSource(position, "trace")

    def _packed(self, position: int) -> PackedTrace | None:
        stored = self._reader.stored(position, "trace")
        with suppress(BrokenReference):
            return parse(stored) if stored and is_packed(stored) else None
        return None

    def _text(self, source: TextSource) -> str | None:
        # A damaged trace is for `verify` to report, and must not keep new results out of the log.
        with suppress(BrokenReference):
            return self._reader.text(source)
        return None

    def _index(self, source: TextSource) -> IndexedText | None:
        if source in self._indexes:
            index = self._indexes.pop(source)
        elif text := self._text(source):
            packed = self._packed(source.position) if source.form == "trace" else None
            index = IndexedText(text, _own_text(packed) if packed else None)
        else:
            index = None
        self._indexes[source] = index
        if len(self._indexes) > _CACHED_INDEXES:
            del self._indexes[next(iter(self._indexes))]
        return index


def _own_text(packed: PackedTrace) -> Iterator[tuple[int, int]]:
    """Yield the ranges that a trace stores itself. The rest is some case's or output's, and is not worth indexing."""
    start = 0
    for piece in packed.pieces:
        if isinstance(piece, str):
            yield start, start + len(piece)
        start += length_of(piece)
