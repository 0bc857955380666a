"""The slips of a first hour, each met with the way on."""

import json

import pytest

from evaltrail.engine import Refused, Workspace
from evaltrail.tui.base.app import error_text
from support.cli import cli, ok

ROWS = [{"q": "Refund?", "a": "30 days"}, {"q": "Discount?", "a": 10}, {"q": "Discount?", "a": None}]
CHAT = ["target", "add", "s", "t", "--kind", "chat", "--option", "model=m", "--option", "prompt={q}"]


@pytest.fixture
def imported(tmp_path):
    (tmp_path / "my rows.jsonl").write_text("\n".join(map(json.dumps, ROWS)))
    return ok(tmp_path, "case", "import", "s", "my rows.jsonl")


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["run", "start", "my rows.jsonl"], "evaltrail case import SUITE 'my rows.jsonl'"),
        (["apply", "my rows.jsonl"], "is a table, not a suite file"),
        (["run", "start", "s"], "evaltrail target add"),
        (["evaluator", "add", "s", "e"], "Choose from: configure"),
        (["evaluator", "configure", "s", "e", "--kind", "zzz"], "semantic_similarity"),
        ([*CHAT, "--model", "m"], "--option model=NAME"),
        ([*CHAT, "--option", "connection=local"], "evaltrail connection add"),
    ],
)
def test_a_refusal_says_how_to_go_on(tmp_path, imported, words, said):
    result = cli(tmp_path, *words)
    assert (result.code, said in result.err) == (2, True), result.err


def test_the_tui_gets_its_own_hint_even_from_a_runs_process(tmp_path, imported):
    with Workspace(tmp_path) as workspace, pytest.raises(Refused) as refusal:
        workspace.runs.spawn("s")
    assert error_text(refusal.value) == "The suite 's' has no targets. Add one in Setup."


def test_a_column_of_text_and_numbers_draws_a_warning_until_it_is_retyped(tmp_path, imported):
    assert "line 2: 'a' has both text and numbers" in imported.err
    ok(tmp_path, "column", "retype", "s", "a", "string")
    assert "Warning" not in ok(tmp_path, "case", "import", "s", "my rows.jsonl").err


def test_a_made_up_name_needs_its_digits_only_to_tell_cases_apart_or_to_redact(tmp_path, imported):
    assert ok(tmp_path, "case", "show", "s", "Refund?", "--json").json["values"]["a"] == "30 days"
    assert cli(tmp_path, "case", "remove", "s", "Discount?").code == 2
    assert cli(tmp_path, "redact", "s", "Refund?", "--yes").code == 2


def test_a_model_that_passes_over_the_suites_connection_draws_a_warning(tmp_path, imported):
    ok(tmp_path, "connection", "add", "s", "local", "--base-url", "http://127.0.0.1:9/v1")
    assert "names no connection" in ok(tmp_path, *CHAT).err
    assert "Warning" not in ok(tmp_path, "target", "edit", "s", "t", "--option", "connection=local").err


def test_an_empty_cell_is_an_error_that_names_the_ways_out(tmp_path, imported):
    ok(tmp_path, "target", "add", "s", "t", "--kind", "recorded", "--input", "output=case.q")
    ok(tmp_path, "evaluator", "configure", "s", "e", "--kind", "keywords", "--input", "keywords=case.a")
    assert cli(tmp_path, "run", "start", "s").out.count("Fill it in, or skip such cases with `when`.") == 1
