"""The worker processes of one function.

Unless isolated, calls share a process. If it hangs or crashes, overlapping calls are retried alone to find the culprit.
A conversation stays with one process, and so is retried as a whole.
"""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, TypeVar

from evaltrail.domain.errors import Refused, unknown
from evaltrail.domain.scoring.requests import CallFailed
from evaltrail.domain.text.jsontext import Json, dumps
from evaltrail.domain.values.typed import Value, encode, files_in, map_files
from evaltrail.engine.calls.workers.process import Worker, WorkerLost, WorkerSettings
from evaltrail.engine.calls.workers.runtime.arguments import decode_arguments
from evaltrail.engine.calls.workers.signature import Signature
from evaltrail.engine.calls.workers.span_collector import SpanCollector, cannot_record
from evaltrail.engine.project.file_values import checked_path

_MIN_IMPORT_SECONDS = 60
_MAX_SOLO_WORKERS = 16
"""The most processes that retry calls, one each, after a shared worker is lost. Each must redo the imports."""


class FunctionResult(NamedTuple):
    value: Json
    seconds: float
    trace: dict[str, Json]
    """If spans are recorded, this and the trace of a CallFailed have `spans` as they came, and maybe `spans_note`."""
    fingerprint: str


SessionCall: TypeAlias = Callable[[dict[str, Value]], Awaitable[FunctionResult]]
"""Calls a user's function with these arguments. Raises CallFailed."""
T = TypeVar("T")


class _SessionLost(BaseException):
    """Raised in a conversation whose worker another call may have crashed or hung.

    Like a cancellation it is no `Exception`, so that nothing in the conversation can record it as a turn's error.
    """

    def __init__(self, pool: "WorkerPool") -> None:
        self.pool = pool
        """The worker's pool. A conversation may be in a session of its target's pool and of its simulated user's."""


async def _with_checked_files(root: Path, arguments: dict[str, Value]) -> dict[str, Value]:
    """Replace each file in a function's arguments with its path. Raises CallFailed if the file has changed."""
    if not files_in(arguments):
        return arguments
    try:
        return dict(await asyncio.to_thread(map_files, arguments, partial(checked_path, root)))
    except Refused as error:
        raise CallFailed(str(error)) from None


async def copied_arguments(root: Path, arguments: dict[str, Value]) -> dict[str, Any]:
    """Return what a function would get in a worker, as copies that it may change. Raises CallFailed."""
    checked = await _with_checked_files(root, arguments)
    return dict(decode_arguments(dumps({name: encode(value) for name, value in checked.items()})))


class FunctionPool(ABC):
    """A user's function that is ready to be called, in worker processes or in the process of `evaluate`."""

    signature: Signature
    fingerprint: str
    definitions: str | None
    """A digest of the user's function and of the project code that it uses."""
    definition_files: list[str]
    """The files of the project code that the function uses, relative to the root. The function's own comes first."""

    @abstractmethod
    async def call(self, arguments: dict[str, Value], *, scoring: bool = False) -> FunctionResult:
        """Call the function, as an evaluator if `scoring` is True. Raises CallFailed."""

    @abstractmethod
    async def in_session(self, talk: Callable[[SessionCall], Awaitable[T]]) -> T:
        """Run `talk`, whose calls all reach one process and one thread. It is run again if others lose that process."""


