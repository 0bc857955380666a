"""What a whole process costs, from its start to its exit."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float


def measure(command: Sequence[str], folder: Path | None = None, *, code: int = 0) -> Cost:
    """Runs the command, which must exit with `code`. Its output is dropped."""
    began = time.perf_counter()
    return finish(subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL), began, code=code)


def finish(process: subprocess.Popen[bytes], began: float, *, code: int = 0) -> Cost:
    """Waits for a process that was started at `began`, by `time.perf_counter`."""
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - began
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != code:
        raise RuntimeError(f"{process.args!r} exited with {process.returncode}, not {code}")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(seconds, usage.ru_utime + usage.ru_stime, peak_bytes / 1e6)
