import ctypes
import os
import pty
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager, suppress

import pytest

from evaltrail.engine import Workspace
from evaltrail.eventstore.codec import link
from support import skips
from support.cli import cli, finish, ok, start_cli
from support.histories import log_file, make_runnable, projections, small_suite, sql
from support.tui import open_tui

READS = [["suite", "list"], ["case", "list", "s"], ["history"], ["run", "show", "1"], ["verify"], ["backup", "copy.db"]]
WRITES = [["case", "add", "s", "third"], ["run", "start", "s"], ["undo", "3"], ["rebuild"]]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    with make_runnable(small_suite(tmp_path_factory.mktemp("original"))) as workspace:
        workspace.runs.start("s")
    return workspace.root


@pytest.fixture
def workspace(original, tmp_path):
    with Workspace(shutil.copytree(original, tmp_path / "a ?#% project")) as copy:
        yield copy


def stored(workspace):
    """The -shm file is SQLite's scratch memory, and holds no data."""
    files = (file for file in log_file(workspace).parent.rglob("*") if file.is_file())
    return {file.name: file.read_bytes() for file in files if not file.name.endswith("-shm")}


def rewritten(change):
    return lambda workspace: log_file(workspace).write_bytes(change(log_file(workspace).read_bytes()))


def another_database(workspace):
    log_file(workspace).unlink()
    sql(workspace, "create table notes (text)")


def newer_event(workspace):
    [(last, previous)] = sql(workspace, "select max(position), hash from events")
    envelope = last + 1, "stream", 1, "CaseTeleported", 1, 99
    hash = link(previous, envelope, b"{}", None, None)
    columns = "position, stream, version, type, type_version, operation, permanent, hash"
    sql(workspace, f"insert into events ({columns}) values (?,?,?,?,?,?,'{{}}',?)", *envelope, hash)


def after_a_crash(workspace, statement="create table late (x)"):
    """Leaves the statement in the -wal file, as a process that was killed does."""
    wal = log_file(workspace).with_name("log.db-wal")
    before = log_file(workspace).read_bytes()
    with closing(sqlite3.connect(log_file(workspace), isolation_level=None)) as db:
        db.execute(statement)
        left = wal.read_bytes()
    log_file(workspace).write_bytes(before)
    wal.write_bytes(left)


def cut_after_a_crash(size):
    return lambda workspace: (after_a_crash(workspace), os.truncate(log_file(workspace), size))


