import asyncio
import gzip
import json
import socket
import sys
import threading
import time
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.propagate import extract
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.sampling import DEFAULT_ON

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.requests import CallFailed
from evaltrail.domain.suite.model import Target
from evaltrail.engine.calls.spans.inbox import MAX_SPANS
from evaltrail.engine.calls.targets.registry import check_target
from support.erasure import stored_bytes
from support.model_server import ModelServer, Response
from support.otlp import agent_spans, export, free_port, post, span
from support.projects import run_suite, write_suite
from support.targets import opened

PRICES = {"name": "prices", "base_url": "http://127.0.0.1:1/v1", "prices": {"small": {"input": 1, "output": 10}}}


@pytest.fixture(scope="module")
def server():
    with ModelServer() as running:
        yield running


@pytest.fixture
def port():
    return free_port()


def spans_for(request):
    _, trace, parent, sampled = request.headers["traceparent"].split("-")
    assert sampled == "01"
    return agent_spans(request.body["q"], trace=trace, parent=parent)


def options(server, port):
    return {"url": server.url, "body": {"q": "{question}"}, "spans": True, "spans_port": port}


def service_suite(folder, server, port, questions, targets=("bot",)):
    targets = [{"name": name, "kind": "http", "options": options(server, port)} for name in targets]
    return write_suite(folder, cases=[{"question": each} for each in questions], targets=targets, connections=[PRICES])


def traces(workspace, run):
    return [workspace.trials.get(run.id, trial.key).trace for trial in workspace.trials.list(run.id)]


@asynccontextmanager
async def service(tmp_path, server, port, *script):
    server.script, server.requests = list(script), []
    async with opened(tmp_path, "http", options(server, port)) as call:
        yield call


async def test_concurrent_calls_get_their_own_spans_from_the_sdks_batches(tmp_path, server, port):
    provider = TracerProvider(DEFAULT_ON, Resource({}))
    exporter = OTLPSpanExporter(f"http://127.0.0.1:{port}/v1/traces", compression=Compression.Gzip)
    provider.add_span_processor(BatchSpanProcessor(exporter, schedule_delay_millis=50))
    tracer, together = provider.get_tracer("shop"), threading.Barrier(10)

    def answer(request):
        tracer.start_span("other traffic").end()
        values = {"q": request.body["q"], "n": 2**60, "x": 0.5, "nan": float("nan"), "no": False, "list": [1, 2]}
        with tracer.start_as_current_span("ask", extract(request.headers)), pytest.raises(KeyError):  # noqa: SIM117
            with tracer.start_as_current_span("step", attributes=values):
                together.wait(30)
                raise KeyError("sku")
        return {"ok": True}

    async with service(tmp_path, server, port, answer) as call:
        replies = await asyncio.gather(*(call(str(number)) for number in range(10)))
        await asyncio.to_thread(provider.shutdown)
    for number, reply in enumerate(replies):
        ask, step = reply.trace["spans"]
        assert (ask["parent"], step["parent"], step["scope"]) == (None, ask["id"], "shop")
        assert step["attributes"] == {"q": str(number), "n": 2**60, "x": 0.5, "nan": "nan", "no": False, "list": [1, 2]}
        assert (ask["error"], step["error"]) == (None, "KeyError: 'sku'")
        assert 0 <= ask["start"] <= step["start"] <= step["events"][0]["time"]
        assert "spans_note" not in reply.trace


async def test_a_call_waits_for_its_entry_span_and_counts_a_repeated_export_once(tmp_path, server, port):
    async with service(tmp_path, server, port, {"ok": True}) as call:
        calling = asyncio.create_task(call("q"))
        while not server.requests:
            await asyncio.sleep(0.01)
        *children, entry = spans_for(server.requests[0])
        for _ in range(2):
            assert await asyncio.to_thread(post, port, export(*children)) == 200
        assert not (await asyncio.wait([calling], timeout=0.1))[0]
        await asyncio.to_thread(post, port, export(entry))
        reply = await calling
    assert [each["name"] for each in reply.trace["spans"]] == ["agent", "look", "chat"]
    assert reply.usage == {"input_tokens": 100, "output_tokens": 10}


async def test_a_reply_that_outlasts_its_entry_span_waits_for_the_spans_of_the_time_between(tmp_path, server, port):
    def stream(request):
        now = dict.fromkeys(("startTimeUnixNano", "endTimeUnixNano"), time.time_ns())
        post(port, export(spans_for(request)[-1] | now))
        return Response(200, (b"Hel", 0.3, b"lo"))

    async with service(tmp_path, server, port, stream) as call:
        calling = asyncio.create_task(call("q"))
        assert not (await asyncio.wait([calling], timeout=0.7))[0]
        await asyncio.to_thread(post, port, export(*spans_for(server.requests[0])[:2]))
        assert len((await calling).trace["spans"]) == 3


