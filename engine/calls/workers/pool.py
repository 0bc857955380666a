"""The worker processes of one function.

Unless isolated, calls share a process. If it hangs or crashes, overlapping calls are retried alone to find the culprit.
"""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from evaltrail.domain.errors import Refused, unknown
from evaltrail.domain.scoring.requests import CallFailed
from evaltrail.domain.text.jsontext import Json, dumps
from evaltrail.domain.values.typed import Value, encode, files_in, map_files
from evaltrail.engine.calls.workers.process import Worker, WorkerLost, WorkerSettings
from evaltrail.engine.calls.workers.runtime.arguments import decode_arguments
from evaltrail.engine.calls.workers.signature import Signature
from evaltrail.engine.project.file_values import checked_path

_MIN_IMPORT_SECONDS = 60
_MAX_SOLO_WORKERS = 16
"""The most processes that retry calls, one each, after a shared worker is lost. Each must redo the imports."""


class FunctionResult(NamedTuple):
    value: Json
    seconds: float
    trace: dict[str, Json]
    fingerprint: str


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


class WorkerPool(FunctionPool):
    def __init__(
        self, settings: WorkerSettings, scrub: Callable[[Json], Json], *, concurrency: int, isolated: bool
    ) -> None:
        self._settings = settings
        self._scrub = scrub
        self._isolated = isolated
        self._shares_worker = concurrency > 1 and not isolated
        self._solo_slots = asyncio.Semaphore(concurrency if isolated else min(concurrency, _MAX_SOLO_WORKERS))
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
        arguments = await _with_checked_files(self._settings.root, arguments)
        try:
            encoded = {name: encode(value) for name, value in arguments.items()}
            if not self._shares_worker:
                return await self._call_alone(encoded, scoring)
            worker = self._shared if self._shared and self._shared.usable else await self._replace_shared()
            try:
                return self._unpack(await worker.call(encoded, scoring), worker)
            except WorkerLost as lost:
                if not lost.shared:
                    raise
            return await self._call_alone(encoded, scoring)
        except WorkerLost as lost:
            trace = {"printed": lost.stderr} if lost.stderr else {}
            raise CallFailed(f"{self._settings.function} {lost}.", trace, outage=lost.timed_out) from None
        except Refused as error:
            raise CallFailed(str(error)) from None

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

    async def _replace_shared(self) -> Worker:
        async with self._starting:
            if not (self._shared and self._shared.usable):
                self._shared = await self._start(concurrent=True)
            return self._shared

    async def _call_alone(self, encoded: Json, scoring: bool) -> FunctionResult:
        self._calls_alone += 1
        try:
            async with self._solo_slots:
                self._idle = [worker for worker in self._idle if worker.usable]
                worker = self._idle.pop() if self._idle else await self._start(concurrent=False)
                try:
                    result = await worker.call(encoded, scoring)
                except asyncio.CancelledError:
                    worker.kill()
                    raise
                if self._isolated:
                    worker.stop()
                    await asyncio.wait([worker.ended])  # Until then it holds pipes, and any locks of the user's.
                else:
                    self._idle.append(worker)
                return self._unpack(result, worker)
        finally:
            self._calls_alone -= 1
            while self._shares_worker and not self._calls_alone and self._idle:
                self._idle.pop().stop()

    def _unpack(self, result: list[Json], worker: Worker) -> FunctionResult:
        _, value, seconds, error, trace, outage = result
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
        hint = None
        if handshake.get("missing_module"):
            hint = f"It ran under {self._settings.interpreter}; the option `python` chooses another interpreter."
            for marker in sorted(self._settings.root.glob("*/pyvenv.cfg")):
                if marker.parent / "bin/python" != Path(self._settings.interpreter):
                    hint += f" The project has the environment {marker.parent.name!r}."
        raise Refused(f"{function} can't be loaded: {self._scrub(handshake['error'])}.", hint, field=field)
