import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaltrail.domain.messages.labelling import conversation_in, steps
from evaltrail.domain.messages.model import Text, Thought
from evaltrail.domain.messages.reading import read_messages
from evaltrail.presentation.exchanges import exchange_steps
from support.scoring import result, scope, score, scorer

ARGS = {"path": "a"}
TEXT = json.dumps(ARGS)
RM = {"name": "rm", "arguments": ARGS}
OPENAI = {"id": "1", "type": "function", "function": {"name": "rm", "arguments": TEXT}}
ITEM = {"type": "function_call", "id": "fc", "call_id": "1", "name": "rm", "arguments": TEXT}
TOOL_USE = {"type": "tool_use", "id": "1", "name": "rm", "input": ARGS}
LANGCHAIN_CALL = {"name": "rm", "args": ARGS, "id": "1", "type": "tool_call"}
AI = {"type": "ai", "name": "agent", "content": "", "tool_calls": [LANGCHAIN_CALL], "invalid_tool_calls": []}
GEMINI = {"role": "model", "parts": [{"text": None, "function_call": {"name": "rm", "args": ARGS, "id": None}}]}
AUTOGEN = {"id": "1", "name": "rm", "arguments": TEXT}
SUMMARY = {"type": "ToolCallSummaryMessage", "source": "a", "content": "gone", "tool_calls": [AUTOGEN]}
PYDANTIC_AI = {"kind": "response", "parts": [{"part_kind": "tool-call", "tool_name": "rm", "args": TEXT}]}
LLAMA = {"tool_name": "rm", "tool_kwargs": ARGS}


def said(content=None, **fields):
    return {"role": "assistant", "content": content, **fields}