FAULTS = {
    **{
        f"cut at {size}": (rewritten(lambda whole, size=size: whole[:size]), "cut short")
        for size in (0, 50, 100, 4096, 5000, 40_960, -4096, -512, -1)
    },
    "emptied after a crash": (cut_after_a_crash(0), "cut short"),
    "cut after a crash": (cut_after_a_crash(40_960), "cut short"),
    "one byte": (rewritten(lambda whole: whole[:1]), "left untouched"),
    "text": (rewritten(lambda _: b"notes\n" * 500), "is not an evaltrail log"),
    "another database": (another_database, "is not an evaltrail log"),
    "no events": (lambda workspace: sql(workspace, "drop table events"), "is damaged"),
    "newer format": (lambda workspace: sql(workspace, "pragma user_version = 3"), "newer release"),
    "newer after a crash": (lambda workspace: after_a_crash(workspace, "pragma user_version = 3"), "newer release"),
    "newer event": (newer_event, "newer release"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_log_that_cannot_be_used_is_named_with_the_cause_and_left_untouched(workspace, fault):
    spoil, cause = FAULTS[fault]
    spoil(workspace)
    before = stored(workspace)
    # A cut log with a -wal file is given a second to turn out whole.
    for command in WRITES[:1] if fault == "cut after a crash" else [READS[0], *READS[-2:], WRITES[0], WRITES[-1]]:
        result = cli(workspace.root, *command)
        assert (result.code, cause in result.err, "log.db" in result.err) == (2, True, True), (command, result.err)
        assert stored(workspace) == before


def test_what_a_killed_process_committed_is_kept(workspace):
    after_a_crash(workspace)
    ok(workspace.root, "verify")
    assert sql(workspace, "select * from late") == []


def on_a_terminal(folder, *args):
    ours, theirs = pty.openpty()
    env = os.environ | {"TERM": "xterm", "COLUMNS": "300"}
    process = start_cli(folder, *args, stdin=theirs, stdout=theirs, stderr=theirs, env=env)
    os.close(theirs)
    code, shown = finish(process).code, b""
    with suppress(OSError), open(ours, "rb", buffering=0) as screen:
        while chunk := screen.read(4096):
            shown += chunk
    return code, shown.decode()


def test_the_tui_says_what_is_wrong_before_it_takes_the_screen(workspace):
    os.truncate(log_file(workspace), 5000)
    before = stored(workspace)
    code, shown = on_a_terminal(workspace.root)
    assert (code, "cut short" in shown, "\x1b[?1049h" in shown) == (2, True, False)
    assert stored(workspace) == before


def test_verify_shows_progress_on_a_terminal_alone(workspace):
    code, shown = on_a_terminal(workspace.root, "verify")
    assert (code, "Verifying" in shown, "100%" in shown) == (0, True, True)
    assert ok(workspace.root, "verify").err == ""


@contextmanager
def bound_by_permissions():
    """Root may write anything. On Linux a thread, and those that it starts, can put that capability aside."""
    if os.geteuid():
        yield
        return
    if sys.platform != "linux":
        pytest.skip(skips.ROOT_IGNORES_PERMISSIONS)
    libc, header, sets = ctypes.CDLL(None), (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
    assert libc.capget(header, sets) == 0
    effective = sets[0]
    sets[0] &= ~0b10  # CAP_DAC_OVERRIDE
    assert libc.capset(header, sets) == 0
    try:
        yield
    finally:
        sets[0] = effective
        libc.capset(header, sets)


@contextmanager
def read_only(*paths):
    for path in paths:
        path.chmod(path.stat().st_mode & ~0o222)
    try:
        with bound_by_permissions():
            yield
    finally:
        for path in paths:
            path.chmod(path.stat().st_mode | 0o200)


@pytest.mark.parametrize("names", [["log.db"], ["."], ["log.db", "."]])
def test_a_read_only_log_can_be_read_and_refuses_writes(workspace, names):
    expected, before = [ok(workspace.root, *command).out for command in READS], stored(workspace)
    with read_only(*(log_file(workspace).parent / name for name in names)):
        assert [ok(workspace.root, *command).out for command in READS] == expected
        for command in WRITES:
            result = cli(workspace.root, *command)
            assert (result.code, "log.db is read-only" in result.err) == (2, True), (command, result.err)
    assert stored(workspace) == before
    with bound_by_permissions():
        ok(workspace.root, *WRITES[0])


def test_a_read_only_log_is_read_with_what_a_killed_process_committed(workspace):
    after_a_crash(workspace, "update operations set actor = 'in the wal'")
    before = stored(workspace)
    with read_only(log_file(workspace)):
        assert "in the wal" in ok(workspace.root, "history", "--json").out
    assert stored(workspace) == before


def test_a_read_only_log_with_outdated_tables_says_what_to_do(workspace):
    sql(workspace, "update projections set version = 0")
    with read_only(log_file(workspace)):
        assert "Copy the project" in cli(workspace.root, "suite", "list").err


def test_a_reader_of_a_read_only_log_sees_what_its_owner_writes_later(workspace):
    with read_only(log_file(workspace)):
        stamp = workspace.stamp()
        assert (workspace.cases.count("s"), workspace.stamp()) == (2, stamp)
    ok(workspace.root, *WRITES[0])
    with read_only(log_file(workspace)):
        assert workspace.stamp() != stamp
        assert workspace.cases.count("s") == 3


async def test_the_tui_opens_a_read_only_log_and_says_why_it_cannot_write(workspace):
    with read_only(log_file(workspace)):
        async with open_tui(workspace) as tui:
            await tui.sees("50.0%")
            await tui.press("a", "t", "ctrl+s")
            await tui.sees("read-only")


# One interpreter forks them all, since starting eight takes seconds.
EIGHT = """
import multiprocessing, sys
from evaltrail.cli.main import execute

def edit(me, start):
    start.wait()
    for turn in range(3):
        assert execute(["case", "add", "s", f"{me}.{turn}", "--value", f"output={me}"]) == 0
        assert execute(["case", "edit", "s", "right", "--value", f"c{me}={turn}"]) == 0

for me in range(8):
    assert execute(["column", "add", "s", f"c{me}"]) == 0
assert execute(["case", "list", "s"]) == 0
forking = multiprocessing.get_context("fork")
start = forking.Barrier(8)
editors = [forking.Process(target=edit, args=(me, start)) for me in range(8)]
[editor.start() for editor in editors]
[editor.join() for editor in editors]
sys.exit(any(editor.exitcode for editor in editors))
"""


def test_eight_processes_that_edit_at_once_lose_nothing(workspace):
    before = workspace.history.latest()
    workspace.close()
    done = subprocess.run([sys.executable, "-P", "-c", EIGHT], cwd=workspace.root, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr
    cases = {case.name: case.values for case in workspace.cases.list("s")}
    assert set(cases) == {"right", "wrong", *(f"{me}.{turn}" for me in range(8) for turn in range(3))}
    assert [cases["right"][f"c{me}"] for me in range(8)] == ["2"] * 8
    assert workspace.history.latest() == before + 8 + 8 * 6
    assert workspace.verify().ok


KILLED = """
import os, signal
from evaltrail.engine import Workspace

workspace = Workspace()
workspace._project.log.db.execute("pragma cache_size = 5")  # so that half-made tables reach the disk, as in a long log
workspace.rebuild(on_progress=lambda done, total: done >= 1000 and os.kill(os.getpid(), signal.SIGKILL))
"""


def test_a_kill_in_the_middle_of_a_rebuild_leaves_the_log_as_it_was(workspace):
    (workspace.root / "rows.csv").write_text("output\n" + "".join(f"row {number}\n" for number in range(1200)))
    workspace.cases.import_file("s", "rows.csv")
    before = workspace.verify(), projections(workspace)
    workspace.close()
    assert subprocess.run([sys.executable, "-P", "-c", KILLED], cwd=workspace.root).returncode == -signal.SIGKILL
    assert stored(workspace)["log.db-wal"]
    assert (workspace.verify(), projections(workspace)) == before
    ok(workspace.root, "rebuild")


def test_a_read_that_trips_over_a_damaged_table_points_to_verify(workspace, monkeypatch):
    monkeypatch.delenv("EVALTRAIL_DEBUG", raising=False)
    sql(workspace, "update suites set settings = '{'")
    assert "`evaltrail verify`" in cli(workspace.root, "suite", "list").err
    assert "`evaltrail rebuild`" in cli(workspace.root, "verify").out
