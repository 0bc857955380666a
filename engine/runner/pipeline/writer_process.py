"""A process that commits a long run's results, so that calls and commits each have a core.

It only makes a run faster. On any fault it ends; the run then commits for itself, and meets the fault there.
"""

import asyncio
import pickle
import subprocess
import sys
from collections import deque

from evaltrail.engine.project.process_group import ProcessGroup
from evaltrail.engine.runner.pipeline import writer_main as scribing
from evaltrail.engine.runner.pipeline.outbox import Batch, Outbox
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import resuming

_AHEAD = 2
"""Batches at once: it finds the next one waiting, and while it is slower than the calls, batches grow."""


class WriterProcess(asyncio.Protocol):
    """The writer's thread starts, prompts and dismisses it. Batches and answers pass on the calls' loop.

    A thread between the two would wait for Python's lock at each of them, and the calls wait for those commits.
    """

    def __init__(self, log: Log, run: str, operation: int, outbox: Outbox) -> None:
        """Raises OSError."""
        self._log, self._operation, self._outbox, self._loop = log, operation, outbox, outbox.loop
        self._head = 0
        """A position after which the operation's events are those of the unanswered batches."""
        self._unanswered: deque[Batch] = deque()
        self._unread = b""
        self._asked = self.ready = self.ended = False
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
        asyncio.run_coroutine_threadsafe(self._connect(), self._loop).result()

    def prompt(self) -> None:
        """Once it is `ready`. From the first time on it empties the outbox, and nobody else may until `dismiss`."""
        if not self._head:  # afterwards it is the loop's to write
            self._head = self._log.head()[0]
        self._loop.call_soon_threadsafe(self._take_over)

    def dismiss(self) -> list[Batch]:
        """Ends it at once, and returns the batches that are not in the log."""
        self._group.kill()
        self._process.wait()
        asyncio.run_coroutine_threadsafe(self._disconnect(), self._loop).result()
        # It may have ended between a commit and its answer.
        landed = resuming.appended_since(self._log, self._operation, self._head) if self._unanswered else 0
        left, self._unanswered = self._unanswered, deque()
        while landed:
            batch = left.popleft()
            landed -= len(batch.events)
            self._loop.call_soon_threadsafe(self._outbox.committed, batch)
        return list(left)

    async def _connect(self) -> None:
        self._batches, _ = await self._loop.connect_write_pipe(asyncio.Protocol, self._process.stdin)
        self._answers, _ = await self._loop.connect_read_pipe(lambda: self, self._process.stdout)

    async def _disconnect(self) -> None:
        self.connection_lost(None)
        self._answers.close()
        if not self._batches.is_closing():
            self._batches.abort()

    def _take_over(self) -> None:
        if not self.ended:
            self._outbox.courier = self._ask
            self._ask()

    def _ask(self) -> None:
        if not self._asked:
            self._asked = True
            self._loop.call_soon(self._hand)  # with all that is put in this turn of the loop

    def _hand(self) -> None:
        if not self._asked or self.ended or self._batches.is_closing() or len(self._unanswered) >= _AHEAD:
            return
        self._asked = False
        if not (batch := self._outbox.take()).events:
            self._outbox.committed(batch)
            return
        self._unanswered.append(batch)
        try:
            self._batches.write(pickle.dumps(scribing.packed(batch.events)))
        except Exception:  # the next answer would be taken for this batch's
            self.connection_lost(None)

    def data_received(self, data: bytes) -> None:
        *lines, self._unread = (self._unread + data).split(b"\n")
        for line in lines:
            if self.ready:
                self._head = int(line)
                self._outbox.committed(self._unanswered.popleft())
            else:  # whatever Python runs as it starts, such as a sitecustomize, may have printed first
                self.ready = line.endswith(scribing.READY)
        self._hand()

    def connection_lost(self, exc: Exception | None) -> None:
        if not self.ended:
            self.ended, self._outbox.courier = True, None
            self._outbox.due.set()
