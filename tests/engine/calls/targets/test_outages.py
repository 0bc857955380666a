"""Which failed calls are marked as errors of infrastructure."""

import asyncio
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaltrail.domain.events.upcasts import outage_derived
from evaltrail.domain.scoring.requests import CallFailed
from evaltrail.eventstore.queries.reusable import execution_at
from support.model_server import ModelServer, Response, completion, error
from support.projects import MATCH, run_suite, write_suite
from support.targets import function, opened


def executions(workspace, run):
    """Return a run's executions in the order of the cases, with their traces."""
    log = workspace._project.log
    events = [
        execution_at(log, at)[0] for (at,) in log.rows("select position from events where type = 'TrialExecuted'")
    ]
    return sorted((each for each in events if each.run == run.id), key=lambda e: e.place)


def broken_off(code):
    return {"choices": [{"finish_reason": "error", "message": {"content": "Hel"}, "error": {"code": code}}]}


FOR_ANY_SERVICE = {
    **{str(status): (error(status, "no", Retry_After="0"), True) for status in (408, 500, 503, 529)},
    **{str(status): (error(status, "rate limit"), False) for status in (400, 404, 422)},
    "too large": (error(429, "Request too large for this model"), False),
    "hang": (Response(fault="hang"), True),
    "drop": (Response(fault="drop"), True),
}
FOR_CHAT = {
    "overloaded": ({"error": {"type": "overloaded_error", "message": "Try later"}}, True),
    "limited": (error(200, "Slow down", 429, Retry_After="0"), True),
    "rejected": ({"error": {"code": 400, "message": "Model unavailable for this input"}}, False),
    "broken off": (broken_off(502), True),
    "malformed": (broken_off("MALFORMED_FUNCTION_CALL"), False),
    "refusal": (completion(None, refusal="I am overloaded"), False),
    "length": (completion("Hel", finish="length"), False),
}
FOR_HTTP = {"encoding": (Response(body="x", headers={"Content-Type": "text/plain; charset=none"}), False)}


@pytest.mark.parametrize("kind", ["chat", "http"])
def test_a_failing_service_is_an_outage_and_a_bad_request_or_reply_is_not(tmp_path, kind):
    replies = FOR_ANY_SERVICE | (FOR_CHAT if kind == "chat" else FOR_HTTP)
    with ModelServer(lambda request: replies[request.prompt][0]) as server:
        chat = {"connection": "local", "model": "m", "prompt": "{word}"}
        http = {"url": server.url, "body": {"messages": [{"content": "{word}"}]}}
        workspace = write_suite(
            tmp_path,
            connections=[{"name": "local", "base_url": server.url}],
            targets=[{"name": "bot", "kind": kind, "options": chat if kind == "chat" else http}],
            cases=[{"word": word, "expected": ""} for word in replies],
            evaluators=[MATCH],
        )
        executed = executions(workspace, run_suite(workspace, timeout=1, concurrency=20))
    expected = {word: outage or None for word, (_, outage) in replies.items()}
    assert all(each.erred for each in executed)
    assert dict(zip(replies, (each.outage for each in executed), strict=True)) == expected
    old = [outage_derived({"erred": True, "exchange": each.exchange}).get("outage") for each in executed]
    assert dict(zip(replies, old, strict=True)) == expected


BOT = """
    import asyncio, os, socket, time, urllib.error, urllib.request

    class APIConnectionError(Exception): ...
    class APITimeoutError(APIConnectionError): ...
    class Hostile(Exception):
        def __getattr__(self, name): raise RuntimeError(name)

    def throw(error, cause=None, **attributes):
        vars(error).update(attributes)
        raise error from cause

    def handling(error):
        try:
            raise error
        except Exception:
            return {}["reply"]

    def http_error(status):
        return urllib.error.HTTPError("url", status, "no", {}, None)

    def answer(question):
        return eval(question)
"""
RAISED = {
    "throw(ConnectionResetError())": True,
    "throw(asyncio.TimeoutError())": True,
    "throw(socket.gaierror(-2, 'unknown name'))": True,
    "throw(urllib.error.URLError(ConnectionRefusedError()))": True,
    "throw(http_error(503))": True,
    "throw(APITimeoutError())": True,
    "throw(Exception(), status_code=429)": True,
    "throw(Exception(), response=type('Response', (), {'status_code': 502}))": True,
    "throw(RuntimeError(), TimeoutError())": True,
    "handling(ConnectionError())": True,
    "throw(ExceptionGroup('', [TimeoutError()]))": True,
    "throw(ExceptionGroup('', [TimeoutError(), KeyError()]))": False,
    "throw(http_error(404), TimeoutError())": False,
    "throw(ValueError('ConnectionError: 503'))": False,
    "throw(Hostile())": False,
    "handling(KeyError())": False,
    "urllib.request.urlopen('nothing://')": False,
    "open('missing')": False,
    "object()": False,
    "os._exit(1)": False,
    "time.sleep(60)": True,
}


def test_a_function_has_an_outage_if_the_network_or_a_service_caused_its_exception(tmp_path):
    async def failures():
        async with function(tmp_path, BOT, timeout=1, concurrency=1) as call:
            return await call.together(*RAISED)

    assert dict(zip(RAISED, (each.outage for each in asyncio.run(failures())), strict=True)) == RAISED


@pytest.mark.parametrize(("argv", "outage"), [(["sleep", "60"], True), ([sys.executable, "-c", "exit(3)"], False)])
def test_a_command_has_an_outage_only_if_it_times_out(tmp_path, argv, outage):
    async def fail():
        async with opened(tmp_path, "command", {"argv": argv}, timeout=0.1 if outage else 30) as call:
            await call()

    with pytest.raises(CallFailed) as failure:
        asyncio.run(fail())
    assert failure.value.outage is outage


def test_a_rescored_run_keeps_its_outages(tmp_path):
    bot = "async def answer(word):\n    raise {'down': ConnectionError}[word]"
    cases = [{"word": word, "expected": ""} for word in ("down", "bug")]
    workspace = write_suite(tmp_path, bot, cases=cases, evaluators=[MATCH])
    for run in (run_suite(workspace), workspace.runs.rescore(1)):
        assert [each.outage for each in executions(workspace, run)] == [True, None]


KEYS = st.sampled_from(["calls", "status", "response", "error", "code", "type", "message", "choices"])
JSON = st.recursive(
    st.none() | st.booleans() | st.sampled_from([200, 429, 503, 0.5, "", "overloaded"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)


@given(JSON)
def test_an_old_execution_is_read_whatever_its_trace_holds(value):
    for exchange in (value, {"calls": [value]}, {"calls": [{"status": 200, "response": {"error": value}}]}):
        values = {"erred": True, "exchange": exchange}
        assert outage_derived(values) in (values, values | {"outage": True})
        assert "outage" not in outage_derived(values | {"erred": False})
    assert outage_derived({"erred": True}) == {"erred": True}
