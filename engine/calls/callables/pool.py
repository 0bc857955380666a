"""Calls one callable for a run: in threads, on the calling thread or on an event loop, and with a timeout."""

import asyncio
import sys
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from copy import copy
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from evaltrail.domain.scoring.requests import AbortRun, CallFailed
from evaltrail.domain.spans.model import LATE_SPANS_SECONDS
from evaltrail.domain.text.jsontext import Json, loads
from evaltrail.domain.values.typed import Value
from evaltrail.engine.calls.awake_clock import awake_clock
from evaltrail.engine.calls.callables.host import INTERRUPTIONS, Host
from evaltrail.engine.calls.callables.threads import Threads
from evaltrail.engine.calls.workers.functions import FunctionPool, SessionCall, copied_arguments
from evaltrail.engine.calls.workers.pool import FunctionResult, T
from evaltrail.engine.calls.workers.runtime.span_setup import watch_sdk
from evaltrail.engine.calls.workers.runtime.spans import Recorder, ignore_this_thread
from evaltrail.engine.calls.workers.span_collector import SpanCollector, cannot_record

_IMMUTABLE = {str, int, float, bool, type(None)}


class _Mailbox:
    """Runs jobs from other threads on an event loop, and wakes that loop only once for all that are waiting.

    If the jobs come from the loop `sender`, they wait for the end of its turn. Waking the other thread at the first job
    would hand it the GIL while the rest are still being posted.
    """

    def __init__(self, loop: asyncio.AbstractEventLoop, sender: asyncio.AbstractEventLoop | None = None) -> None:
        self._loop, self._sender = loop, sender
        self._jobs: deque[Callable[[], object]] = deque()
        self._woken = False

    def post(self, job: Callable[[], object]) -> None:
        self._jobs.append(job)
        if not self._woken:
            self._woken = True
            if self._sender:
                self._sender.call_soon(self._wake)
            else:
                self._wake()

    def _wake(self) -> None:
        with suppress(RuntimeError):  # A call that timed out may end long after its run's loop was closed.
            self._loop.call_soon_threadsafe(self._run)

    def _run(self) -> None:
        self._woken = False  # Before draining, so that a thread that posts meanwhile wakes the loop again.
        for _ in range(len(self._jobs)):
            self._jobs.popleft()()


