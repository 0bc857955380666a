"""Translates SQLite's errors into messages for users."""

import os
import sqlite3
from pathlib import Path
from typing import Literal

from evaltrail.domain.errors import EvaltrailError, Refused, Unfinished

BUSY_SECONDS = 30
_LOCK_FAILURES = (
    sqlite3.SQLITE_IOERR_LOCK,
    sqlite3.SQLITE_IOERR_RDLOCK,
    sqlite3.SQLITE_IOERR_UNLOCK,
    sqlite3.SQLITE_IOERR_CHECKRESERVEDLOCK,
    sqlite3.SQLITE_IOERR_SHMLOCK,
    sqlite3.SQLITE_PROTOCOL,
)
_USE_LOCAL_DISK = "Keep the project on a local disk, and not on a network drive or a virtual machine's shared folder."


class Locked(Unfinished):
    """Another process held the write lock for too long."""


class UnreadableLog(Refused):
    """The log is damaged, or seems to be from a newer release."""


def translate(error: sqlite3.Error, file: object) -> Exception:
    extended_code = getattr(error, "sqlite_errorcode", 0)
    if extended_code in _LOCK_FAILURES:
        return no_locks(file)
    if extended_code == sqlite3.SQLITE_IOERR_SHMMAP:
        return no_wal(file)
    code = extended_code & 0xFF
    if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
        return Locked(f"The log {file} stayed locked by another process for {BUSY_SECONDS} s.", "Try again.")
    if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
        return Unfinished(f"The log {file} could not be written or read: {error}.", "Check the disk's free space.")
    if code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM):
        state = "is read-only" if code == sqlite3.SQLITE_READONLY else "can't be opened"
        return Refused(f"The log {file} {state}.", "It was left untouched. Check its permissions and its folder's.")
    if code == sqlite3.SQLITE_NOTADB:
        return not_a_log(file)
    if code == sqlite3.SQLITE_CORRUPT or str(error) == "no such table: events":
        return damaged(file, str(error))
    if str(error).startswith("Could not decode to UTF-8"):  # SQLite's message would quote the stored text
        return damaged(file, "it holds text that is not UTF-8")
    if str(error).startswith(("no such function: json", "no such table: json_")):
        return unfit_sqlite("was built without its JSON functions")
    return error


def unfit_sqlite(how: str) -> EvaltrailError:
    return Refused(
        f"evaltrail can't use this Python's SQLite {sqlite3.sqlite_version}, which {how}.",
        "Install evaltrail with a Python that brings its own SQLite, as `uv tool install --managed-python` does.",
    )


def no_locks(path: object) -> EvaltrailError:
    return Refused(f"{path} is on a file system without working file locks, which the log needs.", _USE_LOCAL_DISK)


def no_wal(file: object) -> EvaltrailError:
    cause = "can't share memory through a file, which SQLite's write-ahead log (WAL) needs"
    return Refused(f"{file} is on a file system that {cause}.", _USE_LOCAL_DISK)


def replaced(file: Path) -> EvaltrailError:
    if not os.path.exists(file):
        return Unfinished(f"The log {file} was deleted or moved while it was in use.")
    return Unfinished(
        f"The files of the log {file} were replaced while it was in use, so the latest writes may be missing.",
        "If a tool syncs this folder, exclude .evaltrail/ from it. `evaltrail verify` checks the log.",
    )


def partly_replaced(file: object) -> EvaltrailError:
    return Unfinished(
        f"Some files of the log {file} were replaced or deleted while this process had them open.",
        "Quit, and start it again. If a tool syncs this folder, exclude .evaltrail/ from it.",
    )


def not_a_log(file: object) -> EvaltrailError:
    return Refused(f"{file} is not an evaltrail log.", "It was left untouched. Restore it, or move it away.")


def damaged(file: object, how: str) -> EvaltrailError:
    return UnreadableLog(
        f"The log {file} is damaged or cut short: {how}.", "It was left untouched. Restore it from a backup."
    )


def too_new(file: object, what: str) -> EvaltrailError:
    return UnreadableLog(f"The log {file} was written by a newer release ({what}).", "To open it, upgrade evaltrail.")


def outdated_and_read_only(file: object) -> EvaltrailError:
    return Refused(
        f"The log {file} is read-only, and this release must make its derived tables again to read it.",
        "It was left untouched. Copy the project to where you can write.",
    )


def changed_while_read(file: object) -> EvaltrailError:
    return Unfinished(f"The log {file}, which is read-only to you, changed while it was read.", "Try again.")


def first_corruption(db: sqlite3.Connection, check: Literal["quick_check", "integrity_check"]) -> str | None:
    """Return the first corruption that SQLite finds, if any. `integrity_check` also compares indexes with tables."""
    (found,) = db.execute(f"pragma main.{check}(1)").fetchone()
    return None if found == "ok" else str(found).splitlines()[-1]
