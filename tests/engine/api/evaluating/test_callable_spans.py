"""The spans of callables, which share their process with evaluators and with other targets."""

import asyncio
import threading

import pytest
from opentelemetry import trace

from evaltrail import Refused, Workspace, evaluate
from support.cli import ok
from support.erasure import stored_bytes

tracer = trace.get_tracer("bot")
ROWS = [{"n": number, "calls": [f"tool_{number}"]} for number in range(4)]
TOOLS = {"kind": "tool_calls", "inputs": {"expected": "case.calls"}, "options": {"only": True}}


def use_tool(name, **attributes):
    attributes |= {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
    tracer.start_span(f"execute_tool {name}", attributes=attributes).end()


def recorded(function):
    return {"function": function, "options": {"spans": True}}


def traces(run):
    with Workspace(".", search=False) as workspace:
        return [workspace.trials.get(run.run, trial.key).trace for trial in run.results()]


def test_concurrent_callables_get_their_own_spans_and_none_of_another_targets_or_an_evaluators():
    everyone = threading.Barrier(3 * len(ROWS), timeout=60)

    def in_thread(n):
        everyone.wait()
        use_tool(f"tool_{n}")
        everyone.wait()

    async def in_task(n):
        await asyncio.to_thread(in_thread, n)

    def noisy(actual):
        use_tool("judge")
        return True

    targets = {"sync": recorded(in_thread), "plain": in_thread, "async": recorded(in_task)}
    evaluators = {"tools": TOOLS | {"targets": ["sync", "async"]}, "noisy": noisy}
    run = evaluate("s", cases=ROWS, key="n", target=targets, evaluators=evaluators, concurrency=12)
    assert [trial.outcome for trial in run.results()] == ["passed"] * 12
    assert [len(each.get("spans", ())) for each in traces(run)] == [1, 0, 1] * 4
    assert not tracer.start_span("after the run").is_recording()


def test_a_callable_that_times_out_keeps_its_spans():
    released = threading.Event()

    @tracer.start_as_current_span("agent")
    def hang():
        use_tool("search")
        released.wait(60)

    run = evaluate("s", cases=ROWS[:1], target=recorded(hang), timeout=0.5)
    released.set()
    [found] = traces(run)
    assert "timed out" in run.results()[0].error
    assert [(span["name"], "unfinished" in span) for span in found["spans"]] == [
        ("agent", True),
        ("execute_tool search", False),
    ]


def test_spans_are_refused_while_the_sdk_is_disabled(monkeypatch):
    monkeypatch.setenv("OTEL_SDK_DISABLED", "true")
    with pytest.raises(Refused, match="OTEL_SDK_DISABLED"):
        evaluate("s", cases=ROWS, target=recorded(lambda n: n))


@pytest.mark.parametrize("erase", [("run", "prune", "1", "--yes"), ("redact", "s", "0", "1", "--yes")])
def test_spans_are_masked_and_erased_like_any_trace(tmp_path, monkeypatch, erase):
    key = "sk-live-4f9a8b7c6d5e"
    monkeypatch.setenv("SHOP_API_KEY", key)

    def ask(n):
        with tracer.start_as_current_span(f"GET /?key={key}", attributes={"header": f"Bearer {key}"}) as span:
            span.add_event("sent", {"key": key})
            use_tool("search", **{"gen_ai.tool.call.arguments": f'{{"key": "{key}", "for": "only-in-a-span"}}'})
            if n:
                raise ValueError(f"bad key {key}")

    run = evaluate("s", cases=ROWS[:2], key="n", target=recorded(ask))
    assert [each["spans"][0]["attributes"]["header"] for each in traces(run)] == ["Bearer [$SHOP_API_KEY]"] * 2
    stored = stored_bytes(tmp_path)
    assert key.encode() not in stored and b"only-in-a-span" in stored
    ok(tmp_path, *erase)
    assert b"only-in-a-span" not in stored_bytes(tmp_path)
