"""Starts and feeds a second process that commits a long run's events, so that calls and commits each have a core.

It is kept for speed alone: without it, `run start` on 100,000 function calls takes 35% longer on two cores. On any
fault the process ends. The run then commits for itself, and so meets and reports the same fault.
"""

import asyncio
import pickle
import subprocess
import sys
import threading
from collections import deque
from contextlib import ExitStack, suppress

from evaltrail.engine.project.process_group import ProcessGroup
from evaltrail.engine.runner.pipeline import writer_main
from evaltrail.engine.runner.pipeline.outbox import Batch, Outbox
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import resuming

_BATCHES_IN_FLIGHT = 2
"""The most unconfirmed batches of events sent to the writer process. With two, it always has the next one waiting."""
_EARLY_FROM_CASES = 5000
"""Saving this many cases takes about as long as the child takes to start. It is for the speed goal on 10,000 cases."""


class WriterChild:
    """The child process, which imports its modules and then waits to be told its log and its run."""

    def __init__(self) -> None:
        self._group = ProcessGroup()
        try:
            # -P keeps the user's own modules in the working folder from shadowing ours.
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", writer_main.__name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                process_group=self._group.id,
            )
        except OSError:
            self._group.kill()
            raise

    def kill(self) -> None:
        self._group.kill()
        self.process.wait()


def early_writer(cases: int, held: ExitStack) -> WriterChild | None:
    """Start the child now if this many cases are about to be saved, so that it is ready when their run begins."""
    if cases >= _EARLY_FROM_CASES:
        with suppress(OSError):  # The run is only slower without a writer process.
            held.callback((child := WriterChild()).kill)
            return child
    return None


class WriterProcess(asyncio.Protocol):
    """A handle on the child process that commits a run's events. `Committer` starts and stops it.

    Batches are sent from the run's event loop, because a separate thread would wait for the GIL at every batch.
    """

    def __init__(self, log: Log, run: str, operation: int, outbox: Outbox, child: WriterChild | None = None) -> None:
        self._log, self._operation, self._outbox, self._loop = log, operation, outbox, outbox.loop
        self._head = 0
        """The log's position after the last commit known to have succeeded. Later events are not yet confirmed."""
        self._unconfirmed: deque[Batch] = deque()
        self._slots = asyncio.Semaphore(_BATCHES_IN_FLIGHT)
        self._sending: asyncio.Task[None] | None = None
        self._unread = b""
        self.ready = False
        self.ended = threading.Event()
        self._child = child or WriterChild()
        self._process = self._child.process
        self._assignment = pickle.dumps((log.file, run, operation, log.head()[0]))
        asyncio.run_coroutine_threadsafe(self._connect(), self._loop).result()

    def request_commit(self) -> None:
        """Have the writer process commit the queued events. Only this object may take from that queue until `stop`."""
        if not self._head:  # After the first request, only the event loop changes this position.
            self._head = self._log.head()[0]
        self._loop.call_soon_threadsafe(self._wake_sender)

    def stop(self) -> list[Batch]:
        """Kill the process, and return the batches that it did not commit."""
        self._child.kill()
        asyncio.run_coroutine_threadsafe(self._disconnect(), self._loop).result()
        # The process may have ended between a commit and its confirmation.
        committed = resuming.appended_since(self._log, self._operation, self._head) if self._unconfirmed else 0
        left, self._unconfirmed = self._unconfirmed, deque()
        while committed:
            batch = left.popleft()
            committed -= len(batch.events)
            self._loop.call_soon_threadsafe(self._outbox.release, batch)
        return list(left)

    async def _connect(self) -> None:
        self._stdin, _ = await self._loop.connect_write_pipe(asyncio.Protocol, self._process.stdin)
        self._stdin.write(self._assignment)
        self._stdout, _ = await self._loop.connect_read_pipe(lambda: self, self._process.stdout)

    async def _disconnect(self) -> None:
        self.connection_lost(None)
        self._stdout.close()
        if not self._stdin.is_closing():
            self._stdin.abort()

    def _wake_sender(self) -> None:
        if not self._sending and not self.ended.is_set():
            self._sending = self._loop.create_task(self._send_batches())
        self._outbox.due_on_loop.set()

    async def _send_batches(self) -> None:
        while await self._slots.acquire() and await self._outbox.due_on_loop.wait() and not self._stdin.is_closing():
            self._outbox.due_on_loop.clear()
            if not (batch := self._outbox.take()).events:
                self._confirm(batch)
                continue
            self._unconfirmed.append(batch)
            try:
                self._stdin.write(writer_main.dump_batch(batch.events))
            except Exception:  # If sending went on, the next confirmation would be taken for this batch's.
                break
        self.ended.set()

    def _confirm(self, batch: Batch) -> None:
        self._outbox.release(batch)
        self._slots.release()

    def data_received(self, data: bytes) -> None:
        *lines, self._unread = (self._unread + data).split(b"\n")
        for line in lines:
            if self.ready:
                self._head = int(line)
                self._confirm(self._unconfirmed.popleft())
            else:  # Code that Python runs as it starts, such as a sitecustomize, may have printed first.
                self.ready = line.endswith(writer_main.READY)

    def connection_lost(self, exc: Exception | None) -> None:
        if self._sending:
            self._sending.cancel()
        self.ended.set()
