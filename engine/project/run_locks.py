"""Tells whether a run is in progress, by a file lock that its process holds and the OS releases on any exit.

The lock's file also holds the run's notice, a passing message that other processes show but the log doesn't keep.
"""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from evaltrail.domain.errors import Unfinished
from evaltrail.engine.project.project import Project


def _file(project: Project, run: str) -> Path:
    return project.file.parent / "runs" / f"{run}.lock"


@contextmanager
def holding_run_lock(project: Project, run: str) -> Iterator[None]:
    file = _file(project, run)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        lock = file.open("w")
    except OSError as error:
        raise Unfinished(f"{file} could not be created: {error.strerror}.") from None
    with lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            yield
        finally:
            file.unlink(missing_ok=True)


def write_notice(project: Project, run: str, notice: str | None) -> None:
    with suppress(OSError), _file(project, run).open("r+", encoding="utf-8") as file:
        file.write(notice or "")
        file.truncate()


def read_notice(project: Project, run: str) -> str | None:
    with suppress(OSError):
        return _file(project, run).read_text("utf-8", "replace") or None
    return None


def is_running(project: Project, run: str) -> bool:
    try:
        with _file(project, run).open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except OSError:
        pass
    return False
