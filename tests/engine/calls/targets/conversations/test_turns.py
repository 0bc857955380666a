import json
import sys

import pytest

from evaltrail import evaluate
from evaltrail.domain.suite.turns import read_turns
from evaltrail.engine import Refused
from support.cli import cli, ok
from support.model_server import ModelServer, Response, completion, tool_call
from support.projects import run_suite, write_suite

TURNS = {"turns": "case.turns"}
BOT = """
    SEEN = {}

    def reply(message, history, session):
        SEEN.setdefault(session, []).append(message)
        assert [each["content"] for each in history[::2]] == SEEN[session][:-1]
        if message == "boom":
            raise ValueError("no")
        return f"{len(SEEN[session])}: {message}"

    def user(history, goal):
        if goal == "crash" and history:
            raise KeyError("lost")
        return None if goal == "short" and len(history) == 4 else f"about {goal}"
"""


def bot(conversation=TURNS, **more):
    return {
        "name": "bot",
        "kind": "python",
        "options": {"function": "bot.py:reply"},
        "conversation": conversation,
    } | more


def details(workspace, run):
    return {each.case: workspace.trials.get(run.run, each.key) for each in workspace.trials.list(run.run)}


def talk(tmp_path, target, *cases, code=None, **suite):
    workspace = write_suite(tmp_path, code, cases=list(cases), targets=[target], **suite)
    return details(workspace, run_suite(workspace, concurrency=8))


def in_process(tmp_path, target, *cases, **more):
    run = evaluate("s", cases=list(cases), target=target, folder=tmp_path, **{"conversation": TURNS} | more)
    return run, json.loads(ok(tmp_path, "run", "results", run.run, "--full", "--json").out)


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


def test_a_simulated_user_goes_on_until_it_is_done_or_out_of_turns_and_its_failure_is_its_own(tmp_path):
    conversation = {"user": {"function": "bot.py:user", "goal": "case.goal"}, "max_turns": 2}
    found = talk(tmp_path, bot(conversation), *({"goal": each} for each in ("short", "long", "crash")), code=BOT)
    assert [(found[name].trace["ended"], len(found[name].trace["turns"])) for name in ("c1", "c2")] == [
        ("done", 2),
        ("max_turns", 2),
    ]
    trial = found["c3"].trial
    assert (trial.outcome, trial.user_erred) == ("error", True)
    assert trial.error.startswith("The simulated user failed at turn 2: KeyError")


def test_a_conversation_starts_again_if_another_trial_crashes_the_worker_of_a_user_that_keeps_state(tmp_path):
    code = """
        import os, pathlib, time
        ASKED = {}

        def wait_for(name):
            while not os.path.exists(name):
                time.sleep(0.01)

        def reply(message):
            if message == "steady 1":
                pathlib.Path("begun").touch()
                wait_for("crashed")
            return message

        def user(goal, session):
            if goal == "crash":
                wait_for("begun")
                if os.path.exists("once"):
                    pathlib.Path("crashed").touch()
                pathlib.Path("once").touch()
                os._exit(3)
            ASKED[session] = ASKED.get(session, 0) + 1
            return f"{goal} {ASKED[session]}" if ASKED[session] < 3 else None
    """
    conversation = {"user": {"function": "bot.py:user", "goal": "case.goal"}}
    found = talk(tmp_path, bot(conversation), {"goal": "steady"}, {"goal": "crash"}, code=code)
    assert [turn["message"] for turn in found["c1"].trace["turns"]] == ["steady 1", "steady 2"]
    assert found["c2"].trial.user_erred


def test_a_model_user_goes_on_after_the_listed_turns_and_sees_no_expectation_and_is_paid_apart(tmp_path):
    def answer(request):
        if request.body["model"] == "bot":
            return completion(f"re: {request.prompt}", tokens=(100, 10))
        return completion("DONE" if "re: more" in request.prompt else "more", tokens=(7, 1))

    with ModelServer(answer) as server:
        prices = {"bot": {"input": 1e6}, "user": {"input": 1e6}}
        conversation = TURNS | {"user": {"connection": "m", "model": "user", "goal": "Get {goal}."}}
        target = bot(
            conversation,
            kind="chat",
            options={"connection": "m", "model": "bot", "system": "Hidden.", "prompt": "{turn.message}"},
        )
        case = {"turns": [{"say": "hi", "checks": [{"keywords": ["hi"], "name": "secret"}]}]}
        connections = [{"name": "m", "base_url": server.url, "prices": prices}]
        [detail] = talk(
            tmp_path, target, case | {"goal": "help", "expected": "secret"}, connections=connections
        ).values()
    assert (detail.trial.output, detail.trial.outcome) == ("re: more", "passed")
    assert (detail.trial.usage["cost"], detail.trial.user_usage["cost"]) == (200, 14)
    sent = json.dumps([each.body for each in server.requests if each.body["model"] == "user"])
    assert "Get help." in sent and "secret" not in sent and "Hidden" not in sent
    assert [each["content"] for each in server.requests[2].body["messages"]] == ["Hidden.", "hi", "re: hi", "more"]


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


