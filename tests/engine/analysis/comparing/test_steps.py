import json
from dataclasses import replace

import pytest

from evaltrail.domain.spans.reading import read_trace
from evaltrail.domain.spans.steps import Steps
from evaltrail.engine.analysis.comparing.step_comparison import compare_steps
from evaltrail.engine.analysis.comparing.step_wording import step_findings, step_text
from support.cli import ok
from support.model_server import ModelServer, tool_call
from support.projects import MATCH, run_suite, write_suite

SAME = ["Both sides took the same steps."]


@pytest.fixture(scope="module")
def said(tmp_path_factory):
    """A function that returns what a comparison says of two traces."""
    with write_suite(tmp_path_factory.mktemp("steps"), cases=[{"output": "a"}]) as workspace:
        run_suite(workspace)
        detail = workspace.trials.get(1, workspace.trials.keys(1)[0])

    def say(*traces):
        found = compare_steps(*(replace(detail, trace=trace) for trace in traces), ("old", "new"))
        return [
            text
            for sentence, parting in step_findings(found)
            for text in [sentence, *(map(step_text, (parting.first, parting.second)) if parting else ())]
        ]

    return say


def tool(name, start, duration=1, result="ok", error=None, kind="execute_tool", **arguments):
    attributes = {"gen_ai.operation.name": kind, "gen_ai.tool.name": name, "gen_ai.tool.call.id": f"{name}{start}"}
    if result:
        attributes |= {"gen_ai.tool.call.arguments": json.dumps(arguments), "gen_ai.tool.call.result": result}
    times = {"start": start, "duration": duration, "error": error}
    return {"id": f"{name}{start}", "parent": None, "name": name, "attributes": attributes, "events": []} | times


def traced(*spans, incomplete=None):
    return read_trace(Steps(spans), lambda value: value, incomplete)


def asked(*batches):
    """Return the trace of a model that asked for each batch of tools at once."""
    messages = []
    for names in batches:
        messages.append({"role": "assistant", "tool_calls": [tool_call(name) for name in names]})
        messages += [{"role": "tool", "tool_call_id": f"call-{name}", "content": name} for name in reversed(names)]
    return {"messages": messages}


def talked(*replies, session="s-1", **more):
    turns = [{"message": "hi", "output": reply, "steps": asked(tools)["messages"]} for reply, tools in replies]
    return {"turns": turns, "session": session, "tool_calls": []} | more


def test_ids_times_and_the_order_of_keys_are_no_difference(said):
    assert said(traced(tool("a", 0, x=1, y=2)), traced(tool("a", 7, 3, y=2, x=1))) == SAME


def test_parallel_calls_may_start_in_any_order(said):
    overlapping, in_turn = traced(tool("a", 0), tool("b", 0.5)), traced(tool("b", 0), tool("a", 2))
    assert said(overlapping, in_turn) == said(in_turn, overlapping) == SAME
    assert said(asked("abc", "d"), asked("cab", "d")) == SAME


def test_calls_that_follow_one_another_may_not(said):
    expected = ["The steps first differ at the choice of a tool.", "calls a {}", "calls b {}"]
    assert said(traced(tool("a", 0), tool("b", 2)), traced(tool("b", 0), tool("a", 2))) == expected
    assert said(asked("a", "b"), asked("b", "a")) == expected


def test_among_parallel_calls_those_of_one_tool_are_set_side_by_side(said):
    old, new = traced(tool("a", 0, x=1), tool("b", 0.1)), traced(tool("b", 0), tool("a", 0.1, x=True))
    assert said(old, new) == [
        "The steps first differ at the arguments of a.",
        'calls a {"x": 1}',
        'calls a {"x": true}',
    ]


def test_a_result_an_error_and_a_missing_call_are_differences(said):
    fine = traced(tool("a", 0))
    assert said(fine, traced(tool("a", 0, result="no")))[1:] == ["a returns ok", "a returns no"]
    assert said(fine, traced(tool("a", 0, result=None, error="Timeout")))[1:] == ["a returns ok", "a fails: Timeout"]
    assert said(asked("aa"), asked("a"))[1:] == ["calls a {}", "(no further step)"]


