"""A process that commits a long run's results, so that calls and commits each have a core.

It only makes a run faster. Whatever goes wrong in it, it ends, and the run commits for itself and meets the fault there.
"""

import marshal
import select
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress

from evaltrail.domain.events.base import Event
from evaltrail.engine.process_group import ProcessGroup
from evaltrail.engine.running import scribing
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import resuming


class Scribe:
    def __init__(self, log: Log, run: str, operation: int) -> None:
        """Raises OSError."""
        self._log, self._operation = log, operation
        self._committed: int | None = None
        """The log's head when the last batch was known to be in it. None until the process is ready."""
        self._group = ProcessGroup()
        try:
            # -P keeps the user's own modules, which stand in the working folder, from hiding ours.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", scribing.__name__, str(log.file), run, str(operation), str(log.head()[0])],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                process_group=self._group.id,
            )
        except OSError:
            self._group.kill()
            raise
        assert self._process.stdin and self._process.stdout
        self._batches, self._answers = self._process.stdin, self._process.stdout
        self.pid = self._process.pid

    def commit(self, events: Sequence[Event]) -> bool:
        """Whether they are in the log. They are not while it is starting, nor once it has ended."""
        if self._answers.closed or not self._is_ready():
            return False
        assert self._committed is not None
        try:
            batch = marshal.dumps(scribing.packed(events))
            self._batches.write(len(batch).to_bytes(scribing.SIZE_BYTES) + batch)
            self._batches.flush()
            self._committed = int(self._answers.readline())
        except (OSError, ValueError):
            self.close()
            # It may have ended between its commit and its answer.
            return resuming.appended_since(self._log, self._operation, self._committed)
        return True

    def close(self) -> None:
        self._group.kill()
        self._process.wait()
        self._answers.close()
        with suppress(BrokenPipeError):
            self._batches.close()

    def _is_ready(self) -> bool:
        if self._committed is None:
            answers = select.poll()
            answers.register(self._answers)
            if answers.poll(0):
                self._answers.readline()
                self._committed = self._log.head()[0]
        return self._committed is not None
