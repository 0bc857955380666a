"""Where callables run, and what becomes of their errors, timeouts and interruptions."""

import asyncio
import bdb
import contextvars
import os
import signal
import sqlite3
import sys
import threading
from contextlib import closing

import pytest

from evaltrail import Interrupted, Workspace, aevaluate, evaluate
from evaltrail.engine.calls.callables.pool import CallablePool
from support.cli import cli

ROWS = [{"n": number} for number in range(4)]
TRUE = {"true": lambda actual: actual is True}
USER = contextvars.ContextVar("user")


def run(target, **more):
    return evaluate("s", **{"cases": ROWS, "key": "n", "target": target, "evaluators": TRUE} | more)


def test_one_call_at_a_time_runs_on_the_calling_thread():
    with closing(sqlite3.connect(":memory:")) as db:

        def query():
            return db.execute("select 1").fetchone() == (1,)

        assert "concurrency=1" in run(query).failures()[0].error
        run(query, evaluators={"also": query}, concurrency=1).assert_passed()


def test_sync_calls_overlap_and_every_call_sees_the_callers_context():
    together = threading.Barrier(len(ROWS), timeout=60)

    async def is_ours():
        return USER.get() == "ada"

    def overlapping():
        return together.wait() >= 0 and USER.get() == "ada"

    context = contextvars.copy_context()
    context.run(USER.set, "ada")
    context.run(run, overlapping).assert_passed()
    context.run(run, {"async": is_ours, "returned": lambda: is_ours()}).assert_passed()


async def test_evaluate_works_in_a_running_loop_and_keeps_one_loop_of_its_own():
    loops = set()

    async def target():
        loops.add(asyncio.get_running_loop())
        return True

    assert run(target).passed and run(lambda: target(), concurrency=1).passed
    assert len(loops) == 1 and asyncio.get_running_loop() not in loops


async def test_aevaluate_runs_async_callables_on_the_callers_loop():
    loop = asyncio.get_running_loop()

    async def target():
        return asyncio.get_running_loop() is loop

    targets = {"async": target, "returned": lambda: target()}
    (await aevaluate("s", cases=ROWS, target=targets, evaluators=TRUE, concurrency=1)).assert_passed()


async def test_cancelling_aevaluate_ends_its_run():
    async def target(n):
        task.cancel()
        await asyncio.sleep(0.2)

    rows = [{"n": number} for number in range(500)]
    task = asyncio.create_task(aevaluate("s", cases=rows, target=target, concurrency=1))
    with pytest.raises(asyncio.CancelledError):
        await task
    assert Workspace().runs.get(1).executed < len(rows)


def test_whatever_a_callable_raises_is_its_trials_error():
    async def leaves():
        sys.exit(3)

    def raises(n):
        raise [ValueError("no"), SystemExit(3), ConnectionError(), asyncio.CancelledError()][n]

    result = run({"sync": raises, "async": leaves, "returned": lambda: leaves(), "object": object})
    assert [each.errors for each in result.targets] == [4] * 4
    assert result.failures()[0].error == "ValueError: no"
    assert run(lambda: True, evaluators={"a": raises}).targets[0].errors == 4


def test_an_evaluator_cannot_change_what_the_next_one_gets():
    def empties(actual):
        actual.clear()
        return True

    run(lambda: [1], evaluators={"first": empties, "second": lambda actual: actual == [1]}).assert_passed()


def test_a_call_that_takes_too_long_is_an_error_wherever_it_runs():
    released, cancelled = threading.Event(), threading.Semaphore(0)

    async def hangs():
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.release()

    targets = {"sync": lambda: released.wait(), "async": hangs, "returned": lambda: hangs()}
    result = run(targets, timeout=0.05, only_cases=[0])
    late = run(lambda: not released.wait(0.1), timeout=0.05, only_cases=[0], concurrency=1)
    released.set()
    assert [each.error for each in result.failures() + late.failures()] == ["The callable timed out after 0.05 s."] * 4
    assert cancelled.acquire(timeout=60) and cancelled.acquire(timeout=60)


def test_a_returned_coroutine_times_out_in_the_same_words_if_its_thread_notices_first(monkeypatch):
    monkeypatch.setattr(CallablePool, "_expire", lambda self: None)  # As if the run's own timer were late.

    async def gives_up():
        raise TimeoutError("its own")

    [hung] = run(lambda: asyncio.Event().wait(), timeout=0.05, only_cases=[0]).failures()
    assert hung.error == "The callable timed out after 0.05 s."
    [failed] = run(lambda: gives_up(), only_cases=[0]).failures()
    assert "TimeoutError: its own" in failed.error


def ctrl_c():
    os.kill(os.getpid(), signal.SIGINT)
    threading.Event().wait(60)


def quit_debugger():
    raise bdb.BdbQuit


@pytest.mark.parametrize("interrupt", [ctrl_c, quit_debugger])
def test_an_interrupted_run_says_how_to_go_on_and_repeats_no_finished_call(tmp_path, interrupt):
    calls, stop = asyncio.Queue(), threading.Event()

    def target(n):
        calls.put_nowait(n)
        if n == 2 and not stop.is_set():
            stop.set()
            interrupt()
        return True

    with pytest.raises(Interrupted) as raised:
        run(target, concurrency=1)
    assert (raised.value.run.status, raised.value.run.executed) == ("interrupted", 2)
    assert "`resume=1`" in raised.value.__notes__[1]
    with pytest.raises(AssertionError, match="no verdict"):
        raised.value.run.assert_passed()
    assert "with `resume=1` added" in cli(tmp_path, "run", "resume", "1").err
    run(target, resume=1).assert_passed()
    assert [calls.get_nowait() for _ in range(calls.qsize())] == [0, 1, 2, 2, 3]


def test_progress_is_shown_only_if_asked_for_away_from_a_terminal(capsys):
    run(lambda: True)
    assert capsys.readouterr() == ("", "")
    run(lambda: True, progress=True)
    assert capsys.readouterr().err.startswith("Run 2: ")
