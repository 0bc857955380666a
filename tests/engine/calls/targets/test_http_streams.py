import json

import pytest

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.requests import CallFailed
from support.cli import ok
from support.model_server import ModelServer, Response
from support.projects import run_suite, write_suite
from support.targets import opened

CHAT = "choices.0.delta.content"
SSE, LINES = {"Content-Type": "text/event-stream"}, {"Content-Type": "application/x-ndjson"}


def sse(*events, named=False):
    return "".join(
        (f"event: {each['type']}\n" if named else "")
        + f"data: {each if isinstance(each, str) else json.dumps(each)}\n\n"
        for each in events
    )


def lines(*events):
    return "".join(json.dumps(event, ensure_ascii=False) + "\n" for event in events)


def chat(content=None, finish=None, **delta):
    return {"choices": [{"index": 0, "delta": {"content": content, **delta}, "finish_reason": finish}]}


def choice(index, content, finish=None):
    return {"choices": [{"index": index, "delta": {"content": content}, "finish_reason": finish}]}


def tgi(text, special=False, **more):
    return {"token": {"text": text, "logprob": 0, "special": special}, "generated_text": None, "details": None, **more}


def cohere(reason):
    pieces = [{"type": "content-delta", "delta": {"message": {"content": {"text": text}}}} for text in ("Pa", "ris é")]
    return [{"type": "message-start"}, *pieces, {"type": "message-end", "delta": {"finish_reason": reason}}]


def gemini(*parts, **more):
    return {"candidates": [{"content": {"parts": list(parts)}, **more}]}


def claude(**delta):
    return {"type": "content_block_delta", "index": 0, "delta": delta}


def said(delta, kind="output_text"):
    return {"type": f"response.{kind}.delta", "delta": delta}


PIECES = [chat("", role="assistant"), chat(reasoning_content="Lyon?"), chat("Pa"), chat("ris é")]
CLAUDE = [claude(thinking="Lyon?"), {"type": "ping"}, claude(text="Pa"), claude(text="ris é")]
GEMINI = [
    gemini({"text": "Lyon?", "thought": True}, {"text": "P"}, {"text": "a"}),
    gemini({"text": "ris é"}, {"functionCall": {}}, finishReason="STOP"),
]
OLLAMA = [{"message": {"content": text}, "done": False} for text in ("Pa", "ris é")]
RESPONSES = [said("Lyon?", "reasoning_summary_text"), said("{}", "function_call_arguments"), said("Pa"), said("ris é")]
LLAMA = [{"content": text, "stop": False} for text in ("Pa", "ris é")]
PARTS = 'f:{"messageId":"1"}\ng:"Lyon?"\n0:"Pa"\n2:["Nice"]\n0:"ris é"\n'
COHERE, PLAIN = "delta.message.content.text", {"Content-Type": "text/plain"}
OWN = [{"type": "token", "t": "Pa"}, {"type": "token", "t": "ris é"}, {"type": "final", "t": "Paris é"}]


@pytest.fixture(scope="module")
def server():
    with ModelServer() as running:
        yield running


@pytest.fixture
def stream(tmp_path, server):
    async def call(option, body, headers=SSE, **response):
        # Small chunks split lines and characters, as a network may.
        data = body.encode()
        chunks = tuple(data[at : at + 7] for at in range(0, len(data), 7))
        server.script = [Response(200, chunks, headers, **response)]
        options = {"url": server.url, "stream": {"text": option} if isinstance(option, str) else option}
        async with opened(tmp_path, "http", options, timeout=0.3 if response else 30) as target:
            return await target()

    return call


@pytest.mark.parametrize(
    ("option", "body", "headers"),
    [
        (CHAT, ": keep-alive\n\n" + sse(*PIECES, "ping", "", chat(finish="stop"), {"choices": []}, "[DONE]"), SSE),
        (CHAT, "\ufeff" + sse(*PIECES[2:], "[DONE]").replace("\n", "\r\n"), {}),
        (CHAT, sse(*PIECES, "[DONE]").rstrip(), SSE),
        (CHAT, sse(chat("<think>Lyon"), chat("?</think>\n"), *PIECES, "[DONE]"), SSE),
        ("delta", sse(*RESPONSES, {"type": "response.completed", "response": {"error": None}}, named=True), SSE),
        ("delta.text", sse(*CLAUDE, {"type": "message_stop"}, named=True), SSE),
        ("candidates.0.content.parts.*.text", sse(*GEMINI), SSE),
        ("candidates[0].content.parts[0].text", sse(*GEMINI), SSE),
        ("candidates.0.content.parts.*.text", json.dumps(GEMINI, indent=1), {"Content-Type": "application/json"}),
        ("message.content", lines(*OLLAMA, {"done": True, "done_reason": "stop"}), LINES),
        ("t", lines(*OWN[:2]).replace("\n", "\n\n").rstrip(), SSE),
        ({"text": "t", "event": "token", "end": "final"}, sse(*OWN), SSE),
        (".", sse("Pa", "ris", " é", "[DONE]") + "event: end\ndata: bye\n\n", SSE),
        (".", sse('"Pa"', '"ris é"'), SSE),
        (".", "Paris é", PLAIN),
        (".", PARTS + 'e:{"finishReason":"stop"}\nd:{"finishReason":"tool-calls"}\n', PLAIN),
        ("t", lines(*OWN[:2]).replace("\n", ""), PLAIN),
        (COHERE, sse(*cohere("COMPLETE"), named=True), SSE),
        ("token.text", sse(tgi("Pa"), tgi("ris é"), tgi("</s>", True, generated_text="Paris é")), SSE),
        ("content", sse(*LLAMA, {"content": "", "stop": True, "stop_type": "word"}), SSE),
        (CHAT, sse(choice(0, "Pa"), choice(1, "ris"), choice(2, " é", "stop")), SSE),
        ("t", sse(*OWN[:2], {"type": "status", "detail": "Searching"}, {"finish_reason": "all done"}), SSE),
        ("detail", sse({"detail": "Pa"}, {"detail": "ris é"}), SSE),
    ],
)
async def test_a_streams_text_is_joined_without_thoughts_or_signals(stream, option, body, headers):
    assert (await stream(option, body, headers)).output == "Paris é"