# Each of these holds exactly one call, of `rm` with ARGS.
FORMATS = {
    "openai": [said(tool_calls=[OPENAI], function_call=None), {"role": "tool", "tool_call_id": "1", "content": "ok"}],
    "openai as text": json.dumps([said(tool_calls=[OPENAI])]),
    "openai legacy": [said(function_call=OPENAI["function"]), {"role": "function", "name": "rm", "content": "ok"}],
    "openai custom": [said(tool_calls=[{"type": "custom", "custom": {"name": "rm", "input": TEXT}}])],
    "openai completion": {"choices": [{"finish_reason": "tool_calls", "message": said(tool_calls=[OPENAI])}]},
    "responses": [{"type": "reasoning", "summary": []}, ITEM, {"type": "function_call_output", "call_id": "1"}],
    "responses whole": {"object": "response", "output": [ITEM], "tools": [{"type": "function", "name": "ls"}]},
    "responses mcp": [
        {"type": "mcp_list_tools", "tools": [{"name": "ls"}]},
        {"type": "mcp_approval_request", "id": "1", "name": "rm", "arguments": TEXT},
        {"type": "mcp_call", "id": "2", "approval_request_id": "1", "name": "rm", "arguments": TEXT, "output": "ok"},
    ],
    "anthropic": [said([TOOL_USE]), {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1"}]}],
    "anthropic whole": said([TOOL_USE], type="message", stop_reason="tool_use", usage={"server_tool_use": {"a": 1}}),
    "anthropic server": [said([TOOL_USE | {"type": "server_tool_use"}, {"type": "web_search_tool_result"}])],
    "anthropic mcp": [said([TOOL_USE | {"type": "mcp_tool_use", "server_name": "files"}])],
    "anthropic blocks": [{"type": "text", "text": "On it."}, TOOL_USE],
    "gemini": {"candidates": [{"content": GEMINI}]},
    "gemini rest": [{"role": "model", "parts": [{"functionCall": {"name": "rm", "args": ARGS}}]}],
    "gemini automatic": {
        "candidates": [{"content": {"role": "model", "parts": [{"text": "Done"}]}}],
        "automatic_function_calling_history": [GEMINI],
    },
    "bedrock": {"output": {"message": said([{"text": "ok"}, {"toolUse": {"name": "rm", "input": ARGS}}])}},
    "ollama": {"model": "m", "message": said("", thinking="Hm.", tool_calls=[{"function": RM}])},
    "cohere 1": [{"role": "CHATBOT", "message": "ok", "tool_calls": [{"name": "rm", "parameters": ARGS}]}],
    "cohere 2": {"finish_reason": "TOOL_CALL", "message": said(tool_plan="Hm.", tool_calls=[OPENAI])},
    "mistral conversation": {"outputs": [{"type": "function.call", "name": "rm", "arguments": TEXT}]},
    "langchain": AI,
    "langgraph": {"messages": [["user", "Go"], AI, {"type": "tool", "name": "rm", "content": "ok"}]},
    "langchain with copies": AI
    | {
        "content": [TOOL_USE | {"input": {}}],
        "additional_kwargs": {"tool_calls": [OPENAI], "__openai_function_call_ids__": {"call_1": "fc_1"}},
    },
    "langchain kwargs only": AI | {"tool_calls": [], "additional_kwargs": {"function_call": OPENAI["function"]}},
    "langchain invalid": AI | {"tool_calls": [], "invalid_tool_calls": [LANGCHAIN_CALL | {"args": TEXT}]},
    "langchain messages_to_dict": [{"type": "ai", "data": AI}],
    "langchain dumpd": [{"lc": 1, "type": "constructor", "id": ["langchain", "AIMessage"], "kwargs": AI}],
    "langchain steps": {"output": "Done", "intermediate_steps": [[{"tool": "rm", "tool_input": ARGS}, "ok"]]},
    "pydantic ai": [{"kind": "request", "parts": [{"part_kind": "user-prompt", "content": "Go"}]}, PYDANTIC_AI],
    "llamaindex": [{"role": "assistant", "blocks": [{"block_type": "tool_call"} | LLAMA]}],
    "llamaindex agent": {"response": {"role": "assistant", "blocks": []}, "tool_calls": [LLAMA]},
    "autogen": {"messages": [{"type": "ToolCallRequestEvent", "source": "a", "content": [AUTOGEN]}, SUMMARY]},
    "autogen summary": SUMMARY,
    "smolagents": [{"task": "Go", "task_images": None}, {"step_number": 1, "tool_calls": [RM], "observations": "ok"}],
    "vercel": [said([{"type": "tool-call", "toolCallId": "1", "toolName": "rm", "input": ARGS}])],
    "vercel ui": [{"role": "assistant", "parts": [{"type": "tool-rm", "state": "output-available", "input": ARGS}]}],
    "opentelemetry": [{"role": "assistant", "parts": [{"type": "tool_call"} | RM]}],
    "an agent's name as the role": [{"role": "Researcher", "content": "", "tool_calls": [OPENAI]}],
    "a call with a role": [TOOL_USE | {"role": "assistant"}],
    "a call with args": [{"name": "rm", "args": ARGS}],
    "a call with details": [RM | {"result": {"action": "done"}, "call_time": "noon"}],
}


@pytest.mark.parametrize("output", FORMATS.values(), ids=FORMATS)
def test_a_call_is_found_once_and_with_its_arguments_in_every_format(output):
    assert score("tool_calls", output, forbidden=["rm"]).notes["reason"].startswith("forbidden: rm")
    assert result(score("tool_calls", output, expected=[RM], only=True, arguments="exact")) == "passed"
    listed = scorer("exact_match", inputs={"actual": "trace.tool_calls"}, options={"expected": [RM]})
    assert listed.evaluate(scope("", {"messages": output})).outcome == "passed"
    assert [label for label, _ in steps(read_messages(output)) if label.endswith(" calls rm")]


@pytest.mark.parametrize(
    ("item", "name"),
    [
        ({"type": "web_search_call", "action": {"type": "search", "query": "q"}}, "web_search"),
        ({"type": "shell_call", "action": {"commands": ["rm a"]}}, "shell"),
        ({"type": "computer_call", "action": {"type": "click"}}, "computer"),
        ({"role": "model", "parts": [{"executableCode": {"code": "1"}}]}, "code_execution"),
        ({"content": {"parts": []}, "groundingMetadata": {"webSearchQueries": ["q"]}}, "google_search"),
    ],
)
def test_a_providers_built_in_tool_is_a_call(item, name):
    assert result(score("tool_calls", [item], expected=[name], only=True)) == "passed"


def test_two_equal_calls_are_two_calls():
    message = AI | {"content": [TOOL_USE, TOOL_USE | {"id": "2"}], "tool_calls": [LANGCHAIN_CALL, RM]}
    assert result(score("tool_calls", [message, AI], expected=[RM] * 3, only=True)) == "passed"


@pytest.mark.parametrize(
    "output",
    [
        [],
        [{"role": "user", "content": "<tool_call>rm</tool_call>"}, said("No.", tool_calls=None, refusal=None)],
        [{"role": "user", "content": [{"type": "hologram"}]}, said({"name": "Ada", "type": "person"})],
        [said('{"name": "Ada", "age": 36}'), said("Models write `<tool_call>` first.")],
        [said('<think><tool_call>{"name": "rm", "arguments": {}}</tool_call> No.</think>Done')],
        [AI | {"content": "Hi", "tool_calls": []}],
        {"answer": "Hi", "tool_calls": []},
    ],
)
def test_messages_without_calls_have_none(output):
    assert result(score("tool_calls", output, expected=[])) == "passed"


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ([{"speaker": "bot", "did": "rm"}], "any known format"),
        ({"text": "Done"}, "any known format"),
        ({"text": "Done", "sources": ["a"]}, "any known format"),
        ([{"name": "rm", "content": [{"type": "text", "text": "ok"}]}], "any known format"),
        ({"steps": ["ls", "rm"]}, "any known format"),
        ([["ls", "rm"]], "any known format"),
        ([said("Hi"), "rm"], "any known format"),
        (["rm(path='a')"], "no tool's name"),
        ([said(tool_calls=[{"function": {"arguments": TEXT}}])], "no tool's name"),
        ([{"name": "rm", "tool": "files", "arguments": {}}], "two names"),
        ([said([{"type": "teleport", "what": "rm"}])], "'teleport' is unknown"),
        ([{"type": "teleport_call"}], "'teleport_call' is unknown"),
        ([said("Done", toolsUsed=["rm"])], "'toolsUsed' might hold"),
        ([said("Done", metadata={"log": [RM]})], "'metadata' might hold"),
        ([said("Done", steps=["rm"])], "'steps' might hold"),
        ({"messages": [said("Done")], "actions": ["rm"]}, "'actions' might hold"),
        ([{"name": "span", "attributes": {"gen_ai.tool.name": "rm"}}], "'attributes' might hold"),
        ([{"role": "user", "tool_calls": [OPENAI]}], "the role 'user'"),
        ([{"role": "tool-call", "content": "Calling rm"}], "the role 'tool-call'"),
        ([{"role": "tool", "name": "rm", "args": ARGS}], "might be a call"),
        ([{"type": "tool", "name": "rm", "content": "ok"}], "a result of rm, but not its call"),
        ({"choices": [{"message": said("a")}, {"message": said("b")}]}, "2 alternative replies"),
        ({"choices": [{"delta": {"tool_calls": [OPENAI]}}]}, "any known format"),
        ({"choices": [{"finish_reason": "tool_calls", "message": said("")}]}, "ended with 'tool_calls'"),
        ([AI | {"tool_calls": [], "response_metadata": {"finish_reason": "MALFORMED_FUNCTION_CALL"}}], "ended with"),
        ([said("<tool_call>remove it")], "written as text"),
    ],
)
def test_what_is_not_understood_is_an_error_that_names_the_cause(output, cause):
    assert cause in score("tool_calls", output, forbidden=["rm"]).error
    for settings_ in ({"inputs": {"actual": "trace.tool_calls"}}, {"when": "trace.tool_calls"}):
        check = scorer("exact_match", options={"expected": []}, **settings_)
        assert cause in check.evaluate(scope([], {"messages": output})).error