def test_frames_in_an_early_turn_are_no_pass(tmp_path):
    frames = Response(body='data: {"t": "a"}\n\ndata: [DONE]\n\n', headers={"Content-Type": "text/event-stream"})
    with ModelServer(frames, Response(body="fine", headers={"Content-Type": "text/plain"})) as server:
        target = bot(kind="http", options={"url": server.url, "body": {"q": "{turn.message}"}})
        [detail] = talk(tmp_path, target, {"turns": [{"say": "a", "checks": [{"keywords": ["a"]}]}, "b"]}).values()
    assert detail.trial.outcome == "error"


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


def test_a_callable_can_be_the_user(tmp_path):
    conversation = {"user": lambda message: None if message == "go!" else "go"}
    _, [trial] = in_process(tmp_path, lambda message: message + "!", {"topic": "a"}, conversation=conversation)
    assert (trial["output"], trial["trace"]["ended"]) == ("go!", "done")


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


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"conversation": {}}, "needs `turns`, a simulated `user`, or both"),
        ({"conversation": TURNS | {"max_turns": 3}}, "limits only a simulated user"),
        ({"conversation": {"turns": "turns"}}, "Did you mean 'case.turns'"),
        ({"conversation": {"user": {"goal": "x"}}}, "either a `model` or a `function`"),
        ({"conversation": {"user": {"model": "m"}}}, "needs a `goal`"),
        ({"conversation": {"user": {"model": "m", "goal": "turns"}}}, "Did you mean 'case.turns'"),
        ({"conversation": {"user": {"model": "m", "goal": "x", "connection": "no"}}}, "connection"),
        ({"conversation": {"user": {"function": "u.py:f"}, "max_turns": 201}}, "can have 200 turns"),
        ({"kind": "recorded", "options": {}, "inputs": {"output": "case.turns"}}, "calls nothing"),
        ({"conversation": None, "inputs": {"q": "turn.message"}}, "Only a target that has a `conversation`"),
        ({"conversation": None, "kind": "http", "options": {"url": "http://a/{turn.message}"}}, "Only a target that"),
        ({"inputs": {"q": "turn.text"}}, "field of a turn"),
    ],
)
def test_a_conversation_that_cannot_work_is_refused(tmp_path, change, problem):
    write_suite(tmp_path, cases=[{"turns": ["a"]}], targets=[bot() | change])
    result = cli(tmp_path, "apply", "suite.json")
    assert result.code == 2
    assert problem in " ".join(result.err.split())


@pytest.mark.parametrize(
    ("checks", "problem"),
    [
        ([{"keyword": ["a"]}], "keywords"),
        ({"keywords": ["a"]}, "should be a list"),
        ([{"judge": "It is kind."}], "model"),
    ],
)
def test_a_turns_bad_check_is_refused_before_any_call(tmp_path, checks, problem):
    calls = []
    with pytest.raises(Refused, match=problem) as refused:
        in_process(tmp_path, lambda message: calls.append(message), {"turns": ["a", {"say": "b", "checks": checks}]})
    assert "turn 2" in str(refused.value).lower()
    assert not calls


