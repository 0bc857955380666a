"""SQLite's errors, as sentences."""

import sqlite3
from typing import Literal

from evaltrail.domain.errors import EvaltrailError, Refused, Unfinished

BUSY_SECONDS = 30


class Locked(Unfinished):
    """Another process held the write lock for too long."""


def explained(error: sqlite3.Error, file: object) -> Exception:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
        return Locked(f"The log {file} stayed locked by another process for {BUSY_SECONDS} s.", "Try again.")
    if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
        return Unfinished(f"The log {file} could not be written or read: {error}.", "Check the disk's free space.")
    if code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM):
        return Refused(f"The log {file} is read-only, or can't be opened.", "Check its permissions and its folder's.")
    if code == sqlite3.SQLITE_NOTADB:
        return not_a_log(file)
    if code == sqlite3.SQLITE_CORRUPT:
        return damaged(file, str(error))
    return error


def not_a_log(file: object) -> EvaltrailError:
    return Refused(f"{file} is not an evaltrail log.", "It was left untouched. Restore it, or move it away.")


def damaged(file: object, how: str) -> EvaltrailError:
    return Refused(
        f"The log {file} is damaged or cut short: {how}.", "It was left untouched. Restore it from a backup."
    )


def too_new(file: object, what: str) -> EvaltrailError:
    return Refused(f"The log {file} was written by a newer release ({what}).", "To open it, upgrade evaltrail.")


def flaw(db: sqlite3.Connection, check: Literal["quick_check", "integrity_check"]) -> str | None:
    """The first that SQLite finds in the file's pages. The slower check also compares indexes with their tables."""
    (found,) = db.execute(f"pragma main.{check}(1)").fetchone()
    return None if found == "ok" else str(found).splitlines()[-1]
