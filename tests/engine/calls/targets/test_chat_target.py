from contextlib import asynccontextmanager

import pytest

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.requests import CallFailed
from evaltrail.domain.suite.missing import Missing
from evaltrail.domain.suite.model import Connection
from support.model_server import Response, completion, error, tool_call
from support.targets import opened

PRICES = {"small": {"input": 2.0, "output": 10.0}}


@pytest.fixture
def chat(tmp_path, server):
    @asynccontextmanager
    async def open_chat(*script, options=None, inputs=None, url=server.url, key=None, **settings):
        server.script = list(script) or server.script
        options = {"connection": "local", "model": "small", "prompt": "{question}"} | (options or {})
        options = {name: value for name, value in options.items() if value is not None}
        connections = [Connection("id", "local", url, key, PRICES)]
        async with opened(tmp_path, "chat", options, inputs, connections=connections, **settings) as call:
            yield call

    return open_chat


async def test_only_what_the_user_set_is_sent_and_the_exchange_is_kept(chat, server):
    options = {"system": 'Reply like {"a": {"b": 1}}', "params": {"temperature": 0, "seed": None}}
    async with chat("京都", options=options) as call:
        reply = await call("<b>{case.total}</b> {{ x")
    sent = [
        {"role": "system", "content": 'Reply like {"a": {"b": 1}}'},
        {"role": "user", "content": "<b>{case.total}</b> {{ x"},
    ]
    [request], [exchange] = server.requests, reply.trace["calls"]
    assert request.body == exchange["request"] == {"model": "small", "temperature": 0, "messages": sent}
    assert (request.path, request.headers["content-type"]) == ("/v1/chat/completions", "application/json")
    assert (reply.output, exchange["response"]) == ("京都", completion("京都"))
    assert reply.trace["messages"] == [*sent, {"role": "assistant", "content": "京都"}]
    assert reply.usage == {"input_tokens": 10, "output_tokens": 5, "cost": pytest.approx(70e-6)}


async def test_unknown_usage_and_prices_are_left_out(chat):
    async with chat(completion("a", tokens=None), "b", options={"model": "unpriced"}) as call:
        assert [(await call("q")).usage, (await call("q")).usage] == [{}, {"input_tokens": 10, "output_tokens": 5}]


async def test_a_reply_that_only_calls_tools_is_empty_text(chat, server):
    history = [{"role": "user", "content": "{question}"}]
    options = {"prompt": None, "tools": {"$file": "tools.json", "text": '[{"name": "find"}]'}}
    answer = completion(None, finish="tool_calls", tool_calls=[tool_call("find", order=7)])
    async with chat(answer, options=options, inputs={"history": "case.data"}) as call:
        reply = await call(data=history)
        for unusable in (None, ["hello"]):
            with pytest.raises(Missing, match=r"case\.data"):
                await call(data=unusable)
    assert (reply.output, reply.trace["tool_calls"]) == ("", [{"name": "find", "arguments": {"order": 7}}])
    [request] = server.requests
    assert request.body["messages"] == history
    assert request.body["tools"] == [{"type": "function", "function": {"name": "find"}}]


async def test_under_a_schema_the_output_is_parsed_or_an_error(chat, server):
    async with chat('```json\n{"a": 1}\n```', "Sorry.", options={"json_schema": {"type": "object"}}) as call:
        assert (await call("q")).output == {"a": 1}
        with pytest.raises(CallFailed, match="not the JSON"):
            await call("q")
    assert server.requests[0].body["response_format"]["json_schema"]["schema"] == {"type": "object"}


@pytest.mark.parametrize(
    ("step", "said"),
    [
        (Response(body="<html>Sign in</html>"), "not a chat completion"),
        ({"error": {"message": "no such tool"}}, "no such tool"),
        ({"choices": []}, "not a chat completion"),
        (completion(None), "neither text nor a tool call"),
        (completion(None, refusal="No."), "refused"),
        (completion("half", finish="length"), "cut off"),
        (completion("", finish="content_filter"), "content filter"),
        (completion(None, tool_calls=[{}]), "no name"),
        (error(400, "bad field"), "400.*bad field"),
        (error(403, "Flagged: what is an invalid API key?"), "403.*Flagged"),
        (error(400, "Too long: why insufficient_quota, if billing is on?"), "400.*Too long"),
        (error(429, "Request too large for small on tokens per min", "rate_limit_exceeded"), "429.*too large"),
        (Response(307, headers={"Location": "/elsewhere"}), "307.*base URL"),
    ],
)
async def test_a_reply_that_no_retry_would_mend_is_an_error_at_once(chat, server, step, said):
    async with chat(step) as call:
        with pytest.raises(CallFailed, match=said) as failure:
            await call("q")
    assert len(server.requests) == len(failure.value.trace["calls"]) == 1


