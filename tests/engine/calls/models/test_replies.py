"""Endings, usage, thoughts and formats. These replies are written after providers' docs and source, not recorded."""

import gzip
import json
import tracemalloc

import pytest

from evaltrail.domain.scoring.requests import CallFailed
from evaltrail.domain.suite.model import Connection
from support.model_server import Response, completion, error, tool_call
from support.targets import opened


def ended(reason, **more):
    reply = completion("half", finish=reason)
    reply["choices"][0] |= more
    return reply


@pytest.mark.parametrize(
    "reply",
    [
        *map(ended, ["stop", "STOP", "eos", "eos_token", "stop_sequence", "end_turn", "", None]),
        ended("stop", native_finish_reason="some_new_word"),
    ],
)
async def test_a_known_good_ending_or_none_is_scored(ask, reply):
    assert (await ask(reply)).output == "half"


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        pytest.param(ended("abort"), "broke off.*abort", id="vLLM"),
        pytest.param(ended("repetition"), "broke off.*repetition", id="vLLM repeating"),
        pytest.param(ended("insufficient_system_resource"), "broke off", id="DeepSeek"),
        pytest.param(ended("model_length"), "cut off", id="Mistral"),
        pytest.param(ended("sensitive"), "content filter", id="Z.ai"),
        pytest.param({"choices": [{"finish_reason": "content_filter: RECITATION"}]}, "content filter", id="Gemini"),
        pytest.param(ended("stop", native_finish_reason="MALFORMED_FUNCTION_CALL"), "broke off", id="OpenRouter"),
        pytest.param(ended(None, error={"message": "It fell over"}), "It fell over", id="OpenRouter failing"),
        pytest.param(ended("stop", provider_specific_fields={"native_finish_reason": "abort"}), "abort", id="LiteLLM"),
        pytest.param(ended(None) | {"system_fingerprint": "fp_ollama"}, "broke off", id="Ollama"),
        pytest.param(ended("paused"), "unknown reason.*paused", id="unknown"),
        pytest.param(ended({"type": "stop"}), "unknown reason", id="not text"),
    ],
)
async def test_any_other_ending_is_an_error(ask, reply, said):
    with pytest.raises(CallFailed, match=said):
        await ask(reply)


def usage(prompt, written, total, **more):
    return {"prompt_tokens": prompt, "completion_tokens": written, "total_tokens": total, **more}


@pytest.mark.parametrize(
    ("reported", "read", "cached", "written"),
    [
        pytest.param(usage(20, 424, 1016), 20, 0, 996, id="Gemini"),
        pytest.param(usage(20, None, 1016), 20, 0, 996, id="Gemini with only thoughts"),
        pytest.param(usage(32, 9, 135, completion_tokens_details={"reasoning_tokens": 94}), 32, 0, 103, id="xAI"),
        pytest.param(usage(32, 99, 131, completion_tokens_details={"reasoning_tokens": 94}), 32, 0, 99, id="OpenAI"),
        pytest.param(usage(90, 5, 95, prompt_tokens_details={"cached_tokens": 60}), 90, 60, 5, id="OpenAI cached"),
        pytest.param(usage(90, 5, 160, prompt_tokens_details={"cached_tokens": 65}), 90, 65, 70, id="Gemini cached"),
        pytest.param(usage(90, 5, 95, prompt_cache_hit_tokens=60), 90, 60, 5, id="DeepSeek"),
        pytest.param(usage(90, 5, 95, cached_tokens=60), 90, 60, 5, id="Moonshot"),
        pytest.param(usage(90, 5, 95, cache_read_input_tokens=60), 90, 60, 5, id="cache within the prompt"),
        pytest.param(usage(30, 5, 95, cache_read_input_tokens=60), 90, 60, 5, id="cache apart from the prompt"),
        pytest.param(usage(70, 5, 95, cache_read_input_tokens=20), 90, 20, 5, id="small cache apart"),
        pytest.param(usage(90, 5, 0, prompt_tokens_details=None), 90, 0, 5, id="no total"),
    ],
)
async def test_usage_counts_thoughts_once_and_prices_cached_input(ask, reported, read, cached, written):
    cost = ((read - cached) * 2 + cached * 0.5 + written * 10) / 1e6
    reply = await ask(completion("a") | {"usage": reported})
    assert reply.usage == {"input_tokens": read, "output_tokens": written, "cost": pytest.approx(cost)}


async def test_cached_input_without_a_price_of_its_own_costs_as_input(ask):
    reply = completion("a") | {"usage": usage(90, 0, 90, cached_tokens=60)}
    assert (await ask(reply, prices={"small": {"input": 1, "output": 1}})).usage["cost"] == pytest.approx(90e-6)


LYON = {"type": "text", "text": "Lyon"}


