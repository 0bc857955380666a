"""A turn's checks stand inside a value that the target reads, but they are rules and not inputs."""

import pytest

from support.cli import cli, ok
from support.projects import write_suite

BOT = """
    def reply(message):
        with open("calls", "a") as calls:
            calls.write("x")
        return message + MARK
    MARK = "!"
"""
TARGET = {
    "name": "bot",
    "kind": "python",
    "options": {"function": "bot.py:reply"},
    "conversation": {"turns": "case.turns"},
}


def write(folder, first="a!", say="a", code=BOT):
    turns = [{"say": say, "checks": [{"keywords": [first]}]}, {"say": "b", "checks": [{"keywords": ["b"]}]}]
    write_suite(folder, code, cases=[{"turns": turns, "id": number} for number in range(8)], targets=[TARGET])


def start(folder, *flags):
    return cli(folder, "run", "start", "suite.json", "--json", *flags).json


def calls(folder):
    return len((folder / "calls").read_text())


@pytest.fixture
def folder(tmp_path):
    write(tmp_path)
    assert start(tmp_path)["targets"][0]["passed"] == 8
    return tmp_path


def test_an_edited_check_reuses_the_outputs_and_is_not_blamed_on_the_target(folder):
    write(folder, first="b!")
    assert start(folder, "--reuse")["targets"][0]["failed"] == 8
    assert calls(folder) == 16
    explained = ok(folder, "run", "explain", 1, 2).out
    assert "edits to the cases' checks: 8 cases moved" in explained
    assert "target" not in explained


def test_loosening_a_check_does_not_hide_a_worse_first_turn(folder):
    write(folder, first="a", code=BOT.replace('MARK = "!"', 'MARK = "?"'))
    result = cli(folder, "run", "start", "suite.json", "--baseline", 1)
    assert result.code == 1
    assert "worse than the baseline (8 regressed and 0 improved of 8 paired cases" in result.out
    assert "−100 from the target's new code, +100 from edits" in ok(folder, "run", "explain", 1, 2).out


def test_an_edited_message_is_called_again(folder):
    write(folder, say="aa")
    start(folder, "--reuse")
    assert calls(folder) == 32


def test_a_rescoring_applies_an_edited_check_to_its_turn_unless_the_trace_was_pruned(folder):
    write(folder, first="b!")
    ok(folder, "apply", "suite.json")
    [summary] = cli(folder, "run", "rescore", 1, "--json").json["targets"]
    assert (summary["failed"], calls(folder)) == (8, 16)
    ok(folder, "run", "prune", 1, 2, "--yes")
    refused = cli(folder, "run", "rescore", 1)
    assert refused.code == 2 and "no case left to rescore: 8 cases with erased results" in refused.err
    assert "pruned" in ok(folder, "run", "results", 1, "--case", "c1").out