async def test_a_reply_that_was_cut_off_still_counts_its_tokens(chat):
    async with chat(completion("half", finish="length")) as call:
        [failure] = await call.together("q")
    assert failure.usage["output_tokens"] == 5


async def test_a_rate_limit_is_waited_out_as_the_server_asks(chat, server):
    async with chat(error(429, "wait", retry_after=0.6), error(429, "wait", retry_after_ms=1), "done") as call:
        reply = await call("q")
    assert (reply.output, [each["status"] for each in reply.trace["calls"]]) == ("done", [429, 429, 200])
    assert server.requests[1].time - server.requests[0].time >= 0.6


async def test_a_broken_connection_is_retried(chat):
    async with chat(Response(fault="drop"), Response(body="{", fault="cut"), "done") as call:
        assert (await call("q")).output == "done"


async def test_a_server_that_stays_busy_is_an_error_and_never_an_output(chat):
    async with chat(Response(503, "server busy", {"Retry-After": 0})) as call:
        with pytest.raises(CallFailed, match=r"503.*server busy.*4 attempts"):
            await call("q")


@pytest.mark.parametrize("fault", ["hang", "drip"])
async def test_a_call_that_never_ends_meets_the_deadline_alone(chat, fault):
    async with chat(lambda request: Response(fault=fault) if request.prompt == "x" else "ok", timeout=1.5) as call:
        first, guilty, last = await call.together("a", "x", "b")
    assert (first, last) == ("ok", "ok")
    assert "timed out after 1.5 s" in str(guilty)


async def test_openais_variables_reach_no_other_connection(chat, server, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: private\nAuthorization: private")
    async with chat() as call:
        await call("q")
    assert "private" not in str(server.requests[0].headers)


async def test_without_a_connection_openais_variables_are_used(chat, server):
    environ = {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "sk-usual"}
    async with chat(options={"connection": None}, environ=environ) as call:
        await call("q")
    assert server.requests[0].headers["authorization"] == "Bearer sk-usual"


async def test_secrets_are_sent_but_no_error_quotes_them(chat, server):
    environ = {"KEY": "sk-local\n", "TENANT": "tenant-7"}
    script = ("it is sk-local", error(400, "sk-local of tenant-7 is wrong"))
    async with chat(*script, url=server.url + "?tenant={env.TENANT}", key="KEY", environ=environ) as call:
        reply = await call("is it sk-local?")
        [failure] = await call.together("q")
    assert server.requests[0].headers["authorization"] == "Bearer sk-local"
    assert server.requests[0].path == "/v1/chat/completions?tenant=tenant-7"
    assert reply.output == "it is sk-local"  # It is masked after the evaluators have read it.
    assert "[$KEY] of [$TENANT] is wrong" in str(failure)
    assert "sk-local" not in str(failure.trace)


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"options": {"connection": "locl"}}, "Did you mean 'local'"),
        ({"options": {"connection": None}}, "OPENAI_API_KEY, which is not set"),
        ({"key": "UNSET_KEY"}, "UNSET_KEY, which is not set"),
        ({"key": "KEY", "environ": {"KEY": "“sk-1”"}}, "a character that no key has"),
        ({"url": "{env.UNSET_URL}/v1"}, "UNSET_URL, which is not set"),
        ({"url": "localhost:8080"}, "is not a URL"),
    ],
)
async def test_a_connection_that_cannot_work_is_refused_before_any_call(chat, settings, said):
    with pytest.raises(Refused, match=said) as refusal:
        async with chat(**settings):
            pass
    assert refusal.value.field == "options.connection"
