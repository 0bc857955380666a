"""What a whole process costs, from its start to its exit."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    peak_mb: float


def measure(command: Sequence[str]) -> Cost:
    """Runs the command, which must succeed. Its output is dropped."""
    began = time.perf_counter()
    return finish(subprocess.Popen(command, stdout=subprocess.DEVNULL), began)


def finish(process: subprocess.Popen[bytes], began: float) -> Cost:
    """Waits for a process that was started at `began`, by `time.perf_counter`."""
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - began
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise RuntimeError(f"{process.args!r} exited with {process.returncode}")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(seconds, peak_bytes / 1e6)
