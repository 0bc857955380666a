"""Removes erased text from the log's files, where SQLite leaves it in free pages and in the WAL.

An erasure creates the table `unswept`, which is dropped once the files are clean. So if a process is killed in between,
the next writer knows to finish the job.
"""

import sqlite3
from contextlib import suppress
from pathlib import Path

from evaltrail.eventstore.locking import lock_exclusively, open_folder
from evaltrail.eventstore.opening import busy_timeout

_CHECKPOINT_SECONDS = 3


def mark_pending(db: sqlite3.Connection) -> None:
    """Record that erased text must still be vacuumed from the log's files. Call this in the erasing transaction."""
    db.execute("create table if not exists unswept (erasure integer primary key, vacuumed integer not null)")
    db.execute("insert into unswept (vacuumed) values (false)")


def is_pending(db: sqlite3.Connection) -> bool:
    return bool(db.execute("select 1 from sqlite_master where name = 'unswept'").fetchall())


def finish(db: sqlite3.Connection, file: Path, *, wait: bool) -> bool:
    """Run a pending vacuum, outside any transaction. Return False if a reader or another vacuum is in the way."""
    # The folder is locked, since closing a descriptor of the file itself would drop SQLite's own locks.
    with open_folder(file.parent) as folder, suppress(BlockingIOError):
        lock_exclusively(folder, file.parent, wait=wait)
        return not is_pending(db) or _vacuum(db, wait=wait)
    return False


def _vacuum(db: sqlite3.Connection, *, wait: bool) -> bool:
    # An erasure that commits meanwhile has a higher number, and stays pending.
    [(last, vacuumed)] = db.execute("select max(erasure), min(vacuumed) from unswept").fetchall()
    if not vacuumed:
        db.execute("vacuum")
        db.execute("update unswept set vacuumed = true where erasure <= ?", (last,))
    if not _empty_wal(db, seconds=_CHECKPOINT_SECONDS if wait else 0):
        return False
    db.execute("begin immediate")
    try:
        if db.execute("select max(erasure) from unswept").fetchall() == [(last,)]:
            db.execute("drop table unswept")
        db.execute("commit")
    finally:
        db.rollback()
    # That commit wrote to the WAL again, which `run prune` would count against the space that it freed. Those pages
    # hold no erased text, so it doesn't matter if a reader keeps them there.
    _empty_wal(db, seconds=0)
    return True


def _empty_wal(db: sqlite3.Connection, *, seconds: int) -> bool:
    """Move the WAL's pages into the log and truncate it. Return False if the log is still busy after `seconds`."""
    with busy_timeout(db, seconds):
        [(busy, _, _)] = db.execute("pragma wal_checkpoint(truncate)").fetchall()
    return not busy
