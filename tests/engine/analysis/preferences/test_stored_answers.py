"""A judging's events under erasure, verification and bundles."""

import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from evaltrail.engine import Refused, Workspace
from support.erasure import stored_bytes
from support.manual import ROOT
from support.model_server import ModelServer
from support.preferences import CRITERION, by_quality, counts, pairs_project
from support.projects import run_suite

SIDES = "1:old", "2:new"
PAIRS = [("bad output one", "good output one"), ("good output two", "bad output two"), ("equal output", "equal output")]
PROGRAM = re.search(r"```python\n(.*?)```", (ROOT / "docs/log-format.md").read_text(), re.DOTALL)[1]


@pytest.fixture
def server():
    with ModelServer(by_quality) as running:
        yield running


@pytest.fixture
def workspace(tmp_path, server):
    """A project with a judge's answers and one vote on two runs. They are stored with run 2."""
    workspace = pairs_project(tmp_path, PAIRS, server)
    run_suite(workspace)
    preferences = workspace.preferences
    judged = preferences.ask(*SIDES, CRITERION)
    preferences.vote(preferences.blind(judged, judged.cases[0]), "tie")
    return workspace


def assert_sound(workspace, sides=SIDES):
    """Assert that the log verifies, also by the documented program, and that a replay keeps the judge's counts."""
    assert (verified := workspace.verify()).ok, verified.problem
    command = [sys.executable, "-c", PROGRAM, workspace.root / ".evaltrail/log.db"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip() == verified.head
    workspace.rebuild()
    people, judge = workspace.preferences.list(*sides)
    assert (counts(judge), judge.agreement.cases, people.model) == ((1, 1, 1, 0), 1, None)
    assert all(workspace.history.show(each.operation) for each in workspace.history.list())
    return judge


def test_redacting_a_case_erases_its_reasons_wherever_they_were_reused(workspace, server):
    run_suite(workspace)
    assert workspace.preferences.ask("3:old", "3:new", CRITERION).reused == 4
    assert b"bad output one against" in stored_bytes(workspace.root)
    workspace.cases.redact("s", "c1")
    assert not re.search(b"output one|question 0001", stored_bytes(workspace.root))
    assert "c1" not in [case.case for case in assert_sound(workspace).cases]
    other = workspace.preferences.ask(*SIDES, "Another criterion.")
    assert (counts(other), [each.reason for each in other.left_out]) == ((0, 1, 1, 0), ["erased"])
    assert len(server.requests) == 6


def test_redacting_a_text_erases_it_from_reasons_prompts_and_the_criterion(workspace):
    for text in ("bad output two", CRITERION):
        workspace.history.redact_text(text)
        assert text.encode() not in stored_bytes(workspace.root)
    assert_sound(workspace)


def test_a_text_is_not_redacted_and_a_judge_is_not_paid_twice_while_it_is_being_asked(workspace, server):
    refusals = []

    def meanwhile(_):
        ask = workspace.preferences.ask
        for attempt in (lambda: workspace.history.redact_text("bad output"), lambda: ask(*SIDES[::-1], "Other.")):
            with pytest.raises(Refused) as refused:
                attempt()
            refusals.append(refused.value.message)

    workspace.preferences.ask(*SIDES, "Other.", on_progress=meanwhile)
    assert "during `run prefer`" in refusals[0]
    assert "already being asked" in refusals[1]


@pytest.mark.parametrize("run", [1, 2])
def test_pruning_either_run_erases_the_prompts_and_then_the_reasons(workspace, server, run):
    workspace.runs.prune(run)
    assert [text in stored_bytes(workspace.root) for text in (b"<response-1", b"one against")] == [False, True]
    other = workspace.trials.get(3 - run, workspace.reviews.find(3 - run, "c1", "new"))
    assert not other.erasure
    workspace.runs.prune(run, outputs=True)
    assert b"one against" not in stored_bytes(workspace.root)
    assert_sound(workspace)
    assert counts(workspace.preferences.ask(*SIDES, CRITERION)) == (1, 1, 1, 0)
    assert len(server.requests) == 4


def test_verify_notices_a_reason_that_was_removed_without_a_record(workspace):
    with closing(sqlite3.connect(workspace.root / ".evaltrail/log.db")) as db, db:
        db.execute("update events set content = null, content_salt = null where type = 'PairJudged'")
    assert "(PairJudged, operation" in workspace.verify().problem


def test_answers_and_votes_travel_in_a_bundle_whose_connections_are_never_used(workspace, server, tmp_path_factory):
    other = Workspace(tmp_path_factory.mktemp("other"), search=False)
    for run in (2, 1):
        workspace.runs.export(run, f"{run}.evaltrail")
        other.runs.import_bundle(workspace.root / f"{run}.evaltrail")
    sides = "2:old", "1:new"
    judge = assert_sound(other, sides)
    (pair,) = other.preferences.detail(judge, judge.cases[0]).pairs
    assert pair.answers[0].reason == "good output two against bad output two"
    with pytest.raises(Refused, match="'local'"):
        other.preferences.ask(*sides, "Other.", connection="local", model="small")
    other.cases.redact("s", "c2")
    assert b"output two" not in stored_bytes(other.root)
    assert_sound(other, sides)
    workspace.runs.delete(1)
    workspace.runs.export(2, "alone.evaltrail")
    assert b"PairJudged" not in (workspace.root / "alone.evaltrail").read_bytes()