async def test_a_failed_call_keeps_its_spans(tmp_path, server, port):
    def fail(request):
        post(port, export(*spans_for(request)))
        return Response(422, "no")

    async with service(tmp_path, server, port, fail) as call:
        with pytest.raises(CallFailed, match="422") as failed:
            await call("q")
    assert failed.value.trace["tool_calls"] == [{"name": "look", "arguments": {"q": "q"}}]
    assert failed.value.trace["calls"] and failed.value.usage["input_tokens"] == 100


def nested(depth):
    return [nested(depth - 1)] if depth else 1


@pytest.mark.parametrize(
    ("body", "headers", "status", "words"),
    [
        (b"[" * 5000, {}, 400, "nested too deeply"),
        (b"{", {}, 400, "not valid JSON"),
        (b"\xff\xff", {"media_type": "application/x-protobuf"}, 400, "not valid protobuf"),
        (b"{}", {"media_type": "text/plain"}, 400, "Content-Type"),
        (b"{}", {"Content_Encoding": "gzip"}, 400, "not valid gzip"),
        (b"{}", {"Content_Encoding": "zstd"}, 400, "not with gzip"),
        (lambda _: gzip.compress(bytes(33 * 10**6), 1), {"Content_Encoding": "gzip"}, 413, "more than 32 MB"),
        (lambda trace: export(span(9, 1, "deep", {"a": nested(40)}, trace=trace)), {}, 400, "nested more than"),
        (lambda trace: export(span("xyz", 1, "bad", trace=trace)), {}, 400, "not 16 hexadecimal digits"),
        (lambda trace: export(span(9, 1, "big", trace=trace, droppedAttributesCount=3)), {}, 200, "dropped some"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_spans_that_were_lost_make_the_calls_steps_unknown(tmp_path, server, port, body, headers, status, words):
    statuses = []

    def answer(request):
        spans = spans_for(request)
        statuses.append(post(port, body(spans[0]["traceId"]) if callable(body) else body, **headers))
        post(port, export(*spans))
        return {"ok": True}

    async with service(tmp_path, server, port, answer) as call:
        reply = await call("q")
    assert statuses == [status]
    assert words in reply.trace["spans_note"] and words in reply.trace["gaps"]["tool_calls"]


async def test_only_so_many_spans_of_a_call_are_taken(tmp_path, server, port):
    def answer(request):
        trace = spans_for(request)[0]["traceId"]
        post(port, export(*(span(id, 1, "step", trace=trace) for id in range(2, MAX_SPANS + 3))))
        return {"ok": True}

    async with service(tmp_path, server, port, answer) as call:
        assert "Only the first 10,000 spans" in (await call("q")).trace["spans_note"]


async def test_a_service_that_ignores_the_traceparent_is_told_so(tmp_path, server, port):
    def answer(request):
        post(port, export(*agent_spans("not ours")))
        assert post(port, b"", "/v1/metrics", "application/x-protobuf") == 200
        return {"ok": True}

    async with service(tmp_path, server, port, answer) as call:
        reply = await call("q")
    assert reply.trace["spans"] == [] and "must continue the trace" in reply.trace["gaps"]["tool_calls"]


def test_a_run_warns_of_retries_and_of_spans_that_missed_their_trial(tmp_path, server, port):
    def fail(request):
        post(port, export(*spans_for(request)))
        return Response(503, "busy", {"Retry-After": "0"})

    def answer(request):
        if request.body["q"] == "second":
            post(port, export(span(9, 1, "afterthought", trace=spans_for(server.requests[1])[0]["traceId"])))
        post(port, export(*spans_for(request)))
        return {"ok": True}

    server.script, server.requests = [fail, answer], []
    workspace = service_suite(tmp_path, server, port, ["first", "second"])
    run = run_suite(workspace, concurrency=1)
    assert [len(trace["spans"]) for trace in traces(workspace, run)] == [3, 3]
    assert [trial.usage["cost"] for trial in workspace.trials.list(run.id)] == pytest.approx([0.0002] * 2)
    retried, late = workspace.runs.get(run.id).warnings[-2:]
    assert "retried in 1 call" in retried and "too late for 1 call" in late


def test_targets_share_a_port_which_changes_no_reuse_and_incomplete_calls_are_made_again(tmp_path, server, port):
    def answer(request):
        spans = spans_for(request)
        spans[0]["droppedAttributesCount"] = int(request.body["q"] == "cut")
        post(port, export(*spans))
        return {"ok": True}

    server.script = [answer]
    workspace = service_suite(tmp_path, server, port, ["whole", "cut"], targets=["old", "new"])
    assert [len(trace["spans"]) for trace in traces(workspace, run_suite(workspace))] == [3] * 4
    port, server.requests = free_port(), []
    run_suite(service_suite(tmp_path, server, port, ["whole", "cut"], targets=["old", "new"]), reuse=True)
    assert [request.body["q"] for request in server.requests] == ["cut", "cut"]
    with pytest.raises(Refused, match="workers can't share"):
        run_suite(workspace, cluster=f"tcp://127.0.0.1:{port}")


def test_spans_are_masked_redacted_and_pruned(tmp_path, server, port, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", token := "tok-4f9a8b7c6d5e4f3a")

    def answer(request):
        spans = spans_for(request)
        values = {"key": token, "note": f"seen-{request.body['q']}"}
        post(port, export(span(9, 1, "auth", values, trace=spans[0]["traceId"]), *spans))
        return {"ok": True}

    server.script = [answer]
    workspace = service_suite(tmp_path, server, port, ["one", "two"])
    run = run_suite(workspace)
    assert "[$SHOP_TOKEN]" in json.dumps(traces(workspace, run)[0]["spans"])
    assert token.encode() not in (stored := stored_bytes(tmp_path)) and b"seen-one" in stored
    workspace.cases.redact("s", "c1")
    assert b"seen-one" not in (stored := stored_bytes(tmp_path)) and b"seen-two" in stored
    workspace.runs.prune(run.id)
    assert b"seen-two" not in stored_bytes(tmp_path)


async def test_the_port_is_held_for_the_run_alone_and_a_busy_one_is_refused(tmp_path, server, port):
    async with service(tmp_path, server, port):
        with pytest.raises(Refused, match=f"port {port}: address already in use") as refusal:
            async with service(tmp_path, server, port):
                pass
    assert refusal.value.field == "options.spans_port"
    socket.create_server(("127.0.0.1", port)).close()


@pytest.mark.parametrize(
    ("more", "field"),
    [
        ({"spans_port": 4000}, "spans_port"),
        ({"spans": True, "spans_port": 70000}, "spans_port"),
        ({"spans": True, "headers": {"TraceParent": "x"}}, "headers"),
    ],
)
def test_options_that_cannot_work_are_refused(more, field):
    with pytest.raises(Refused) as refusal:
        check_target(Target("id", "bot", "http", {"url": "http://127.0.0.1/"} | more, {}))
    assert refusal.value.field == f"options.{field}"


COMMAND = f"""
import os, sys, time
from urllib.parse import urlsplit
sys.path.append({str(Path(sys.modules["support.otlp"].__file__).parent)!r})
from otlp import agent_spans, export, post

question, url = sys.argv[1], urlsplit(os.environ["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"])
_, trace, parent, _ = os.environ["TRACEPARENT"].split("-")
spans = agent_spans(question, trace=trace, parent=parent) if question == "child" else agent_spans(question)
post(url.port, export(*spans[: {{"silent": 0, "unflushed": 2}}.get(question, 3)]), url.path)
print(os.environ["OTEL_BSP_SCHEDULE_DELAY"], os.environ["no_proxy"], flush=True)
if question == "killed":
    os.kill(os.getpid(), 9)
sys.exit(question == "fails")
"""


async def test_a_commands_spans_are_its_own_even_in_a_trace_that_it_began(tmp_path):
    environ = {"http_proxy": "http://127.0.0.1:1", "no_proxy": "intranet"}
    questions = ["own", "child", "fails", "killed", "silent", "unflushed"]
    (tmp_path / "bot.py").write_text(COMMAND)
    command = {"argv": [sys.executable, "-S", "bot.py", "{question}"], "spans": True}
    async with opened(tmp_path, "command", command, environ=environ) as call:
        results = dict(zip(questions, await asyncio.gather(*map(call, questions), return_exceptions=True), strict=True))
    assert results["own"].output == "100 intranet,127.0.0.1"
    assert [name for name, each in results.items() if isinstance(each, CallFailed)] == ["fails", "killed"]
    for question in ("own", "child", "fails"):
        assert results[question].trace["tool_calls"] == [{"name": "look", "arguments": {"q": question}}]
        assert "spans_note" not in results[question].trace
    for question, count, words in [("killed", 3, "killed"), ("silent", 0, "No span"), ("unflushed", 2, "Some spans")]:
        assert len(results[question].trace["spans"]) == count and words in results[question].trace["gaps"]["spans"]
