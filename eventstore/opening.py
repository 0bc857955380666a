"""Connects to a log's file without harming a file that is damaged, newer or read-only.

Only SQLite may open the file, because closing any other descriptor of it would drop all of this process's locks.
"""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Literal, TypeAlias

from evaltrail.eventstore import sqlite_errors
from evaltrail.eventstore.sqlite_errors import BUSY_SECONDS

Mode: TypeAlias = Literal["mode=rwc", "mode=rw", "mode=ro", "immutable=1"]

_CHECKPOINT_SECONDS = 1.0
_OLDEST_SQLITE = (3, 31)


def mode_for(file: Path) -> Mode:
    if all(os.access(each, os.W_OK, effective_ids=True) for each in (file, file.resolve().parent)):
        return "mode=rw"
    # Unless it is immutable, SQLite would create -wal and -shm files just to read, and leave them behind, read-only.
    return "mode=ro" if _size(sidecar(file, "wal")) or sidecar(file, "shm").exists() else "immutable=1"


def uri(file: Path, mode: Mode) -> str:
    return f"{file.absolute().as_uri()}?{mode}"


def connect(file: Path | None, mode: Mode) -> sqlite3.Connection:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise sqlite_errors.unfit_sqlite("is older than {}.{}".format(*_OLDEST_SQLITE))
    name = uri(file, mode) if file else ":memory:"
    return sqlite3.connect(name, uri=True, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False)


@contextmanager
def busy_timeout(db: sqlite3.Connection, seconds: float) -> Iterator[None]:
    db.execute(f"pragma busy_timeout = {round(1000 * seconds)}")
    try:
        yield
    finally:
        db.execute(f"pragma busy_timeout = {1000 * BUSY_SECONDS}")


def file_state(file: Path) -> object:
    """Return a value that changes if the file is written, replaced or made writable."""
    with suppress(FileNotFoundError):
        found = file.stat()
        return found.st_ino, found.st_size, found.st_mtime_ns, mode_for(file)
    return None


def refuse_if_truncated(file: Path) -> None:
    """Refuse a truncated log. SQLite would read the missing part as zeros, and then merge or delete the WAL."""
    if not _size(file):
        raise sqlite_errors.damaged(file, "the file is empty")
    deadline = time.monotonic() + _CHECKPOINT_SECONDS
    # An intact log also looks truncated for a moment, while another process moves pages into it from the `-wal` file.
    while (before := file_state(file)) and _is_short(file):
        if not _size(sidecar(file, "wal")) and file_state(file) == before:
            raise sqlite_errors.damaged(file, f"it ends too early, after {_size(file):,} bytes")
        if time.monotonic() > deadline:
            with closing(connect(file, "mode=ro")) as db:
                if corruption := sqlite_errors.first_corruption(db, "quick_check"):
                    raise sqlite_errors.damaged(file, corruption)
            return
        time.sleep(0.02)


def close_untouched(db: sqlite3.Connection, file: Path | None) -> None:
    """Close a connection without merging the WAL into the log, by letting a read-only connection close last."""
    with closing(db), suppress(sqlite3.Error):
        if file and _size(sidecar(file, "wal")):
            with closing(connect(file, "mode=ro")) as last:
                last.execute("pragma user_version")
                db.close()


def _is_short(file: Path) -> bool:
    with closing(connect(file, "immutable=1")) as db:
        try:
            db.execute("pragma user_version")
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_CORRUPT:
                return True
            raise
        return bool(_size(file) % db.execute("pragma page_size").fetchone()[0])


def sidecar(file: Path, ending: str) -> Path:
    return Path(f"{file.resolve()}-{ending}")


def _size(file: Path) -> int:
    with suppress(FileNotFoundError):
        return file.stat().st_size
    return 0
