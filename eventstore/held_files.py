"""Notices when a log's files are replaced, moved or deleted under an open connection, as a sync tool does.

SQLite notices none of this. It goes on writing to the files that it opened, and those writes are lost.
"""

import os
import sqlite3
import weakref
from contextlib import suppress
from pathlib import Path

from evaltrail.eventstore import opening, sqlite_errors

_in_process: "weakref.WeakValueDictionary[int, HeldFiles]" = weakref.WeakValueDictionary()


class HeldFiles:
    """The database, WAL and shared memory files that one connection has open. Create it after the first read."""

    def __init__(self, db: sqlite3.Connection, file: Path) -> None:
        self._db, self._file, self._wal = db, file, opening.sidecar(file, "wal")
        paths = (file.absolute(), self._wal, opening.sidecar(file, "shm"))
        # The number of an open file is never given to another file, so an equal number means the same file.
        self.inodes = {path: inode for path in map(str, paths) if (inode := _inode(path))}
        self._wal_descriptor: int | None = None
        with suppress(OSError):  # SQLite keeps no lock on this file, so closing it drops none.
            self._wal_descriptor = os.open(self._wal, os.O_RDONLY)
        self._replaced = False
        _in_process[id(self)] = self

    def are_replaced(self) -> bool:
        """True if a file's name has ever been seen to lead elsewhere, even if the file was then put back."""
        self._replaced = self._replaced or any(_inode(path) != inode for path, inode in self.inodes.items())
        return self._replaced

    def release(self) -> None:
        """Stop watching. If the files were replaced, close the connection without harming those in their place."""
        # The last connection to close merges its WAL into the database, and deletes whatever has the WAL's name.
        # That saves the commits in a WAL that was deleted, but it would destroy those of a later writer. If the
        # database itself was replaced, SQLite does neither.
        database = str(self._file.absolute())
        if self.are_replaced() and _inode(database) == self.inodes.get(database) and not self._has_latest_wal():
            opening.close_untouched(self._db, self._file)
        elif self._replaced:
            self._db.close()
        _in_process.pop(id(self), None)
        if self._wal_descriptor is not None:
            os.close(self._wal_descriptor)

    def _has_latest_wal(self) -> bool:
        """True if the file that now has the WAL's name is missing, empty, or older than this connection's WAL."""
        try:
            found = self._wal.stat()
        except OSError:
            return True
        written = 0 if self._wal_descriptor is None else os.fstat(self._wal_descriptor).st_mtime_ns
        return not found.st_size or found.st_mtime_ns < written


def refuse_if_partly_replaced(file: Path) -> None:
    """Refuse to open a log while another thread has some of its files open, and has lost the others.

    The connections of one process share their locks and memory, so the new one would use the lost files too.
    """
    for reference in _in_process.valuerefs():
        if (held := reference()) and str(file.absolute()) in held.inodes:
            kept = [_inode(path) == inode for path, inode in held.inodes.items()]
            if any(kept) and not all(kept):
                raise sqlite_errors.partly_replaced(file)


def _inode(path: str) -> tuple[int, int] | None:
    try:
        found = os.stat(path)
    except OSError:
        return None
    return found.st_dev, found.st_ino