class CallablePool(FunctionPool):
    """A thread can't be killed, so a sync call that times out is left to run on. An async one is cancelled."""

    def __init__(
        self,
        host: Host,
        reference: str,
        root: Path,
        *,
        timeout: float,
        concurrency: int,
        spans: bool,
        on_stray_span: Callable[[], None],
    ) -> None:
        self._function, self.signature, found, _ = host.callables[reference]
        self.fingerprint, self.definition_files = found.text, found.files
        self.definitions = None if found.unseen else found.compiled
        self._host, self._root, self._timeout = host, root, timeout
        self._on_calling_thread = host.on_calling_thread if concurrency == 1 and not self._function.is_async else None
        self._loop, self._clock, self._ids = asyncio.get_running_loop(), awake_clock(), count()
        self._answers = _Mailbox(self._loop)
        self._pending: dict[int, tuple[asyncio.Future[list[Json]], float]] = {}
        """Each unanswered call's future and deadline by its id, in order of deadline."""
        self._timer: asyncio.TimerHandle | None = None
        self._requests = _Mailbox(host.loop, sender=self._loop) if self._function.is_async else None
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._awaited: set[Future[Any]] = set()
        self._collectors: dict[int, SpanCollector] = {}
        self._on_stray_span = on_stray_span
        if spans:
            if problem := watch_sdk():
                raise cannot_record(problem, sys.executable)
            ignore_this_thread()  # The run's judges use a client that the user may have instrumented.
            self._function = copy(self._function)  # Another target may have the same callable without `spans`.
            self._function.recorder = Recorder(self._report_span, root, LATE_SPANS_SECONDS)

    async def call(self, arguments: dict[str, Value], *, scoring: bool = False) -> FunctionResult:
        return await self._call(arguments, scoring=scoring, threads=self._host.threads)

    async def in_session(self, converse: Callable[[SessionCall], Awaitable[T]]) -> T:
        threads = Threads()  # Turns don't overlap, so this starts one thread for them all.
        try:
            return await converse(partial(self._call, scoring=False, threads=threads))
        finally:
            threads.close()

    async def _call(self, arguments: dict[str, Value], *, scoring: bool, threads: Threads) -> FunctionResult:
        if _IMMUTABLE.issuperset(map(type, arguments.values())):
            arguments = dict(arguments)
        else:
            arguments = await copied_arguments(self._root, arguments)
        id, answer = next(self._ids), self._loop.create_future()
        self._pending[id] = answer, self._clock.now() + self._timeout
        spans = self._collectors.setdefault(id, SpanCollector()) if self._function.recorder else None
        self._start(id, arguments, scoring, threads)
        try:
            _, value, seconds, error, trace, outage = await answer
            found = await spans.after_return(seconds) if spans else {}
        finally:
            self._collectors.pop(id, None)
        if self._on_calling_thread and seconds > self._timeout:
            raise self._timed_out(found)
        trace |= found
        if error is not None:
            raise CallFailed(error, trace, outage=outage)
        return FunctionResult(value, seconds, trace, self.fingerprint)

    async def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        for id in list(self._pending):
            self._abandon(id).cancel()
        for awaited in list(self._awaited):
            awaited.cancel()
        if self._function.recorder:
            self._function.recorder.close()
        await asyncio.sleep(0)  # The cancellations are sent at the end of this turn.

    def _start(self, id: int, arguments: dict[str, Any], scoring: bool, threads: Threads) -> None:
        if self._on_calling_thread:
            self._on_calling_thread(partial(self._call_sync, id, arguments, scoring))
            return
        self._timer = self._timer or self._loop.call_later(self._timeout, self._expire)
        if self._requests:
            self._requests.post(partial(self._create_task, id, arguments, scoring))
        else:
            threads.submit(partial(self._call_sync, id, arguments, scoring, threads))

    def _call_sync(self, id: int, arguments: dict[str, Any], scoring: bool, threads: Threads | None = None) -> None:
        result = None
        try:
            if id in self._pending and not (self._on_calling_thread and self._host.interrupts):
                wait = partial(self._wait, id)
                result = self._host.context.copy().run(self._function.call, id, arguments, scoring, wait)
        except INTERRUPTIONS:
            self._host.interrupts += 1
        finally:
            self._answers.post(partial(self._finish, id, result, threads))

    def _wait(self, id: int, coroutine: Coroutine[Any, Any, Any]) -> Any:
        """Run what a sync callable returned, as `lambda question: bot.ask_async(question)` does, on the event loop."""
        self._awaited.add(awaited := asyncio.run_coroutine_threadsafe(_catching_exits(coroutine), self._host.loop))
        try:
            value, exit = awaited.result(self._timeout)
        except TimeoutError:
            # This wait can end before the pool's timer fires, and its error must not pass for the callable's own.
            if not awaited.done():
                self._answers.post(partial(self._time_out, id))
            raise
        finally:
            awaited.cancel()
            self._awaited.discard(awaited)
        if exit:
            raise exit
        return value

    def _create_task(self, id: int, arguments: dict[str, Any], scoring: bool) -> None:
        call = self._call_async(id, arguments, scoring)
        self._tasks[id] = asyncio.create_task(call, context=self._host.context.copy())

    async def _call_async(self, id: int, arguments: dict[str, Any], scoring: bool) -> None:
        results: list[list[Json]] = []
        try:
            await self._function.call_async(id, arguments, scoring, results.append)
        except INTERRUPTIONS:
            self._host.interrupts += 1
        finally:
            self._tasks.pop(id, None)
            self._answers.post(partial(self._finish, id, results[0] if results else None))

    def _report_span(self, line: bytes) -> None:
        self._answers.post(partial(self._collect, line))

    def _collect(self, line: bytes) -> None:
        if not (report := loads(line)):
            self._on_stray_span()
        elif collector := self._collectors.get(report["call"]):
            collector.add(report)

    def _cancel_task(self, id: int) -> None:
        if task := self._tasks.pop(id, None):
            task.cancel()

    def _finish(self, id: int, result: list[Json] | None, threads: Threads | None = None) -> None:
        """Answer a call. `result` is None if the user interrupted it, which leaves its trial to be done."""
        if threads:
            threads.finished()
        if (waiting := self._pending.pop(id, None)) and not (answer := waiting[0]).done():
            if result:
                answer.set_result(result)
            else:
                answer.set_exception(AbortRun("It was interrupted by Ctrl+C."))

    def _expire(self) -> None:
        self._timer = None
        for id, (_, deadline) in list(self._pending.items()):
            if (left := deadline - self._clock.now()) > 0:
                self._timer = self._loop.call_later(left, self._expire)
                return
            self._time_out(id)

    def _time_out(self, id: int) -> None:
        if id in self._pending and not (answer := self._abandon(id)).done():
            spans = self._collectors.get(id)
            answer.set_exception(self._timed_out(spans.after_loss() if spans else {}))

    def _abandon(self, id: int) -> asyncio.Future[list[Json]]:
        if self._requests:
            self._requests.post(partial(self._cancel_task, id))
        return self._pending.pop(id)[0]

    def _timed_out(self, trace: dict[str, Json]) -> CallFailed:
        return CallFailed(f"The callable timed out after {self._timeout:g} s.", trace, outage=True)


async def _catching_exits(coroutine: Coroutine[Any, Any, Any]) -> tuple[Any, BaseException | None]:
    """Return a coroutine's value, or the exception with which it would have stopped its event loop."""
    try:
        return await coroutine, None
    except (KeyboardInterrupt, SystemExit) as exit:
        return None, exit
