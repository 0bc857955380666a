import pytest

from support.model_server import completion, tool_call
from support.projects import run_suite, write_suite

FIND = completion(None, finish="tool_calls", tool_calls=[tool_call("find")], reasoning="Hm.")
TOOLS = [{"name": "find"}]


@pytest.fixture
def talk(tmp_path, server):
    def hold(*script, inputs=None, **options):
        server.script = list(script)
        options = {"connection": "c", "model": "m"} | options
        target = {"name": "bot", "kind": "chat", "options": options, "inputs": inputs or {}}
        workspace = write_suite(
            tmp_path,
            cases=[{"turns": ["a", "b"], "past": [{"role": "user", "content": "old"}]}],
            connections=[{"name": "c", "base_url": server.url}],
            targets=[target | {"conversation": {"turns": "case.turns"}}],
        )
        run = run_suite(workspace).run
        return workspace.trials.get(run, workspace.trials.page(run, 0, 1)[0].key)

    return hold


def last_sent(server):
    return [message["content"] for message in server.requests[-1].body["messages"]]


def test_a_turn_is_sent_after_the_cases_history_and_the_talk_with_its_tool_calls(talk, server):
    given = [{"name": "find", "error": "first"}, {"name": "find", "result": "second"}]
    options = {"system": "S", "tools": TOOLS, "tool_results": given, "inputs": {"history": "case.past"}}
    detail = talk(FIND, "A", FIND, "B", **options)
    assert last_sent(server) == ["S", "old", "a", None, "first", "A", "b", None, "second"]
    assert not {"reasoning", "is_error"} & {key for each in server.requests[-1].body["messages"] for key in each}
    assert (detail.trial.output, len(detail.trace["tool_calls"]), detail.trial.usage["input_tokens"]) == ("B", 2, 40)
    assert sum("request" in call for call in detail.trace["calls"]) == 1


def test_a_talk_that_a_template_holds_is_not_sent_twice(talk, server):
    talk("A", "B", prompt="{turn.history} then {turn.message}")
    assert last_sent(server) == ['[{"role": "user", "content": "a"}, {"role": "assistant", "content": "A"}] then b']


def test_a_talk_cannot_go_on_from_a_tool_call_that_nothing_answered(talk, server):
    error = talk(FIND, "B", tools=TOOLS).trial.error
    assert error.startswith("Turn 2: ") and "nothing answered" in error and len(server.requests) == 1


def test_a_call_in_the_cases_history_is_not_taken_for_the_agents(tmp_path, server):
    server.script = ["Hello."]
    past = [{"role": "assistant", "tool_calls": [tool_call("find")]}, {"role": "tool", "content": "x"}]
    options = {"connection": "c", "model": "m", "prompt": "Hi.", "tools": TOOLS}
    inputs = {"history": "case.past", "tool_results": "case.results"}
    workspace = write_suite(
        tmp_path,
        cases=[{"past": past, "results": {"find": "x"}}],
        connections=[{"name": "c", "base_url": server.url}],
        targets=[{"name": "bot", "kind": "chat", "options": options, "inputs": inputs}],
        evaluators=[{"name": "finds", "kind": "tool_calls", "options": {"expected": ["find"]}}],
    )
    [trial] = workspace.trials.list(run_suite(workspace).run)
    assert trial.reason == "finds: missing: find; called: nothing"
