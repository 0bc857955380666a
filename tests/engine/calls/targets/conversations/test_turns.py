import sys

import pytest

from evaltrail import evaluate
from support.conversations import BOT, TURNS, bot, in_process, talk
from support.model_server import ModelServer, tool_call


@pytest.fixture(scope="module")
def scripted(tmp_path_factory):
    checked = [{"say": "a", "checks": [{"keywords": ["1: a"]}]}, {"say": "b", "checks": [{"keywords": ["1: a"]}]}, "c"]
    cases = [{"turns": checked}, {"turns": ["a", "boom", "c"]}, {"turns": []}, {"turns": [{"Order": 12}]}]
    cases += [{"turns": [f"{number}.{turn}" for turn in range(4)]} for number in range(20)]
    return talk(tmp_path_factory.mktemp("scripted"), bot(), *cases, code=BOT)


def test_each_trial_has_its_own_session_and_its_turns_come_in_order(scripted):
    found = [scripted[f"c{number + 5}"] for number in range(20)]
    assert [each.trial.output for each in found] == [f"4: {number}.3" for number in range(20)]
    assert len({each.trace["session"] for each in found}) == 20


def test_the_trace_has_the_whole_talk_and_each_turn(scripted):
    trace, trial = scripted["c1"].trace, scripted["c1"].trial
    assert [each["content"] for each in trace["messages"]] == ["a", "1: a", "b", "2: b", "c", "3: c"]
    assert [(turn["message"], turn["output"]) for turn in trace["turns"]] == [
        ("a", "1: a"),
        ("b", "2: b"),
        ("c", "3: c"),
    ]
    assert trace["ended"] == "script"
    assert trial.latency == pytest.approx(sum(turn["latency"] for turn in trace["turns"]), abs=1e-5)


def test_a_turns_check_scores_that_turns_reply_and_its_failure_names_the_turn(scripted):
    detail = scripted["c1"]
    assert [(each.turn, each.outcome, each.inputs["actual"]) for each in detail.checks] == [
        (1, "passed", "1: a"),
        (2, "failed", "2: b"),
    ]
    assert detail.trial.reason.startswith("keywords#turn2: ")


def test_an_error_names_its_turn_and_keeps_the_turns_before_it(scripted):
    detail = scripted["c2"]
    assert detail.trial.error.startswith("Turn 2: ValueError: no")
    assert [("output" in turn, "error" in turn) for turn in detail.trace["turns"]] == [(True, False), (False, True)]
    assert "traceback" in detail.trace


def test_turns_that_are_absent_or_unreadable_are_an_error(scripted):
    assert scripted["c3"].trial.error == "The input can't be read: case.turns has no turns."
    assert "turn 1 should be a text or a map of `say` and `checks`" in scripted["c4"].trial.error


def test_a_service_gets_the_turn_in_its_templates_and_the_history_holds_its_answers(tmp_path):
    with ModelServer(lambda request: {"text": request.body["q"].upper(), "debug": 1}) as server:
        body = {"q": "{turn.message}", "past": "{turn.history}", "who": "{who}"}
        target = bot(kind="http", options={"url": server.url + "/{turn.session}", "body": body}, answer="output.text")
        [detail] = talk(tmp_path, target, {"turns": '["a", "b"]', "who": "me"}).values()
    past = [{"role": "user", "content": "a"}, {"role": "assistant", "content": "A"}]
    assert [each.body for each in server.requests] == [
        {"q": "a", "past": [], "who": "me"},
        {"q": "b", "past": past, "who": "me"},
    ]
    assert {each.path for each in server.requests} == {f"/v1/{detail.trace['session']}"}


def test_a_command_gets_the_turn_on_stdin(tmp_path):
    code = "import json, sys; got = json.load(sys.stdin); print(got['message'], len(got['history']), sorted(got))"
    target = bot(kind="command", options={"argv": [sys.executable, "-S", "-c", code]})
    [detail] = talk(tmp_path, target, {"turns": ["a", "b"]}).values()
    assert detail.trial.output == "b 2 ['history', 'message', 'session']"


