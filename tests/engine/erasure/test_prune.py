import shutil
import sqlite3
from contextlib import closing

import pytest

from evaltrail.domain.events.base import OperationStarted
from evaltrail.engine import Workspace
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import runs
from support.cli import cli, ok
from support.erasure import case, project, stored_bytes


@pytest.fixture(scope="module")
def three_runs(tmp_path_factory):
    with project(tmp_path_factory.mktemp("runs"), cases=20, runs=3) as workspace:
        workspace.backup("log.db")
        return workspace.root / "log.db"


@pytest.fixture
def workspace(three_runs, tmp_path):
    (tmp_path / ".evaltrail").mkdir()
    shutil.copy(three_runs, tmp_path / ".evaltrail")
    with Workspace(tmp_path, search=False) as opened:
        yield opened


def first_trial(workspace, run):
    return workspace.trials.get(run, next(workspace.trials.list(run)).key)


def start_child(workspace, parent):
    with closing(Log(workspace.root / ".evaltrail/log.db")) as log, log.writing():
        started, number = runs.by_number(log, parent).started, runs.next_number(log)
        operation = log.begin(OperationStarted(f"op{number}", "run start", "ann", started.time))
        log.append(operation, [started.replace(stream=f"run{number}", number=number, parent=started.stream)])


def test_traces_go_and_outputs_only_on_request_while_scores_stay(workspace):
    head, scores = workspace.verify().head, workspace.runs.get(1).targets
    done = workspace.runs.prune(keep=1)
    assert done.runs == [1, 2] and done.erased > 10_000
    detail = first_trial(workspace, 1)
    assert (detail.trace, detail.erasure, detail.trial.erased) == ({}, "The traces were pruned.", None)
    assert first_trial(workspace, 3).trace and not first_trial(workspace, 3).erasure
    assert workspace.runs.prune(keep=1).operation is None
    workspace.runs.prune(suite="s", outputs=True)
    assert b"answer to" not in stored_bytes(workspace.root) and first_trial(workspace, 1).trial.output == "(pruned)"
    assert "were pruned" in ok(workspace.root, "run", "results", 1, "--case", case(0)["name"]).out
    assert workspace.verify(head).ok and workspace.runs.get(1).targets == scores
    assert workspace.history.list()[0].summary == "pruned the traces and outputs of runs 1, 2 and 3"
    for ending in ("xlsx", "csv", "jsonl", "xml", "md", "html", "evaltrail"):
        ok(workspace.root, "run", "export", 1, "-o", f"out.{ending}")


def test_the_reported_saving_is_what_the_closed_log_lost(three_runs, workspace):
    freed = workspace.runs.prune(keep=0, outputs=True).freed
    workspace.close()
    remaining = sum(file.stat().st_size for file in (workspace.root / ".evaltrail").glob("log.db*"))
    assert freed == three_runs.stat().st_size - remaining > 0


@pytest.mark.parametrize(
    ("options", "chosen"),
    [("2", [2]), ("--keep 1", [1, 3]), ("1 2 --keep 1", [1]), ("--before 2999-01-01", [1, 2, 3]), ("3", [3])],
)
def test_a_run_must_meet_every_condition_and_a_deleted_one_is_not_kept(workspace, options, chosen):
    workspace.runs.delete(3)
    assert ok(workspace.root, "run", "prune", *options.split(), "--dry-run", "--json").json["runs"] == chosen
    assert workspace.runs.prune(before="2000-01-01").runs == []


@pytest.mark.parametrize(
    "options", ["--yes", "1", "9 --yes", "--keep -1 --yes", "--before soon --yes", "--suite x --yes"]
)
def test_without_a_sound_choice_and_a_yes_nothing_goes(workspace, options):
    head = workspace.verify().head
    assert cli(workspace.root, "run", "prune", *options.split()).code == 2 and workspace.verify().head == head


def test_what_a_kept_run_rests_on_is_spared_until_that_run_goes(workspace):
    start_child(workspace, 1)
    start_child(workspace, 4)
    done = workspace.runs.prune(1, 2, 4, outputs=True)
    assert (done.runs, done.spared) == ([2], 20) and first_trial(workspace, 1).trace and workspace.verify().ok
    workspace.runs.delete(5)
    assert workspace.runs.prune(1).runs == []
    assert workspace.runs.prune(1, 4).runs == [1] and workspace.verify().ok


@pytest.mark.parametrize(("part", "run"), [("content", 1), ("trace", 2)])
def test_a_pruning_licenses_no_more_than_it_took(workspace, part, run):
    workspace.runs.prune(1)
    with closing(sqlite3.connect(workspace.root / ".evaltrail/log.db", isolation_level=None)) as db:
        [(at,)] = db.execute("select min(executed) from trials where run = ?", (run,))
        db.execute(f"update events set {part} = null, {part}_salt = null where position = ?", (at,))
    assert workspace.verify().position == at
