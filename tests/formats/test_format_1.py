"""What the first release stored must always open, and read as it did. scripts/format_fixtures.py tells its story."""

import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime

import pytest

from evaltrail.domain.events.registry import EVENT_TYPES
from evaltrail.domain.events.reviews import TrialLabelled
from evaltrail.engine import Workspace
from evaltrail.engine.export.bundles.checking import ORDER
from evaltrail.eventstore.codec import type_version
from evaltrail.eventstore.queries import suites
from support.cli import cli, ok
from support.formats import FIRST_BUNDLE, FORMATS, first_log

OUTPUTS = {"refund": "30 days", "translation": "größe", "colour": "blue", "(erased)": "(erased)", "t1": "yes"}


@pytest.fixture(scope="module", params=["as stored", "rebuilt"])
def project(request, tmp_path_factory):
    with first_log(tmp_path_factory.mktemp("format")) as workspace:
        if request.param == "rebuilt":
            workspace.rebuild()
        yield workspace


def read(workspace, command):
    return cli(workspace.root, *command.split(), "--json").json


def versions_in(pattern, scratch):
    found = set()
    for file in FORMATS.glob(pattern):
        with closing(sqlite3.connect(shutil.copy(file, scratch / file.parent.name))) as db:
            found |= set(db.execute("select type, type_version from events"))
    return found


def versions_of(kinds):
    return {(kind.event_type, version) for kind in kinds for version in range(1, type_version(kind) + 1)}


def test_every_version_of_every_event_type_is_in_a_stored_log(tmp_path):
    assert versions_in("*/log.db", tmp_path) == versions_of(EVENT_TYPES.values())


def test_every_version_of_every_event_type_that_a_bundle_may_hold_is_in_a_stored_bundle(tmp_path):
    admitted = [kind for kind in EVENT_TYPES.values() if issubclass(kind, ORDER) and kind is not TrialLabelled]
    assert versions_in("*/*.evaltrail", tmp_path) == versions_of(admitted)


def test_the_log_verifies_and_tells_its_history(project):
    assert project.verify().ok
    history = {each.operation: each for each in project.history.list()}
    assert (len(history), {each.actor for each in history.values()}) == (40, {"ci"})
    assert (history[5].summary, history[5].message, history[28].reverts) == ("edited 1 case", "The logo is blue", 27)
    assert all(each.summary and project.history.show(number) for number, each in history.items())


def test_its_suites_read_as_they_stood(project):
    assert [project.cases.get("support", "colour", at=at).values["expected"] for at in (4, 5)] == ["red", "blue"]
    assert [case.name for case in project.cases.list("support")] == ["refund", "translation", "colour", "t1"]
    tagged, _, two_ways = project.cases.list("types")
    assert (tagged.values["moment"], two_ways.values["day"]) == (
        datetime(2026, 1, 5, 9, 30, 0, 0, UTC),
        date(2025, 4, 3),
    )
    assert read(project, "case list types")[0]["values"] == {
        "day": "2026-01-05",
        "moment": "2026-01-05T09:30:00+00:00",
        "share": 0.5,
        "tags": ["a", "b"],
        "any": "7",
        "order": {"$object": "orders", "key": 7},
        "model": {"$model": "small", "params": {}},
        "items": {"$objects": "items", "keys": [1, 2]},
        "page": "prompt.txt",
    }


def test_its_runs_keep_their_results(project):
    runs = {run["run"]: run for run in read(project, "run list")}
    assert {
        number: (
            run["passed"],
            [(each["name"], each["passed"], each["failed"], each["reused"]) for each in run["targets"]],
        )
        for number, run in runs.items()
    } == {
        1: (False, [("bot", 3, 2, 0)]),
        2: (True, [("bot", 5, 0, 0)]),
        3: (True, [("bot/model=small", 4, 1, 5), ("bot/model=large", 5, 0, 5)]),
        4: (True, [("bot", 4, 1, 5)]),
        6: (False, [("bot", 3, 2, 0)]),
    }
    means = {name: metric["mean"] for name, metric in runs[1]["targets"][0]["metrics"].items()}
    assert means == {"same.match": 0.6, "polite.match": 1, "length.score": 6.8}
    assert (runs[4]["parent"], runs[6]["imported"]["message"]) == (1, "Nightly")
    assert runs[2]["baseline"]["verdicts"]["bot"]["improved"] == 2
    assert {trial.case: trial.output for trial in project.trials.list(1)} == OUTPUTS


def test_its_runs_compare_and_are_explained(project):
    (compared,), (explained,) = read(project, "run compare 1 2"), read(project, "run explain 1 2")
    assert [compared[key] for key in ("paired", "improved", "regressed", "delta", "p_value")] == [5, 2, 0, 0.4, 0.5]
    causes = [(each["cause"], each["effect"], each["operations"]) for each in explained["causes"]]
    assert causes == [("case_edits", 0.2, [5]), ("target", 0.2, [6])]


def test_its_labels_stay(project):
    labels = {each["case"]: each["label"]["reason"] for each in read(project, "run results 1") if each["label"]}
    assert labels == {"refund": None, "translation": "The word is right"}
    assert read(project, "review agreement 1")["outcome"]["confusion"]["false_fail"] == 1


def test_the_log_takes_more_and_its_redacted_case_stays_out(tmp_path):
    with first_log(tmp_path) as workspace:
        head = workspace.verify().head
        assert "redacted" in cli(tmp_path, "case", "add", "support", "private").err
        assert not workspace.runs.import_bundle(FIRST_BUNDLE).changed
        assert workspace.cases.add("support", "new", {}).operation == 41
        assert workspace.verify(head).ok


def test_the_bundle_imports_with_its_results(tmp_path):
    ok(tmp_path, "run", "import", FIRST_BUNDLE)
    with Workspace(tmp_path, search=False) as workspace:
        run, trials = workspace.runs.get(1), list(workspace.trials.list(1))
        assert (run.suite, run.status, run.imported.actor, run.tags) == (
            "support",
            "completed",
            "ci",
            {"branch": "main"},
        )
        assert [(target.passed, target.failed) for target in run.targets] == [(3, 2)]
        assert {trial.case: trial.output for trial in trials} == OUTPUTS
        assert trials[-1].notes["polite.reason"] == "It is civil."
        traced = {trial.case: bool(workspace.trials.get(1, trial.key).trace) for trial in trials}
        assert (traced["refund"], traced["t1"]) == (False, True), "it was pruned before it was resumed"
        assert workspace.rebuild() and workspace.verify().ok


def test_a_suite_file_s_stored_base_has_today_s_settings(project):
    suite = next(each for each in suites.every(project._project.log) if each.name == "support")
    assert suite.base["connections"] == suite.settings()["connections"]
