"""Measures a whole process's time and peak memory, from its start to its exit."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float


def measure(command: Sequence[str]) -> Cost:
    """Run a command that must succeed, and discard its output."""
    began = time.perf_counter()
    return finish(subprocess.Popen(command, stdout=subprocess.DEVNULL), began)


def finish(process: subprocess.Popen[bytes], began: float, *, check: bool = True) -> Cost:
    """Wait for a process that started at `began`, a `perf_counter` time. With `check`, raise if the process fails."""
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - began
    process.returncode = os.waitstatus_to_exitcode(status)
    if check and process.returncode:
        raise RuntimeError(f"{process.args!r} exited with {process.returncode}")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(seconds, usage.ru_utime + usage.ru_stime, peak_bytes / 1e6)
