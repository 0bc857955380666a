import csv
import resource
import signal
import sqlite3
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

import pytest

from evaltrail.engine import Interrupted, Refused, ResumeOptions, RunOptions, Workspace
from support.cli import cli, cli_process, finish, ok, start_cli
from support.model_server import ModelServer, error
from support.projects import MATCH, run_suite, until, write_suite
from support.tui import open_tui

# Files in the project steer it, since its code must stay the same.
BOT = """
    import os, pathlib, time
    def answer(n):
        with open("calls", "a") as calls:
            calls.write(f"{n}\\n")
        while os.path.exists(f"hold{n}"):
            time.sleep(0.01)
        if os.path.exists(f"break{n}"):
            raise ValueError("broken")
        return "a"
"""
YES = '{"reason": "Fine.", "verdict": true}'
ERRORS = ResumeOptions(errors=True)


def project(folder, count=10, **suite):
    cases = [{"n": n, "expected": "a"} for n in range(count)]
    return write_suite(folder, BOT, **{"cases": cases, "evaluators": [MATCH]} | suite)


def judged(folder, server, count=3):
    judges = [
        {"name": name, "kind": "judge", "options": {"connection": "c", "model": name, "condition": "It is polite."}}
        for name in ("first", "second")
    ]
    return project(folder, count, connections=[{"name": "c", "base_url": server.url}], evaluators=judges)


def calls(folder):
    file = folder / "calls"
    return Counter(map(int, file.read_text().split())) if file.exists() else Counter()


def interrupted(workspace, held=4, begin=None):
    """By Ctrl+C, while the call for one case is held. That call then finishes."""
    hold = workspace.root / f"hold{held}"
    hold.touch()
    before, looks = calls(workspace.root)[held], []

    def press(_):
        if hold.exists() and looks:
            hold.unlink()
        elif hold.exists() and calls(workspace.root)[held] > before:
            looks.append(signal.raise_signal(signal.SIGINT))

    with pytest.raises(Interrupted) as raised:
        begin(press) if begin else workspace.runs.start("suite.json", RunOptions(concurrency=1), on_progress=press)
    return raised.value.run


def test_after_kill_9_at_four_of_ten_there_are_ten_results_and_none_twice(tmp_path):
    workspace = project(tmp_path, output={"path": "out.csv"})
    (tmp_path / "hold4").touch()
    process = start_cli(tmp_path, "run", "start", "suite.json", "--concurrency", 1)
    try:
        until(lambda: calls(tmp_path)[4] and workspace.runs.get(1).scored == 4)
        assert "Run 1 is still going" in cli(tmp_path, "run", "resume", 1).err
    finally:
        process.kill()
    finish(process)
    (tmp_path / "hold4").unlink()
    assert "evaltrail run resume 1" in ok(tmp_path, "run", "show").out
    ok(tmp_path, "case", "remove", "s", "c10")

    run = ok(tmp_path, "run", "resume", "latest", "--concurrency", 3, "-m", "again", "--json").json
    assert (run["run"], run["status"], run["concurrency"], run["targets"][0]["passed"]) == (1, "completed", 3, 10)
    assert [trial.case for trial in workspace.trials.list(1)] == [f"c{n}" for n in range(1, 11)]
    assert calls(tmp_path) == Counter([*range(10), 4])
    latest = workspace.history.list("s")[0]
    assert (latest.summary, latest.message) == ("resumed run 1", "again")

    assert "nothing to resume" in ok(tmp_path, "run", "resume", 1).err
    assert workspace.history.list("s")[0] == latest
    assert len(list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))) == 10
    assert workspace.verify().ok


def test_a_full_disk_ends_the_run_in_a_sentence_and_it_can_be_resumed(tmp_path):
    workspace = project(tmp_path, 50)
    workspace.suites.apply("suite.json")

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (700_000, 700_000))

    result = cli_process(tmp_path, "run", "start", "s", "--iterations", 8, "--concurrency", 4, preexec_fn=limit)
    assert (result.code, "free space" in result.err, "run resume 1" in result.err) == (3, True, True), result.err
    run = workspace.runs.get(1)
    assert (0 < run.scored < 400, run.status, "free space" in run.reason) == (True, "failed", True)
    assert workspace.runs.resume(1).scored == workspace.trials.count(1) == 400
    assert 400 <= calls(tmp_path).total() <= 408
    assert workspace.verify().ok


