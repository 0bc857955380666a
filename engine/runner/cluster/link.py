"""Connects a run's main process to one Dask worker. It sends the calls in chunks and collects their results."""

import asyncio
import itertools
import os
import pickle
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from evaltrail.engine.runner.cluster.remote_worker import Method, RemoteCall, WorkerConfig

_TIMEOUT_SECONDS = 60
_CLOSE_SECONDS = 5
_PIECE_BYTES = 4 * 2**20


class RemoteWorkerLost(Exception):
    """Raised for calls to a Dask worker that has died or can't be reached, so their results will never arrive."""


def _task() -> Callable[[bytes], bytes]:
    # A nested function is pickled whole, so the scheduler, which unpickles every task, needs no evaltrail.
    def evaltrail(message: bytes) -> bytes:
        from evaltrail.engine.runner.cluster.remote_worker import serve

        return serve(message)

    return evaltrail


class WorkerLink:
    def __init__(self, client: Any, address: str) -> None:
        self.address = address
        self.ready = False
        self.lost: str | None = None
        """Why the run stopped using this worker, or None while it is in use."""
        self._client = client
        self._name = uuid.uuid4().hex
        self._ids = itertools.count()
        self._pending: dict[int, asyncio.Future[Any]] = {}
        self._unsent: list[RemoteCall] = []
        self._due = asyncio.Event()
        self._copies: dict[str, asyncio.Task[None]] = {}
        self._copying = asyncio.Lock()
        self._exchanging: asyncio.Task[None] | None = None
        self.load = 0

    def begin(self, config: WorkerConfig) -> None:
        self._exchanging = asyncio.create_task(self._exchange(config))

    async def ask(self, method: Method, *arguments: object) -> Any:
        """Run a method on the worker and return its result. Raise what it raised, or WorkerLost."""
        if self.lost:
            raise RemoteWorkerLost(self.lost)
        step = RemoteCall(next(self._ids), method, arguments)
        answer = self._pending[step.id] = asyncio.get_running_loop().create_future()
        self._unsent.append(step)
        self._due.set()
        return await answer

    async def send(self, name: str, stream: IO[bytes]) -> None:
        offset = 0
        # Reads go by offset, because all links share the one file of the packed project.
        while (piece := os.pread(stream.fileno(), _PIECE_BYTES, offset)) or not offset:
            await self.ask("write", name, offset, piece)
            offset += _PIECE_BYTES

    async def copy(self, root: Path, name: str) -> None:
        """Copy a project file to the worker, only once however many calls need it."""

        async def copying() -> None:
            async with self._copying:
                with suppress(OSError), (root / name).open("rb") as stream:  # The call will report a missing file.
                    await self.send(name, stream)

        if name not in self._copies:
            self._copies[name] = asyncio.create_task(copying())
        await asyncio.shield(self._copies[name])

    def lose(self, why: str) -> None:
        self.ready, self.lost = False, self.lost or why
        if self._exchanging:
            self._exchanging.cancel()
        while self._pending:
            if not (answer := self._pending.popitem()[1]).done():
                answer.set_exception(RemoteWorkerLost(self.lost))

    async def close(self) -> None:
        """Tell the worker to clean up after the run. If the message is lost, it does so after LEASE_SECONDS."""
        for copy in self._copies.values():
            copy.cancel()
        self.lose("the run ended")
        if self._exchanging:
            with suppress(Exception):
                await self._send_command("close", timeout=_CLOSE_SECONDS)

    async def _exchange(self, config: WorkerConfig) -> None:
        try:
            await self._send_command("begin", config)
            async with asyncio.TaskGroup() as group:
                group.create_task(self._submit())
                group.create_task(self._collect())
        except Exception as error:  # Dask has many ways to fail, and each means that the worker is lost.
            cause = error.exceptions[0] if isinstance(error, ExceptionGroup) else error
            if isinstance(cause, TimeoutError):
                self.lose(f"it gave no answer for {_TIMEOUT_SECONDS} s")
            else:
                self.lose(f"{type(cause).__name__}: {cause}")

    async def _submit(self) -> None:
        while await self._due.wait():
            self._due.clear()
            chunk, self._unsent = self._unsent, []
            await self._send_command("submit", chunk)

    async def _collect(self) -> None:
        while True:
            for id, value, error in await self._send_command("collect"):
                if (answer := self._pending.pop(id, None)) and not answer.done():
                    if error:
                        answer.set_exception(error)
                    else:
                        answer.set_result(value)

    async def _send_command(self, command: str, *arguments: object, timeout: float = _TIMEOUT_SECONDS) -> Any:
        message = pickle.dumps((self._name, command, *arguments))
        task = self._client.submit(_task(), message, workers=[self.address], pure=False, priority=1)
        try:
            async with asyncio.timeout(timeout):
                return pickle.loads(await task.result())
        finally:
            task.release()