@pytest.mark.parametrize(
    "reply",
    [
        completion("<think>Paris? No.</think>\n\nLyon"),
        completion("Paris? No.\n</think>\n\nLyon"),
        completion("Lyon", reasoning_content="Paris? No."),
        completion(
            "Lyon", reasoning="Paris? No.", reasoning_details=[{"type": "reasoning.text", "text": "Paris? No."}]
        ),
        completion([{"type": "thinking", "thinking": [{"type": "text", "text": "Paris? No."}]}, LYON]),
        completion([{"type": "thinking", "thinking": "Paris? No."}, {"type": "redacted_thinking"}, LYON]),
        completion([{"type": "reasoning", "summary": [{"type": "summary_text", "text": "Paris? No."}]}, LYON]),
        completion([{"type": "reasoning", "text": "Paris? No."}, LYON]),
        completion([{"thought": True, "text": "Paris? No."}, LYON]),
    ],
)
async def test_a_thought_is_trace_and_not_output(ask, reply):
    reply = await ask(reply)
    assert reply.output == "Lyon"
    assert reply.trace["messages"][-1] == {"role": "assistant", "content": "Lyon", "reasoning": "Paris? No."}


async def test_a_thought_stays_in_the_output_if_the_target_keeps_it(ask):
    assert (await ask("<think>Hm.</think> Lyon", options={"keep_thought": True})).output == "<think>Hm.</think> Lyon"


@pytest.mark.parametrize(
    ("tag", "system", "kept"),
    [("reasoning", "Use <reasoning>.", True), ("reasoning", "Hi", False), ("think", "<think>", False)],
)
async def test_a_block_that_the_prompt_asks_for_is_part_of_the_output(ask, tag, system, kept):
    reply = f"<{tag}>Hm.</{tag}> Lyon"
    assert (await ask(reply, options={"system": system})).output == (reply if kept else "Lyon")


async def test_json_in_a_thought_is_not_the_answer(ask):
    reply = await ask('<think>```json\n{"a": 1}\n```</think>{"a": 2}', options={"json_schema": {"type": "object"}})
    assert reply.output == {"a": 2}


@pytest.mark.parametrize(
    "reply",
    ["<think>Paris", "<think>Paris</think>\n", completion("", reasoning="Paris"), completion(None, reasoning="Paris")],
)
async def test_a_reply_that_is_only_a_thought_is_an_error_that_still_costs(ask, reply):
    with pytest.raises(CallFailed, match="only a thought") as failure:
        await ask(reply)
    assert failure.value.usage["output_tokens"] == 5


@pytest.mark.parametrize(
    "reply",
    [
        completion("<think>Hm.</think>", tool_calls=[tool_call("rm", path="a")]),
        completion("", function_call={"name": "rm", "arguments": '{"path": "a"}'}),
        completion([{"type": "tool_use", "id": "1", "name": "rm", "input": {"path": "a"}}]),
    ],
)
async def test_a_tool_call_is_found_in_each_form(ask, reply):
    reply = await ask(reply)
    assert (reply.output, reply.trace["tool_calls"]) == ("", [{"name": "rm", "arguments": {"path": "a"}}])


SCHEMA = {"type": "object", "properties": {"minimum": {"type": "integer", "minimum": 1}}}


def like_anthropic(request):
    wrapper = request.body["response_format"]["json_schema"]
    if wrapper.get("strict") is not True:
        problem = "Input should be True" if "strict" in wrapper else "Field required"
        return error(400, f"response_format.json_schema.strict: {problem}")
    if wrapper["schema"].get("additionalProperties") is not False:
        return error(400, "output_format.schema: For 'object' type, 'additionalProperties' must be set to false")
    return '{"minimum": 1}'


async def test_a_server_that_requires_a_strict_schema_gets_one_from_then_on(tmp_path, server):
    server.script = [like_anthropic]
    options = {"connection": "c", "model": "m", "prompt": "{question}", "json_schema": SCHEMA}
    async with opened(tmp_path, "chat", options, connections=[Connection("id", "c", server.url)]) as call:
        assert await call.together(*"abcdefghijkl") == [{"minimum": 1}] * 12
        [exchange] = (await call("q")).trace["calls"]
    assert exchange["request"]["response_format"]["json_schema"]["schema"] == {
        "type": "object",
        "properties": {"minimum": {"type": "integer", "description": '{"minimum":1}'}},
        "additionalProperties": False,
    }


@pytest.mark.parametrize(
    ("reply", "schema"),
    [(like_anthropic, {"schema": SCHEMA, "strict": False}), (error(400, "response_format is not supported"), SCHEMA)],
)
async def test_a_target_s_format_is_otherwise_never_changed(ask, server, reply, schema):
    with pytest.raises(CallFailed, match="response_format"):
        await ask(reply, options={"json_schema": schema})
    assert len(server.requests) == 1


@pytest.mark.parametrize(("status", "zipped"), [(200, False), (400, False), (200, True)])
async def test_a_huge_reply_is_an_error_and_is_not_held_in_memory(ask, status, zipped):
    await ask("The imports are done now.")
    megabyte = b" " * 10**6
    body = gzip.compress(megabyte * 100, 1) if zipped else megabyte * 100
    tracemalloc.start()
    try:
        with pytest.raises(CallFailed, match="more than 10 MB"):
            await ask(Response(status, body, {"Content-Encoding": "gzip"} if zipped else {}))
        assert tracemalloc.get_traced_memory()[1] < 50 * 10**6
    finally:
        tracemalloc.stop()


async def test_a_compressed_reply_is_read(ask):
    body = gzip.compress(json.dumps(completion("京都")).encode())
    assert (await ask(Response(200, body, {"Content-Encoding": "gzip"}))).output == "京都"
