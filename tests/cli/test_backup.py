import os
import resource
import shutil
import sqlite3

import pytest

from evaltrail.engine import Workspace
from support.cli import cli, cli_process, finish, ok, start_cli
from support.histories import log_file, make_runnable, small_suite, sql, state
from support.projects import until, write_suite


@pytest.fixture
def workspace(tmp_path):
    (tmp_path / "project").mkdir()
    with small_suite(tmp_path / "project") as made:
        yield made


def restore(backup, folder):
    """As docs/history.md says."""
    if (folder / ".evaltrail").exists():
        (folder / ".evaltrail").rename(folder / ".evaltrail.old")
    (folder / ".evaltrail").mkdir(parents=True)
    shutil.copy(backup, folder / ".evaltrail" / "log.db")
    return Workspace(folder, search=False)


def test_a_backup_is_one_file_that_restores_the_project_as_it_stood(workspace):
    make_runnable(workspace).runs.start("s")
    root, before, found = workspace.root, state(workspace), workspace.verify()
    assert ok(root, "backup", "a?b #1.db").out == f"Backed up {found.events} events to a?b #1.db.\nHead: {found.head}\n"
    assert sorted(os.listdir(root)) == [".evaltrail", "a?b #1.db"]
    workspace.cases.remove("s", "right")
    workspace.close()
    with restore(root / "a?b #1.db", root) as restored:
        assert (state(restored), restored.verify(found.head)) == (before, found)
        assert sql(restored, "pragma journal_mode") == [("wal",)]
        assert restored.runs.start("s").status == "completed"


def test_commits_between_its_steps_neither_restart_a_backup_nor_enter_it(workspace, tmp_path):
    for number in range(10):
        workspace.cases.add("s", f"long {number}", {"output": "x" * 900_000})
    head, steps = workspace.verify().head, []

    def write(done, total):
        assert done > max(steps, default=0)
        steps.append(done)
        other.cases.add("s", f"meanwhile {done}", {})

    with Workspace(workspace.root) as other:
        made = workspace.backup(tmp_path / "copy.db", on_progress=write)
    assert len(steps) > 2
    with restore(made.file, tmp_path / "restored") as restored:
        assert (restored.verify().ok, restored.verify().head, made.head) == (True, head, head)


def test_a_backup_made_during_a_run_verifies_and_is_a_prefix_of_the_log(tmp_path):
    code = "import time\ndef answer(q):\n    time.sleep(0.02)\n    return q"
    workspace = write_suite(tmp_path, code, cases=[{"q": "a"}])
    run = start_cli(tmp_path, "run", "start", "suite.json", "--iterations", 10_000)
    try:
        until(lambda: log_file(workspace).exists() and workspace.verify().events > 30)
        made = ok(tmp_path, "backup", "copy.db", "--json").json
        until(lambda: workspace.verify().events > made["events"])
        assert workspace.verify(made["head"]).ok
    finally:
        run.terminate()
        finish(run)
    restore(made["file"], tmp_path / "restored")
    assert ok(tmp_path / "restored", "verify", "--json").json["head"] == made["head"]
    assert ok(tmp_path / "restored", "run", "list", "--json").json[0]["status"] == "interrupted"


@pytest.mark.parametrize("name", [".evaltrail/log.db", ".evaltrail/log.db-wal", "soft", "hard", "pipe", ".", "no/x"])
def test_a_backup_never_takes_the_place_of_the_log_or_of_what_is_no_file(workspace, name):
    (workspace.root / "soft").symlink_to(log_file(workspace))
    (workspace.root / "hard").hardlink_to(log_file(workspace))
    os.mkfifo(workspace.root / "pipe")
    assert cli(workspace.root, "backup", name).code == 2
    assert workspace.verify().events == 8


def test_a_backup_does_not_replace_a_database_that_is_in_use(workspace):
    db = sqlite3.connect(workspace.root / "app.db")
    db.executescript("pragma journal_mode = wal; create table t (x)")
    assert "in use" in cli(workspace.root, "backup", "app.db").err
    db.close()


def test_a_backup_that_runs_out_of_room_leaves_the_older_one(workspace):
    (workspace.root / "copy.db").write_text("older")
    limit = (40_000, 40_000)
    failed = cli_process(
        workspace.root, "backup", "copy.db", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit)
    )
    assert (failed.code, "copy.db could not be written" in failed.err) == (3, True)
    assert (workspace.root / "copy.db").read_text() == "older"
    assert sorted(os.listdir(workspace.root)) == [".evaltrail", "copy.db"]


def test_a_log_with_a_damaged_page_does_not_replace_a_sound_backup(workspace):
    sound = workspace.backup("copy.db").file.read_bytes()
    [(page,)] = sql(workspace, "select rootpage from sqlite_master where name = 'trials'")
    workspace.close()
    with log_file(workspace).open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(bytes(4096))
    assert "is damaged" in cli(workspace.root, "backup", "copy.db").err
    assert (workspace.root / "copy.db").read_bytes() == sound


def test_without_a_log_there_is_nothing_to_back_up(tmp_path):
    assert "nothing to back up" in cli(tmp_path, "backup", "copy.db").err
    assert os.listdir(tmp_path) == []