def test_a_fault_in_the_last_commit_of_trials_fails_the_run(tmp_path):
    workspace = write_suite(tmp_path, cases=[{"output": "a"}])
    workspace.suites.apply("suite.json")
    with closing(sqlite3.connect(tmp_path / ".evaltrail/log.db")) as db:
        db.execute("create trigger fault before insert on trials begin select raise(abort, 'no more'); end")
    with pytest.raises(sqlite3.IntegrityError):
        workspace.runs.start("s")
    run = workspace.runs.get(1)
    assert (run.status, "no more" in run.reason) == ("failed", True)


def test_changed_code_is_refused_until_it_is_put_back(tmp_path):
    workspace = project(tmp_path)
    assert interrupted(workspace).scored == 5
    code = (tmp_path / "bot.py").read_text()
    (tmp_path / "bot.py").write_text(code.replace('return "a"', 'return "b"'))
    with pytest.raises(Refused, match="code of the target 'bot' has changed"):
        workspace.runs.resume(1)
    assert workspace.history.list()[0].kind == "run start"
    (tmp_path / "bot.py").write_text(code)
    assert workspace.runs.resume(1).passed
    assert calls(tmp_path) == Counter(range(10))


def test_of_two_resumes_at_once_one_is_refused_and_an_old_stop_does_not_end_the_other(tmp_path):
    workspace = project(tmp_path)

    def stop(_):
        if calls(tmp_path)[1] and not workspace.runs.stop(1, wait=False).changed:
            (tmp_path / "hold1").unlink(missing_ok=True)

    (tmp_path / "hold1").touch()
    (tmp_path / "hold9").touch()
    assert workspace.runs.start("suite.json", RunOptions(concurrency=1), on_progress=stop).status == "stopped"
    with ThreadPoolExecutor() as threads:
        both = [threads.submit(Workspace(tmp_path, search=False).runs.resume, 1) for _ in range(2)]
        (refused,), (going,) = wait(both, 30, "FIRST_COMPLETED")
        (tmp_path / "hold9").unlink()
    assert "still going" in str(refused.exception())
    assert going.result().passed
    assert calls(tmp_path) == Counter(range(10))


@pytest.mark.parametrize("iterations", [1, 2])
def test_errors_are_retried_alone_and_a_bundle_carries_the_result(tmp_path, iterations):
    workspace = project(tmp_path, 4, output={"path": "out.jsonl"})
    (tmp_path / "break2").touch()
    assert run_suite(workspace, iterations=iterations).targets[0].errors == 1
    (tmp_path / "break2").unlink()
    assert cli(tmp_path, "run", "resume", 1).code == 1
    assert "stay as they were" in ok(tmp_path, "run", "resume", 1, "--errors").err
    run = workspace.runs.get(1)
    assert (run.targets[0].passed, run.targets[0].errors, run.executed) == (4, 0, 4 * iterations)
    assert calls(tmp_path) == Counter([0, 1, 2, 2, 3] * iterations)
    assert len((tmp_path / "out.jsonl").read_text().splitlines()) == 4 * iterations
    assert workspace.verify().ok

    workspace.runs.export(1, tmp_path / "run.evaltrail")
    (tmp_path / "other").mkdir()
    other = Workspace(tmp_path / "other", search=False)
    other.runs.import_bundle(tmp_path / "run.evaltrail")
    assert (other.runs.get(1).targets, other.runs.get(1).resumed) == (run.targets, run.resumed)
    assert other.verify().ok
    with pytest.raises(Refused, match="imported"):
        other.runs.resume(1)
    workspace.runs.delete(1)
    with pytest.raises(Refused, match="deleted"):
        workspace.runs.resume(1)


def test_a_retry_that_is_cut_short_is_finished_by_the_next_resume(tmp_path):
    workspace = project(tmp_path, 3)
    for n in range(3):
        (tmp_path / f"break{n}").touch()
    run_suite(workspace, concurrency=1)
    run = interrupted(workspace, 1, begin=lambda press: workspace.runs.resume(1, ERRORS, on_progress=press))
    assert run.status == "interrupted"
    assert workspace.runs.resume(1).status == "completed"
    assert calls(tmp_path) == Counter([0, 1, 2] * 2)


