"""Neither our own work nor a sleep of the machine enters a call's latency or its timeout."""

import os
import signal
import time

import psutil
import pytest

from evaltrail.engine import Unfinished, Workspace
from support.cli import finish, start_cli
from support.model_server import ModelServer, Response
from support.projects import run_suite, until, write_suite

# This search takes the whole second that a pattern is allowed.
SLOW = {"name": "slow", "kind": "regex_match", "options": {"pattern": r"(a|aa)+$"}}
SLOW_TEXT = "a" * 60 + "!"
ROUGE = {"name": "rouge", "kind": "rouge", "options": {"variant": "rougeLsum"}, "inputs": {"expected": "case.text"}}


def service(server):
    return {"name": "service", "kind": "http", "options": {"url": server.url + "?q={text}"}}


def plain(text, **more):
    return Response(body=text, headers={"Content-Type": "text/plain"}, **more)


def scoring_processes():
    """Return the ids of this process's children that apply evaluators."""
    children = psutil.process_iter(["ppid", "cmdline"])
    return [each.pid for each in children if each.info["ppid"] == os.getpid() and "scoring_main" in str(each.info)]


def test_calls_are_answered_and_timed_while_an_evaluator_is_stuck(tmp_path):
    # The second call is answered only once scoring has begun, and the scoring is then held up until a third arrives.
    def reply(request):
        if request.path.endswith("second"):
            os.kill(until(scoring_processes)[0], signal.SIGSTOP)
            return Response(400)
        if request.path.endswith("third"):
            os.kill(scoring_processes()[0], signal.SIGCONT)
        return plain(SLOW_TEXT if request.path.endswith("first") else "aa")

    with ModelServer(reply) as server:
        cases = [{"text": text} for text in ("first", "second", "third")]
        workspace = write_suite(tmp_path, cases=cases, targets=[service(server)], evaluators=[SLOW])
        trials = {trial.case: trial for trial in workspace.trials.list(run_suite(workspace, concurrency=2).run)}
    assert "took more than 1 s" in trials["c1"].evaluator_errors["slow"]
    assert trials["c3"].outcome == "passed"
    assert not scoring_processes()


def test_the_scoring_process_gives_the_same_results_as_the_runs_own(tmp_path):
    texts = ["Über den Fluss.\nUnd zurück.", "12 apples", "x " * 30_000]
    evaluators = [
        ROUGE | {"objectives": {"recall": {"at_least": 0.9}}, "when": "case.short"},
        {"name": "n", "kind": "number_match", "options": {"expected": 12}, "extract": {"actual": r"\d+"}},
        {"name": "k", "kind": "keywords", "options": {"keywords": ["apples"]}},
    ]
    with ModelServer(lambda request: plain(texts[int(request.path[-1])])) as server:
        target = service(server) | {"options": {"url": server.url + "?n={n}"}}
        cases = [{"n": n, "text": texts[0], "short": n < 2} for n in range(3)]
        workspace = write_suite(tmp_path, cases=cases, targets=[target], evaluators=evaluators)
        apart, inline = (workspace.trials.list(run_suite(workspace, concurrency=n).run) for n in (4, 1))
        apart, inline = ([(each.outcome, each.metrics, each.reason) for each in trials] for trials in (apart, inline))
    assert apart == inline
    assert {metrics["k.match"] for _, metrics, _ in apart} == {True, False}


def test_a_run_whose_scoring_process_is_killed_says_so_and_resumes_without_new_calls(tmp_path):
    def reply(request):
        if request.path.endswith("second"):
            os.kill(until(scoring_processes)[0], signal.SIGKILL)
        return plain(SLOW_TEXT)

    with ModelServer(reply) as server:
        cases = [{"text": "first"}, {"text": "second"}]
        workspace = write_suite(tmp_path, cases=cases, targets=[service(server)], evaluators=[SLOW])
        with pytest.raises(Unfinished, match="applies the evaluators has ended"):
            run_suite(workspace, concurrency=2)
        server.script = [plain("aa")]
        assert workspace.runs.resume(1).scored == 2
    assert [request.path.endswith("first") for request in server.requests].count(True) == 1


def test_calls_that_a_sleep_interrupts_finish_or_are_made_again_and_have_no_latency(tmp_path):
    code = """
        import pathlib, time
        def answer(text):
            pathlib.Path("python.began").touch()
            while not pathlib.Path("awake").exists():
                time.sleep(0.01)
            return "ok"
        def impatient(text):
            if pathlib.Path("impatient.began").exists():
                return "ok"
            pathlib.Path("impatient.began").touch()
            answer(text)
            raise TimeoutError("Its own client gave up.")
    """
    script = "touch command.began; until [ -e awake ]; do sleep 0.01; done; echo ok"

    def reply(request):
        until((tmp_path / "awake").exists)
        return "ok" if request.body else plain("ok")

    with ModelServer(reply) as server:
        targets = [
            {"name": "python", "kind": "python", "options": {"function": "bot.py:answer"}},
            {"name": "impatient", "kind": "python", "options": {"function": "bot.py:impatient"}},
            {"name": "command", "kind": "command", "options": {"argv": ["sh", "-c", script]}},
            {"name": "chat", "kind": "chat", "options": {"connection": "c", "model": "m", "prompt": "{text}"}},
            service(server),
        ]
        same = {"name": "same", "kind": "string_match", "options": {"expected": "ok"}}
        connections = [{"name": "c", "base_url": server.url}]
        write_suite(tmp_path, code, cases=[{"text": "q"}], connections=connections, targets=targets, evaluators=[same])
        process = start_cli(tmp_path, "run", "start", "suite.json", "--timeout", 4, "--concurrency", 5)
        until(lambda: len(server.requests) == 2 and len(list(tmp_path.glob("*.began"))) == 3)
        process.send_signal(signal.SIGSTOP)
        time.sleep(4.5)
        process.send_signal(signal.SIGCONT)
        time.sleep(0.2)
        (tmp_path / "awake").touch()
        result = finish(process)
    assert result.code == 0, result.out
    with Workspace(tmp_path) as workspace:
        assert [(trial.outcome, trial.latency) for trial in workspace.trials.list(1)] == [("passed", None)] * 5
