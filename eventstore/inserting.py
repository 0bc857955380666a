"""Many rows in few statements.

`executemany` lets go of Python's lock at every row. Beside a busy thread, getting it back costs more than the row.
"""

import sqlite3
from collections.abc import Sequence
from itertools import chain

from evaltrail.domain.events.base import Event
from evaltrail.domain.text.jsontext import dumps, loads
from evaltrail.eventstore.codec import GENESIS, INSERT, to_rows

HEAD = "select position, cast(hash as blob) from events order by position desc limit 1"
_VERSIONS = """select json_group_object(value, (select max(version) from events where stream = value))
    from json_each(?)"""
_MOST = 16
"""Rows in a statement. With 128, its program no longer stays in the processor's cache, and a row takes half more."""


def append_rows(db: sqlite3.Connection, operation: int, events: Sequence[Event]) -> int:
    """Adds to the chain, and to no projection. Returns the first event's position."""
    head = db.execute(HEAD).fetchone() or (0, GENESIS)
    (versions,) = db.execute(_VERSIONS, (dumps({event.stream for event in events}),)).fetchone()
    insert_rows(db, INSERT, to_rows(events, loads(versions), operation, head))
    return head[0] + 1


def insert_rows(db: sqlite3.Connection, insert: str, rows: Sequence[Sequence[object]]) -> None:
    """`insert` is the statement for one row, and ends in `values (...)`."""
    head, _, places = insert.rpartition(" values ")
    done = 0
    while left := len(rows) - done:
        # Powers of two, so that SQLite compiles few statements.
        size = min(_MOST, 1 << left.bit_length() - 1)
        db.execute(f"{head} values {','.join([places] * size)}", list(chain.from_iterable(rows[done : done + size])))
        done += size
