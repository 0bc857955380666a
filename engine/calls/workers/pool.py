"""The workers of one function. Calls share a process until one goes wrong; then each suspect is tried alone."""

import asyncio
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from evaltrail.domain.errors import Refused, unknown
from evaltrail.domain.scoring.requests import CallFailed
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import Value, encode, files_in, map_files
from evaltrail.engine.calls.workers.process import Launch, Lost, Worker
from evaltrail.engine.calls.workers.signature import Signature
from evaltrail.engine.project.file_values import checked_path

_MIN_IMPORT_SECONDS = 60
_MAX_SUSPECTS = 16
"""Processes at once for calls that are tried alone: each imports all of the user's packages."""


class Returned(NamedTuple):
    value: Json
    seconds: float
    trace: dict[str, Json]
    fingerprint: str


class Pool:
    signature: Signature
    fingerprint: str
    definitions: str
    """A digest of the function and of the project's definitions that it uses."""
    definition_files: list[str]
    """The files that hold those, as paths from the project's root. The function's own file comes first."""

    def __init__(self, launch: Launch, scrub: Callable[[Json], Json], *, concurrency: int, isolated: bool) -> None:
        self._launch = launch
        self._scrub = scrub
        self._isolated = isolated
        self._shares = concurrency > 1 and not isolated
        self._lanes = asyncio.Semaphore(concurrency if isolated else min(concurrency, _MAX_SUSPECTS))
        self._starting = asyncio.Lock()
        self._workers: set[Worker] = set()
        self._shared: Worker | None = None
        self._idle: list[Worker] = []
        self._calls_alone = 0
        self._closed = False
        self.opened = False

    async def open(self) -> None:
        """Import the function in the first worker. Raises Refused where that fails."""
        async with self._starting:
            if self.opened:
                return
            worker = await self._start(many=self._shares)
            self.signature = Signature(self._launch.function, worker.greeting["required"], worker.greeting["takes_any"])
            self.fingerprint = worker.greeting["fingerprint"]
            self.definitions = worker.greeting["definitions"]
            self.definition_files = worker.greeting["definition_files"]
            self.opened = True
            if self._shares:
                self._shared = worker
            else:
                self._idle.append(worker)

    async def call(self, arguments: dict[str, Value]) -> Returned:
        """Raises CallFailed."""
        try:
            if files_in(arguments):
                arguments = await asyncio.to_thread(map_files, arguments, partial(checked_path, self._launch.root))
            sent = {name: encode(value) for name, value in arguments.items()}
            if not self._shares:
                return await self._call_alone(sent)
            worker = self._shared if self._shared and self._shared.usable else await self._replace_shared()
            try:
                return self._returned(await worker.call(sent), worker)
            except Lost as lost:
                if not lost.shared:
                    raise
            return await self._call_alone(sent)
        except Lost as lost:
            trace = {"printed": lost.stderr} if lost.stderr else {}
            raise CallFailed(f"{self._launch.function} {lost}.", self._scrub(trace), outage=lost.timed_out) from None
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
                self._shared = await self._start(many=True)
            return self._shared

    async def _call_alone(self, sent: Json) -> Returned:
        self._calls_alone += 1
        try:
            async with self._lanes:
                self._idle = [worker for worker in self._idle if worker.usable]
                worker = self._idle.pop() if self._idle else await self._start(many=False)
                try:
                    result = await worker.call(sent)
                except asyncio.CancelledError:
                    worker.kill()
                    raise
                if self._isolated:
                    worker.stop()
                else:
                    self._idle.append(worker)
                return self._returned(result, worker)
        finally:
            self._calls_alone -= 1
            while self._shares and not self._calls_alone and self._idle:
                self._idle.pop().stop()

    def _returned(self, result: list[Json], worker: Worker) -> Returned:
        _, value, seconds, error, trace, outage = result
        if error is not None:
            raise CallFailed(self._scrub(error), self._scrub(trace), outage=outage)
        return Returned(
            self._scrub(value), seconds, self._scrub(trace) if trace else {}, worker.greeting["fingerprint"]
        )

    async def _start(self, *, many: bool) -> Worker:
        function, field = self._launch.function, "options.function"
        if self._closed:
            raise Lost("was stopped with its run")
        worker = Worker(self._launch)
        self._workers.add(worker)
        worker.ended.add_done_callback(lambda _: self._workers.discard(worker))
        try:
            patience = max(self._launch.timeout, _MIN_IMPORT_SECONDS)
            await worker.start(many=many, first=not self.opened, patience=patience)
        except Lost as lost:
            hint = f"It last printed: {lost.stderr.splitlines()[-1].strip()}" if lost.stderr else None
            raise Refused(f"{function} {lost}.", self._scrub(hint), field=field) from None
        said = worker.greeting
        if "required" in said:
            return worker
        worker.kill()
        if "lacks" in said:
            raise unknown(f"function in {function.rpartition(':')[0]}", said["lacks"], said["has"], field=field)
        hint = None
        if said["error"].startswith("ModuleNotFoundError"):
            hint = f"It ran under {self._launch.interpreter}; the option `python` chooses another interpreter."
            for marker in sorted(self._launch.root.glob("*/pyvenv.cfg")):
                if marker.parent / "bin/python" != Path(self._launch.interpreter):
                    hint += f" The project has the environment {marker.parent.name!r}."
        raise Refused(f"{function} can't be loaded: {self._scrub(said['error'])}.", hint, field=field)
