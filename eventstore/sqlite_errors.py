"""Translates SQLite's errors into messages for users."""

import sqlite3
from typing import Literal

from evaltrail.domain.errors import EvaltrailError, Refused, Unfinished

BUSY_SECONDS = 30


class Locked(Unfinished):
    """Another process held the write lock for too long."""


class Unreadable(Refused):
    """The log is damaged, or seems to be from a newer release."""


def translate(error: sqlite3.Error, file: object) -> Exception:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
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
    return error


def not_a_log(file: object) -> EvaltrailError:
    return Refused(f"{file} is not an evaltrail log.", "It was left untouched. Restore it, or move it away.")


def damaged(file: object, how: str) -> EvaltrailError:
    return Unreadable(
        f"The log {file} is damaged or cut short: {how}.", "It was left untouched. Restore it from a backup."
    )


def too_new(file: object, what: str) -> EvaltrailError:
    return Unreadable(f"The log {file} was written by a newer release ({what}).", "To open it, upgrade evaltrail.")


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
