import asyncio
import json
import subprocess
import sys

import pytest

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.requests import CallFailed
from support.projects import run_suite, write_suite
from tests.support.targets import function

PRELUDE = """
    import asyncio, os, queue, random, threading, time
    from concurrent.futures import ThreadPoolExecutor
    from opentelemetry import trace
    from opentelemetry.sdk.trace import TracerProvider, sampling
    from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter

    tracer = trace.get_tracer("bot")

    def step(name, **attributes):
        tracer.start_span(name, attributes=attributes).end()

    def in_thread(job, *arguments):
        thread = threading.Thread(target=job, args=arguments)
        thread.start()
        thread.join()

    def exporting(**options):
        provider = TracerProvider(**options)
        exporter = ConsoleSpanExporter(out=open("exported", "a"), formatter=lambda span: span.name + "\\n")
        provider.add_span_processor(BatchSpanProcessor(exporter, schedule_delay_millis=600_000))
        return provider
"""


def recorded(root, source, *, isolated=False, **settings):
    return function(root, PRELUDE + source, options={"spans": True, "isolated": isolated}, **settings)


def tree(result):
    """Return each span's name with its parent's."""
    spans = result.trace["spans"]
    names = {span["id"]: span["name"] for span in spans}
    return {span["name"]: names.get(span["parent"]) for span in spans}


async def failure_of(call):
    with pytest.raises(CallFailed) as raised:
        await call
    return raised.value


IN_THREADS = """
    everyone, pool = threading.Barrier(10), ThreadPoolExecutor(2)
    trace.set_tracer_provider(TracerProvider())

    @tracer.start_as_current_span("agent")
    def answer(question):
        everyone.wait()
        step(f"own {question}")
        pool.submit(step, f"pool {question}").result()
        context = trace.set_span_in_context(trace.get_current_span())
        in_thread(lambda: tracer.start_span(f"other {question}", context).end())
        everyone.wait()
"""
IN_TASKS = """
    everyone = asyncio.Barrier(10)

    async def in_task(name):
        step(name)

    @tracer.start_as_current_span("agent")
    async def answer(question):
        await everyone.wait()
        step(f"own {question}")
        await asyncio.get_running_loop().run_in_executor(None, step, f"pool {question}")
        await asyncio.create_task(in_task(f"other {question}"))
        await everyone.wait()
"""


@pytest.mark.parametrize("source", [IN_THREADS, IN_TASKS], ids=["threads", "tasks"])
async def test_concurrent_calls_each_get_their_own_spans(tmp_path, source):
    async with recorded(tmp_path, source) as bot:
        replies = await asyncio.gather(*map(bot, "0123456789"))
    for number, reply in enumerate(replies):
        assert tree(reply) == {"agent": None} | {f"{name} {number}": "agent" for name in ("own", "pool", "other")}
        assert "spans_note" not in reply.trace


async def test_a_span_that_could_be_any_calls_goes_to_none_and_all_are_marked(tmp_path):
    source = """
    everyone = threading.Barrier(2)

    def answer(question):
        everyone.wait()
        step(question)
        if question == "a":
            in_thread(step, "lost")
        everyone.wait()
    """
    async with recorded(tmp_path, source) as bot:
        replies = await asyncio.gather(bot("a"), bot("b"))
    assert list(map(tree, replies)) == [{"a": None}, {"b": None}]
    assert all("no running call could be matched" in reply.trace["spans_note"] for reply in replies)


async def test_a_span_of_no_call_hides_tool_calls_only_if_it_ends_as_an_agents_step(tmp_path):
    source = """
    strays = []

    def answer(question):
        step("execute_tool own")
        in_thread(lambda: strays.append(tracer.start_span("background")))
        stray = strays.pop()
        threading.Timer(0.05, lambda: (stray.set_attribute(question, "TOOL"), stray.end())).start()
    """
    async with recorded(tmp_path, source, concurrency=2) as bot:
        logged, stepped = await bot("db.operation"), await bot("openinference.span.kind")
    assert logged.trace["gaps"].keys() == {"other_spans", "cost"}
    assert "no running call could be matched" in stepped.trace["gaps"]["tool_calls"]


