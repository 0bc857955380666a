"""A worker's main loop: load one function, then answer calls until the pipe closes."""

from __future__ import annotations

import asyncio
import faulthandler
import json
import os
import sys
import threading
from collections import deque
from collections.abc import Collection
from contextvars import copy_context
from queue import SimpleQueue
from types import SimpleNamespace
from typing import Any

from .arguments import decode_arguments
from .definitions import digest_definitions
from .function import Function, describe_error
from .prints import capture_streams, check_streams
from .project import Project
from .span_setup import watch_sdk
from .spans import Recorder, running
from .threads import ensure_event_loop, own_event_loop
from .toolbox import TOOLBOX, Toolbox

_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_Job = tuple[int, dict[str, Any], bool]


class Pipes:
    """A worker's pipes to its parent, moved off stdin and stdout so that the user's code can't read or write them."""

    def __init__(self) -> None:
        self.requests = os.fdopen(os.dup(0), "rb")
        self._answers = os.fdopen(os.dup(1), "wb")
        self._writing = threading.RLock()  # Any thread may report a span.
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        capture_streams()
        self._answers.write(b"\n")

    def send(self, message: Any) -> None:
        self.send_line(_encode(message).encode())

    def send_line(self, line: bytes) -> None:
        with self._writing:
            self._answers.write(line + b"\n")
            self._answers.flush()


class ConcurrentServer:
    """Runs calls concurrently, and sends the results of one turn of the event loop as one batch."""

    def __init__(self, function: Function, pipes: Pipes, loop: asyncio.AbstractEventLoop) -> None:
        self._function, self._pipes, self._loop = function, pipes, loop
        self._unread = bytearray()
        self._finished: deque[list[Any]] = deque()
        self._flush_due = False
        self._soon = loop.call_soon if function.is_async else loop.call_soon_threadsafe
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._jobs: SimpleQueue[_Job] = SimpleQueue()
        self._jobs_by_thread: dict[int, SimpleQueue[_Job]] = {}
        self._threads = self._unanswered = 0

    def serve(self) -> None:
        self._loop.add_reader(self._pipes.requests, self._read)
        self._loop.run_forever()

    def _read(self) -> None:
        data = os.read(self._pipes.requests.fileno(), 1 << 16)
        if not data:
            self._loop.stop()
        self._unread += data
        if b"\n" in data:
            *lines, self._unread = self._unread.split(b"\n")
            for line in lines:
                for request in decode_arguments(line.decode()):
                    self._start(*request)

    def _start(self, id: int, arguments: dict[str, Any], scoring: bool, thread: int | None) -> None:
        self._unanswered += 1
        if self._function.is_async:
            self._tasks[id] = self._loop.create_task(self._function.call_async(id, arguments, scoring, self._answer))
        elif thread:
            if thread not in self._jobs_by_thread:
                self._start_thread(self._jobs_by_thread.setdefault(thread, SimpleQueue()))
            self._jobs_by_thread[thread].put((id, arguments, scoring))
        else:
            self._jobs.put((id, arguments, scoring))
            if self._threads < self._unanswered:
                self._threads += 1
                self._start_thread(self._jobs)

    def _start_thread(self, jobs: SimpleQueue[_Job]) -> None:
        # The copy keeps the context variables that were set at import, such as the precision of `decimal`.
        threading.Thread(target=copy_context().run, args=[self._work, jobs], daemon=True).start()

    def _work(self, jobs: SimpleQueue[_Job]) -> None:
        while True:
            job = jobs.get()
            ensure_event_loop()
            self._answer(self._function.call(*job, self._wait))

    def _wait(self, coroutine: Any) -> Any:
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    def _answer(self, result: list[Any]) -> None:
        self._finished.append(result)
        if not self._flush_due:
            self._flush_due = True
            self._soon(self._flush)

    def _flush(self) -> None:
        self._flush_due = False  # Before draining, so that a thread that finishes meanwhile asks for another.
        batch = [self._finished.popleft() for _ in range(len(self._finished))]
        self._unanswered -= len(batch)
        for result in batch:
            self._tasks.pop(result[0], None)
        if batch:
            self._pipes.send(batch)


def _load(spec: str, project: Project, *, analyse: bool) -> tuple[Function | None, dict[str, Any]]:
    place, _, name = spec.rpartition(":")
    try:
        module = project.load(place)
        fingerprint = project.fingerprint(module)
        found: Any = SimpleNamespace(**{TOOLBOX: Toolbox(module, project)}) if name == TOOLBOX else module
        for step in name.split("."):
            if not hasattr(found, step):
                members = getattr(found, "__dict__", {}).items()
                return None, {"lacks": step, "has": [key for key, item in members if callable(item) and key[0] != "_"]}
            found = getattr(found, step)
        if not callable(found):
            return None, {"error": f"it is of type {type(found).__name__}, not a function"}
        function = Function(found, project)
    except BaseException as error:
        missing_module = type(error) is ModuleNotFoundError
        return None, {"error": describe_error(error, project)[0], "missing_module": missing_module}
    handshake = {"required": function.required, "takes_any": function.takes_any, "fingerprint": fingerprint}
    handshake["hides_parameters"] = function.hides_parameters
    if analyse:
        handshake["definitions"], handshake["definition_files"] = digest_definitions(module, name, project, fingerprint)
    return function, handshake


def main(spec: str, mode: str, analysis: str, span_wait: str, preloaded: Collection[str]) -> None:
    """Load the user's function and answer calls. If `analysis` is "analyse", also hash the code that it uses.

    `span_wait` is the seconds to wait for late spans, or "" to record no spans.
    """
    pipes = Pipes()
    faulthandler.enable(all_threads=False)
    sys.argv[:] = [spec.rpartition(":")[0]]
    asyncio.set_event_loop(own_event_loop())
    function, handshake = _load(spec, Project(preloaded), analyse=analysis == "analyse")
    if function and span_wait:
        if problem := watch_sdk():
            function, handshake = None, {"error": problem, "of_spans": True}
        else:
            function.recorder = Recorder(
                pipes.send_line, function.project.root, float(span_wait), serial=mode == "serial"
            )
    check_streams()
    pipes.send(handshake)
    if function and mode == "concurrent":
        ConcurrentServer(function, pipes, own_event_loop()).serve()
    elif function:
        # On the main thread, where signal handlers and objects made at import (a SQLite connection) work.
        for line in pipes.requests:
            for id, arguments, scoring, _ in decode_arguments(line.decode()):
                ensure_event_loop()
                pipes.send([function.call(id, arguments, scoring, own_event_loop().run_until_complete)])
                while running:  # The tasks that are to end the call's open spans need the loop to run.
                    own_event_loop().run_until_complete(asyncio.sleep(0.005))
    if function and function.recorder:
        from .span_hooks import flush

        function.recorder.close()
        flush()
