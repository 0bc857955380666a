"""The parent's handle on one worker process: it starts the process, sends calls, times them out and ends it."""

import asyncio
import signal
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from evaltrail.domain.spans.model import LATE_SPANS_SECONDS
from evaltrail.domain.text.jsontext import Json, dumps, loads
from evaltrail.engine.calls.awake_clock import awake_clock
from evaltrail.engine.calls.workers.span_collector import SpanCollector
from evaltrail.engine.project.process_group import ProcessGroup

# `-c` puts the project first on the path, where its `json.py` would be taken for the standard library's.
# The garbage collector skips the worker's own imports, at the start and at exit. That saves 15% of an `isolated` run.
_BOOT = """\
import gc, sys
gc.disable()
preloaded = set(sys.modules)
sys.path[:] = filter(None, sys.path)
package = sys.modules["_evaltrail_worker"] = type(sys)("_evaltrail_worker")
package.__path__ = [sys.argv[1]]
from _evaltrail_worker.serve import main
gc.freeze()
gc.enable()
main(*sys.argv[2:], preloaded)
"""
_GRACE = 1.0
EXPORT_SECONDS = 5
"""How long a worker that records spans may take to end, since the user's exporters then send what they hold."""
_KEPT_STDERR = 8192


@dataclass(frozen=True)
class WorkerSettings:
    function: str
    interpreter: str
    root: Path
    environ: Mapping[str, str]
    timeout: float
    spans: bool
    on_stray_span: Callable[[], None]


class WorkerLost(Exception):
    """Raised if a worker process hangs, crashes or can't start. The message is a phrase: "timed out after 5 s"."""

    def __init__(self, what: str, *, shared: bool = False, stderr: str = "", timed_out: bool = False) -> None:
        super().__init__(what)
        self.shared = shared
        """True if another call ran in the lost worker at the same time, and so may have caused the crash or hang."""
        self.stderr = stderr
        self.timed_out = timed_out
        self.trace: dict[str, Json] = {"printed": stderr} if stderr else {}


