"""The parent's handle on one worker process: it starts the process, sends calls, times them out and ends it."""

import asyncio
import signal
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, cast

from evaltrail.domain.scoring.code import Language
from evaltrail.domain.scoring.requests import CallFailed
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
# Node.js can't move its own descriptors, so a shell moves the pipes off stdin and stdout, out of the user's reach.
_MOVE_PIPES = 'exec "$@" 3<&0 4>&1 </dev/null 1>&2'
_GRACE = 1.0
_MIN_IMPORT_SECONDS = 60
EXPORT_SECONDS = 5
"""How long a worker that records spans may take to end, since the user's exporters then send what they hold."""
_KEPT_STDERR = 8192


@dataclass(frozen=True)
class WorkerSettings:
    place: str
    """The Python file or module to import. It is empty in a worker for inline Python, or for JavaScript."""
    interpreter: str
    root: Path
    environ: Mapping[str, str]
    timeout: float
    spans: bool
    on_stray_span: Callable[[], None]
    language: Language = "python"

    def command(self, *, concurrent: bool) -> list[str]:
        here = Path(__file__).parent
        if self.language == "javascript":
            return ["/bin/sh", "-c", _MOVE_PIPES, "sh", self.interpreter, str(here / "node/serve.cjs")]
        mode, span_wait = "concurrent" if concurrent else "serial", str(LATE_SPANS_SECONDS) if self.spans else ""
        return [self.interpreter, "-c", _BOOT, str(here / "runtime"), self.place, mode, span_wait]


class Request(NamedTuple):
    name: str
    """The function's name in the worker's file, or a JSON object that describes inline code."""
    arguments: Json
    """The encoded arguments, or None to have the function described and not called."""
    scoring: bool = False
    thread: int | None = None
    """Sync calls that give the same number run on the same thread."""


class _Pending(NamedTuple):
    answer: asyncio.Future[list[Json]]
    timeout: float
    deadline: float
    found_others: bool
    """True if other calls were running when this one was sent."""


class WorkerLost(Exception):
    """Raised if a worker process hangs, crashes or can't start. The message is a phrase: "timed out after 5 s"."""

    def __init__(
        self, what: str, *, shared: bool = False, stderr: str = "", timed_out: bool = False, hint: str | None = None
    ) -> None:
        super().__init__(what)
        self.hint = hint
        self.shared = shared
        """True if another call ran in the lost worker at the same time, and so may have caused the crash or hang."""
        self.stderr = stderr
        self.timed_out = timed_out
        self.trace: dict[str, Json] = {"printed": stderr} if stderr else {}

    def as_failure(self, code: str) -> CallFailed:
        """Return the error of the trial whose call of the named code lost the worker."""
        return CallFailed(f"{code} {self}. {self.hint or ''}".rstrip(), self.trace, outage=self.timed_out)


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
        self._import_timeout = max(settings.timeout, _MIN_IMPORT_SECONDS)
        self._pending: dict[int, _Pending] = {}
        self._collectors: dict[int, SpanCollector] = {}
        self._last_id = 0
        self._unsent: list[list[Json]] = []
        self._unread = bytearray()
        self._stderr = b""
        self._timer: asyncio.TimerHandle | None = None

    async def start(self, *, concurrent: bool) -> None:
        settings, timeout = self._settings, self._import_timeout
        try:
            self._group = ProcessGroup()
            await self._loop.subprocess_exec(
                lambda: self,
                *settings.command(concurrent=concurrent),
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

    def call(self, request: Request, spans: SpanCollector | None) -> asyncio.Future[list[Json]]:
        """Send a request to the worker. Return a future that gives the answer or raises WorkerLost."""
        answer: asyncio.Future[list[Json]] = self._loop.create_future()
        if not self.usable:
            answer.set_exception(WorkerLost("lost its process before it was called", stderr=self._stderr_tail()))
            return answer
        self._last_id += 1
        timeout = self._import_timeout if request.arguments is None else self._settings.timeout
        self._pending[self._last_id] = _Pending(answer, timeout, self._clock.now() + timeout, bool(self._pending))
        if spans:
            self._collectors[self._last_id] = spans
        if not self._unsent:
            self._loop.call_soon(self._flush)
        self._unsent.append([self._last_id, *request])
        if self._timer is None:
            self._timer = self._loop.call_later(self._settings.timeout, self._expire)
        return answer

    def stop_collecting(self, id: int) -> None:
        """Wait for no more spans of a call, so that they don't keep a worker alive that is being replaced."""
        if self._collectors.pop(id, None):
            self._kill_if_done()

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
        now, wait = self._clock.now(), self._settings.timeout
        for id, (_, timeout, deadline, _) in list(self._pending.items()):
            if deadline > now:
                wait = min(wait, deadline - now)
                continue
            self.usable = False
            self._fail(id, f"timed out after {timeout:g} s", timed_out=True)
            self._kill_if_done()
        self._timer = self._loop.call_later(wait, self._expire) if self._pending else None

    def _kill_if_done(self) -> None:
        if not (self.usable or self._pending or self._collectors):
            self.kill()

    def _fail(self, id: int, what: str, stderr: str = "", *, timed_out: bool = False) -> None:
        answer, _, _, found_others = self._pending.pop(id)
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
            elif line.startswith((b'{"fingerprint":', b'{"error":')):
                self.handshake = loads(bytes(line))
                self.usable = self._group is not None
                self._handshake_done.set_result(None)

    def _resolve(self, batch: list[list[Json]]) -> None:
        for result in batch:
            if (waiting := self._pending.pop(result[0], None)) and not waiting.answer.done():
                waiting.answer.set_result(result)
        self._kill_if_done()

    def _collect(self, report: dict[str, Json]) -> None:
        if not report:
            self._settings.on_stray_span()
        elif collector := self._collectors.get(report["call"]):
            collector.add(report)
            if "closed" in report:
                self.stop_collecting(report["call"])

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
