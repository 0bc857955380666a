import asyncio
import os
import select
import subprocess
import sys
from pathlib import Path

import pytest

from evaltrail.domain.scoring.requests import CallFailed
from support.targets import function, write

FAULTY = """
    import asyncio, ctypes, os, re, sys, time
    def act(question):
        if question == "raise": raise KeyError("gone")
        if question == "exit": sys.exit(3)
        if question == "vanish": os._exit(3)
        if question == "segfault": ctypes.string_at(0)
        if question == "spin": re.match("(a*)*b", "a" * 99)
        if question == "hang": time.sleep(999)
        if question == "socket": return object()
        if question == "cycle": return (cycle := [], cycle.append(cycle))
        return question
    def answer(question):
        time.sleep(0.02)
        return act(question)
    async def later(question):
        await asyncio.sleep(999 if question == "hang" else 0.02)
        return act(question)
"""
SYNC_AND_ASYNC = pytest.mark.parametrize("options", [{}, {"function": "bot.py:later"}], ids=["sync", "async"])


@SYNC_AND_ASYNC
async def test_a_fault_costs_only_the_guilty_call(tmp_path, options):
    faults = {
        "raise": "KeyError: 'gone' (bot.py:4)",
        "exit": "SystemExit: 3 (bot.py:5)",
        "socket": "a value of type object",
        "cycle": "holds itself",
        "vanish": "exit code 3",
        "segfault": "Segmentation fault",
    }
    async with function(tmp_path, FAULTY, options=options) as call:
        for fault, said in faults.items():
            first, guilty, last = await call.together("a", fault, "b")
            assert (first, type(guilty), last) == ("a", CallFailed, "b")
            assert said in str(guilty)
            if fault in ("raise", "segfault"):
                assert "bot.py" in guilty.trace["traceback" if fault == "raise" else "printed"]


@SYNC_AND_ASYNC
@pytest.mark.parametrize("fault", ["spin", "hang"])
async def test_a_call_that_never_ends_is_the_only_timeout(tmp_path, options, fault):
    async with function(tmp_path, FAULTY, options=options, timeout=0.7) as call:
        first, guilty, last = await call.together("a", fault, "b")
        assert (first, last, (await call("c")).output) == ("a", "b", "c")
        assert "timed out after 0.7 s" in str(guilty)


@pytest.mark.parametrize(
    "source",
    [
        "import threading\nall = threading.Barrier(10)\ndef answer(question): all.wait(); return question",
        "import asyncio\nall = asyncio.Barrier(10)\nasync def answer(question): await all.wait(); return question",
        "import asyncio\nall = asyncio.Barrier(10)\ndef answer(question): return asyncio.wait_for(f(question), 9)\n"
        "async def f(question): await all.wait(); return question",
    ],
    ids=["threads", "loop", "wrapper"],
)
async def test_one_process_hosts_many_calls_at_once(tmp_path, source):
    questions = [str(number) * 50_000 for number in range(10)]
    async with function(tmp_path, source) as call:
        assert await call.together(*questions) == questions


async def test_prints_go_to_their_own_call_and_never_into_the_protocol(tmp_path):
    source = """
        import os, sys, time
        print("[[1, 2]]")
        def answer(question):
            print(question, end=""); time.sleep(0.01); print("!", file=sys.stderr)
            os.write(1, b"junk\\n" * 50_000)
            return sys.stdin.read()
    """
    async with function(tmp_path, source) as call:
        replies = await asyncio.gather(call("a"), call("b"))
    assert [(reply.output, reply.trace["printed"]) for reply in replies] == [("", "a!\n"), ("", "b!\n")]


async def test_an_isolated_call_has_its_own_process_and_is_never_repeated(tmp_path):
    source = """
        import os
        def answer(question):
            with open("calls", "a") as calls: calls.write(question)
            return os._exit(1) if question == "x" else os.getpid()
    """
    async with function(tmp_path, source, options={"isolated": True}, concurrency=2) as call:
        first, guilty, *others = await call.together(*"axbc")
    assert isinstance(guilty, CallFailed)
    assert len({first, *others}) == 3
    assert sorted((tmp_path / "calls").read_text()) == list("abcx")


async def test_at_concurrency_one_objects_made_at_import_stay_on_their_thread(tmp_path):
    source = "import sqlite3\ndb = sqlite3.connect(':memory:')\ndef answer(): return db.execute('select 1').fetchone()"
    async with function(tmp_path, source, concurrency=1) as call:
        assert (await call()).output == [1]


async def test_a_worker_runs_its_exit_handlers_and_is_gone_when_the_run_ends(tmp_path):
    source = "import atexit, os\natexit.register(os.mkdir, 'flushed')\ndef answer(): return os.getpid()"
    async with function(tmp_path, source) as call:
        pid = (await call()).output
    assert (tmp_path / "flushed").exists()
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


def test_neither_a_spinning_worker_nor_its_child_survives_a_killed_run(tmp_path):
    bot = """
        import re, subprocess
        def answer():
            alive = open("alive", "wb", buffering=0)
            subprocess.Popen(["sleep", "100"], stdout=alive)
            alive.write(b"!")
            re.match("(a*)*b", "a" * 99)
    """
    run = """
        import asyncio, pathlib
        from support.targets import opened
        async def main():
            async with opened(pathlib.Path(), "python", {"function": "bot.py:answer"}) as call:
                await call()
        asyncio.run(main())
    """
    write(tmp_path, {"bot.py": bot, "run.py": run})
    os.mkfifo(tmp_path / "alive")
    environ = os.environ | {"PYTHONPATH": str(Path(__file__).parents[3])}
    with (
        subprocess.Popen([sys.executable, "run.py"], cwd=tmp_path, env=environ) as owner,
        open(tmp_path / "alive", "rb", buffering=0) as alive,
    ):
        assert alive.read(1) == b"!"
        owner.kill()
        # The pipe ends once every process that holds it is gone.
        assert select.select([alive], [], [], 20)[0]
        assert alive.read() == b""


async def test_calls_still_in_flight_when_the_run_ends_start_no_new_worker(tmp_path):
    async with function(tmp_path, FAULTY) as call:
        hanging = asyncio.ensure_future(call.together("hang", "hang"))
        await call("a")
    assert [str(failure) for failure in await hanging] == ["bot.py:answer was stopped with its run."] * 2
