"""Appends the events in a run's outbox to the log, in order and each once."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from evaltrail.domain.errors import Unfinished
from evaltrail.domain.events.base import Event
from evaltrail.engine.runner.pipeline.outbox import Batch, Outbox
from evaltrail.engine.runner.pipeline.writer_process import WriterChild, WriterProcess
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.sqlite_errors import Locked

_COMMIT_SECONDS = 0.05
_WRITER_AFTER_SECONDS = 0.05
"""The CPU time that a run spends on commits before it starts a writer process, which short runs don't need."""
_LAST_WAIT_SECONDS = 1
"""How long a commit keeps waiting for the log's lock after a second Ctrl+C, so that another write can finish."""


class Committer:
    def __init__(
        self,
        log: Log,
        outbox: Outbox,
        *,
        run: str,
        operation: int,
        user_gave_up: Callable[[], bool],
        child: WriterChild | None = None,
    ) -> None:
        self._log, self._outbox = log, outbox
        self._run, self._operation, self._user_gave_up = run, operation, user_gave_up
        self._uncommitted: list[Batch] = []
        """Batches that failed to commit. They are retried first, so that no score is stored without its execution."""
        self._writer: WriterProcess | None = None
        self._child = child
        self._seconds_until_writer = 0 if child else _WRITER_AFTER_SECONDS
        self._lock_deadline = math.inf

    def commit_when_due(self) -> None:
        """Wait until a commit is due, then commit the outbox's events or have the writer process do so."""
        if (writer := self._writer) and writer.ready and not writer.ended.is_set():
            self._log.refuse_if_stale()
            writer.request_commit()
            writer.ended.wait(_COMMIT_SECONDS)
            return
        if writer and writer.ended.is_set():
            self._stop_writer()
        self._outbox.due.wait(_COMMIT_SECONDS)
        self._log.refuse_if_stale()  # Even with nothing to commit, more calls would be paid for in vain.
        began = time.thread_time()
        self._commit_outbox()
        self._seconds_until_writer -= time.thread_time() - began
        if self._seconds_until_writer < 0:
            self._seconds_until_writer = math.inf
            with suppress(OSError):  # The run is only slower without a writer process.
                self._writer = WriterProcess(self._log, self._run, self._operation, self._outbox, self._child)

    def flush(self) -> None:
        """Commit all of the run's queued events, and return once they are in the log."""
        self._stop_writer()
        self._commit_outbox()

    def commit(self, events: Sequence[Event]) -> None:
        """Append events to the log, waiting for its write lock until the user aborts with a second Ctrl+C."""
        while events:
            try:
                # Waits are short because Python handles no signal inside SQLite, and two there count as one.
                with self._log.writing(timeout=_COMMIT_SECONDS):
                    self._log.append(self._operation, events)
                self._lock_deadline = math.inf
                return
            except Locked:
                if self._user_gave_up():
                    self._lock_deadline = min(self._lock_deadline, time.monotonic() + _LAST_WAIT_SECONDS)
                if time.monotonic() > self._lock_deadline:
                    raise Unfinished(
                        f"The log {self._log.file} is locked by another process, so the run's last steps are not in it."
                    ) from None

    def _stop_writer(self) -> None:
        if self._writer:
            self._uncommitted, self._writer = self._writer.stop() + self._uncommitted, None

    def _commit_outbox(self) -> None:
        self._uncommitted.append(self._outbox.take())
        self.commit([event for batch in self._uncommitted for event in batch.events])
        committed, self._uncommitted = self._uncommitted, []
        for batch in committed:
            self._outbox.loop.call_soon_threadsafe(self._outbox.release, batch)
