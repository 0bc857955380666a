"""Many rows in few statements.

`executemany` lets go of Python's lock at every row. Beside a busy thread, getting it back costs more than the row.
"""

import sqlite3
from collections.abc import Sequence
from itertools import chain

_MOST = 128


def insert_rows(db: sqlite3.Connection, insert: str, rows: Sequence[Sequence[object]]) -> None:
    """`insert` is the statement for one row, and ends in `values (...)`."""
    head, _, places = insert.rpartition(" values ")
    done = 0
    while left := len(rows) - done:
        # Powers of two, so that SQLite compiles few statements.
        size = min(_MOST, 1 << left.bit_length() - 1)
        db.execute(f"{head} values {','.join([places] * size)}", list(chain.from_iterable(rows[done : done + size])))
        done += size
