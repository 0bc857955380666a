import json

import pytest

from evaltrail import evaluate
from evaltrail.engine import Refused
from support.cli import ok
from support.conversations import TURNS, bot, in_process, talk
from support.model_server import ModelServer, Response


def test_frames_in_an_early_turn_are_no_pass(tmp_path):
    frames = Response(body='data: {"t": "a"}\n\ndata: [DONE]\n\n', headers={"Content-Type": "text/event-stream"})
    with ModelServer(frames, Response(body="fine", headers={"Content-Type": "text/plain"})) as server:
        target = bot(kind="http", options={"url": server.url, "body": {"q": "{turn.message}"}})
        [detail] = talk(tmp_path, target, {"turns": [{"say": "a", "checks": [{"keywords": ["a"]}]}, "b"]}).values()
    assert detail.trial.outcome == "error"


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


def test_a_turns_check_may_be_a_callable(tmp_path):
    turns = tuple({"say": each, "checks": (lambda actual: actual == "a",)} for each in "ab")
    _, [trial] = in_process(tmp_path, lambda message: message, {"turns": turns})
    assert [each["outcome"] for each in trial["checks"]] == ["passed", "failed"]


def test_a_turns_check_that_can_never_fail_gets_one_warning(tmp_path, caplog):
    in_process(tmp_path, lambda message: message, {"turns": [{"say": each, "checks": ["latency"]} for each in "ab"]})
    assert caplog.text.count("On a turn: A check of the kind latency has no threshold") == 1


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
