"""Defines `evaluate` and `aevaluate`, which wait for their run in the two ways that a caller can."""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Unpack

from evaltrail.engine.api.evaluating.arguments import Arguments, Part, check_arguments
from evaltrail.engine.api.evaluating.result import RunResult
from evaltrail.engine.api.evaluating.session import Session
from evaltrail.engine.calls.callables.host import Host
from evaltrail.engine.project.project import Project
from evaltrail.engine.results.run_view import Interrupted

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
        force, only_targets, only_cases: As for `evaltrail run start`.
        resume, rescore: An earlier run to finish (with `errors`, also retrying those) or to score again.
        folder: Where the project is looked for, and where paths start. Default: the working folder.
        progress: Whether to show a progress bar. Default: on a terminal and in a notebook.

    Bad input raises `Refused`, and writes nothing. Ctrl+C ends the run cleanly and raises `Interrupted`.
    """
    check_arguments(arguments)
    project = Project(Path(arguments.get("folder", ".")))
    jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
    host = Host(project.root, on_calling_thread=jobs.put)
    session = Session(project, host, suite, target, arguments, jobs.put)
    session.ended.add_done_callback(lambda _: jobs.put(lambda: None))
    with closing(session.progress):
        session.start()
        _serve(jobs, session, host)
        return _finished(session, host)


def _serve(jobs: SimpleQueue[Callable[[], None]], session: Session, host: Host) -> None:
    """Do the run's jobs on this thread until the run ends. Any exception here, such as Ctrl+C, ends the run first."""
    deadline, failure = None, None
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


def _finished(session: Session, host: Host) -> RunResult:
    try:
        result = session.ended.result()
    except Interrupted as interrupted:
        interrupted.add_note(_how_to_go_on(interrupted))
        raise
    if host.interrupts:  # It came too late to stop the run, but must still stop the caller.
        raise Interrupted(result)
    session.progress.warn(result.warnings)
    return result


def _how_to_go_on(interrupted: Interrupted) -> str:
    run = interrupted.run
    kept = f"Run {run.run} has kept {run.scored:,} of its {run.trials:,} trials."
    return f"{kept} To finish it, repeat the call with `resume={run.run}` added." if run.resumable else kept


async def aevaluate(suite: str, *, target: Part | Mapping[str, Part], **arguments: Unpack[Arguments]) -> RunResult:
    """Do what `evaluate` does without blocking this event loop, on which the async callables then run.

    Sync callables run in threads. Cancelling it ends the run as Ctrl+C does, and then raises `CancelledError`.
    """
    check_arguments(arguments)
    project, loop = Project(Path(arguments.get("folder", "."))), asyncio.get_running_loop()
    host, ended = Host(project.root, loop), asyncio.Event()

    def to_caller(job: Callable[[], None]) -> None:
        with suppress(RuntimeError):  # The loop may be closed, if this was cancelled twice.
            loop.call_soon_threadsafe(job, context=host.context.copy())

    session = Session(project, host, suite, target, arguments, to_caller)
    session.ended.add_done_callback(lambda _: to_caller(ended.set))
    with closing(session.progress):
        session.start()
        try:
            await ended.wait()
        except asyncio.CancelledError as cancelled:
            host.interrupts += 1
            try:
                await ended.wait()
            finally:
                host.interrupts += 1
            if isinstance(error := session.ended.exception(), Interrupted):
                cancelled.add_note(_how_to_go_on(error))
            raise
        return _finished(session, host)
