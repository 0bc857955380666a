"""A run's results go from its outbox into the log, in order and each once."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from evaltrail.domain.errors import Unfinished
from evaltrail.domain.events.base import Event
from evaltrail.engine.project.project import Project
from evaltrail.engine.runner.pipeline.outbox import Batch, Outbox
from evaltrail.engine.runner.pipeline.writer_process import WriterProcess
from evaltrail.eventstore.sqlite_errors import Locked

COMMIT_SECONDS = 0.05
_SCRIBE_AFTER_SECONDS = 0.05
"""Of processor time spent on commits. A run that needs less is over before a scribe could start."""
_LAST_WAIT_SECONDS = 1
"""For the log's lock, once the user has given up. An ordinary write is over by then."""


class Committer:
    def __init__(self, project: Project, run: str, operation: int, gives_up: Callable[[], bool]) -> None:
        """It waits for the log's lock as long as it takes, unless the user `gives_up`."""
        self._project, self._run, self._operation, self._gives_up = project, run, operation, gives_up
        self._unsaved: list[Batch] = []
        """Those that a commit failed on stay first in line, so that no score is ever stored without its execution."""
        self._scribe: WriterProcess | None = None
        self._until_scribe = _SCRIBE_AFTER_SECONDS
        self._waits_until = math.inf

    def keep_up(self, outbox: Outbox) -> None:
        """What the outbox holds is committed, or will be in a moment."""
        self._check_log()
        if (scribe := self._scribe) and scribe.ready and not scribe.ended:
            scribe.prompt()
            return
        if scribe and scribe.ended:
            self._dismiss_scribe()
        began = time.thread_time()
        self._save(outbox)
        self._until_scribe -= time.thread_time() - began
        if self._until_scribe < 0:
            self._until_scribe = math.inf
            with suppress(OSError):  # the run is only slower without one
                self._scribe = WriterProcess(self._project.log, self._run, self._operation, outbox)

    def finish(self, outbox: Outbox) -> None:
        """All that the outbox has held is in the log when this returns."""
        self._dismiss_scribe()
        self._save(outbox)

    def commit(self, events: Sequence[Event]) -> None:
        while events:
            self._check_log()
            log = self._project.log
            try:
                # In short waits: no signal is handled inside SQLite, and two that arrive there count as one.
                with log.writing(timeout=COMMIT_SECONDS):
                    log.append(self._operation, events)
                self._waits_until = math.inf
                return
            except Locked:
                if self._gives_up():
                    self._waits_until = min(self._waits_until, time.monotonic() + _LAST_WAIT_SECONDS)
                if time.monotonic() > self._waits_until:
                    raise Unfinished(
                        f"The log {log.file} is locked by another process, so the run's last steps are not in it."
                    ) from None

    def _check_log(self) -> None:
        """SQLite would go on writing to a deleted file, and the calls would be paid for in vain."""
        if not self._project.file.exists():
            raise Unfinished(f"The log {self._project.file} was deleted or moved while the run was going.")

    def _dismiss_scribe(self) -> None:
        if self._scribe:
            self._unsaved, self._scribe = self._scribe.dismiss() + self._unsaved, None

    def _save(self, outbox: Outbox) -> None:
        self._unsaved.append(outbox.take())
        self.commit([event for batch in self._unsaved for event in batch.events])
        saved, self._unsaved = self._unsaved, []
        for batch in saved:
            outbox.loop.call_soon_threadsafe(outbox.committed, batch)
