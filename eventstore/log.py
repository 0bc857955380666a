"""The event log: one SQLite connection, its transactions, and the appending and replaying of events."""

import sqlite3
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from evaltrail.domain.events.base import Event, OperationStarted
from evaltrail.domain.events.registry import EVENT_TYPES
from evaltrail.domain.text.jsontext import dumps, loads
from evaltrail.eventstore import opening, schema, sqlite_errors, vacuum
from evaltrail.eventstore.codec import GENESIS, INSERT, Stored, event_columns, to_event, to_rows, type_version
from evaltrail.eventstore.held_files import HeldFiles, refuse_if_partly_replaced
from evaltrail.eventstore.locking import refuse_if_no_locks
from evaltrail.eventstore.packed_traces import TraceReader
from evaltrail.eventstore.projections import registry
from evaltrail.eventstore.redaction_filter import filter_redacted
from evaltrail.eventstore.trace_packing import FirstTraces, TracePacker

Advance: TypeAlias = Callable[[int, int], None]
"""A progress callback, which receives the amount done and the total."""

_PAGE = 500
_HEAD = "select position, cast(hash as blob) from events order by position desc limit 1"


def append_rows(
    db: sqlite3.Connection, events: Sequence[Event], operation: int, packer: TracePacker | None = None
) -> int:
    """Add events to the hash chain without updating any projection. Return the first event's position."""
    head = db.execute(_HEAD).fetchone() or (0, GENESIS)
    query = "select json_group_object(value, (select max(version) from events where stream = value)) from json_each(?)"
    (versions,) = db.execute(query, (dumps({event.stream for event in events}),)).fetchone()
    rows = to_rows(events, loads(versions), operation, head)
    db.executemany(INSERT, packer.pack_rows(events, rows) if packer else rows)
    return head[0] + 1


