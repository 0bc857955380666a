"""The log: one SQLite connection, its transactions, and the one way to append."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from evaltrail.domain.events.base import Event, OperationStarted
from evaltrail.domain.events.registry import EVENT_TYPES
from evaltrail.eventstore import opening, schema
from evaltrail.eventstore import sqlite_errors as faults
from evaltrail.eventstore import vacuum as sweeping
from evaltrail.eventstore.codec import GENESIS, Stored, event_columns, to_event, type_version
from evaltrail.eventstore.inserting import HEAD, append_rows
from evaltrail.eventstore.projections import registry
from evaltrail.eventstore.redaction_filter import admitted

Advance: TypeAlias = Callable[[int, int], None]
"""Told how much is done, and how much there is."""

_PAGE = 500


class Log:
    def __init__(self, file: Path | None, *, create: bool = False, as_found: bool = False) -> None:
        """Without a file, it is empty and lives in memory. `as_found` is for reading rows that may be no events."""
        self.file = file
        self._checked: int | None = None
        self._sweep_failed = False
        self.mode: opening.Mode = "mode=rwc" if create or not file else opening.mode_for(file)
        self._look = opening.look(file) if file and self.mode == "immutable=1" else None
        with self._explaining():
            if file and not create:
                opening.refuse_if_cut(file)
            self.db = opening.connect(file, self.mode)
        try:
            with self._explaining():
                self._open(create or file is None, as_found)
        except BaseException:
            opening.close_untouched(self.db, file)
            raise

    def close(self) -> None:
        self.db.close()

    @contextmanager
    def unseen(self) -> Iterator[None]:
        """For a new file that nobody else opens, and that is thrown away on failure. Its pages are written once."""
        self.value("pragma journal_mode = memory")
        yield
        self.value("pragma journal_mode = wal")

    def overtaken(self) -> bool:
        """Whether this read-only log has changed. Its connection holds no lock, so it must then be opened anew."""
        return bool(self.file and self._look and opening.look(self.file) != self._look)

    def _open(self, create: bool, as_found: bool) -> None:
        if not create:
            if self.value("pragma application_id") != schema.APPLICATION:
                raise faults.not_a_log(self.file)
            if as_found and self.value("pragma user_version") == schema.FORMAT:
                return
            self._refuse_newer()
        self.db.execute("pragma synchronous = full")
        self.db.execute("pragma cache_size = -16000")
        if create:
            self.db.execute("pragma journal_mode = wal")
        if self._outdated():
            if self.mode in ("mode=ro", "immutable=1"):
                raise faults.outdated_and_read_only(self.file)
            with self.writing():
                pass  # taking the lock brings it up to date

    def _outdated(self) -> bool:
        return self.value("pragma user_version") < schema.FORMAT or not registry.up_to_date(self.db)

    def _catch_up(self) -> None:
        """Under the write lock. Another release may have written since this connection last looked."""
        if (seen := self.value("pragma data_version")) == self._checked:
            return
        if self.value("pragma user_version"):
            self._refuse_newer()
        if not self._outdated():
            self._checked = seen
            return
        # Not marked as checked, since the transaction may yet be rolled back.
        if self.value("pragma user_version") < schema.FORMAT:
            schema.migrate(self.db)
        self.replay_into(self.db)

    def _refuse_newer(self) -> None:
        if (format := self.value("pragma user_version")) > schema.FORMAT:
            raise faults.too_new(self.file, f"format {format}")
        self._check_types()

    def _check_types(self) -> None:
        """One index probe for each type, however long the log is."""
        name = ""
        while name := self.value("select min(type) from events where type > ?", name):
            version = self.value("select max(type_version) from events where type = ?", name)
            if not isinstance(name, str) or not isinstance(version, int):
                raise faults.damaged(self.file, "an event's type can't be read")
            if name not in EVENT_TYPES or version > type_version(EVENT_TYPES[name]):
                raise faults.too_new(self.file, f"it holds version {version} of the event {name!r}")

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise faults.explained(error, self.file) from None

    @contextmanager
    def writing(self, *, dry_run: bool = False, sweep: bool = True, timeout: float | None = None) -> Iterator[None]:
        """Every write happens in here. With `keep` false it is a rehearsal, and is rolled back.

        Afterwards an erasure that was interrupted is finished, unless the caller will `sweep` for itself.
        `timeout` is the seconds to wait for another writer, where the usual wait is too long.
        """
        with self._explaining():
            self._lock(timeout)
            try:
                self._catch_up()
                yield
                if not dry_run:
                    self.db.execute("commit")
            finally:
                self.db.rollback()
        if not dry_run and sweep and self.file and not self._sweep_failed and sweeping.is_owed(self.db):
            try:
                sweeping.sweep(self.db, self.file, wait=False)
            except sqlite3.Error:
                # The write itself is done. On a full disk, a run must not try again with every commit.
                self._sweep_failed = True

    def _lock(self, timeout: float | None) -> None:
        if timeout is not None:
            self.db.execute(f"pragma busy_timeout = {round(1000 * timeout)}")
        try:
            # A deferred transaction that reads before it writes fails at once, whatever the busy timeout.
            self.db.execute("begin immediate")
        finally:
            if timeout is not None:
                self.db.execute(f"pragma busy_timeout = {1000 * faults.BUSY_SECONDS}")

    def sweep(self) -> bool:
        """Gets erased text out of the files. False where a reader holds that up."""
        with self._explaining():
            return not self.file or sweeping.sweep(self.db, self.file, wait=True)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Queries in here see one state."""
        if self.db.in_transaction:
            yield
            return
        with self._explaining():
            self.db.execute("begin")
            try:
                yield
            finally:
                self.db.rollback()

    def rows(self, sql: str, *parameters: object) -> list[Any]:
        try:
            return self.db.execute(sql, parameters).fetchall()
        except sqlite3.Error as error:
            raise faults.explained(error, self.file) from None

    def value(self, sql: str, *parameters: object) -> Any:
        found = self.rows(sql, *parameters)
        return found[0][0] if found else None

    def head(self) -> tuple[int, bytes]:
        """The last event's position and hash."""
        found = self.rows(HEAD)
        return found[0] if found else (0, GENESIS)

    def stamp(self) -> object:
        """Differs after any commit, this connection's or another's."""
        return self.value("pragma data_version"), self.db.total_changes, self._look

    def begin(self, started: OperationStarted) -> int:
        """Starts an operation, and returns its number."""
        number: int = self.value("select coalesce(max(number), 0) + 1 from operations")
        self.append(number, [started])
        return number

    def admitted(self, events: Sequence[Event]) -> Sequence[Event]:
        """As `append` would store them: without the text of redacted cases."""
        return admitted(self.db, events)

    def append(self, operation: int, events: Sequence[Event]) -> int:
        """Returns the position of the log's head."""
        if not self.db.in_transaction:
            raise RuntimeError("Events are appended inside `writing()`.")
        events = self.admitted(events)
        first = append_rows(self.db, operation, events)
        registry.project(self.db, [Stored(at, operation, event) for at, event in enumerate(events, first)])
        return first + len(events) - 1

    def events(self, first: int, last: int) -> Iterator[list[Stored]]:
        """Page by page, without traces."""
        for start in range(first, last + 1, _PAGE):
            yield self._stored("position between ? and ? order by position", start, min(start + _PAGE - 1, last))

    def stream(self, id: str) -> list[Stored]:
        return self._stored("stream = ? order by version", id)

    def _stored(self, where: str, *parameters: object) -> list[Stored]:
        found = self.rows(f"select position, operation, {event_columns()} from events where {where}", *parameters)
        return [Stored(row[0], row[1], to_event(*row[2:])) for row in found]

    def replay_into(self, db: sqlite3.Connection, advance: Advance | None = None) -> int:
        """Makes every projection afresh, and returns the number of events."""
        registry.recreate(db)
        last, _ = self.head()
        for page in self.events(1, last):
            try:
                registry.project(db, page)
            except (LookupError, ValueError, TypeError, sqlite3.IntegrityError) as error:
                span = f"events {page[0].position} to {page[-1].position}"
                raise faults.damaged(self.file, f"{span} don't follow from those before them") from error
            if advance and page:
                advance(page[-1].position, last)
        return last