class WorkerPool(FunctionPool):
    def __init__(
        self, settings: WorkerSettings, scrub: Callable[[Json], Json], *, concurrency: int, isolated: bool
    ) -> None:
        self._settings = settings
        self._scrub = scrub
        self._isolated = isolated
        self._shares_worker = concurrency > 1 and not isolated
        solo_workers = concurrency if isolated else min(concurrency, _MAX_SOLO_WORKERS)
        self._solo_slots = asyncio.Semaphore(solo_workers)
        # These are apart, so that a single call never waits for a whole conversation.
        self._session_slots = asyncio.Semaphore(solo_workers)
        self._session_threads: set[int] = set()
        self._starting = asyncio.Lock()
        self._workers: set[Worker] = set()
        self._shared: Worker | None = None
        self._idle: list[Worker] = []
        self._calls_alone = 0
        self._closed = False
        self._opened = False

    async def open(self) -> None:
        """Import the function in the first worker, unless that is done already. Raises Refused if the import fails."""
        if self._opened:  # Checked before locking too, since the lock is held while a lost worker is replaced.
            return
        async with self._starting:
            if self._opened:
                return
            worker = await self._start(concurrent=self._shares_worker)
            handshake = worker.handshake
            self.signature = Signature(
                self._settings.function, handshake["required"], handshake["takes_any"], handshake["hides_parameters"]
            )
            self.fingerprint = handshake["fingerprint"]
            self.definitions = handshake["definitions"]
            self.definition_files = handshake["definition_files"]
            self._opened = True
            if self._shares_worker:
                self._shared = worker
            else:
                self._idle.append(worker)

    async def call(self, arguments: dict[str, Value], *, scoring: bool = False) -> FunctionResult:
        encoded = await self._encode(arguments)
        try:
            if self._shares_worker:
                worker = self._shared if self._shared and self._shared.usable else await self._replace_shared()
                try:
                    return await self._call(worker, encoded, scoring)
                except WorkerLost as lost:
                    if not lost.shared:
                        raise
            async with self._slot(self._solo_slots), self._own_worker() as worker:
                return await self._call(worker, encoded, scoring)
        except (WorkerLost, Refused) as error:
            raise self._failure(error) from None

    async def in_session(self, talk: Callable[[SessionCall], Awaitable[T]]) -> T:
        if self._shares_worker:
            thread = next(number for number in count(1) if number not in self._session_threads)
            self._session_threads.add(thread)
            try:
                return await talk(self._session(self._replace_shared, thread))
            except _SessionLost as lost:
                if lost.pool is not self:
                    raise
            finally:
                self._session_threads.remove(thread)
        # The slot is taken at once, so that sessions in two pools take theirs in one order and can't deadlock.
        async with self._slot(self._session_slots), AsyncExitStack() as stack:
            return await talk(self._session(lambda: stack.enter_async_context(self._own_worker())))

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

    def _session(self, get_worker: Callable[[], Awaitable[Worker]], thread: int | None = None) -> SessionCall:
        """Return a way to call one worker, which is shared with other calls if a `thread` of it is named.

        The first call gets the worker, so that a failure to start it is the error of the first turn.
        """
        worker: Worker | None = None

        async def call(arguments: dict[str, Value]) -> FunctionResult:
            nonlocal worker
            encoded = await self._encode(arguments)
            try:
                worker = worker or await get_worker()
                if thread and not worker.usable:
                    raise _SessionLost(self)
                return await self._call(worker, encoded, False, thread)
            except (WorkerLost, Refused) as error:
                if isinstance(error, WorkerLost) and error.shared:
                    raise _SessionLost(self) from None
                raise self._failure(error) from None

        return call

    async def _encode(self, arguments: dict[str, Value]) -> Json:
        arguments = await _with_checked_files(self._settings.root, arguments)
        return {name: encode(value) for name, value in arguments.items()}

    def _failure(self, error: WorkerLost | Refused) -> CallFailed:
        if isinstance(error, Refused):
            return CallFailed(str(error))
        return CallFailed(f"{self._settings.function} {error}.", error.trace, outage=error.timed_out)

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
    async def _own_worker(self) -> AsyncIterator[Worker]:
        """Lend a worker that no other call reaches meanwhile. The caller must hold a slot."""
        self._idle = [worker for worker in self._idle if worker.usable]
        worker = self._idle.pop() if self._idle else await self._start(concurrent=False)
        try:
            yield worker
        except asyncio.CancelledError:
            worker.kill()
            raise
        finally:
            if worker.usable and self._isolated:
                worker.stop()
                await asyncio.wait([worker.ended])  # Until then it holds pipes, and any locks of the user's.
            elif worker.usable:
                self._idle.append(worker)

    async def _call(self, worker: Worker, encoded: Json, scoring: bool, thread: int | None = None) -> FunctionResult:
        spans = SpanCollector() if self._settings.spans else None
        try:
            _, value, seconds, error, trace, outage = await worker.call(encoded, scoring, thread, spans)
        except WorkerLost as lost:
            lost.trace |= spans.after_loss() if spans else {}
            raise
        if spans:
            trace |= await spans.after_return(seconds)
        if error is not None:
            raise CallFailed(error, trace, outage=outage)
        return FunctionResult(value, seconds, trace, worker.handshake["fingerprint"])

    async def _start(self, *, concurrent: bool) -> Worker:
        function, field = self._settings.function, "options.function"
        if self._closed:
            raise WorkerLost("was stopped with its run")
        worker = Worker(self._settings)
        self._workers.add(worker)
        worker.ended.add_done_callback(lambda _: self._workers.discard(worker))
        try:
            timeout = max(self._settings.timeout, _MIN_IMPORT_SECONDS)
            await worker.start(concurrent=concurrent, analyse=not self._opened, timeout=timeout)
        except WorkerLost as lost:
            hint = f"It last printed: {lost.stderr.splitlines()[-1].strip()}" if lost.stderr else None
            raise Refused(f"{function} {lost}.", self._scrub(hint), field=field) from None
        handshake = worker.handshake
        if "required" in handshake:
            return worker
        worker.kill()
        if "lacks" in handshake:
            raise unknown(
                f"function in {function.rpartition(':')[0]}", handshake["lacks"], handshake["has"], field=field
            )
        if handshake.get("of_spans"):
            raise cannot_record(handshake["error"], self._settings.interpreter)
        hint = None
        if handshake.get("missing_module"):
            hint = f"It ran under {self._settings.interpreter}; the option `python` chooses another interpreter."
            for marker in sorted(self._settings.root.glob("*/pyvenv.cfg")):
                if marker.parent / "bin/python" != Path(self._settings.interpreter):
                    hint += f" The project has the environment {marker.parent.name!r}."
        raise Refused(f"{function} can't be loaded: {self._scrub(handshake['error'])}.", hint, field=field)
