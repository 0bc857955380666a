"""Machines that evaltrail can't work on. Each test imitates one in the standard library of a new process."""

import subprocess
import sys

import pytest

WINDOWS = """
import asyncio, shutil, subprocess, sys, zoneinfo, typer  # These would look for the rest of Windows.
sys.platform, sys.modules["fcntl"] = "win32", None
"""
NO_LOCKS = """
import errno, fcntl
def refuse(*_):
    raise OSError(errno.ENOLCK, "No locks available")
fcntl.flock = refuse
"""
FAILING = """
import sqlite3
def refuse(*_, **__):
    error = sqlite3.OperationalError("disk I/O error")
    error.sqlite_errorcode = sqlite3.{}
    raise error
sqlite3.connect = refuse
"""
MACHINES = {
    "WSL": WINDOWS,
    "older than 3.31": "import sqlite3; sqlite3.sqlite_version_info = (3, 26, 0)",
    "without working file locks": NO_LOCKS,
    "(WAL)": FAILING.format("SQLITE_IOERR_SHMMAP"),
}


@pytest.mark.parametrize("cause", MACHINES)
def test_a_machine_that_lacks_something_is_told_what_and_nothing_is_written(tmp_path, cause):
    code = f"{MACHINES[cause]}\nfrom evaltrail.cli.main import main; main()"
    done = subprocess.run([sys.executable, "-c", code, "suite", "create", "s"], cwd=tmp_path, capture_output=True)
    assert (done.returncode, cause in done.stderr.decode()) == (2, True), done.stderr
    assert not list(tmp_path.iterdir())