async def test_a_call_alone_in_its_process_gets_the_spans_of_its_own_threads_and_not_an_earlier_calls(tmp_path):
    source = """
    go, done = threading.Event(), threading.Event()

    def answer(question):
        in_thread(step, question)
        if question == "first":
            threading.Thread(target=lambda: (go.wait(), step("left over"), done.set())).start()
        elif question == "third":
            go.set()
            done.wait()
    """
    async with recorded(tmp_path, source, concurrency=1) as bot:
        replies = [await bot(name) for name in ("first", "second", "third")]
    assert list(map(tree, replies)) == [{"first": None}, {"second": None}, {"third": None}]
    assert ["spans_note" in reply.trace for reply in replies] == [False, False, True]


async def test_the_users_providers_export_what_they_sample_and_every_span_is_recorded(tmp_path):
    source = """
    private = exporting(shutdown_on_exit=False).get_tracer("private")
    silent = exporting(sampler=sampling.ParentBased(sampling.ALWAYS_OFF)).get_tracer("silent")

    def answer(question):
        step("before any provider")
        trace.set_tracer_provider(exporting())
        step("set lazily")
        private.start_span("not global").end()
        with silent.start_as_current_span("dropped", attributes={"tool": "search"}):
            step("below dropped")
    """
    async with recorded(tmp_path, source) as bot:
        reply = await bot()
    roots = dict.fromkeys(["before any provider", "set lazily", "not global", "dropped"])
    assert tree(reply) == roots | {"below dropped": "dropped"}
    assert reply.trace["spans"][3]["attributes"] == {"tool": "search"}
    assert [span["scope"] for span in reply.trace["spans"]] == ["bot", "bot", "private", "silent", "bot"]
    assert "spans_note" not in reply.trace
    assert sorted((tmp_path / "exported").read_text().splitlines()) == ["not global", "set lazily"]


async def test_spans_are_kept_when_the_call_raises_or_crashes(tmp_path):
    source = """
    def answer(question):
        with tracer.start_as_current_span("agent", attributes={"asked": question}):
            step("done")
            os._exit(3) if question == "crash" else json.loads("{")
    import json
    """
    async with recorded(tmp_path, source) as bot:
        raised, crashed = await failure_of(bot("raise")), await failure_of(bot("crash"))
    assert tree(raised) == tree(crashed) == {"agent": None, "done": "agent"}
    agent = raised.trace["spans"][0]
    assert agent["error"].startswith("JSONDecodeError: Expecting") and "spans_note" not in raised.trace
    assert "frames folded: json]" in agent["events"][0]["attributes"]["exception.stacktrace"]
    assert [span.get("unfinished") for span in crashed.trace["spans"]] == [True, None]
    assert crashed.trace["spans"][0]["attributes"] == {"asked": "crash"}
    assert "1 span had not ended when the call was lost." in crashed.trace["spans_note"]


async def test_a_call_that_times_out_keeps_its_open_span_up_to_then(tmp_path):
    source = """
    @tracer.start_as_current_span("hangs")
    def answer(question):
        time.sleep(60)
    """
    async with recorded(tmp_path, source, timeout=1) as bot:
        failure = await failure_of(bot())
    [span] = failure.trace["spans"]
    assert "timed out" in str(failure) and span["unfinished"] and span["start"] + span["duration"] > 0.99


@pytest.mark.parametrize("concurrency", [1, 2])
async def test_a_late_span_is_waited_for_outside_the_latency_and_the_timeout(tmp_path, concurrency):
    source = """
    async def answer(question):
        span = tracer.start_span("late")
        span.set_attribute("set", "later")
        if question == "ends":
            asyncio.get_running_loop().call_later(0.2, span.end)
    """
    async with recorded(tmp_path, source, concurrency=concurrency, timeout=1) as bot:
        ended, endless = await asyncio.gather(bot("ends"), bot("never"))
    [span] = ended.trace["spans"]
    assert ended.latency < span["start"] + span["duration"] and "spans_note" not in ended.trace
    [span] = endless.trace["spans"]
    assert (span["unfinished"], span["attributes"]) == (True, {"set": "later"})
    assert "1 span had not ended 2 s after the call." in endless.trace["spans_note"]


