"""Makes a consistent copy of the log while other processes may be writing to it."""

import sqlite3
from contextlib import closing
from pathlib import Path

from evaltrail.domain.errors import Unfinished
from evaltrail.eventstore import sqlite_errors
from evaltrail.eventstore.log import Advance, Log

_PAGES_PER_STEP = 1024


def copy(log: Log, file: Path, shown: Path, advance: Advance | None = None) -> tuple[int, bytes]:
    """Copy the log to `file`, and return the position and hash of its last event. Errors name the file as `shown`."""

    def report(_: int, left: int, total: int) -> None:
        if advance:
            advance(total - left, total)

    with log.reading():
        # This read pins a snapshot. Without one, SQLite starts the copy again after every commit of another process.
        head = log.head()
        try:
            with closing(sqlite3.connect(file, isolation_level=None)) as target:
                target.execute("pragma journal_mode = off")
                log.db.backup(target, pages=_PAGES_PER_STEP, progress=report)
                # SQLite copies pages without checking them, and a damaged copy must not replace a good backup.
                corruption = sqlite_errors.first_corruption(target, "quick_check")
        except sqlite3.OperationalError as error:
            hint = "Check its folder's permissions and the disk's free space."
            raise Unfinished(f"{shown} could not be written: {error}.", hint) from None
    log.refuse_if_stale()
    if corruption:
        raise sqlite_errors.damaged(log.file, corruption)
    return head
