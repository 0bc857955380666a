"""The worker processes that have imported one file.

Unless isolated, calls share a process. If it hangs or crashes, the calls that overlapped are retried alone in a second
process, to find the culprit. A conversation stays with one process, and so is retried as a whole.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from itertools import count
from pathlib import Path
from typing import NamedTuple, TypeAlias, TypeVar

from evaltrail.domain.scoring.requests import CallFailed
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.calls.workers.process import Request, Worker, WorkerLost, WorkerSettings
from evaltrail.engine.calls.workers.span_collector import SpanCollector, cannot_record

_MAX_TIMEOUT_RETRIES = 16
_QUICK_IMPORT = 0.1
"""The share of the timeout up to which an import is so quick that calls that timed out may each have a new process."""


class FunctionResult(NamedTuple):
    value: Json
    seconds: float
    trace: dict[str, Json]
    """If spans are recorded, this and the trace of a CallFailed have `spans` as they came, and maybe `spans_note`."""
    fingerprint: str


Send: TypeAlias = Callable[[Request], Awaitable[FunctionResult]]
"""Has a worker make a call. Raises CallFailed or WorkerLost, or Refused if a new worker can't record spans."""
T = TypeVar("T")


class _SessionLost(BaseException):
    """Raised in a conversation whose worker another call may have crashed or hung.

    Like a cancellation it is no `Exception`, so that nothing in the conversation can record it as a turn's error.
    """

    def __init__(self, pool: "WorkerPool", *, timed_out: bool = False) -> None:
        self.timed_out = timed_out
        self.pool = pool
        """The worker's pool. A conversation may be in a session of its target's pool and of its simulated user's."""


