"""Verifies that the events are unchanged since they were written, and that the projections follow from them."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from evaltrail.eventstore import opening, sqlite_errors
from evaltrail.eventstore.codec import GENESIS, SALT_BYTES, Row, link, salted_digest
from evaltrail.eventstore.erasure_records import ErasureRecords
from evaltrail.eventstore.log import Advance, Log
from evaltrail.eventstore.packed_traces import BrokenReference, TraceReader
from evaltrail.eventstore.projections.registry import TABLES, create_tables

_ENVELOPE = Row._fields.index("permanent")
RAW_COLUMNS = ", ".join([*Row._fields[:_ENVELOPE], *(f"cast({name} as blob)" for name in Row._fields[_ENVELOPE:])])


@dataclass(frozen=True)
class Verification:
    ok: bool
    events: int
    head: str
    problem: str | None = None
    position: int | None = None


def verify(log: Log, head: str | None = None, advance: Advance | None = None) -> Verification:
    """Verify a log. If `head` is given, it is a hash, or a prefix of a hash, that the chain must contain."""
    with log.reading(), _tolerating_bad_utf8(log):
        last, stored_head = log.head()
        position, problem = _check_chain(log, head, advance and (lambda done, total: advance(done, 5 * total)))
        if not problem and _last_projected(log) > last:
            position = last + 1
            problem = f"Event {position} and any after it have been removed: the derived tables still refer to them."
        if not problem:
            # Hashing is a fifth of the progress, replaying is three fifths, and SQLite's own check is the rest.
            problem = _check_projections(log, advance and (lambda done, total: advance(total + 3 * done, 5 * total)))
        if not problem and (corruption := sqlite_errors.first_corruption(log.db, "integrity_check")):
            problem = f"The file is damaged, though every event is intact: {corruption}."
        count = log.value("select count(*) from events") if problem else last
    if advance and last:
        advance(5 * last, 5 * last)
    log.refuse_if_stale()
    return Verification(not problem, count, stored_head.hex(), problem, position)


def verify_unreadable(file: Path, advance: Advance | None = None) -> Verification | None:
    """Check the hashes of a log that won't open. Return the failure if it was altered, or None if it seems intact."""
    log = Log(file, unchecked=True)
    try:
        with log.reading(), _tolerating_bad_utf8(log):
            position, problem = _check_chain(log, None, advance, unknown_events=True)
            count = log.value("select count(*) from events")
            if not problem:
                return None
            return Verification(ok=False, events=count, head=log.head()[1].hex(), problem=problem, position=position)
    finally:
        opening.close_untouched(log.db, file)
        log.close()


@contextmanager
def _tolerating_bad_utf8(log: Log) -> Iterator[None]:
    """Read invalid UTF-8 without failing, so that it can be reported like any other alteration."""
    log.db.text_factory = lambda stored: stored.decode(errors="backslashreplace")
    try:
        yield
    finally:
        log.db.text_factory = str


def _check_chain(
    log: Log, head: str | None, advance: Advance | None, *, unknown_events: bool = False
) -> tuple[int | None, str | None]:
    """Check every event's hash, and return the first problem's position and message, or (None, None).

    With `unknown_events`, missing content or traces are accepted, since their erasure can't be looked up.
    """
    last, _ = log.head()
    records, traces = ErasureRecords(log), TraceReader(log.db)
    was_erased = (lambda row, part: True) if unknown_events else records.account_for
    previous, seen = GENESIS, head is None or GENESIS.hex().startswith(head)
    for expected, stored in enumerate(log.db.execute(f"select {RAW_COLUMNS} from events order by position"), 1):
        row = Row(*stored)
        if row.trace and row.trace.startswith(b"["):
            # The digest is that of the whole text, so a trace whose references are broken fails as an altered one.
            with suppress(BrokenReference, UnicodeError):
                row = row._replace(trace=traces.whole(row.trace.decode()).encode())
        if row.position < expected:
            return row.position, f"Event {row.position} stands before the start of the chain."
        if row.position > expected:
            return expected, f"Event {expected} has been removed."
        if fault := row_fault(row, previous, was_erased, records.new_digest):
            return expected, f"Event {expected} ({row.type}, operation {row.operation}) {fault}."
        previous = row.hash
        seen = seen or previous.hex().startswith(head or "")
        if advance and not expected % 2000:
            advance(expected, last)
    if not seen:
        causes = f"what followed event {last} was cut from its end, or it was written anew"
        return None, f"The log never had the head {head}: {causes}."
    return None, None


def row_fault(
    row: Row,
    previous: bytes,
    was_erased: Callable[[Row, str], bool] | None = None,
    new_digest: Callable[[Row, str], str | None] | None = None,
) -> str | None:
    """Describe how an event's row fails its hash checks, or return None.

    `was_erased` can excuse missing text, and `new_digest` gives the hex digest of a part in which a text was redacted.
    """
    if link(previous, row[:_ENVELOPE], row.permanent, row.content_digest, row.trace_digest) != row.hash:
        return "has been altered, or moved from another place"
    parts = {
        "content": (row.content, row.content_salt, row.content_digest),
        "trace": (row.trace, row.trace_salt, row.trace_digest),
    }
    for name, (part, salt, digest) in parts.items():
        # Neither an empty digest nor a salt without a part would show in the hash.
        if digest == b"" or (part is None and digest is None and salt is not None):
            return f"has had its {name} altered"
        if part is None and digest is not None and not (was_erased and was_erased(row, name)):
            return f"has lost its {name}"
        if part is None:
            continue
        # If the salt could have any length, bytes could move between the salt and the part without changing the digest.
        if not salt or len(salt) != SALT_BYTES:
            return f"has had its {name} altered"
        if (found := salted_digest(salt, part)) != digest and not (new_digest and new_digest(row, name) == found.hex()):
            return f"has had its {name} altered"
    return None


def _last_projected(log: Log) -> int:
    """Return the latest event position that the operations, runs and trials tables record, to detect removed events."""
    latest = """select max(last) as position from operations union all select max(ended) from runs
        union all select max(coalesce(scored, executed)) from trials"""
    with suppress(sqlite3.OperationalError):  # a table that has lost a column is named by the next check
        return int(log.value(f"select coalesce(max(position), 0) from ({latest}) where typeof(position) = 'integer'"))
    return 0


def _check_projections(log: Log, advance: Advance | None) -> str | None:
    if log.file is None:
        return None
    # An empty name gives a database in a temporary file, so memory doesn't grow with the log.
    with closing(sqlite3.connect("", uri=True, isolation_level=None)) as scratch:
        scratch.execute("attach ? as live", (opening.uri(log.file, log.mode),))
        scratch.execute("begin")
        create_tables(scratch)
        log.replay_into(scratch, advance)
        for table in TABLES:
            if not _tables_equal(scratch, log.db, table):
                return f"The table {table!r} disagrees with the events. `evaltrail rebuild` makes it again from them."
    return None


def _tables_equal(replayed: sqlite3.Connection, live: sqlite3.Connection, table: str) -> bool:
    describe = f"pragma main.table_info({table})"
    if (columns := replayed.execute(describe).fetchall()) != live.execute(describe).fetchall():
        return False
    keys = sorted((column[5], column[1]) for column in columns if column[5])
    query = f"select * from main.{table} order by {', '.join(name for _, name in keys)}"
    with closing(replayed.execute(query)) as ours, closing(live.execute(query)) as theirs:
        return all(row == other for row, other in zip_longest(ours, theirs))
