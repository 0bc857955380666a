"""Defines `evaluate` and `aevaluate`, which wait for their run in the two ways that a caller can."""

from __future__ import annotations

import asyncio
import gc
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Unpack

if TYPE_CHECKING:
    from evaltrail.engine.api.evaluating.arguments import Arguments, Part
    from evaltrail.engine.api.evaluating.result import RunResult
    from evaltrail.engine.api.evaluating.session import Session

_GC_THRESHOLD = 25_000
_LAST_WAIT_SECONDS = 3
"""How long the run gets to record its end after a second Ctrl+C."""


def evaluate(suite: str, *, target: Part | Mapping[str, Part], **arguments: Unpack[Arguments]) -> RunResult:
    """Make or update the suite of this name, run it, and return the run. Callables run in this process.

    The suite:
        cases: A list of dicts, a DataFrame or the path of a file. `key` and `checks` name the fields that hold each
            case's name and its checks. `columns` gives columns other types than their values have.
        target: A callable, sync or async, whose parameters are named after columns; or settings such as
            `{"kind": "chat", ...}`; or a dict of these by name. `answer` is the path of the answer in its output.
        evaluators: A dict of callables or settings by name. A callable gets `actual` and columns by name, and returns a
            bool, a number or a dict. `{"function": f, "objectives": ...}` gives it settings.
        judge, connections, gate, min_pass_rate, output: As in a suite file.

    The run:
        iterations, concurrency, timeout, reuse, baseline, accept_changes, max_cost, tags, vary, cluster, message,
        force, only_targets, only_cases, where, failed_in, sample, seed, until_decided, margin: As for
            `evaltrail run start`.
        resume, rescore: An earlier run to finish (with `errors`, also retrying those) or to score again.
        folder: Where the project is looked for, and where paths start. Default: the working folder.
        progress: Whether to show a progress bar. Default: on a terminal and in a notebook.

    Bad input raises `Refused`, and writes nothing. Ctrl+C ends the run cleanly and raises `Interrupted`.
    """
    with _collecting_less():
        from evaltrail.engine.api.evaluating.session import Session

        jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        with closing(Session(suite, target, arguments, jobs.put)) as session:
            session.start(when_ended=lambda: None)
            _serve(jobs, session)
            return session.result()


@contextmanager
def _collecting_less() -> Iterator[None]:
    """Collect garbage as seldom as the command line does, which is kept for the speed goal on 10,000 cases."""
    before = gc.get_threshold()
    if raised := 0 < before[0] < _GC_THRESHOLD:
        gc.set_threshold(_GC_THRESHOLD)
    try:
        yield
    finally:
        if raised:
            gc.set_threshold(*before)


def _serve(jobs: SimpleQueue[Callable[[], None]], session: Session) -> None:
    """Do the run's jobs on this thread until the run ends. Any exception here, such as Ctrl+C, ends the run first."""
    host, deadline, failure = session.host, None, None
    while not (session.ended.done() and jobs.empty()) and not (deadline and time.monotonic() > deadline):
        try:
            with suppress(Empty):
                jobs.get(timeout=0.1)()
        except BaseException as error:
            host.interrupts += 1
            failure = failure or (None if isinstance(error, KeyboardInterrupt) else error)
        if host.interrupts > 1:
            deadline = deadline or time.monotonic() + _LAST_WAIT_SECONDS
    if failure or not session.ended.done():
        raise failure or KeyboardInterrupt


async def aevaluate(suite: str, *, target: Part | Mapping[str, Part], **arguments: Unpack[Arguments]) -> RunResult:
    """Do what `evaluate` does without blocking this event loop, on which the async callables then run.

    Sync callables run in threads. Cancelling it ends the run as Ctrl+C does, and then raises `CancelledError`.
    """
    loop, ended = asyncio.get_running_loop(), asyncio.Event()

    def to_caller(job: Callable[[], None]) -> None:
        with suppress(RuntimeError):  # The loop may be closed, if this was cancelled twice.
            loop.call_soon_threadsafe(job, context=session.host.context.copy())

    with _collecting_less():
        from evaltrail.engine.api.evaluating.session import Session

        with closing(Session(suite, target, arguments, to_caller, loop)) as session:
            session.start(when_ended=ended.set)
            try:
                await ended.wait()
            except asyncio.CancelledError as cancelled:
                session.host.interrupts += 1
                try:
                    await ended.wait()
                finally:
                    session.host.interrupts += 1
                for note in getattr(session.ended.exception(), "__notes__", ()):
                    cancelled.add_note(note)
                raise
            return session.result()