async def test_a_thought_and_a_tool_call_give_an_empty_output(stream):
    body = sse(chat("", reasoning_content="Paris"), chat(tool_calls=[{"index": 0}], finish="tool_calls"))
    assert (await stream(CHAT, body)).output == ""


async def test_a_binary_stream_is_an_error(stream):
    with pytest.raises(CallFailed, match="binary"):
        await stream(".", "\0\0Pa\0ris", {"Content-Type": "application/vnd.amazon.eventstream"})


async def test_plain_events_are_never_parsed(stream):
    assert (await stream(".", sse("42.50", " true", "null") + "data: a\ndata: b\n\n")).output == "42.50 truenulla\nb"


@pytest.mark.parametrize(
    ("option", "body", "error"),
    [
        ("choices.0.text", sse(*PIECES, "[DONE]"), "No event .* text at .*choices.0.delta.content"),
        ("choices.0.delta", sse(*PIECES, "[DONE]"), "No event"),
        (".", sse(*OWN), "No event"),
        (CHAT, ": ping\n\n", "without any event"),
        (CHAT, "", "without any event"),
        (CHAT, "<!doctype html><title>Sign in</title>", "web page"),
        (CHAT, '{"error": "no such model"}', "no such model"),
        (CHAT, sse(*PIECES, {"error": {"message": "boom"}}, "[DONE]"), "boom"),
        (CHAT, sse(*PIECES, "Traceback: boom", "[DONE]"), "not a JSON object"),
        (CHAT, sse(*PIECES, '{"choices": [', "[DONE]"), "not a JSON object"),
        (CHAT, sse(*PIECES), "cut short"),
        (CHAT, sse(*PIECES, chat(finish="length"), "[DONE]"), "'length'"),
        (CHAT, sse(chat("<think>Paris"), "[DONE]"), "thought"),
        ("delta", sse(*RESPONSES), "response.completed"),
        ("delta", sse(*RESPONSES, {"type": "response.incomplete"}, "[DONE]"), "incomplete"),
        ("delta", sse(*RESPONSES, {"type": "response.failed", "response": {"error": {"message": "boom"}}}), "boom"),
        ("delta.text", sse(*CLAUDE, named=True), "message_stop"),
        ("delta.text", sse(*CLAUDE, {"type": "message_delta", "delta": {"stop_reason": "max_tokens"}}), "max_tokens"),
        ("candidates.0.content.parts.*.text", sse(GEMINI[0]), "cut short"),
        ("candidates.0.content.parts.*.text", sse(GEMINI[0], gemini(finishReason="SAFETY")), "SAFETY"),
        ("message.content", lines(*OLLAMA), "cut short"),
        ("message.content", lines(*OLLAMA, {"error": "boom"}), "boom"),
        ("t", lines(*OWN[:2])[:-5], "middle of an event"),
        ("t", sse(*OWN), "final and token.*stream.event"),
        ({"text": "t", "end": "[DONE]"}, sse(*OWN[:2]), "has no"),
        (".", "data: Pa\n\ndata: r", "middle of an event"),
        (".", "data: Pa\n\nevent: error\ndata: boom\n\n", "boom"),
        (CHAT, sse(chat("", reasoning_content="Paris"), chat(finish="stop")), "only a thought"),
        (CHAT, sse(chat("<think>Paris</think>\n", "stop")), "only a thought"),
        ("message.content", lines({"message": {"content": "", "thinking": "Paris"}, "done": True}), "only a thought"),
        (CHAT, sse(chat("", refusal="no"), chat(finish="stop")), "refused: no"),
        (CHAT, sse(*PIECES, {"detail": "Internal error"}, "[DONE]"), "Internal error"),
        (CHAT, sse(*PIECES, {"message": "boom", "statusCode": 500}, "[DONE]"), "boom"),
        (CHAT, sse(choice(0, "Pa"), choice(1, "Ly"), choice(0, "ris", "stop"), "[DONE]"), "several choices"),
        (CHAT, sse(choice(0, "Paris", "stop"), choice(1, "Lyon", "stop")), "several choices"),
        (COHERE, sse(*cohere("MAX_TOKENS")), "MAX_TOKENS"),
        (COHERE, sse(*cohere("COMPLETE")[:-1]), "cut short"),
        ("text", lines({"text": "Pa"}, {"event_type": "stream-end", "finish_reason": "ERROR_TOXIC"}), "ERROR_TOXIC"),
        ("token.text", sse(tgi("Pa", generated_text="Pa", details={"finish_reason": "length"})), "'length'"),
        ("token.text", sse(tgi("Pa")), "cut short"),
        ("content", sse(*LLAMA, {"stop": True, "stop_type": "limit"}), "'limit'"),
        ("content", sse(*LLAMA, {"content": "", "stop": True, "stopped_limit": True}), "'limit'"),
        ("content", sse(*LLAMA), "cut short"),
        ("t", sse(*OWN[:2], {"stopReason": "max_tokens"}), "max_tokens"),
        ("t", '{"t":"Pa"}{"t":"ri', "middle of an event"),
        (".", '{"t":"Pa"}{"t":"ris"}', "No event"),
        (".", PARTS, "'finish'"),
        (".", '0:"Pa"\n0:"r"\nTraceback: boom\n', "Traceback: boom"),
        (".", PARTS + 'd:{"finishReason":"content-filter"}\n', "content_filter"),
        (".", PARTS + '3:"boom"\n', "boom"),
        (".", '0:"Pa"\n0:"ri', "middle of an event"),
        ("text", PARTS + 'd:{"finishReason":"stop"}\n', "a dot"),
    ],
)
async def test_a_stream_that_is_not_a_whole_answer_is_an_error(stream, option, body, error):
    with pytest.raises(CallFailed, match=error):
        await stream(option, body)


