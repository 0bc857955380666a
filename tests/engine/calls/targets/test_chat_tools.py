import json
from contextlib import asynccontextmanager

import pytest

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.requests import CallFailed
from evaltrail.domain.suite.missing import Missing
from evaltrail.domain.suite.model import Connection
from evaltrail.domain.suite.paths import Scope, parse_path
from support.model_server import completion, error, response, tool_call
from support.targets import opened

PRICES = {"small": {"input": 2.0, "output": 10.0}}
TOOLS = [{"name": "find"}, {"name": "cancel"}]


def calling(*calls, text=None, **more):
    return completion(text, finish="tool_calls", tool_calls=list(calls), **more)


def results_in(messages):
    return [message["content"] for message in messages if message["role"] == "tool"]


@pytest.fixture
def agent(tmp_path, server):
    @asynccontextmanager
    async def open_agent(*script, inputs=None, api=None, settings=None, **options):
        server.script = list(script) or server.script
        options = {"connection": "local", "model": "small", "prompt": "{question}", "tools": TOOLS} | options
        options = {name: value for name, value in options.items() if value is not None}
        connections = [Connection("id", "local", server.url, None, PRICES, api=api)]
        async with opened(tmp_path, "chat", options, inputs, connections=connections, **settings or {}) as call:
            yield call

    return open_agent


async def test_calls_are_answered_until_the_model_replies_and_the_trace_covers_every_step(agent, server):
    history = [
        {"role": "assistant", "content": None, "tool_calls": [tool_call("old")]},
        {"role": "tool", "tool_call_id": "call-old", "content": "x"},
    ]
    script = calling(tool_call("find", order=7), reasoning_content="Hm."), calling(tool_call("cancel")), "Cancelled."
    given = {"find": {"status": "open"}, "cancel": "ok"}
    async with agent(*script, tool_results=given, inputs={"history": "case.data"}) as call:
        reply = await call("Cancel 7", history)
    assert reply.output == "Cancelled."
    assert server.requests[1].body["messages"][3:] == [
        {
            "role": "assistant",
            "content": None,
            "tool_calls": [tool_call("find", order=7)],
            "reasoning_content": "Hm.",
        },
        {"role": "tool", "tool_call_id": "call-find", "content": '{"status": "open"}'},
    ]
    assert results_in(reply.trace["messages"]) == ["x", '{"status": "open"}', "ok"]
    made = parse_path("trace.tool_calls").read(Scope({}, {}, trace=reply.trace))
    assert made == [{"name": "find", "arguments": {"order": 7}}, {"name": "cancel", "arguments": {}}]
    assert reply.usage == {"input_tokens": 30, "output_tokens": 15, "cost": pytest.approx(210e-6)}
    steps = [(each["step"], each.get("request")) for each in reply.trace["calls"]]
    assert steps == [(1, None), (2, None), (3, server.requests[2].body)]


async def test_the_responses_api_gets_calls_and_results_as_items(agent, server):
    asked = {"type": "function_call", "call_id": "a", "name": "find", "arguments": "{}"}
    async with agent(response(asked), response("Found."), api="responses", tool_results={"find": 1}) as call:
        assert (await call("q")).output == "Found."
    answered = {"type": "function_call_output", "call_id": "a", "output": "1"}
    assert server.requests[1].body["input"][1:] == [asked, answered]


async def test_a_result_can_depend_on_the_arguments_and_on_the_order_of_calls(agent):
    given = [
        {"name": "find", "arguments": {"order": 1}, "error": "Busy"},
        {"name": "find", "arguments": {"order": 1}, "result": "one"},
        {"name": "find", "result": None},
    ]
    calls = [tool_call("find", order=order, more=True) for order in (2, 1, True, 1, 1)]
    async with agent(calling(*calls[:2]), calling(*calls[2:]), "done", tool_results=given) as call:
        messages = (await call("q")).trace["messages"]
    assert results_in(messages) == ["null", "Busy", "null", "one", "one"]
    assert [each["content"] for each in messages if each.get("is_error")] == ["Busy"]


async def test_a_cases_results_replace_the_suites_for_the_same_tool(agent):
    def model(request):
        return "done" if len(request.body["messages"]) > 1 else calling(tool_call("find"), tool_call("cancel"))

    async with agent(model, tool_results={"find": "a", "cancel": "b"}, inputs={"tool_results": "case.data"}) as call:
        for own, results in (({"find": "c"}, ["c", "b"]), ('{"cancel": "d"}', ["a", "d"]), (None, ["a", "b"])):
            assert results_in((await call("q", own)).trace["messages"]) == results
        for unusable, said in (({"fnd": "c"}, "Did you mean 'find'"), ("text", "neither a map"), ([1], "not a tool's")):
            with pytest.raises(Missing, match=rf"case\.data: .*{said}"):
                await call("q", unusable)


