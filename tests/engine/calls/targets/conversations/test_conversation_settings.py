import json

import pytest

from support.cli import cli, ok
from support.conversations import TURNS, bot
from support.projects import write_suite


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