async def test_a_connection_that_breaks_in_mid_stream_gives_no_output(stream):
    with pytest.raises(CallFailed):
        await stream(".", sse("Pa"), fault="cut")


async def test_an_overloaded_provider_in_mid_stream_is_an_outage(stream):
    with pytest.raises(CallFailed) as raised:
        await stream("delta.text", sse(*CLAUDE, {"type": "error", "error": {"type": "overloaded_error"}}, named=True))
    assert raised.value.outage


async def test_a_streams_last_count_of_tokens_is_its_usage(stream):
    start = {"type": "message_start", "message": {"usage": {"input_tokens": 9, "output_tokens": 1}}}
    end = {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 4}}
    assert (await stream("delta.text", sse(start, *CLAUDE, end))).usage == {"input_tokens": 9, "output_tokens": 4}


@pytest.mark.parametrize("option", [{}, {"txt": "a"}, {"text": "a", "until": "b"}, {"text": "a..b"}, True])
async def test_a_stream_option_that_cannot_work_is_refused(stream, option):
    with pytest.raises(Refused, match="Option 'stream'"):
        await stream(option, "")


def test_the_time_to_the_first_text_can_be_checked_and_outlives_pruning(tmp_path, server):
    body = (sse(PIECES[0]).encode(), 0.05, sse(*PIECES[2:], "[DONE]").encode())
    server.script = [Response(200, body, SSE)]
    target = {"name": "api", "kind": "http", "options": {"url": server.url, "stream": {"text": CHAT}}}
    check = {"name": "first", "kind": "latency", "inputs": {"actual": "trace.first_token"}}
    workspace = write_suite(tmp_path, cases=[{"q": "a"}], targets=[target], evaluators=[check])
    run_suite(workspace)
    ok(tmp_path, "run", "prune", "1", "--yes")
    ok(tmp_path, "run", "rescore", "1")
    [trial] = ok(tmp_path, "run", "results", "2", "--json").json
    assert 0.05 <= trial["first_token"] == trial["metrics"]["first.seconds"] <= trial["latency"]
    assert "first token" in ok(tmp_path, "run", "results", "2", "--case", "c1").out
    ok(tmp_path, "run", "export", "2", "-o", "out.csv")
    assert "latency,first_token" in (tmp_path / "out.csv").read_text()


def test_a_first_token_that_was_not_measured_is_an_error(tmp_path):
    check = {"name": "r", "kind": "float_range", "inputs": {"actual": "trace.first_token"}, "options": {"max": 9}}
    run_suite(write_suite(tmp_path, cases=[{"output": "a"}], evaluators=[check]))
    [trial] = ok(tmp_path, "run", "results", "1", "--json").json
    assert trial["outcome"] == "error" and "first token is unknown" in trial["reason"]