def test_a_retrieval_is_a_step(said):
    def found(text):
        span = tool("search", 0, result=None, kind="retrieval")
        span["attributes"] |= {"gen_ai.retrieval.query.text": "q", "gen_ai.retrieval.documents": json.dumps([text])}
        return traced(span, tool("a", 2))

    assert said(found("x"), found("x")) == SAME
    assert said(found("x"), found("y"))[1:] == ['search returns ["x"]', 'search returns ["y"]']


def test_what_was_not_recorded_is_unknown_and_never_the_same(said):
    whole, bare, cut = traced(tool("a", 0)), traced(tool("a", 0, result=None)), traced(tool("a", 0), incomplete="Late.")
    capped = traced(tool("a", 0), *(tool("b", at) for at in range(1000)))
    turns_only = {"turns": [{"message": "hi", "output": "x"}]}
    emptied = bare | {"messages": [*whole["messages"][:-1], whole["messages"][-1] | {"content": ""}]}
    for first, second, why in [
        (emptied, emptied, "some tool calls' arguments or results were not recorded in full"),
        (whole, {}, "no steps of new were recorded"),
        (whole, bare, "some tool calls' arguments or results were not recorded in full"),
        (cut, cut, "some steps of old and new may be missing"),
        (capped, capped, "some steps of old and new may be missing"),
        (talked(("x", "a")), turns_only, "no tool calls of new were recorded"),
    ]:
        assert said(first, second) == [f"Where the steps differ is unknown: {why}."]
    assert said(cut, asked("b"))[1] == "The recorded steps first differ at the choice of a tool."


def test_a_reworded_reply_does_not_hide_a_later_difference_in_tools(said):
    assert said(talked(("Hi", "a"), ("ok", "b")), talked(("Hello", "a"), ("ok", "c"))) == [
        *("The steps first differ in turn 1, at the reply.", "replies Hi", "replies Hello"),
        *("The tool calls first differ in turn 2, at the choice of a tool.", "calls b {}", "calls c {}"),
    ]


def test_a_conversations_own_session_is_no_difference(said):
    assert said(talked(("You are s-1", "a")), talked(("You are s-2", "a"), session="s-2")) == SAME


def test_pruned_runs_of_a_target_that_records_no_steps_say_nothing_of_steps(tmp_path):
    with ModelServer("a", "bb") as server:
        target = {"name": "t", "kind": "chat", "options": {"connection": "m", "model": "m", "prompt": "Go"}}
        suite = {"targets": [target], "evaluators": [MATCH], "connections": [{"name": "m", "base_url": server.url}]}
        with write_suite(tmp_path, cases=[{"expected": "a"}], **suite) as workspace:
            run_suite(workspace)
            run_suite(workspace)
    ok(tmp_path, "run", "prune", "1", "2", "--yes")
    shown = ok(tmp_path, "run", "compare", "1", "2").out
    assert "Regressed (1)" in shown and "steps" not in shown


def test_the_steps_of_a_pruned_run_are_unknown(tmp_path):
    target = {"name": "t", "kind": "python", "options": {"function": "bot.py:reply"}}
    suite = {"targets": [target | {"conversation": {"turns": "case.turns"}}], "evaluators": [MATCH]}
    for output in ("a", "bb"):
        code, case = f"def reply(message): return {output!r}", {"turns": ["hi"], "expected": "a"}
        with write_suite(tmp_path, code, cases=[case], **suite) as workspace:
            run_suite(workspace)
    assert "The steps first differ in turn 1, at the reply." in ok(tmp_path, "run", "compare", "1", "2").out
    ok(tmp_path, "run", "prune", "1", "2", "--yes")
    [case] = ok(tmp_path, "run", "compare", "1", "2", "--json", "--limit", "1").json[0]["cases"]
    reason = "the steps of run 1 and run 2 were pruned or redacted"
    assert case["steps"] == {"status": "unknown", "reason": reason, "partings": []}