class WorkerPool:
    def __init__(
        self,
        settings: WorkerSettings,
        scrub: Callable[[Json], Json],
        on_restart: Callable[[], None],
        *,
        concurrency: int,
        isolated: bool,
    ) -> None:
        self.root, self.place = settings.root, settings.place
        self.has_been_called = False
        """True once a call may have changed the module's variables, on which a function's description depends."""
        self._settings = settings
        self._scrub = scrub
        self._on_restart = on_restart
        self._isolated = isolated
        self._shares_worker = concurrency > 1 and not isolated
        solo_workers = concurrency if isolated else 1
        self._solo_slots = asyncio.Semaphore(solo_workers)
        # Without a shared worker these are apart, so that a single call never waits for a whole conversation.
        self._session_slots = self._solo_slots if self._shares_worker else asyncio.Semaphore(solo_workers)
        # Each process may hold a model in memory, so one that is finishing its last calls or exiting counts too.
        self._processes = asyncio.Semaphore(2 * solo_workers)
        self._timeout_slots = asyncio.Semaphore(_MAX_TIMEOUT_RETRIES)
        self._import_seconds = 0.0
        self._session_threads: set[int] = set()
        self._starting = asyncio.Lock()
        self._workers: set[Worker] = set()
        self._shared: Worker | None = None
        self._idle: list[Worker] = []
        self._calls_alone = 0
        self._closed = False
        self._has_imported = False
        self._has_tried_import = asyncio.Event()
        self.import_failure: WorkerLost | None = None

    async def imports(self) -> bool:
        """Wait for the end of the first import, and return whether it worked."""
        await self._has_tried_import.wait()
        return self._has_imported

    async def describe(self, name: str) -> FunctionResult:
        """Return a function's description, or what the file has instead. Raises WorkerLost if it can't be loaded."""
        if self.import_failure:  # A slow import that failed is not repeated for each function of the file.
            raise self.import_failure
        try:
            described = await self._send(Request(name, None))
        except WorkerLost as lost:
            self.import_failure = None if self._has_imported else lost
            raise
        finally:
            self._has_tried_import.set()
        if "error" in described.value:
            raise self._not_loaded(described.value)
        return described

    async def call(self, request: Request) -> FunctionResult:
        self.has_been_called = True
        return await self._send(request)

    async def in_session(self, converse: Callable[[Send], Awaitable[T]]) -> T:
        self.has_been_called, slots = True, self._session_slots
        if self._shares_worker:
            thread = next(number for number in count(1) if number not in self._session_threads)
            self._session_threads.add(thread)
            try:
                return await converse(self._session(self._replace_shared, thread))
            except _SessionLost as lost:
                if lost.pool is not self:
                    raise
                slots = self._slots_for_retry(lost.timed_out)
            finally:
                self._session_threads.remove(thread)
        # The slot is taken at once, so that sessions in two pools take theirs in one order and can't deadlock.
        async with self._slot(slots), AsyncExitStack() as stack:
            return await converse(self._session(lambda: stack.enter_async_context(self._own_worker(slots))))

    async def close(self) -> None:
        self._closed = True
        workers = list(self._workers)
        try:
            for worker in workers:
                worker.stop()
            if workers:
                await asyncio.wait([worker.ended for worker in workers])
        finally:
            for worker in workers:
                worker.kill()

    async def _send(self, request: Request) -> FunctionResult:
        """Send a request to the shared worker, and again to a worker of its own if another call may have lost it."""
        slots = self._solo_slots
        if self._shares_worker:
            worker = self._shared if self._shared and self._shared.usable else await self._replace_shared()
            try:
                return await self._call(worker, request)
            except WorkerLost as lost:
                if not lost.shared:
                    raise
                slots = self._slots_for_retry(lost.timed_out)
        async with self._slot(slots), self._own_worker(slots) as worker:
            return await self._call(worker, request)

    def _slots_for_retry(self, timed_out: bool) -> asyncio.Semaphore:
        """Retries take turns, unless each may wait out a whole timeout and further processes cost little."""
        is_quick = self._import_seconds < _QUICK_IMPORT * self._settings.timeout
        return self._timeout_slots if timed_out and is_quick else self._solo_slots

    def _session(self, get_worker: Callable[[], Awaitable[Worker]], thread: int | None = None) -> Send:
        """Return a way to call one worker, which is shared with other calls if a `thread` of it is named.

        The first call gets the worker, so that a failure to start it is the error of the first turn.
        """
        worker: Worker | None = None

        async def send(request: Request) -> FunctionResult:
            nonlocal worker
            worker = worker or await get_worker()
            if thread and not worker.usable:
                raise _SessionLost(self)
            try:
                return await self._call(worker, request._replace(thread=thread))
            except WorkerLost as lost:
                if lost.shared:
                    raise _SessionLost(self, timed_out=lost.timed_out) from None
                raise

        return send

    async def _replace_shared(self) -> Worker:
        async with self._starting:
            if not (self._shared and self._shared.usable):
                self._shared = await self._start(concurrent=True)
            return self._shared

    @asynccontextmanager
    async def _slot(self, slots: asyncio.Semaphore) -> AsyncIterator[None]:
        """Wait until there is room for another worker that serves only one caller."""
        self._calls_alone += 1
        try:
            async with slots:
                yield
        finally:
            self._calls_alone -= 1
            while self._shares_worker and not self._calls_alone and self._idle:
                self._idle.pop().stop()

    @asynccontextmanager
    async def _own_worker(self, slots: asyncio.Semaphore) -> AsyncIterator[Worker]:
        """Lend a worker that no other call reaches meanwhile. The caller must hold one of the `slots`."""
        self._idle = [worker for worker in self._idle if worker.usable]
        worker = (
            self._idle.pop()
            if self._idle
            else await self._start(concurrent=False, limited=slots is not self._timeout_slots)
        )
        try:
            yield worker
        except asyncio.CancelledError:
            worker.kill()
            raise
        finally:
            if worker.usable and self._isolated and self.has_been_called:
                worker.stop()
                await asyncio.wait([worker.ended])  # Until then it holds pipes, and any locks of the user's.
            elif worker.usable:
                self._idle.append(worker)

    async def _call(self, worker: Worker, request: Request) -> FunctionResult:
        spans = SpanCollector() if self._settings.spans and request.arguments is not None else None
        try:
            id, value, seconds, error, trace, outage = await worker.call(request, spans)
        except WorkerLost as lost:
            lost.trace |= spans.after_loss() if spans else {}
            raise
        if spans:
            trace |= await spans.after_return(seconds)
            worker.stop_collecting(id)
        if error is not None:
            raise CallFailed(error, trace, outage=outage)
        return FunctionResult(value, seconds, trace, worker.handshake["fingerprint"])

    async def _start(self, *, concurrent: bool, limited: bool = True) -> Worker:
        processes = self._processes if limited else asyncio.Semaphore()
        await processes.acquire()
        if self._closed:
            processes.release()
            raise WorkerLost("was stopped with its run")
        if self._has_imported and not self._isolated:
            self._on_restart()
        worker, began = Worker(self._settings), time.monotonic()
        self._workers.add(worker)
        worker.ended.add_done_callback(lambda _: self._forget(worker, processes))
        try:
            await worker.start(concurrent=concurrent)
        except WorkerLost as lost:
            hint = f"It last printed: {lost.stderr.splitlines()[-1].strip()}" if lost.stderr else None
            raise WorkerLost(str(lost), hint=self._scrub(hint)) from None
        if "fingerprint" in worker.handshake:
            self._has_imported, self._import_seconds = True, self._import_seconds or time.monotonic() - began
            return worker
        worker.kill()
        if worker.handshake.get("of_spans"):
            raise cannot_record(worker.handshake["error"], self._settings.interpreter)
        raise self._not_loaded(worker.handshake)

    def _forget(self, worker: Worker, processes: asyncio.Semaphore) -> None:
        self._workers.remove(worker)
        processes.release()

    def _not_loaded(self, problem: dict[str, Json]) -> WorkerLost:
        hint = None
        if problem.get("missing_module"):
            hint = f"It ran under {self._settings.interpreter}; the option `python` chooses another interpreter."
            for marker in sorted(self.root.glob("*/pyvenv.cfg")):
                if marker.parent / "bin/python" != Path(self._settings.interpreter):
                    hint += f" The project has the environment {marker.parent.name!r}."
        return WorkerLost(f"can't be loaded: {self._scrub(problem['error'])}", hint=hint)
