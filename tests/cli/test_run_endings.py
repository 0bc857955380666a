"""Runs in real processes, which end before their time."""

import os
import pty
import signal

import pytest

from support.cli import finish, ok, start_cli
from support.projects import MATCH, until, write_suite

SLOW = "import time\ndef answer(n):\n    time.sleep(0.02)\n    return 'no'\n"


@pytest.fixture
def going(tmp_path):
    processes = []

    def start(*args, **popen):
        workspace = write_suite(
            tmp_path, SLOW, cases=[{"n": n, "expected": "a"} for n in range(50)], evaluators=[MATCH]
        )
        slowly = ["--concurrency", "1", "--iterations", "100"]
        processes.append(start_cli(tmp_path, "run", "start", "suite.json", *slowly, *args, **popen))
        until(lambda: any(run.scored for run in workspace.runs.list()))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()


def test_a_run_that_is_stopped_from_elsewhere_exits_with_3_and_keeps_its_trials(tmp_path, going):
    process = going("--json")
    assert "still going" in ok(tmp_path, "run", "show").out
    assert "Run 1 is stopped" in ok(tmp_path, "run", "stop", "latest").out
    result = finish(process)
    assert (result.code, result.json["status"], result.json["passed"]) == (3, "stopped", None)
    assert 0 < len(ok(tmp_path, "run", "results", "--json").json) == result.json["scored"] < 5000


def test_ctrl_c_exits_with_130_after_a_summary_of_what_was_finished(tmp_path, going):
    process = going()
    process.send_signal(signal.SIGINT)
    result = finish(process)
    assert result.code == 130
    assert "of 5,000 trials" in result.out
    assert "the gate has no verdict. It was interrupted by Ctrl+C." in result.out
    assert ok(tmp_path, "run", "show", "--json").json["status"] == "interrupted"
    ok(tmp_path, "verify")


def test_a_closed_terminal_exits_with_130_though_no_summary_can_be_printed(tmp_path, going):
    ours, theirs = pty.openpty()
    process = going(stdin=theirs, stdout=theirs, stderr=theirs)
    os.close(theirs)
    os.close(ours)
    process.send_signal(signal.SIGHUP)
    assert finish(process).code == 130
    run = ok(tmp_path, "run", "show", "--json").json
    assert (run["status"], run["reason"]) == ("interrupted", "It was interrupted by SIGHUP.")


def test_the_tui_ends_when_its_terminal_is_closed_even_if_no_signal_says_so(tmp_path):
    ours, theirs = pty.openpty()
    process = start_cli(tmp_path, stdin=theirs, stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"})
    os.close(theirs)
    shown = b""
    while b"quit" not in shown:
        shown += os.read(ours, 4096)
    os.close(ours)
    assert finish(process).code == -signal.SIGHUP


def test_a_run_that_is_deleted_while_it_goes_exits_with_3(tmp_path, going):
    process = going()
    assert ok(tmp_path, "run", "delete", "1").out.startswith("s: deleted run 1")
    result = finish(process)
    assert (result.code, "It was deleted." in result.out) == (3, True)