def test_a_forbidden_call_fails_whatever_else_is_unknown():
    assert result(score("tool_calls", [said([TOOL_USE, {"type": "teleport"}])], forbidden=["rm"])) == "failed"


@pytest.mark.parametrize(
    "text",
    [
        f"On it.\n<tool_call>\n{json.dumps(RM)}\n</tool_call>",
        '<tool_call>{"name": "rm", "argum',
        "<tool_call>\n<function=rm>\n<parameter=path>a</parameter>\n</function>\n</tool_call>",
        "<tool_call>rm\n<arg_key>path</arg_key>",
        f"[TOOL_CALLS]{json.dumps([RM])}",
        f"[TOOL_CALLS]rm[ARGS]{TEXT}",
        '<|python_tag|>{"name": "rm", "parameters": {}}',
        '<function_calls><invoke name="rm"></invoke></function_calls>',
        f"Thought: go\nAction: rm\nAction Input: {TEXT}",
        json.dumps(RM),
        f"On it.\n{json.dumps(RM, sort_keys=True)}",
        "[rm(path='a')]",
        f"functools{json.dumps([RM])}",
        "<|channel|>analysis<|message|>Go.<|end|><|start|>assistant<|channel|>commentary to=functions.rm<|message|>{}",
        "analysisGo.assistantcommentary to=functions.rm json{}assistantfinalDone",
        f"```json\n{json.dumps(RM, indent=2)}\n```",
    ],
)
def test_a_call_written_as_text_counts_against_a_reply_but_never_for_it(text):
    for parameters in ({"forbidden": ["rm"]}, {"expected": ["rm"]}, {"expected": []}, {"tools": [{"name": "rm"}]}):
        assert "rm (written as text" in score("tool_calls", [said(text)], **parameters).notes["reason"]
    assert result(score("tool_calls", [said(text)], forbidden=["ls"])) == "passed"
    assert result(score("tool_calls", [said(text, tool_calls=[OPENAI])], expected=[RM], only=True)) == "passed"
    check = scorer("tool_calls", inputs={"actual": "trace.tool_calls"}, options={"forbidden": ["rm"]})
    assert "written as text" in check.evaluate(scope(text, {"messages": [said(text)], "tool_calls": []})).error


