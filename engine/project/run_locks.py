"""Tells whether a run is in progress, by a file lock that its process holds and the OS releases on any exit."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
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
        lock = file.open("a")
    except OSError as error:
        raise Unfinished(f"{file} could not be created: {error.strerror}.") from None
    with lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            yield
        finally:
            file.unlink(missing_ok=True)


def is_running(project: Project, run: str) -> bool:
    try:
        with _file(project, run).open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except OSError:
        pass
    return False
