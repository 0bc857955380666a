"""One station, seen from the starting process. Steps go out in chunks, and answers come back as they are made."""

import asyncio
import itertools
import os
import pickle
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from evaltrail.engine.runner.cluster.remote_worker import Method, Step, WorkerConfig

_SILENCE_SECONDS = 60
_CLOSE_SECONDS = 5
_PIECE_BYTES = 4 * 2**20


class Gone(Exception):
    """The worker was lost, and with it the answers that were still to come."""


def _task() -> Callable[[bytes], bytes]:
    # A nested function is pickled whole, so the scheduler, which unpickles every task, needs no evaltrail.
    def evaltrail(message: bytes) -> bytes:
        from evaltrail.engine.runner.cluster.remote_worker import serve

        return serve(message)

    return evaltrail


class Link:
    def __init__(self, client: Any, address: str) -> None:
        self.address = address
        self.ready = False
        self.lost: str | None = None
        """Why it was given up."""
        self._client = client
        self._name = uuid.uuid4().hex
        self._ids = itertools.count()
        self._pending: dict[int, asyncio.Future[Any]] = {}
        self._unsent: list[Step] = []
        self._due = asyncio.Event()
        self._copies: dict[str, asyncio.Task[None]] = {}
        self._copying = asyncio.Lock()
        self._traffic: asyncio.Task[None] | None = None
        self.load = 0

    def begin(self, terms: WorkerConfig) -> None:
        self._traffic = asyncio.create_task(self._exchange(terms))

    async def ask(self, method: Method, *arguments: object) -> Any:
        """Raises Gone, or what the step raised."""
        if self.lost:
            raise Gone(self.lost)
        step = Step(next(self._ids), method, arguments)
        answer = self._pending[step.id] = asyncio.get_running_loop().create_future()
        self._unsent.append(step)
        self._due.set()
        return await answer

    async def send(self, name: str, stream: IO[bytes]) -> None:
        offset = 0
        # By offset, since all links read the one packed project.
        while (piece := os.pread(stream.fileno(), _PIECE_BYTES, offset)) or not offset:
            await self.ask("write", name, offset, piece)
            offset += _PIECE_BYTES

    async def copy(self, root: Path, name: str) -> None:
        """Once, however many calls need the file."""

        async def copying() -> None:
            async with self._copying:
                with suppress(OSError), (root / name).open("rb") as stream:  # the call will say that it is missing
                    await self.send(name, stream)

        if name not in self._copies:
            self._copies[name] = asyncio.create_task(copying())
        await asyncio.shield(self._copies[name])

    def lose(self, why: str) -> None:
        self.ready, self.lost = False, self.lost or why
        if self._traffic:
            self._traffic.cancel()
        while self._pending:
            if not (answer := self._pending.popitem()[1]).done():
                answer.set_exception(Gone(self.lost))

    async def close(self) -> None:
        """A station that this doesn't reach clears itself away when its lease ends."""
        for copy in self._copies.values():
            copy.cancel()
        self.lose("the run ended")
        if self._traffic:
            with suppress(Exception):
                await self._order("close", patience=_CLOSE_SECONDS)

    async def _exchange(self, terms: WorkerConfig) -> None:
        try:
            await self._order("begin", terms)
            async with asyncio.TaskGroup() as group:
                group.create_task(self._hand())
                group.create_task(self._collect())
        except Exception as error:  # Dask has many ways to fail, and each means the same here
            cause = error.exceptions[0] if isinstance(error, ExceptionGroup) else error
            silent = isinstance(cause, TimeoutError)
            self.lose(f"it gave no answer for {_SILENCE_SECONDS} s" if silent else f"{type(cause).__name__}: {cause}")

    async def _hand(self) -> None:
        while await self._due.wait():
            self._due.clear()
            chunk, self._unsent = self._unsent, []
            await self._order("hand", chunk)

    async def _collect(self) -> None:
        while True:
            for id, value, error in await self._order("collect"):
                if (answer := self._pending.pop(id, None)) and not answer.done():
                    answer.set_exception(error) if error else answer.set_result(value)

    async def _order(self, order: str, *arguments: object, patience: float = _SILENCE_SECONDS) -> Any:
        message = pickle.dumps((self._name, order, *arguments))
        task = self._client.submit(_task(), message, workers=[self.address], pure=False, priority=1)
        try:
            async with asyncio.timeout(patience):
                return pickle.loads(await task.result())
        finally:
            task.release()