async def test_every_call_gets_an_id_of_its_own(agent, server):
    bare = {"function": {"name": "find", "arguments": {"order": 1}}}
    script = calling(bare, bare, tool_call("find")), calling(tool_call("find")), "done"
    async with agent(*script, tool_results={"find": 1}) as call:
        await call("q")
    sent = server.requests[-1].body["messages"]
    calls = [each for message in sent for each in message.get("tool_calls", ())]
    ids = [each["id"] for each in calls]
    assert len(set(ids)) == 4 and ids == [message["tool_call_id"] for message in sent if message["role"] == "tool"]
    assert (calls[0]["type"], calls[0]["function"]["arguments"]) == ("function", '{"order": 1}')


async def test_the_model_is_told_of_an_unknown_tool_and_of_broken_arguments(agent, server):
    broken = {"id": "b", "type": "function", "function": {"name": "find", "arguments": '{"order": '}}
    async with agent(calling(tool_call("fnd"), broken), "Sorry.", tool_results={"find": 1}) as call:
        reply = await call("q")
    _, asked, *told = server.requests[1].body["messages"]
    assert "no tool named 'fnd'" in told[0]["content"] and "not a JSON object" in told[1]["content"]
    assert json.loads(asked["tool_calls"][1]["function"]["arguments"]) == {}
    assert not any("is_error" in message for message in told)
    assert [each.get("is_error") for each in reply.trace["messages"][2:4]] == [True, True]
    assert reply.trace["tool_calls"][1]["arguments"] == '{"order": '


@pytest.mark.parametrize(
    ("last", "said", "tokens"),
    [
        (calling(tool_call("find"), text="It is open."), "no answer after 2 steps.*calling find", 20),
        (completion("half", finish="length"), "Step 2: .*cut off", 20),
        (error(400, "bad"), "Step 2: .*400", 10),
        (completion('<tool_call>{"name": "cancel", "arguments": {}}</tool_call>'), "call of cancel as text", 20),
        (completion("half", finish="length", tokens=None), "cut off", None),
    ],
)
async def test_half_an_answer_is_an_error_that_keeps_its_steps_and_usage(agent, server, last, said, tokens):
    async with agent(calling(tool_call("find")), last, tool_results={"find": "open"}, max_steps=2) as call:
        with pytest.raises(CallFailed, match=said) as failure:
            await call("q")
    trace, usage = failure.value.trace, failure.value.usage
    assert results_in(trace["messages"]) == ["open"] and len(trace["calls"]) == len(server.requests) == 2
    assert usage.get("input_tokens") == tokens and ("cost" in usage) == bool(tokens) and usage


async def test_a_call_that_the_suite_has_no_result_for_gets_no_made_up_one(agent, server):
    given = [{"name": "find", "arguments": {"order": 1}, "result": "one"}]
    async with agent(calling(tool_call("find", order=2)), calling(tool_call("cancel")), tool_results=given) as call:
        for said in (r'find\({"order": 2}\).*without `arguments`', r"cancel\({}\)"):
            with pytest.raises(CallFailed, match=f"no result for the call {said}"):
                await call("q")
    assert len(server.requests) == 2


async def test_a_forced_tool_is_forced_only_in_the_first_step(agent, server):
    options = {"tool_results": {"find": 1}, "params": {"tool_choice": "required"}, "json_schema": {}}
    async with agent(calling(tool_call("find"), text="Looking."), '{"a": 1}', **options) as call:
        assert (await call("q")).output == {"a": 1}
    assert [request.body["tool_choice"] for request in server.requests] == ["required", "auto"]


@pytest.mark.parametrize(
    ("options", "field", "said"),
    [
        ({"tool_results": {"fnd": 1}}, "tool_results", "Did you mean 'find'"),
        ({"tool_results": [{"name": "find", "reslt": 1}]}, "tool_results", "not a tool's result"),
        ({"tool_results": {"find": 1}, "tools": None}, "tools", "offered no tools"),
        ({"tool_results": {}, "tools": [{"type": "web_search"}]}, "tools", "named functions"),
        ({"tool_results": {}, "max_steps": 0}, "max_steps", "greater than 0"),
        ({"max_steps": 3}, "max_steps", "no effect"),
        ({"python": "python3"}, "python", "no effect"),
        ({"tool_functions": "tools.py:find"}, "tool_functions", "without a function's name"),
        ({"tool_functions": "absent.py"}, "tool_functions", "no Python file"),
    ],
)
async def test_settings_that_cannot_work_are_refused_before_any_call(agent, options, field, said):
    with pytest.raises(Refused, match=said) as refusal:
        async with agent(**options):
            pass
    assert refusal.value.field == f"options.{field}"
