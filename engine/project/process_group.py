"""A process group that is killed when this process ends, however it ends."""

import os
import signal
import subprocess
from contextlib import suppress

# This shell leads the group, and kills the group when its stdin closes, which happens however this process ends.
# A watchdog thread in each member would not do, because C code that holds the GIL never lets the thread run.
_GUARD = ("/bin/sh", "-c", "read _; kill -9 0")


class ProcessGroup:
    def __init__(self) -> None:
        """Start the group, or raise OSError. A process joins the group by starting with `process_group=id`."""
        self._guard = subprocess.Popen(_GUARD, stdin=subprocess.PIPE, process_group=0)
        self.id = self._guard.pid

    def kill(self) -> None:
        # Once the guard is reaped, its id may belong to another process.
        if self._guard.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.id, signal.SIGKILL)
            self._guard.communicate()
