"""A connection with `api: responses` sends other requests, and gives the same trials."""

import pytest

from evaltrail.domain.scoring.requests import CallFailed
from support.cli import ok
from support.model_server import completion, error, response, tool_call
from support.projects import write_suite

CALL = {"type": "function_call", "id": "fc_1", "call_id": "call-find", "name": "find", "arguments": '{"order": 7}'}
HISTORY = [
    {"role": "user", "content": [{"type": "text", "text": "Where is 7?"}]},
    {"role": "assistant", "content": "I'll look.", "tool_calls": [tool_call("find", order=7)], "reasoning": "Hm."},
    {"role": "tool", "tool_call_id": "call-find", "content": {"city": "Oslo"}},
]


async def test_a_request_is_translated(ask, server):
    params = {"max_tokens": 50, "reasoning_effort": "low", "verbosity": "low", "temperature": 0}
    params["tool_choice"] = {"type": "function", "function": {"name": "find"}}
    tools = [{"name": "find", "parameters": {"type": "object"}}, {"type": "web_search"}]
    options = {"system": "Be brief.", "params": params, "tools": tools, "json_schema": {"type": "object"}}
    await ask(response("{}"), api="responses", history=HISTORY, options=options)
    [request] = server.requests
    assert request.path == "/v1/responses"
    assert request.body == {
        "model": "small",
        "store": False,
        "temperature": 0,
        "max_output_tokens": 50,
        "reasoning": {"effort": "low"},
        "text": {
            "verbosity": "low",
            "format": {"type": "json_schema", "name": "output", "strict": False, "schema": {"type": "object"}},
        },
        "tools": [{"type": "function", "strict": False, **tools[0]}, {"type": "web_search"}],
        "tool_choice": {"type": "function", "name": "find"},
        "input": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": [{"type": "input_text", "text": "Where is 7?"}]},
            {"role": "assistant", "content": "I'll look."},
            {"type": "function_call", "call_id": "call-find", "name": "find", "arguments": '{"order": 7}'},
            {"type": "function_call_output", "call_id": "call-find", "output": '{"city": "Oslo"}'},
            {"role": "user", "content": "q"},
        ],
    }


async def test_a_trial_is_the_same_on_both_apis(ask):
    thought = {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Look it up."}]}
    answers = {
        "chat": completion("One moment.", reasoning="Look it up.", tool_calls=[tool_call("find", order=7)]),
        "responses": response(thought, "One moment.", CALL),
    }
    chat, responses = [await ask(answer, api=api, history=HISTORY) for api, answer in answers.items()]
    assert (chat.output, chat.usage) == (responses.output, responses.usage)
    assert chat.trace | {"calls": None} == responses.trace | {"calls": None}


async def test_a_url_that_was_pasted_with_its_path_chooses_the_api(ask, server):
    assert (await ask(response("a"), base_url=f"{server.url}/responses")).output == "a"
    assert server.requests[0].path == "/v1/responses"


async def test_the_provider_s_own_tools_are_tool_calls_too(ask):
    search = {"type": "web_search_call", "id": "ws_1", "status": "completed", "action": {"query": "Oslo"}}
    remote = {"type": "mcp_call", "id": "m_1", "name": "rm", "arguments": "{}", "output": "gone"}
    reply = await ask(response({"type": "mcp_list_tools"}, search, remote, "Done."), api="responses")
    assert reply.trace["tool_calls"] == [
        {"name": "web_search", "arguments": {"action": {"query": "Oslo"}}},
        {"name": "rm", "arguments": {}},
    ]


async def test_commentary_before_the_answer_is_trace(ask):
    answer = response("Paris, maybe.", "Lyon")
    answer["output"][0]["phase"] = "commentary"
    reply = await ask(answer, api="responses")
    assert (reply.output, reply.trace["messages"][-1]["reasoning"]) == ("Lyon", "Paris, maybe.")


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (response("half", status="incomplete", incomplete_details={"reason": "max_output_tokens"}), "cut off"),
        (response("half", status="incomplete", incomplete_details={"reason": "content_filter"}), "content filter"),
        (response("half", status="incomplete"), "broke off"),
        (response("half", status="cancelled"), "broke off"),
        (response("half", tokens=(10, 50)), "cut off"),
        (response(status="queued"), "queued"),
        (response(status="failed", error={"code": "invalid_prompt", "message": "Not this."}), "Not this"),
        (response({"type": "message", "content": [{"type": "refusal", "refusal": "No."}]}), "refused"),
        (response({"type": "reasoning", "content": [{"type": "reasoning_text", "text": "Hm."}]}), "only a thought"),
        (response({"type": "hologram"}, "Look."), "not understood"),
        (response(), "neither text nor a tool call"),
        (completion("a"), "not one of the Responses API"),
    ],
)
async def test_only_a_whole_answer_is_scored(ask, reply, said):
    with pytest.raises(CallFailed, match=said):
        await ask(reply, api="responses", params={"max_tokens": 50})


def test_files_judges_and_the_connection_test_use_the_api(tmp_path, server):
    (tmp_path / "a.png").write_bytes(b"\x89PNG")
    (tmp_path / "a.pdf").write_bytes(b"%PDF")
    model = {"connection": "c", "model": "m"}
    write_suite(
        tmp_path,
        columns={"photo": "file", "page": "file"},
        cases=[{"photo": "a.png", "page": "a.pdf"}],
        connections=[{"name": "c", "base_url": server.url, "api": "responses"}],
        targets=[{"name": "bot", "kind": "chat", "options": model | {"prompt": "See {photo}{page}"}}],
        evaluators=[{"name": "e", "kind": "judge", "options": model | {"condition": "It is polite."}}],
    )
    verdict = response('{"reason": "So it is.", "verdict": true}')
    server.script = [response("A cat."), error(400, "Invalid parameter: 'text.format' is not supported"), verdict]
    ok(tmp_path, "run", "start", "suite.json")
    asked, strict, lax = (request.body for request in server.requests)
    assert asked["input"][0]["content"] == [
        {"type": "input_text", "text": "See "},
        {"type": "input_image", "image_url": "data:image/png;base64,iVBORw==", "detail": "auto"},
        {"type": "input_file", "filename": "a.pdf", "file_data": "data:application/pdf;base64,JVBERg=="},
    ]
    assert (strict["text"]["format"]["strict"], lax["text"]) == (True, {"format": {"type": "json_object"}})
    shown = ok(tmp_path, "run", "results", 1, "--case", "c1").out
    assert "m · json_object · status 200" in shown
    assert "output_text" not in shown.partition("call 2")[2]
    assert "iVBORw" not in ok(tmp_path, "run", "results", 1, "--case", "c1", "--json").out
    server.script = [response(status="incomplete", incomplete_details={"reason": "max_output_tokens"})]
    ok(tmp_path, "connection", "test", "s", "c")
    assert (server.requests[-1].path, server.requests[-1].body["max_output_tokens"]) == ("/v1/responses", 16)