def test_a_judges_error_is_retried_without_the_target_or_the_other_judge(tmp_path):
    with ModelServer(lambda request: error(400, "No.") if request.body["model"] == "second" else YES) as server:
        workspace = judged(tmp_path, server)
        assert run_suite(workspace).targets[0].errors == 3
        server.script, server.requests = [YES], []
        target = workspace.runs.resume(1, ERRORS).targets[0]
    assert (target.cases, target.passed, [each.scored for each in target.metrics.values()]) == (3, 3, [3, 3])
    assert [request.body["model"] for request in server.requests] == ["second"] * 3
    assert calls(tmp_path) == Counter(range(3))
    assert [(len(trial.notes), trial.evaluator_errors) for trial in workspace.trials.list(1)] == [(2, {})] * 3
    assert workspace.verify().ok


def test_a_halt_leaves_its_trial_undone_and_no_finished_call_is_repeated(tmp_path):
    with ModelServer(YES, YES, YES, error(401, "Bad key.")) as server:
        workspace = judged(tmp_path, server)
        result = cli(tmp_path, "run", "start", "suite.json", "--concurrency", 1)
        run = workspace.runs.get(1)
        assert (result.code, run.status, run.scored, run.targets[0].errors) == (3, "stopped", 1, 0)
        assert (result.out.count("Bad key"), "run resume 1" in result.out) == (1, True)
        server.script, server.requests = [YES], []
        assert workspace.runs.resume(1).targets[0].passed == 3
    assert [request.body["model"] for request in server.requests] == ["second", "first", "second"]
    assert calls(tmp_path) == Counter(range(3))


def test_a_redacted_case_is_an_error_and_is_never_called(tmp_path):
    workspace = project(tmp_path, 7)
    interrupted(workspace)
    ok(tmp_path, "redact", "s", "c2", "c6", "--yes")
    target = workspace.runs.resume(1).targets[0]
    assert (target.passed, target.errors) == (6, 1)
    assert workspace.runs.resume(1, ERRORS).targets[0] == target
    assert calls(tmp_path) == Counter([0, 1, 2, 3, 4, 6])
    assert workspace.verify().ok


def test_only_an_unscored_trial_whose_output_was_pruned_is_called_again(tmp_path):
    with ModelServer(YES) as server:
        workspace = judged(tmp_path, server, 2)
        server.script = [lambda request: error(400, "No.") if request.body["model"] == "second" else YES]
        (tmp_path / "hold1").touch()

        def both_judges_answered_the_first(press):
            def later(run):
                if run.scored:
                    press(run)

            workspace.runs.start("suite.json", RunOptions(concurrency=1), on_progress=later)

        run = interrupted(workspace, 1, begin=both_judges_answered_the_first)
        assert (run.executed, run.scored) == (2, 1)
        workspace.runs.prune(1, outputs=True)
        server.script = [YES]
        workspace.runs.resume(1, ERRORS)
    assert [(trial.outcome, trial.output) for trial in workspace.trials.list(1)] == [
        ("error", "(pruned)"),
        ("passed", "a"),
    ]
    assert calls(tmp_path) == Counter([0, 1, 1])
    assert workspace.verify().ok


async def test_the_tui_resumes_a_run_and_retries_its_errors(tmp_path):
    workspace = project(tmp_path, 2)
    (tmp_path / "break1").touch()
    run_suite(workspace)
    (tmp_path / "break1").unlink()
    async with open_tui(workspace) as tui:
        await tui.sees("1 of 1")
        await tui.press("enter")
        await tui.sees("3 Runs")
        await tui.press("3")
        await tui.sees("completed")
        await tui.press("c")
        await tui.sees("Resume run 1", "retry")
        await tui.press("ctrl+s")
        await tui.sees("resumed", "gate holds")
    assert until(lambda: workspace.runs.get(1).passed)
    assert calls(tmp_path) == Counter([0, 1, 1])