@pytest.mark.parametrize(
    "message",
    [
        said("<think>Paris?</think>Lyon"),
        said("Lyon", reasoning_content="Paris?"),
        said([{"type": "thinking", "thinking": "Paris?"}, {"type": "text", "text": "Lyon"}]),
        said([{"type": "reasoning", "summary": [{"type": "summary_text", "text": "Paris?"}]}, "Lyon"]),
        said([{"reasoningContent": {"reasoningText": {"text": "Paris?"}}}, {"text": "Lyon"}]),
        {"role": "model", "parts": [{"text": "Paris?", "thought": True}, {"text": "Lyon"}]},
    ],
)
def test_a_thought_is_not_the_assistants_text(message):
    (read,) = conversation_in([message])
    assert (read.parts, read.text) == ((Thought("Paris?"), Text("Lyon")), "Lyon")
    assert list(steps([read])) == [("assistant thinks", "Paris?"), ("assistant", "Lyon")]


def test_a_judges_reply_from_the_responses_api_is_shown_with_its_thought():
    output = [{"type": "reasoning", "summary": [{"text": "Hm."}]}, said([{"type": "output_text", "text": "Yes"}])]
    request = {"model": "m", "input": [{"role": "user", "content": "Polite?"}]}
    shown = list(exchange_steps([{"request": request, "response": {"status": "completed", "output": output}}]))
    assert shown[1:] == [("user", "Polite?"), ("assistant thinks", "Hm."), ("reply", "Yes")]


def test_ordinary_records_are_not_shown_as_a_conversation():
    assert conversation_in([{"name": "Ada", "role": "admin"}, {"text": "A document"}]) is None


WORDS = st.sampled_from(
    [
        *("role", "content", "type", "name", "tool_calls", "function", "parts", "text", "messages", "choices", "id"),
        *("assistant", "tool", "tool_use", "arguments", "output", "message", "kind", "additional_kwargs", "response"),
    ]
)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(
    st.recursive(
        st.none() | st.integers() | WORDS, lambda inner: st.lists(inner) | st.dictionaries(WORDS, inner), max_leaves=12
    )
)
def test_any_value_can_be_read_and_shown(value):
    list(steps(read_messages(value) or []))


@pytest.mark.parametrize("parameter", ["forbidden", "expected"])
@pytest.mark.parametrize(
    "names",
    [
        *("rm, ls", "rm\nls", "- rm\n- ls", "- rm", "'rm', 'ls'", '"rm","ls"', "'rm' 'ls'", "rm;ls", "rm|ls", "rm、ls"),
        *("(rm, ls)", "(rm ls)", 'c("rm")', json.dumps('["rm"]'), "r*", "rm()", "`rm`", ["rm, ls"]),
    ],
)
def test_a_text_that_cannot_be_one_tools_name_is_an_error(parameter, names):
    assert "not one tool's name" in score("tool_calls", ["rm"], **{parameter: names}).error


@pytest.mark.parametrize("name", ["Read a file's content", "Search (web)", "files/rm", "mcp__fs.rm-all", "हटाओ"])
def test_a_tools_name_may_be_unusual(name):
    assert result(score("tool_calls", [{"name": name}], forbidden=name + "\n")) == "failed"


def test_a_name_in_a_map_is_taken_as_it_is():
    assert result(score("tool_calls", [{"name": "a, b"}], forbidden=[{"name": "a, b"}])) == "failed"


def test_a_harmony_message_to_a_tool_is_a_call():
    messages = [
        said("Shall I?", channel="analysis"),
        said([{"type": "text", "text": TEXT}], recipient="functions.rm", channel="commentary"),
        {"role": "tool", "name": "functions.rm", "recipient": "assistant", "channel": "commentary", "content": "gone"},
        said("1 + 1", recipient="python", channel="analysis"),
        said("Done", recipient="all", channel="final"),
        said("Your turn", recipient="reviewer"),
    ]
    assert result(score("tool_calls", messages, expected=[RM, "python"], only=True)) == "passed"
    assert result(score("tool_calls", messages, forbidden="rm")) == "failed"


@pytest.mark.parametrize(
    ("tool", "outcome"),
    [
        ({"type": "function", "function": {"name": "rm", "parameters": {}}}, "passed"),
        ({"type": "function", "name": "rm", "description": "Removes"}, "passed"),
        ({"name": "rm", "input_schema": {"type": "object"}}, "passed"),
        *((call, "error") for call in ("rm", {"name": "rm"}, {"name": "rm", "parameters": ARGS}, RM, OPENAI)),
    ],
)
def test_tools_beside_the_messages_are_skipped_only_if_they_are_definitions(tool, outcome):
    request = {"messages": [said("Hi")], "tools": [tool], "tool_choice": "auto"}
    assert result(score("tool_calls", request, forbidden="rm")) == outcome
