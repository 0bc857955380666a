"""A worker's main loop: import one file, then answer calls of its functions until the pipe closes."""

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
from typing import Any

from .arguments import decode_arguments
from .function import Function
from .loading import LoadedFile, import_problem
from .prints import capture_streams, check_streams
from .project import Project
from .span_setup import watch_sdk
from .spans import Recorder, running
from .threads import ensure_event_loop, own_event_loop

_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_Job = tuple[Function, int, dict[str, Any], bool]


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

    def __init__(self, file: LoadedFile, pipes: Pipes, loop: asyncio.AbstractEventLoop) -> None:
        self._file, self._pipes, self._loop = file, pipes, loop
        self._unread = bytearray()
        self._finished: deque[list[Any]] = deque()
        self._flush_due = False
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

    def _start(self, id: int, name: str, arguments: dict[str, Any] | None, scoring: bool, thread: int | None) -> None:
        self._unanswered += 1
        if arguments is None:
            self._answer(self._file.describe(id, name))
        elif (function := self._file.function(name)).is_async:
            self._tasks[id] = self._loop.create_task(function.call_async(id, arguments, scoring, self._answer))
        elif thread:
            if thread not in self._jobs_by_thread:
                self._start_thread(self._jobs_by_thread.setdefault(thread, SimpleQueue()))
            self._jobs_by_thread[thread].put((function, id, arguments, scoring))
        else:
            self._jobs.put((function, id, arguments, scoring))
            if self._threads < self._unanswered:
                self._threads += 1
                self._start_thread(self._jobs)

    def _start_thread(self, jobs: SimpleQueue[_Job]) -> None:
        # The copy keeps the context variables that were set at import, such as the precision of `decimal`.
        threading.Thread(target=copy_context().run, args=[self._work, jobs], daemon=True).start()

    def _work(self, jobs: SimpleQueue[_Job]) -> None:
        while True:
            function, id, arguments, scoring = jobs.get()
            ensure_event_loop()
            self._answer(function.call(id, arguments, scoring, self._wait))

    def _wait(self, coroutine: Any) -> Any:
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    def _answer(self, result: list[Any]) -> None:
        self._finished.append(result)
        if not self._flush_due:
            self._flush_due = True
            self._loop.call_soon_threadsafe(self._flush)

    def _flush(self) -> None:
        self._flush_due = False  # Before draining, so that a thread that finishes meanwhile asks for another.
        batch = [self._finished.popleft() for _ in range(len(self._finished))]
        self._unanswered -= len(batch)
        for result in batch:
            self._tasks.pop(result[0], None)
        if batch:
            self._pipes.send(batch)


def _serve_serially(file: LoadedFile, pipes: Pipes) -> None:
    """Run calls on the main thread, where signal handlers and objects made at import (a SQLite connection) work."""
    for line in pipes.requests:
        for id, name, arguments, scoring, _ in decode_arguments(line.decode()):
            if arguments is None:
                pipes.send([file.describe(id, name)])
                continue
            ensure_event_loop()
            pipes.send([file.function(name).call(id, arguments, scoring, own_event_loop().run_until_complete)])
            while running:  # The tasks that are to end the call's open spans need the loop to run.
                own_event_loop().run_until_complete(asyncio.sleep(0.005))


def main(place: str, mode: str, span_wait: str, preloaded: Collection[str]) -> None:
    """Import the user's file and answer calls. `span_wait` is the seconds to wait for late spans, or "" for none."""
    pipes, project = Pipes(), Project(preloaded)
    faulthandler.enable(all_threads=False)
    sys.argv[:] = [place]
    asyncio.set_event_loop(own_event_loop())
    try:
        file = LoadedFile(place, project)
    except BaseException as error:
        pipes.send(import_problem(error, project))
        return
    if span_wait:
        if problem := watch_sdk():
            pipes.send({"error": problem, "of_spans": True})
            return
        file.recorder = Recorder(pipes.send_line, project.root, float(span_wait), serial=mode == "serial")
    check_streams()
    pipes.send({"fingerprint": file.fingerprint})
    if mode == "concurrent":
        ConcurrentServer(file, pipes, own_event_loop()).serve()
    else:
        _serve_serially(file, pipes)
    if file.recorder:
        from .span_hooks import flush

        file.recorder.close()
        flush()