class Log:
    def __init__(self, file: Path | None, *, create: bool = False, unchecked: bool = False) -> None:
        """Open a log, or an empty one in memory if `file` is None. With `unchecked`, allow unknown event types."""
        self.file = file
        self._checked_version: int | None = None
        self._vacuum_failed = False
        self._first_traces: FirstTraces = {}
        self._held: HeldFiles | None = None
        self._release: Callable[[], object] = lambda: None
        self._opened_at = time.monotonic_ns()
        self.mode: opening.Mode = "mode=rwc" if create or not file else opening.mode_for(file)
        self._file_state = opening.file_state(file) if file and self.mode == "immutable=1" else None
        with self._translating_errors():
            if file and not create:
                refuse_if_partly_replaced(file)
                opening.refuse_if_truncated(file)
            self.db = opening.connect(file, self.mode)
        try:
            with self._translating_errors():
                self._open(create=create or file is None, unchecked=unchecked)
        except BaseException as error:
            opening.close_untouched(self.db, file)
            self.close()
            if file and isinstance(error, sqlite_errors.Locked):
                refuse_if_no_locks(file.parent)
            raise

    def close(self) -> None:
        self._release()
        self.db.close()

    @contextmanager
    def bulk_loading(self) -> Iterator[None]:
        """Turn off SQLite's WAL for the block, for speed. The file must be new, private, and discarded on failure."""
        self.value("pragma journal_mode = memory")
        yield
        self.value("pragma journal_mode = wal")

    def is_stale(self) -> bool:
        """True if the log must be reopened, because its files were replaced, or it is immutable and has changed."""
        changed = self.file and self._file_state and opening.file_state(self.file) != self._file_state
        return bool(changed) or self.is_replaced()

    def is_replaced(self) -> bool:
        """True if one of the files that this connection has open was replaced, moved or deleted."""
        return bool(self._held and self._held.are_replaced())

    def refuse_if_stale(self) -> None:
        """Raise Unfinished if what this connection reads and writes is no longer the log on disk."""
        if self.file and self.is_stale():
            error = sqlite_errors.replaced if self.is_replaced() else sqlite_errors.changed_while_read
            raise error(self.file) from None

    def _open(self, *, create: bool, unchecked: bool) -> None:
        if not create:
            if self.value("pragma application_id") != schema.APPLICATION_ID:
                raise sqlite_errors.not_a_log(self.file)
            if self.file and self.mode != "immutable=1":
                self._held = HeldFiles(self.db, self.file)
                # A thread or process that ends leaves its connection unclosed, and the same care is needed then.
                self._release = weakref.finalize(self, self._held.release)
            if unchecked and 0 < self.value("pragma user_version") <= schema.FORMAT:
                return
            self._refuse_newer()
        self.db.execute("pragma synchronous = full")
        self.db.execute("pragma cache_size = -16000")
        if create and self.value("pragma journal_mode = wal") != "wal" and self.file:
            raise sqlite_errors.no_wal(self.file)
        if self._outdated():
            if self.mode in ("mode=ro", "immutable=1"):
                raise sqlite_errors.outdated_and_read_only(self.file)
            with self.writing():
                pass  # taking the lock brings it up to date

    def _outdated(self) -> bool:
        return self.value("pragma user_version") < 1 or not registry.up_to_date(self.db)

    def _catch_up(self) -> None:
        """Create the tables of a new log, or rebuild projections that are out of date. Requires the write lock."""
        if (seen := self.value("pragma data_version")) == self._checked_version:
            return
        if self.value("pragma user_version"):
            self._refuse_newer()
        if not self._outdated():
            self._checked_version = seen
            return
        # Not marked as checked, since the transaction may yet be rolled back.
        if self.value("pragma user_version") > 0:
            self.rebuild()
        else:
            schema.create(self.db)
            registry.create(self.db)

    def _refuse_newer(self) -> None:
        if (format := self.value("pragma user_version")) > schema.FORMAT:
            raise sqlite_errors.too_new(self.file, f"format {format}")
        self._check_types()

    def _check_types(self) -> None:
        """Refuse a log that holds an unknown event type or version. This takes only two index lookups per type."""
        name = ""
        while name := self.value("select min(type) from events where type > ?", name):
            version = self.value("select max(type_version) from events where type = ?", name)
            if not isinstance(name, str) or not isinstance(version, int):
                raise sqlite_errors.damaged(self.file, "an event's type can't be read")
            if name not in EVENT_TYPES or version > type_version(EVENT_TYPES[name]):
                raise sqlite_errors.too_new(self.file, f"it holds version {version} of the event {name!r}")

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            self.refuse_if_stale()
            raise sqlite_errors.translate(error, self.file) from None

    @contextmanager
    def writing(
        self, *, dry_run: bool = False, finish_vacuum: bool = True, timeout: float = sqlite_errors.BUSY_SECONDS
    ) -> Iterator[None]:
        """Run a write transaction, waiting up to `timeout` seconds for other writers. A dry run is rolled back.

        After the commit, an interrupted erasure's vacuum is finished, unless `finish_vacuum` is false.
        """
        with self._translating_errors():
            with opening.busy_timeout(self.db, timeout):
                # A deferred transaction that reads before it writes fails at once, whatever the busy timeout.
                self.db.execute("begin immediate")
            try:
                self.refuse_if_stale()
                self._catch_up()
                yield
                if not dry_run:
                    # The first check protects the files that took the log's place. The second one keeps a commit
                    # that went to a lost file from being reported as done.
                    self.refuse_if_stale()
                    self.db.execute("commit")
                    self.refuse_if_stale()
            finally:
                self.db.rollback()
        if not dry_run and finish_vacuum and self.file and not self._vacuum_failed and vacuum.is_pending(self.db):
            try:
                vacuum.finish(self.db, self.file, wait=False)
            except sqlite3.Error:
                # The write itself is done. On a full disk, a run must not try again with every commit.
                self._vacuum_failed = True

    def vacuum(self) -> bool:
        """Remove erased text from the log's files. Return False if another process's read prevents that."""
        with self._translating_errors():
            finished = not self.file or vacuum.finish(self.db, self.file, wait=True)
        self.refuse_if_stale()
        return finished

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Run a read transaction, so that all queries in the block see the same state."""
        if self.db.in_transaction:
            yield
            return
        with self._translating_errors():
            self.db.execute("begin")
            try:
                yield
            finally:
                self.db.rollback()

    def rows(self, sql: str, *parameters: object) -> list[Any]:
        try:
            return self.db.execute(sql, parameters).fetchall()
        except sqlite3.Error as error:
            self.refuse_if_stale()
            raise sqlite_errors.translate(error, self.file) from None

    def value(self, sql: str, *parameters: object) -> Any:
        found = self.rows(sql, *parameters)
        return found[0][0] if found else None

    def head(self) -> tuple[int, bytes]:
        return next(iter(self.rows(_HEAD)), (0, GENESIS))

    def stamp(self) -> object:
        """Return a value that changes after any commit, by this connection or another, and if the log is reopened."""
        return self.value("pragma data_version"), self.db.total_changes, self._file_state, self._opened_at

    def begin(self, started: OperationStarted) -> int:
        """Start an operation, and return its number."""
        number: int = self.value("select coalesce(max(number), 0) + 1 from operations")
        self.append(number, [started])
        return number

    def without_redacted(self, events: Sequence[Event]) -> Sequence[Event]:
        """Return the events as `append` would store them: without the text of redacted cases."""
        return filter_redacted(self.db, events)

    def append(self, operation: int, events: Sequence[Event]) -> int:
        """Append events, update the projections, and return the position of the log's last event."""
        if not self.db.in_transaction:
            raise RuntimeError("Events are appended inside `writing()`.")
        events = self.without_redacted(events)
        first = append_rows(self.db, events, operation, TracePacker(self.db, self._first_traces))
        registry.project(self.db, [Stored(at, operation, event) for at, event in enumerate(events, first)])
        return first + len(events) - 1

    def events(self, first: int, last: int) -> Iterator[list[Stored]]:
        """Yield the events from position `first` to `last` in pages, without their traces."""
        for start in range(first, last + 1, _PAGE):
            yield self._stored("position between ? and ? order by position", start, min(start + _PAGE - 1, last))

    def traced_event(self, columns: Sequence[Any]) -> Event:
        """Decode the columns of `event_columns(trace=True)`. Call this in the transaction that selected them."""
        stream, type, version, permanent, content, trace = columns
        if trace and not self.db.in_transaction:
            raise RuntimeError("Traces are read inside `reading()`.")
        return to_event(stream, type, version, permanent, content, trace and TraceReader(self.db).whole(trace))

    def stream(self, id: str) -> list[Stored]:
        return self._stored("stream = ? order by version", id)

    def _stored(self, where: str, *parameters: object) -> list[Stored]:
        found = self.rows(f"select position, operation, {event_columns()} from events where {where}", *parameters)
        return [Stored(row[0], row[1], to_event(*row[2:])) for row in found]

    def rebuild(self, advance: Advance | None = None) -> int:
        """Recreate every projection from the events, and return the number of events. Requires the write lock."""
        registry.recreate(self.db)
        return self.replay_into(self.db, advance)

    def replay_into(self, db: sqlite3.Connection, advance: Advance | None = None) -> int:
        """Apply every event to the empty projection tables in `db`, and return the number of events."""
        last, _ = self.head()
        for page in self.events(1, last):
            try:
                registry.project(db, page)
            except (LookupError, ValueError, TypeError, sqlite3.IntegrityError) as error:
                span = f"events {page[0].position} to {page[-1].position}"
                raise sqlite_errors.damaged(self.file, f"{span} don't follow from those before them") from error
            if advance and page:
                advance(page[-1].position, last)
        return last