class Worker(asyncio.SubprocessProtocol):
    def __init__(self, settings: WorkerSettings) -> None:
        self.usable = False
        """True while the worker takes new calls."""
        self.handshake: dict[str, Json] = {}
        self._settings = settings
        self._loop = asyncio.get_running_loop()
        self._clock = awake_clock()
        self.ended: asyncio.Future[None] = self._loop.create_future()
        self._handshake_done: asyncio.Future[None] = self._loop.create_future()
        self._group: ProcessGroup | None = None
        self._transport: asyncio.SubprocessTransport | None = None
        # For each call's id, in order of deadline: its answer, its deadline, and whether others were running.
        self._pending: dict[int, tuple[asyncio.Future[list[Json]], float, bool]] = {}
        self._collectors: dict[int, SpanCollector] = {}
        self._last_id = 0
        self._unsent: list[tuple[int, Json, bool, int | None]] = []
        self._unread = bytearray()
        self._stderr = b""
        self._timer: asyncio.TimerHandle | None = None

    async def start(self, *, concurrent: bool, analyse: bool, timeout: float) -> None:
        settings = self._settings
        runtime = str(Path(__file__).with_name("runtime"))
        try:
            self._group = ProcessGroup()
            await self._loop.subprocess_exec(
                lambda: self,
                *(settings.interpreter, "-c", _BOOT, runtime, settings.function),
                "concurrent" if concurrent else "serial",
                "analyse" if analyse else "load",
                str(LATE_SPANS_SECONDS) if settings.spans else "",
                cwd=settings.root,
                env=settings.environ,
                process_group=self._group.id,
            )
            await self._clock.wait(timeout, self._handshake_done, self.ended)
        except OSError as error:
            raise WorkerLost(f"could not be started with {settings.interpreter}: {error.strerror}") from None
        finally:
            if not self._handshake_done.done():
                self.kill()
        if not self._handshake_done.done():
            what = self._exit_description() if self.ended.done() else f"took more than {timeout:g} s"
            raise WorkerLost(f"{what} while it was being imported", stderr=self._stderr_tail())

    def call(
        self, arguments: Json, scoring: bool, thread: int | None, spans: SpanCollector | None
    ) -> asyncio.Future[list[Json]]:
        """Send a call to the worker. Return a future that gives the answer or raises WorkerLost.

        Sync calls that give the same number as their `thread` run on the same thread.
        """
        answer: asyncio.Future[list[Json]] = self._loop.create_future()
        if not self.usable:
            answer.set_exception(WorkerLost("lost its process before it was called", stderr=self._stderr_tail()))
            return answer
        self._last_id += 1
        self._pending[self._last_id] = answer, self._clock.now() + self._settings.timeout, bool(self._pending)
        if spans:
            self._collectors[self._last_id] = spans
        if not self._unsent:
            self._loop.call_soon(self._flush)
        self._unsent.append((self._last_id, arguments, scoring, thread))
        if self._timer is None:
            self._timer = self._loop.call_later(self._settings.timeout, self._expire)
        return answer

    def stop(self) -> None:
        """End the process. An idle one gets a moment to run the user's exit handlers, which may flush files."""
        if self.usable and not (self._pending or self._collectors):
            self.usable = False
            self._stdin.close()
            self._loop.call_later(EXPORT_SECONDS if self._settings.spans else _GRACE, self.kill)
        elif self._pending or self._collectors or not self.handshake:
            self.kill()

    def kill(self) -> None:
        self.usable = False
        if group := self._group:
            self._group = None
            group.kill()
        if self._transport is None and not self.ended.done():
            self.ended.set_result(None)

    def _flush(self) -> None:
        batch, self._unsent = self._unsent, []
        if not self._stdin.is_closing():
            self._stdin.write(dumps(batch).encode() + b"\n")

    def _expire(self) -> None:
        """Fail the calls that are past their deadline. A worker in which a call timed out takes no new calls."""
        self._timer = None
        for id, (_, deadline, _) in list(self._pending.items()):
            if (left := deadline - self._clock.now()) > 0:
                self._timer = self._loop.call_later(left, self._expire)
                return
            self.usable = False
            self._fail(id, f"timed out after {self._settings.timeout:g} s", timed_out=True)
            self._kill_if_done()

    def _kill_if_done(self) -> None:
        if not (self.usable or self._pending or self._collectors):
            self.kill()

    def _fail(self, id: int, what: str, stderr: str = "", *, timed_out: bool = False) -> None:
        answer, _, found_others = self._pending.pop(id)
        self._collectors.pop(id, None)
        if not answer.done():
            shared = found_others or id != self._last_id
            answer.set_exception(WorkerLost(what, shared=shared, stderr=stderr, timed_out=timed_out))

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)
        self._stdin = cast(asyncio.WriteTransport, self._transport.get_pipe_transport(0))

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self._stderr = (self._stderr + data)[-_KEPT_STDERR:]
            return
        self._unread += data
        if b"\n" not in data:
            return
        *lines, self._unread = self._unread.split(b"\n")
        for line in lines:
            if self.handshake and line.startswith(b"{"):
                self._collect(loads(bytes(line)))
            elif self.handshake:
                self._resolve(loads(bytes(line)))
            elif line.startswith((b'{"required":', b'{"error":', b'{"lacks":')):
                self.handshake = loads(bytes(line))
                self.usable = self._group is not None
                self._handshake_done.set_result(None)

    def _resolve(self, batch: list[list[Json]]) -> None:
        for result in batch:
            if (waiting := self._pending.pop(result[0], None)) and not waiting[0].done():
                waiting[0].set_result(result)
        self._kill_if_done()

    def _collect(self, report: dict[str, Json]) -> None:
        if not report:
            self._settings.on_stray_span()
        elif collector := self._collectors.get(report["call"]):
            collector.add(report)
            if "closed" in report:
                del self._collectors[report["call"]]
                self._kill_if_done()

    def process_exited(self) -> None:
        self.kill()
        # Its last answers may still be in the pipe, which a child that left the group could hold open for ever.
        assert self._transport
        self._loop.call_later(_GRACE, self._transport.close)

    def connection_lost(self, exc: Exception | None) -> None:
        assert self._transport
        self._transport.close()
        if self._timer:
            self._timer.cancel()
        for id in list(self._pending):
            self._fail(id, self._exit_description(), self._stderr_tail())
        for collector in self._collectors.values():
            collector.close()
        if not self.ended.done():
            self.ended.set_result(None)

    def _exit_description(self) -> str:
        code = (self._transport and self._transport.get_returncode()) or 0
        if code < 0:
            return f"crashed its process (signal {-code}: {signal.strsignal(-code)})"
        return f"ended its process with exit code {code}"

    def _stderr_tail(self) -> str:
        # Whole lines only, because half a key would escape scrubbing.
        kept = self._stderr.partition(b"\n")[2] if len(self._stderr) == _KEPT_STDERR else self._stderr
        return kept.decode(errors="replace").strip()