def test_the_flags_set_a_conversation_that_follows_renames_and_exports_as_it_was_given(tmp_path):
    write_suite(tmp_path, cases=[{"turns": ["a"], "goal": "g"}], connections=[{"name": "m"}], targets=[])
    ok(tmp_path, "apply", "suite.json")
    add = ["target", "add", "s", "bot", "--kind", "http", "--option", "url=http://127.0.0.1:9/{turn.message}"]
    ok(tmp_path, *add, "--turns", "case.turns", "--user", "model=small", "--user", "goal=case.goal")
    ok(
        tmp_path,
        "target",
        "edit",
        "s",
        "bot",
        "--user",
        "connection=m",
        "--user",
        'params={"seed": 1}',
        "--max-turns",
        4,
    )
    ok(tmp_path, "connection", "edit", "s", "m", "--name", "local")
    ok(tmp_path, "column", "rename", "s", "goal", "aim")
    assert "used by" in cli(tmp_path, "connection", "remove", "s", "local").err
    assert "used by" in cli(tmp_path, "column", "remove", "s", "turns").err
    ok(tmp_path, "suite", "export", "s", "-o", "out.json")
    user = {"connection": "local", "model": "small", "params": {"seed": 1}, "goal": "case.aim"}
    [target] = json.loads((tmp_path / "out.json").read_text())["targets"]
    assert target["conversation"] == {"turns": "case.turns", "user": user, "max_turns": 4}
    ok(tmp_path, "apply", "out.json")
    assert ok(tmp_path, "target", "list", "s", "--json").json[0]["conversation"]["user"]["goal"] == "case.aim"
    ok(tmp_path, "target", "edit", "s", "bot", "--unset", "conversation.user", "--unset", "conversation.max_turns")
    assert ok(tmp_path, "target", "list", "s", "--json").json[0]["conversation"]["user"] is None


def test_a_turns_check_may_be_a_callable(tmp_path):
    turns = tuple({"say": each, "checks": (lambda actual: actual == "a",)} for each in "ab")
    _, [trial] = in_process(tmp_path, lambda message: message, {"turns": turns})
    assert [each["outcome"] for each in trial["checks"]] == ["passed", "failed"]


def test_a_turns_check_that_can_never_fail_gets_one_warning(tmp_path, caplog):
    in_process(tmp_path, lambda message: message, {"turns": [{"say": each, "checks": ["latency"]} for each in "ab"]})
    assert caplog.text.count("On a turn: A check of the kind latency has no threshold") == 1


@pytest.mark.parametrize(
    "cell",
    [
        "[hi, there]",
        "[hi, {say: x, checks: [keywords: [y]]}]",
        "- hi\n- there",
        "- say: x\n  checks: [keywords: [y]]",
        'turns: ["hi", {"say": "x", "checks": []}]',
    ],
)
def test_a_cell_that_was_meant_as_turns_is_never_sent_as_one_message(cell):
    with pytest.raises(ValueError, match="looks like a list of turns, but is not JSON"):
        read_turns(cell)


def test_a_cell_may_hold_one_turn():
    assert read_turns('{"say": "x", "checks": ["safety"]}') == [("x", ["safety"])]
    for text in ("[urgent] Help me", "They say: no.", "I need:\n- a\n- b", '{"order": 7}', "- 5 is my balance"):
        assert read_turns(text) == [(text, None)]


def test_a_turn_in_a_data_file_cannot_choose_code_to_run(tmp_path):
    row = {"turns": [{"say": "a", "checks": [{"python": "os:getcwd"}]}]}
    (tmp_path / "rows.jsonl").write_text(json.dumps(row))
    with pytest.raises(Refused, match="runs code"):
        evaluate("s", cases="rows.jsonl", target=lambda message: message, conversation=TURNS, folder=tmp_path)


def test_a_suite_file_keeps_a_turns_numbers_as_written_and_its_functions_beside_it(tmp_path):
    (folder := tmp_path / "evals").mkdir()
    (folder / "bot.py").write_text("def reply(message): return message\ndef same(actual): return actual == '2.50'")
    (folder / "suite.yaml").write_text("""
name: s
targets: [{name: bot, kind: python, options: {function: "bot.py:reply"}, conversation: {turns: case.turns}}]
cases:
  - values: {turns: [1.50, {say: 2.50, checks: [keywords: [2.50], python: "bot.py:same"]}]}
""")
    ok(tmp_path, "run", "start", "evals/suite.yaml")
    [trial] = ok(tmp_path, "run", "results", "--full", "--json").json
    assert [turn["output"] for turn in trial["trace"]["turns"]] == ["1.50", "2.50"]
    assert trial["checks"][0]["inputs"]["keywords"] == ["2.50"]
    ok(tmp_path, "suite", "export", "s", "-o", "evals/copy.yaml")
    assert "evals/" not in (folder / "copy.yaml").read_text()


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
