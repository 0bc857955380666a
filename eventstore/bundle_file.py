"""Reads and writes a bundle: a SQLite file with a hash-chained events table. A bundle that is read is untrusted."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path

from evaltrail.domain.errors import Refused, Unfinished
from evaltrail.domain.events.base import Event
from evaltrail.eventstore import schema
from evaltrail.eventstore.codec import GENESIS, Row
from evaltrail.eventstore.log import append_rows
from evaltrail.eventstore.verification import RAW_COLUMNS, row_fault

APPLICATION_ID = int.from_bytes(b"evtb")
FORMAT = 1
MAX_EVENTS = 10_000_000
MAX_EVENT_BYTES = 100_000_000

_BATCH_SIZE = 100
_ENVELOPE_TYPES = int, str, int, str, int, int, bytes


def damaged(shown: str, how: str) -> Refused:
    return Refused(f"{shown} is damaged or has been altered: {how}.", "Nothing was imported. Export the run again.")


def too_new(shown: str, what: str) -> Refused:
    return Refused(f"{shown} was written by a newer release ({what}).", "To import it, upgrade evaltrail.")


def write_bundle(file: Path, events: Iterable[Event]) -> None:
    file.unlink(missing_ok=True)
    try:
        with closing(sqlite3.connect(file, isolation_level=None)) as db:
            # A failed draft is thrown away whole, so there is nothing to roll back.
            db.execute("pragma journal_mode = off")
            db.execute("begin")
            db.execute(f"pragma application_id = {APPLICATION_ID}")
            db.execute(f"pragma user_version = {FORMAT}")
            schema.create_events_table(db)
            rest = iter(events)
            while page := list(islice(rest, _BATCH_SIZE)):
                append_rows(db, page, operation=1)
            db.execute("commit")
    except sqlite3.Error as error:
        raise Unfinished(f"The bundle could not be written: {error}.", "Check the folder and its free space.") from None


class BundleFile:
    def __init__(self, db: sqlite3.Connection, shown: str) -> None:
        self._db, self.shown = db, shown
        with self._translating_errors():
            db.execute("pragma trusted_schema = off")
            db.execute("pragma cell_size_check = on")
            self._check_header()
            self._check_table()
            self.length: int = db.execute("select coalesce(max(position), 0) from events not indexed").fetchone()[0]
        if self.length > MAX_EVENTS:
            raise Refused(f"{shown} holds more than {MAX_EVENTS:,} events, which is the limit for a bundle.")

    def _not_a_bundle(self) -> Refused:
        return Refused(f"{self.shown} is not a bundle.", "`evaltrail run export RUN -o FILE.evaltrail` writes one.")

    def _check_header(self) -> None:
        [(application, format)] = self._db.execute("select * from pragma_application_id, pragma_user_version")
        if application == schema.APPLICATION_ID:
            hint = "In that project, `evaltrail run export RUN -o FILE.evaltrail` writes one."
            raise Refused(f"{self.shown} is a whole project's log, and not a bundle of one run.", hint)
        if application != APPLICATION_ID or format < 1:
            raise self._not_a_bundle()
        if format > FORMAT:
            raise too_new(self.shown, f"format {format}")

    def _check_table(self) -> None:
        """Refuse a bundle whose `events` is not a plain table. A view or generated column could run untrusted SQL."""
        kinds = self._db.execute("select type, rootpage > 0 from sqlite_master where lower(name) = 'events'").fetchall()
        if kinds == [("table", 1)]:
            columns = self._db.execute("pragma table_xinfo(events)").fetchall()
            found = [(name, bool(key), hidden) for _, name, _, _, _, key, hidden in columns]
            if found == [(name, name == "position", 0) for name in Row._fields] and columns[0][2].lower() == "integer":
                return
        raise damaged(self.shown, "it has no plain table of events")

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, UnicodeError) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code == sqlite3.SQLITE_NOTADB:
                raise self._not_a_bundle() from None
            if code == sqlite3.SQLITE_TOOBIG:
                limit = f"{MAX_EVENT_BYTES // 10**6} MB"
                raise Refused(f"{self.shown} holds a value of more than {limit}, which is the limit.") from None
            raise damaged(self.shown, "SQLite can't read all of it, so it may have been cut short") from None

    def rows(self) -> Iterator[Row]:
        """Yield the rows in order, checking each row's hash before it is yielded."""
        previous = GENESIS
        with self._translating_errors():
            rows = map(Row._make, self._db.execute(f"select {RAW_COLUMNS} from events order by position"))
            for position, row in enumerate(rows, 1):
                if row.position != position:
                    raise damaged(self.shown, f"event {position} has been removed")
                if not all(map(isinstance, row, _ENVELOPE_TYPES)):
                    raise damaged(self.shown, f"event {position} has been altered")
                if fault := row_fault(row, previous):
                    raise damaged(self.shown, f"event {position} {fault}")
                previous = row.hash
                yield row


@contextmanager
def open_bundle(file: Path, shown: str) -> Iterator[BundleFile]:
    """Open a bundle as immutable, so that SQLite takes no lock and neither reads nor creates a journal file."""
    try:
        db = sqlite3.connect(f"{file.resolve().as_uri()}?mode=ro&immutable=1", uri=True)
    except sqlite3.Error as error:
        raise Refused(f"{shown} can't be read: {error}.", "Check its permissions.") from None
    with closing(db):
        db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_EVENT_BYTES)
        yield BundleFile(db, shown)
