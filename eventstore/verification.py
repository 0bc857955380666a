"""Proof that the events are as they were written, and that the projections follow from them."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass

from evaltrail.eventstore.codec import GENESIS, SALT_BYTES, Row, link, salted_digest
from evaltrail.eventstore.licences import Licences
from evaltrail.eventstore.log import Advance, Log
from evaltrail.eventstore.projections.registry import TABLES

_ENVELOPE = Row._fields.index("permanent")
_AS_STORED = ", ".join([*Row._fields[:_ENVELOPE], *(f"cast({name} as blob)" for name in Row._fields[_ENVELOPE:])])


@dataclass(frozen=True)
class Verification:
    ok: bool
    events: int
    head: str
    problem: str | None = None
    position: int | None = None
    """Of the first event at fault."""


def verify(log: Log, head: str | None = None, advance: Advance | None = None) -> Verification:
    """`head` is a hash, or the start of one, that the chain must pass through."""
    with log.reading():
        last, stored_head = log.head()
        position, problem = _check_chain(log, head, advance and (lambda done, total: advance(done, 2 * total)))
        if not problem:
            problem = _check_projections(log, advance and (lambda done, total: advance(total + done, 2 * total)))
        count = log.value("select count(*) from events") if problem else last
        return Verification(not problem, count, stored_head.hex(), problem, position)


def _check_chain(log: Log, head: str | None, advance: Advance | None) -> tuple[int | None, str | None]:
    last, _ = log.head()
    licences = Licences(log)
    previous, seen = GENESIS, head is None or GENESIS.hex().startswith(head)
    for expected, stored in enumerate(log.db.execute(f"select {_AS_STORED} from events order by position"), 1):
        row = Row(*stored)
        if row.position < expected:
            return row.position, f"Event {row.position} stands before the start of the chain."
        if row.position > expected:
            return expected, f"Event {expected} has been removed."
        if fault := _fault(row, previous, licences):
            return expected, f"Event {expected} ({row.type}, operation {row.operation}) {fault}."
        previous = row.hash
        seen = seen or previous.hex().startswith(head or "")
        if advance and not expected % 2000:
            advance(expected, last)
    if not seen:
        return None, f"The log never had the head {head}: events were cut from its end, or it was written anew."
    return None, None


def _fault(row: Row, previous: bytes, licences: Licences) -> str | None:
    if link(previous, row[:_ENVELOPE], row.permanent, row.content_digest, row.trace_digest) != row.hash:
        return "has been altered, or moved from another place"
    parts = {
        "content": (row.content, row.content_salt, row.content_digest),
        "trace": (row.trace, row.trace_salt, row.trace_digest),
    }
    for name, (part, salt, digest) in parts.items():
        if part is None and digest is not None and not licences.cover(row, name):
            return f"has lost its {name}"
        # Were the salt's length free, bytes could move between it and the part unnoticed.
        if part is not None and (not salt or len(salt) != SALT_BYTES or salted_digest(salt, part) != digest):
            return f"has had its {name} altered"
    return None


def _check_projections(log: Log, advance: Advance | None) -> str | None:
    if log.file is None:
        return None
    # An empty name gives a database in a temporary file, so memory doesn't grow with the log.
    with closing(sqlite3.connect("", isolation_level=None)) as scratch:
        scratch.execute("attach ? as live", (str(log.file),))
        scratch.execute("begin")
        log.replay_into(scratch, advance)
        for table in TABLES:
            keys = sorted((row[5], row[1]) for row in scratch.execute(f"pragma main.table_info({table})") if row[5])
            query = f"select * from main.{table} order by {', '.join(name for _, name in keys)}"
            live = log.db.execute(query)
            if any(row != live.fetchone() for row in scratch.execute(query)) or live.fetchone():
                return f"The table {table!r} disagrees with the events. `evaltrail rebuild` makes it again from them."
    return None
