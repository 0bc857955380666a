"""Runs a command once, in a process group that is killed when the command ends."""

import asyncio
from collections.abc import Mapping
from pathlib import Path
from time import perf_counter
from typing import cast

from evaltrail.engine.calls.awake_clock import awake_clock
from evaltrail.engine.project.process_group import ProcessGroup

_KEPT_STDERR = 100_000
_GRACE = 0.25
"""Seconds to wait for a command's pipes to close after it exits, since a child process could hold them for ever."""


class CommandProcess(asyncio.SubprocessProtocol):
    def __init__(self, max_stdout: int) -> None:
        self.stdout = bytearray()
        self.oversized = False
        self.exit_code: int | None = None
        """The program's exit code, or None if it timed out."""
        self.seconds = 0.0
        self._exited_at: float | None = None
        self._max_stdout = max_stdout
        self._stderr = b""
        self._loop = asyncio.get_running_loop()
        self._exited: asyncio.Future[None] = self._loop.create_future()
        self._closed: asyncio.Future[None] = self._loop.create_future()
        self._group: ProcessGroup | None = None
        self._transport: asyncio.SubprocessTransport | None = None

    @property
    def stderr(self) -> str:
        """The end of the program's stderr. If truncated, the first quarter is cut, as it may hold a partial secret."""
        text = self._stderr.decode(errors="replace")
        return text[len(text) // 4 :] if len(self._stderr) == _KEPT_STDERR else text

    async def run(self, argv: list[str], stdin: bytes, root: Path, environ: Mapping[str, str], timeout: float) -> None:
        """Run the program until it exits or times out. Raises OSError if it can't be started."""
        self._group = ProcessGroup()
        try:
            started = perf_counter()
            transport, _ = await self._loop.subprocess_exec(
                lambda: self, *argv, cwd=root, env=environ, process_group=self._group.id
            )
            pipe = cast(asyncio.WriteTransport, transport.get_pipe_transport(0))
            pipe.write(stdin)
            pipe.close()
            await awake_clock().wait(timeout, self._exited)
            self.seconds, self.exit_code = (self._exited_at or perf_counter()) - started, transport.get_returncode()
            if self.exit_code is not None:
                await awake_clock().wait(_GRACE, self._closed)
        finally:
            await self.end()

    async def end(self) -> None:
        if self._group:
            self._group.kill()
        if self._transport:
            await asyncio.wait([self._closed], timeout=_GRACE)
            self._transport.close()  # it also kills a program that has left the group
            await asyncio.wait([self._exited], timeout=_GRACE)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self._stderr = (self._stderr + data)[-_KEPT_STDERR:]
        elif len(self.stdout) + len(data) <= self._max_stdout:
            self.stdout += data
        elif self._group:
            self.oversized = True
            self._group.kill()

    def process_exited(self) -> None:
        self._exited_at = perf_counter()
        self._exited.set_result(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self._closed.set_result(None)
