import os
import signal

import pytest

from evaltrail.engine import Interrupted, Refused, RunOptions
from support.projects import run_suite, until, write_suite

# Each worker writes its parent's pid, which is the run's process.
SLOW = """
    import os, pathlib, time
    pathlib.Path("run.pid").write_text(str(os.getppid()))
    def answer(n):
        time.sleep(0.02)
        return n
"""


@pytest.fixture
def going(tmp_path):
    workspace = write_suite(tmp_path, SLOW, cases=[{"n": n} for n in range(50)])
    workspace.suites.apply("suite.json")
    assert workspace.runs.spawn("s", RunOptions(concurrency=1, iterations=100)) == 1
    until(lambda: workspace.runs.get(1).scored)
    assert workspace.runs.get(1).status == "running"
    return workspace


def test_a_stopped_run_keeps_what_it_finished(going):
    assert going.runs.stop(1, message="enough").summary == "stopped run 1"
    run = going.runs.get(1)
    assert (run.status, run.passed) == ("stopped", None)
    assert 0 < run.scored == going.trials.count(1) < run.trials
    assert not going.runs.stop(1).changed
    assert going.verify().ok


def test_deleting_stops_a_run_and_hides_it(going):
    going.runs.delete("s@latest")
    until(lambda: not list((going.root / ".evaltrail/runs").iterdir()))
    assert going.runs.list() == []
    with pytest.raises(Refused, match="deleted"):
        going.runs.get(1)


def test_a_run_whose_process_is_gone_is_interrupted(going):
    os.kill(int((going.root / "run.pid").read_text()), signal.SIGKILL)
    until(lambda: going.runs.get(1).status == "interrupted")
    assert going.verify().ok


def test_a_detached_runs_refusal_reaches_its_parent(tmp_path):
    workspace = write_suite(tmp_path, cases=[{"output": "a"}])
    workspace.suites.apply("suite.json")
    with pytest.raises(Refused, match="Did you mean 'bot'"):
        workspace.runs.spawn("s", RunOptions(targets=["bit"]))


def test_ctrl_c_ends_the_run_in_good_order(tmp_path):
    workspace = write_suite(tmp_path, SLOW, cases=[{"n": n} for n in range(500)])

    def press(run):
        if run.scored:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(Interrupted) as raised:
        workspace.runs.start("suite.json", RunOptions(concurrency=1), on_progress=press)
    assert raised.value.run.status == "interrupted"
    assert 0 < raised.value.run.scored < 500
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_run_stands_in_history_where_it_started(tmp_path):
    workspace = write_suite(tmp_path, cases=[{"output": "a"}])
    run = run_suite(workspace, tags={"branch": "main"})
    run_suite(workspace)
    assert [each.kind for each in workspace.history.list("s")] == ["run start", "run start", "apply"]
    assert workspace.history.list()[1].summary == "started run 1: 1 case on bot"
    assert (run.tags, run.operation, run.data_files) == ({"branch": "main"}, 2, ["suite.json"])
