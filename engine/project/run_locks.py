"""Tells whether a run is in progress, by a file lock that its process holds and the OS releases on any exit.

The lock's file also holds the run's notice, a passing message that other processes show but the log doesn't keep. If
the run fails and can't record that in the log, as on a full disk, the file stays behind with the reason.
"""

import fcntl
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from evaltrail.domain.errors import Refused, Unfinished
from evaltrail.engine.project.project import Project
from evaltrail.eventstore.locking import lock_exclusively

_NOTICE_BYTES = 4000
_FAILURE_MARK = "Failed: "
"""The start of a failure's reason, which tells it from the last notice of a killed run."""
_JUDGING = "judging-"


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
        lock_exclusively(lock.fileno(), file)
        write_notice(project, run, None)  # This takes the space for a notice while the disk still has some.
        try:
            yield
        finally:
            if not unlogged_failure(project, run):
                file.unlink(missing_ok=True)


def holding_judging_lock(project: Project, name: str) -> AbstractContextManager[None]:
    """Hold the lock of a pairwise judging, so that two processes don't pay for the same answers."""
    if is_running(project, _JUDGING + name):
        raise Refused("This judge is already being asked about these sides.", "Wait for it to end.")
    return holding_run_lock(project, _JUDGING + name)


def is_judging(project: Project) -> bool:
    """True if some process is asking a pairwise judge."""
    return any_running(project, _JUDGING)


def any_running(project: Project, prefix: str = "") -> bool:
    """True if some process holds the lock of a run or a judging whose name starts with `prefix`."""
    return any(is_running(project, file.stem) for file in _file(project, "").parent.glob(f"{prefix}*.lock"))


def write_notice(project: Project, run: str, notice: str | None) -> None:
    # The file keeps its size, so that a notice needs no free space.
    with suppress(OSError), _file(project, run).open("r+b") as file:
        file.write((notice or "").encode(errors="replace")[:_NOTICE_BYTES].ljust(_NOTICE_BYTES))


def read_notice(project: Project, run: str) -> str | None:
    with suppress(OSError):
        return _file(project, run).read_text("utf-8", "replace").rstrip() or None
    return None


def keep_unlogged_failure(project: Project, run: str, reason: str) -> None:
    """Keep the reason of a failure until the run is resumed. The caller holds the run's lock."""
    write_notice(project, run, _FAILURE_MARK + reason)


def unlogged_failure(project: Project, run: str) -> str | None:
    notice = read_notice(project, run) or ""
    return notice.removeprefix(_FAILURE_MARK) if notice.startswith(_FAILURE_MARK) else None


def is_running(project: Project, run: str) -> bool:
    try:
        with _file(project, run).open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except OSError:
        pass
    return False
