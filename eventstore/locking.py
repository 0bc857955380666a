"""Takes file locks, and tells users when their file system has none."""

import errno
import fcntl
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from evaltrail.eventstore import sqlite_errors

_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP)


@contextmanager
def open_folder(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def lock_exclusively(descriptor: int, path: Path, *, wait: bool = True) -> None:
    """Lock an open file or folder until it is closed. Without `wait`, raise BlockingIOError if it is locked."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno in _NO_LOCKS:
            raise sqlite_errors.no_locks(path) from None
        raise


def refuse_if_no_locks(folder: Path) -> None:
    """Try SQLite's kind of lock on a new file. SQLite itself reports some refusals as another process's lock."""
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno in _NO_LOCKS:
            raise sqlite_errors.no_locks(folder) from None
