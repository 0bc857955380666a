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
    [comparison] = ok(folder, "run", "compare", 1, 2, "--json").json["comparisons"]
    print(comparison, ok(folder, "run", "compare", 1, 2).out, ok(folder, "run", "explain", 1, 2).out)
    assert 0


def test_loosening_a_check_does_not_hide_a_worse_first_turn(folder):
    write(folder, first="a", code=BOT.replace('MARK = "!"', 'MARK = "?"'))
    result = cli(folder, "run", "start", "suite.json", "--baseline", 1)
    print(result.out, ok(folder, "run", "explain", 1, 2).out)
    assert result.code == 0


def test_an_edited_message_is_called_again(folder):
    write(folder, say="aa")
    start(folder, "--reuse")
    assert calls(folder) == 32


def test_a_rescoring_applies_an_edited_check_to_its_turn_unless_the_trace_was_pruned(folder):
    write(folder, first="b!")
    ok(folder, "apply", "suite.json")
    [summary] = cli(folder, "run", "rescore", 1, "--json").json["targets"]
    assert (summary["failed"], calls(folder)) == (8, 16)
    print(cli(folder, "run", "prune", "--help").out)
    assert 0
