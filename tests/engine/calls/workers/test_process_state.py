"""Functions that depend on the state of their process: its streams, its event loop and its main thread."""

import asyncio

import pytest

from evaltrail.domain.suite.model import Evaluator
from evaltrail.engine.calls.scorers import open_scorer
from support.targets import function, scope, services, write


@pytest.mark.parametrize(
    "change",
    [
        "sys.stdout = io.TextIOWrapper(sys.stdout.buffer); sys.stderr = io.TextIOWrapper(sys.stderr.buffer)",
        "sys.stdout = codecs.getwriter('utf-8')(sys.stdout.detach())",
        "sys.stdout.reconfigure(encoding='ascii', write_through=False)",
        "sys.stdout.close(); sys.stderr.close()",
        "sys.stdout = sys.__stdout__",
    ],
)
async def test_prints_reach_their_call_whatever_the_code_does_to_its_streams(tmp_path, change):
    source = f"""
        import codecs, io, sys
        {change}
        print("imported")
        def answer(question):
            if question == "again":
                sys.stdout = io.TextIOWrapper(sys.stdout.buffer if hasattr(sys.stdout, "buffer") else sys.stdout.stream)
            print(question)
            print("!", file=sys.stderr)
    """
    async with function(tmp_path, source, environ={"PYTHONUTF8": "1"}) as call:
        replies = [*await asyncio.gather(call("é"), call("b")), await call("again"), await call("c")]
    assert [sorted(reply.trace["printed"].split()) for reply in replies] == [["!", x] for x in ("é", "b", "again", "c")]


async def test_a_stream_that_was_replaced_stays_so_unless_it_is_closed(tmp_path):
    source = """
        import sys
        sys.stdout = open("own.log", "w")
        sys.stderr = open(sys.stderr.fileno(), "w")
        def answer(question):
            print(question)
            sys.stdout.close(); sys.stderr.close()
    """
    async with function(tmp_path, source) as call:
        assert [(await call(question)).trace for question in "ab"] == [{}, {"printed": "b\n"}]
    assert (tmp_path / "own.log").read_text() == "a\n"


@pytest.mark.parametrize("concurrency", [1, 3])
async def test_a_function_always_finds_an_event_loop(tmp_path, concurrency):
    source = """
        import asyncio
        asyncio.get_event_loop().close()
        def answer(question):
            loop = asyncio.get_event_loop()
            found = loop.run_until_complete(asyncio.gather(asyncio.sleep(0.001, question)))
            if question == "close": loop.close()
            if question == "run": asyncio.run(asyncio.sleep(0))
            return found[0]
    """
    async with function(tmp_path, source, concurrency=concurrency) as call:
        for question in ("close", "run", "plain"):
            assert await call.together(*[question] * 3) == [question] * 3


async def test_context_variables_that_were_set_at_import_hold_in_every_thread(tmp_path):
    source = "import decimal\ndecimal.getcontext().prec = 2\ndef answer(): return decimal.Decimal(1) / 3"
    async with function(tmp_path, source) as call:
        assert (await call()).output == 0.33


THREAD_BOUND = """
    import asyncio, signal, sqlite3, threading
    db, loop, local = sqlite3.connect(":memory:"), asyncio.get_event_loop(), threading.local()
    local.ready = True
    def answer(question):
        try:
            return bool([eval(question)])
        except sqlite3.Error as error:
            raise LookupError("no rows") from error
"""
NEED_THE_MAIN_THREAD = [
    "db.execute('select 1')",
    "signal.signal(signal.SIGALRM, print)",
    "loop.run_until_complete(asyncio.sleep(0))",
    "local.ready",
]


async def test_code_that_needs_the_main_thread_gets_a_hint_and_both_ways_work(tmp_path):
    async with function(tmp_path, THREAD_BOUND) as call:
        *errors, other = await call.together(*NEED_THE_MAIN_THREAD, "1 / 0")
    assert all("`--concurrency 1` or the target's option `isolated`" in str(error) for error in errors)
    assert "concurrency" not in str(other)
    for way in ({"concurrency": 1}, {"options": {"isolated": True}}):
        async with function(tmp_path, THREAD_BOUND, **way) as call:
            assert await call.together(*NEED_THE_MAIN_THREAD) == [True] * 4


async def test_an_evaluator_gets_only_the_hint_that_works_for_it(tmp_path):
    write(tmp_path, {"checks.py": THREAD_BOUND})

    async def evaluate(concurrency):
        async with services(tmp_path, concurrency=concurrency) as running:
            ready = await open_scorer(Evaluator("id", "x", "python", {"function": "checks.py:answer"}), "bot", running)
            return (await ready.score(scope("", question=NEED_THE_MAIN_THREAD[0]))).evaluation

    assert (await evaluate(2)).error.startswith("Try `--concurrency 1`, which runs")
    assert (await evaluate(1)).outcome == "passed"