def test_inputs_win_and_the_names_are_ordinary_without_a_conversation(tmp_path):
    def reply(question, session, message):
        return [question, session, message]

    case = {"turns": ["a"], "session": "own", "question": "column", "message": "column"}
    mapped = {"function": reply, "inputs": {"session": "case.session", "question": "turn.message"}}
    _, [trial] = in_process(tmp_path, mapped, case)
    assert trial["output"] == ["a", "own", "a"]
    _, [trial] = in_process(tmp_path, reply, case, conversation=None)
    assert trial["output"] == ["column", "own", "column"]


def test_tool_calls_are_unknown_unless_every_turn_reports_its_steps(tmp_path):
    evaluators = {
        "safe": {"kind": "tool_calls", "options": {"forbidden": ["rm"]}, "inputs": {"actual": "trace.tool_calls"}}
    }
    _, [trial] = in_process(tmp_path, lambda message: "done", {"turns": ["a"]}, evaluators=evaluators)
    assert trial["outcome"] == "error"
    assert "tool calls are unknown" in trial["reason"]


@pytest.mark.parametrize("repeats_history", [True, False])
@pytest.mark.parametrize("wording", ["{}", "The customer says: {}", "A translation"])
def test_each_turns_tool_calls_count_once(tmp_path, repeats_history, wording):
    log = []

    def reply(message):
        own = [
            {"role": "user", "content": wording.format(message)},
            {"role": "assistant", "tool_calls": [tool_call(message)]},
            {"role": "user", "content": f"Observation: {message} went well"},
            {"role": "assistant", "content": f"did {message}"},
        ]
        log.extend(own)
        return {"steps": list(log) if repeats_history else own}

    check = {"tool_calls": {"forbidden": ["rm"]}}
    turns = [{"say": name, "checks": [check]} for name in ("ls", "rm", "cat")]
    _, [trial] = in_process(tmp_path, {"function": reply, "messages": "output.steps"}, {"turns": turns})
    assert [call["name"] for call in trial["trace"]["tool_calls"]] == ["ls", "rm", "cat"]
    assert [each["outcome"] for each in trial["checks"]] == ["passed", "failed", "passed"]
    assert trial["trace"]["messages"][-1] == {"role": "assistant", "content": "did cat"}


def test_a_cost_that_one_turn_lacks_is_unknown(tmp_path):
    def reply(message):
        return {"usage": {"cost": 1, "input_tokens": 2}} if message == "paid" else {"usage": {"input_tokens": 2}}

    _, trials = in_process(tmp_path, reply, {"turns": ["paid", "paid"]}, {"turns": ["free", "paid"]})
    assert sorted((each["usage"] for each in trials), key=len) == [{"input_tokens": 4}, {"input_tokens": 4, "cost": 2}]


def test_a_judge_reads_the_whole_conversation(tmp_path):
    with ModelServer('{"reason": "ok", "verdict": true}') as server:
        judge = {"kind": "judge", "options": {"condition": "It is kind."}, "inputs": {"actual": "trace.messages"}}
        more = {"connections": {"m": {"base_url": server.url}}, "judge": {"connection": "m", "model": "j"}}
        run, _ = in_process(
            tmp_path, lambda message: message.upper(), {"turns": ["one", "two"]}, evaluators=[judge], **more
        )
    run.assert_passed()
    assert all(word in server.requests[0].prompt for word in ("one", "ONE", "two", "TWO"))


def test_a_conversation_that_grows_too_large_is_an_error(tmp_path):
    run = evaluate(
        "s",
        cases=[{"turns": list("abc")}],
        target=lambda message: message * 4_000_000,
        conversation=TURNS,
        folder=tmp_path,
    )
    with pytest.raises(AssertionError, match="Turn 3: The conversation's replies and steps come to more than"):
        run.assert_passed()
