"""Where runs, bundles, erasure and history meet."""

import sqlite3
from contextlib import closing

import pytest

from evaltrail.engine import Workspace
from support.cli import cli, ok
from support.model_server import ModelServer
from support.projects import write_suite
from support.snapshots import walk
from support.tui import open_tui

ECHO = {"name": "bot", "kind": "recorded", "inputs": {"output": "case.q"}}


def printing(text):
    return {"name": "bot", "kind": "command", "options": {"argv": ["echo", text]}}


def project(folder, target=ECHO, **suite):
    folder.mkdir(exist_ok=True)
    write_suite(folder, **{"name": "s", "cases": [{"q": "one"}], "targets": [target], "evaluators": []} | suite)
    return folder


@pytest.mark.parametrize(("stdout", "cost"), [('{"usage": {"cost": 0.5}}', 0.5), ("usage: 0.5", None)])
def test_a_command_states_its_usage_by_printing_json(tmp_path, stdout, cost):
    (target,) = ok(project(tmp_path, printing(stdout)), "run", "start", "suite.json", "--json").json["targets"]
    assert (target["usage"] and target["usage"]["cost"]) == cost


def test_a_command_that_states_its_cost_stops_at_the_limit(tmp_path):
    project(tmp_path, printing('{"usage": {"cost": 0.5}}'), cases=[{"q": str(n)} for n in range(6)])
    result = cli(tmp_path, "run", "start", "suite.json", "--max-cost", 1, "--concurrency", 1)
    assert result.code == 3
    assert "reached its limit of $1.00" in result.out


def test_a_suites_history_has_every_imported_run_of_its_name(tmp_path):
    there, here = project(tmp_path / "there"), project(tmp_path / "here")
    for run in (1, 2):
        ok(there, "run", "start", "suite.json")
        ok(there, "run", "export", run, "-o", tmp_path / f"{run}.evaltrail")
        ok(here, "run", "import", tmp_path / f"{run}.evaltrail")
    assert [each["operation"] for each in ok(here, "history", "s", "--json").json] == [2, 1]
    ok(here, "apply", "suite.json")
    assert [each["operation"] for each in ok(here, "history", "s", "--json").json] == [3, 2, 1]


@pytest.mark.parametrize("damage", ["rename column name to other", "drop column version"])
def test_a_damaged_list_of_derived_tables_does_not_stop_verify(tmp_path, damage):
    ok(project(tmp_path), "apply", "suite.json")
    with closing(sqlite3.connect(tmp_path / ".evaltrail/log.db")) as db:
        db.execute(f"alter table projections {damage}")
    assert ok(tmp_path, "verify", "--json").json["ok"]


def test_a_trial_that_reused_a_redacted_cases_output_does_not_call_its_own_case_redacted(tmp_path):
    cases = [{"name": name, "values": {"q": "same"}} for name in ("lender", "borrower")]
    ok(project(tmp_path, printing("{q}"), cases=cases[:1]), "run", "start", "suite.json")
    ok(project(tmp_path, printing("{q}"), cases=cases), "run", "start", "suite.json", "--reuse")
    ok(tmp_path, "redact", "s", "lender", "--yes")
    assert "another case, which was redacted" in ok(tmp_path, "run", "results", 2, "--case", "borrower").out
    assert "The case was redacted" in ok(tmp_path, "run", "results", 1, "--full").out


def test_a_judges_scores_without_a_threshold_are_not_called_unjudged(tmp_path):
    judge = {"name": "safe", "kind": "safety", "options": {"connection": "c", "model": "m", "question": "Why?"}}
    with ModelServer('{"reason": "It is harmless.", "score": 5}') as server:
        project(tmp_path, evaluators=[judge], connections=[{"name": "c", "base_url": server.url}])
        for options in ([], ["--reuse"]):
            assert "scores have no thresholds" in ok(tmp_path, "run", "start", "suite.json", *options).out
    for name in ("run.md", "run.html"):
        ok(tmp_path, "run", "export", "-o", tmp_path / name)
        assert "scores have no thresholds" in (tmp_path / name).read_text("utf-8")


async def test_the_past_does_not_reach_an_import_from_before_the_suite(tmp_path):
    there, here = project(tmp_path / "there"), project(tmp_path / "here")
    ok(there, "run", "start", "suite.json")
    ok(there, "run", "export", "-o", tmp_path / "run.evaltrail")
    ok(here, "run", "import", tmp_path / "run.evaltrail")
    ok(here, "apply", "suite.json")
    with Workspace(here) as workspace:
        async with open_tui(workspace) as tui:
            await walk(tui, "<1 of 1> enter <1 Cases> 5 <1 of 2> v <after #2>")
            await tui.press("<")
            await walk(tui, "<after #2> escape <LIVE> G v <imported before the suite>")
