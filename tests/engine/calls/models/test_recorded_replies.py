"""Replies that were recorded from Ollama 0.24 with SmolLM3-3B, and from LiteLLM 1.108's proxy in front of it."""

import json
from pathlib import Path

import pytest

from evaltrail.domain.scoring.requests import AbortRun, CallFailed
from support.model_server import Response
from support.targets import opened

RECORDED = {
    (each["server"], each["name"]): Response(each["status"], each["body"], {"Content-Type": each["content_type"]})
    for each in map(json.loads, Path(__file__).with_name("recorded_replies.jsonl").read_text().splitlines())
}
both_servers = pytest.mark.parametrize("source", ["ollama", "litellm"])
both_apis = pytest.mark.parametrize("api", ["chat", "responses"])


@both_servers
@both_apis
async def test_an_answer_and_its_usage_are_read(ask, source, api):
    reply = await ask(RECORDED[source, api], api=api)
    assert (reply.output, reply.usage["input_tokens"], reply.usage["output_tokens"]) == ("Paris", 51, 2)


@both_servers
@both_apis
async def test_a_tool_call_is_read(ask, source, api):
    reply = await ask(RECORDED[source, f"{api} tool"], api=api)
    assert reply.trace["tool_calls"] == [{"name": "weather", "arguments": {"city": "Paris"}}]


@both_servers
@both_apis
async def test_a_reply_that_hit_the_token_limit_is_an_error(ask, source, api):
    with pytest.raises(CallFailed, match="cut off"):
        await ask(RECORDED[source, f"{api} cut"], api=api, options={"params": {"max_tokens": 3}})


@pytest.mark.parametrize(
    ("source", "name", "said"),
    [
        ("ollama", "unknown model", "'absent' not found"),
        ("litellm", "unknown model", "Invalid model name"),
        ("litellm", "server down", "Connection error"),
    ],
)
async def test_an_error_gives_the_servers_cause(ask, source, name, said):
    with pytest.raises((CallFailed, AbortRun), match=said):
        await ask(RECORDED[source, name])


async def test_a_key_that_litellm_cannot_look_up_stops_the_run(ask):
    with pytest.raises(AbortRun, match="denies access"):
        await ask(RECORDED["litellm", "wrong key"])


@both_servers
@pytest.mark.parametrize(("api", "text"), [("chat", "choices.0.delta.content"), ("responses", "delta")])
async def test_a_stream_is_joined(tmp_path, server, source, api, text):
    server.script = [RECORDED[source, f"{api} stream"]]
    async with opened(tmp_path, "http", {"url": server.url, "stream": {"text": text}}) as call:
        reply = await call()
    assert (reply.output, reply.usage["output_tokens"]) == ("Paris", 2)


@both_servers
async def test_a_stream_that_hit_the_token_limit_is_an_error(tmp_path, server, source):
    server.script = [RECORDED[source, "chat stream cut"]]
    async with opened(tmp_path, "http", {"url": server.url, "stream": {"text": "choices.0.delta.content"}}) as call:
        with pytest.raises(CallFailed, match="cut short"):
            await call()