def test_work_that_a_call_leaves_behind_is_recorded_if_it_starts_at_once_and_else_warned_of(tmp_path):
    source = """
    async def send(name):
        step(name)

    async def answer(question):
        asyncio.create_task(send("at once"))
        asyncio.get_running_loop().call_later(0.05, lambda: (step("too late"), open("sent", "w").close()))

    def sent(actual):
        while not os.path.exists("sent"):
            time.sleep(0.01)
        return True
    """
    workspace = write_suite(
        tmp_path,
        PRELUDE + source,
        cases=[{"question": "hi"}],
        targets=[{"name": "bot", "kind": "python", "options": {"function": "bot.py:answer", "spans": True}}],
        evaluators=[{"name": "sent", "kind": "python", "options": {"function": "bot.py:sent"}}],
    )
    run = run_suite(workspace)
    assert tree(workspace.trials.get(1, next(workspace.trials.list(1)).key)) == {"at once": None}
    assert any(warning.startswith("bot.py:answer started spans that no trial has") for warning in run.warnings)


async def test_awkward_spans_are_stored_or_noted(tmp_path):
    source = """
    limited = TracerProvider().get_tracer("limited")
    many = {f"message.{number}": number for number in range(200)}

    def answer(question):
        if question == "values":
            step("half \\ud83d", nan=float("nan"), huge=2**80, texts=("a", "b"), **many)
        elif question == "cut":
            limited.start_span("cut", attributes=many).end()
        elif question == "seeded":
            for _ in range(2):
                random.seed(0)
                limited.start_span("same id").end()
        elif question == "random":
            random.seed(0)
            step("leaves random alone")
            return random.random()
        elif question == "forks":
            if not (child := os.fork()):
                step("in the child")
                os._exit(0)
            os.waitpid(child, 0)
            step("in the parent")
    """
    async with recorded(tmp_path, source, concurrency=1) as bot:
        values, cut, seeded, drawn, forks = [await bot(each) for each in ("values", "cut", "seeded", "random", "forks")]
    [span] = values.trace["spans"]
    assert span["name"] == "half �" and "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT" not in values.trace["spans_note"]
    assert [span["attributes"][key] for key in ("nan", "huge", "texts")] == ["nan", str(2**80), ["a", "b"]]
    assert "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT" in cut.trace["spans_note"]
    assert len({span["id"] for span in seeded.trace["spans"]}) == 2
    assert drawn.output == 0.8444218515250481
    assert tree(forks) == {"in the parent": None}


async def test_recording_stops_at_a_limit_and_says_so(tmp_path):
    source = """
    def answer(question):
        with tracer.start_as_current_span("agent"):
            step("huge", text="x" * 51_000_000)
            step("after the limit")
    """
    async with recorded(tmp_path, source) as bot:
        reply = await bot()
    assert tree(reply) == {"agent": None, "huge": "agent"} and len(json.dumps(reply.trace)) < 2000
    assert "Recording stopped at 10,000 spans or 50 MB." in reply.trace["spans_note"]


async def test_spans_are_refused_without_the_sdk_or_while_it_is_disabled(tmp_path):
    source, options = "def answer(question): pass", {"spans": True}
    with pytest.raises(Refused, match="OTEL_SDK_DISABLED is true"):
        async with function(tmp_path, source, options=options, environ={"OTEL_SDK_DISABLED": "True"}):
            pass
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / ".venv"], check=True)
    with pytest.raises(Refused, match=r"needs the OpenTelemetry SDK, which .*\.venv/bin/python can't load") as refusal:
        async with function(tmp_path, source, options=options):
            pass
    assert refusal.value.hint == "Install opentelemetry-sdk in that environment."
