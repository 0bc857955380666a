"""Getting erased text out of the log's files, where SQLite leaves it in free space and in the WAL.

The table `unswept` is written with the erasure and dropped once the files are clean, so a kill loses no debt.
"""

import fcntl
import os
import sqlite3
from pathlib import Path

from evaltrail.eventstore.sqlite_errors import BUSY_SECONDS

PATIENCE_SECONDS = 3


def owe(db: sqlite3.Connection) -> None:
    """In the transaction that erases."""
    db.execute("create table if not exists unswept (erasure integer primary key, vacuumed integer not null)")
    db.execute("insert into unswept (vacuumed) values (false)")


def is_owed(db: sqlite3.Connection) -> bool:
    return bool(db.execute("select 1 from sqlite_master where name = 'unswept'").fetchall())


def sweep(db: sqlite3.Connection, file: Path, *, wait: bool) -> bool:
    """Outside any transaction. False where a reader holds it up or, without `wait`, another process is at it."""
    # The folder is locked, since closing a descriptor of the file itself would drop SQLite's own locks.
    folder = os.open(file.parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        return not is_owed(db) or _sweep(db, wait)
    except BlockingIOError:
        return False
    finally:
        os.close(folder)


def _sweep(db: sqlite3.Connection, wait: bool) -> bool:
    # An erasure that commits meanwhile has a higher number, and stays owed.
    [(last, vacuumed)] = db.execute("select max(erasure), min(vacuumed) from unswept").fetchall()
    if not vacuumed:
        db.execute("vacuum")
        db.execute("update unswept set vacuumed = true where erasure <= ?", (last,))
    db.execute(f"pragma busy_timeout = {1000 * PATIENCE_SECONDS * wait}")
    try:
        [(busy, _, _)] = db.execute("pragma wal_checkpoint(truncate)").fetchall()
    finally:
        db.execute(f"pragma busy_timeout = {1000 * BUSY_SECONDS}")
    if busy:
        return False
    db.execute("begin immediate")
    try:
        if db.execute("select max(erasure) from unswept").fetchall() == [(last,)]:
            db.execute("drop table unswept")
        db.execute("commit")
    finally:
        db.rollback()
    return True
