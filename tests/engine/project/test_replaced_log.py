"""The log's files are replaced, moved or deleted while they are in use, as a sync tool or a restore does."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from evaltrail.engine import Refused, Unfinished, Workspace
from evaltrail.eventstore.log import Log
from support.cli import cli_process, finish, ok, start_cli
from support.projects import MATCH, until, write_suite

# The last call waits, so that the run is still going when its files are changed.
BOT = """
    import os, time
    def answer(n):
        while n == "19" and os.path.exists("hold"):
            time.sleep(0.01)
        return "a"
"""


def replacing(*names):
    def change(folder):
        for name in names:
            shutil.copy(folder / name, folder.parent / name)
        for name in names:
            (folder.parent / name).replace(folder / name)

    return change


def deleting(*names):
    return lambda folder: [(folder / name).unlink() for name in names]


def restoring(folder):
    shutil.copytree(folder, folder.with_name("copy"))
    folder.rename(folder.with_name("old"))
    folder.with_name("copy").rename(folder)


CHANGES = {
    "all replaced": replacing("log.db", "log.db-wal", "log.db-shm"),
    "database replaced": replacing("log.db"),
    "wal replaced": replacing("log.db-wal"),
    "shm replaced": replacing("log.db-shm"),
    "wal deleted": deleting("log.db-wal"),
    "shm deleted": deleting("log.db-shm"),
    "wal and shm deleted": deleting("log.db-wal", "log.db-shm"),
    "folder restored": restoring,
}


def held_project(folder):
    (folder / "hold").touch()
    return write_suite(folder, BOT, cases=[{"n": str(n), "expected": "a"} for n in range(20)], evaluators=[MATCH])


def names(folder):
    with Workspace(folder) as workspace:
        assert workspace.verify().ok
        return [suite.name for suite in workspace.suites.list()]


def test_a_run_whose_log_is_replaced_by_a_copy_exits_with_3_and_resumes(tmp_path):
    with held_project(tmp_path) as workspace:
        process = start_cli(tmp_path, "run", "start", "suite.json")
        until(lambda: any(run.scored == 19 for run in workspace.runs.list()))
    CHANGES["all replaced"](tmp_path / ".evaltrail")
    (tmp_path / "hold").unlink()
    result = finish(process)
    assert (result.code, "were replaced" in result.err, "run resume 1" in result.err) == (3, True, True), result.err
    assert "passed" not in result.out
    assert ok(tmp_path, "run", "resume", 1, "--json").json["scored"] == 20
    ok(tmp_path, "verify")


def test_a_background_run_whose_log_is_replaced_shows_as_failed_with_the_cause(tmp_path):
    workspace = held_project(tmp_path)
    workspace.runs.spawn("suite.json")
    until(lambda: workspace.runs.get(1).scored == 19)
    restoring(tmp_path / ".evaltrail")
    (tmp_path / "hold").unlink()
    until(lambda: workspace.runs.get(1).status == "failed")
    assert "were replaced" in workspace.runs.get(1).reason


@pytest.mark.parametrize("change", CHANGES)
def test_a_run_stops_whichever_file_is_changed_and_loses_nothing_that_it_had_committed(tmp_path, change):
    workspace = write_suite(tmp_path, cases=[{"output": "a", "expected": "a"}], evaluators=[MATCH])
    with pytest.raises(Unfinished, match="were replaced"):
        workspace.runs.start("suite.json", on_progress=lambda _: CHANGES[change](tmp_path / ".evaltrail"))
    assert workspace.runs.get(1).status == "failed"
    assert workspace.runs.resume(1).passed
    assert workspace.verify().ok


@pytest.mark.parametrize("change", CHANGES)
def test_an_open_workspace_edits_the_files_that_are_there_now(opened, change):
    workspace = opened
    stamp = workspace.stamp()
    CHANGES[change](workspace.root / ".evaltrail")
    assert workspace.stamp() != stamp
    workspace.suites.create("later")
    workspace.close()
    assert names(workspace.root) == ["first", "later", "second"]


@pytest.mark.parametrize("change", ["wal replaced", "shm deleted"])
def test_an_open_workspace_keeps_what_another_process_wrote_after_the_change(opened, change):
    workspace = opened
    CHANGES[change](workspace.root / ".evaltrail")
    assert cli_process(workspace.root, "suite", "create", "other").code == 0
    workspace.close()
    assert names(workspace.root) == ["first", "other", "second"]


@pytest.fixture
def opened(tmp_path):
    workspace = Workspace(tmp_path, search=False)
    workspace.suites.create("first")
    workspace.suites.create("second")  # Only this one is in the WAL.
    return workspace


def test_an_open_workspace_does_not_edit_a_log_that_was_moved_away(opened, tmp_path):
    (tmp_path / "away").mkdir()
    (tmp_path / ".evaltrail").rename(tmp_path / "away/.evaltrail")
    with pytest.raises(Refused, match="first"):
        opened.suites.archive("first")
    assert names(tmp_path / "away") == ["first", "second"]


def test_a_write_fails_if_the_files_are_replaced_during_it(opened, tmp_path):
    log = Log(tmp_path / ".evaltrail/log.db")
    with closing(log), pytest.raises(Unfinished, match="were replaced"), log.writing():
        restoring(tmp_path / ".evaltrail")


def test_no_edit_is_made_while_another_thread_holds_a_part_of_the_old_files(opened, tmp_path):
    workspace = opened
    with ThreadPoolExecutor(1) as thread:
        thread.submit(workspace.suites.list).result()
        CHANGES["shm replaced"](tmp_path / ".evaltrail")
        with pytest.raises(Unfinished, match="Quit, and start it again"):
            workspace.suites.create("later")
        thread.submit(workspace.close).result()
    workspace.suites.create("later")
    assert names(tmp_path) == ["first", "later", "second"]
