"""Whole runs against a server that keeps failing, or is down for a while."""

import asyncio

import pytest

from evaltrail.domain.scoring.requests import AbortRun, CallFailed
from evaltrail.engine import Refused, ResumeOptions, RunOptions
from support.cli import cli, finish, start_cli
from support.model_server import ModelServer, Response, error
from support.projects import MATCH, run_suite, until, write_suite
from support.targets import opened
from support.tui import open_tui

BROKEN = error(500, "Internal error", retry_after=0)
DOWN = error(503, "Overloaded")
YES = '{"reason": "Fine.", "verdict": true}'
WAITING = "Connection 'c' is down. Waiting up to 120 s for it"


@pytest.fixture(autouse=True)
def _default_wait(monkeypatch):
    monkeypatch.delenv("EVALTRAIL_OUTAGE_WAIT")


def project(folder, server, count, judges=()):
    options = {"connection": "c", "model": "bot", "prompt": "{n}"}
    asking = {"connection": "c", "condition": "It is polite."}
    return write_suite(
        folder,
        cases=[{"n": n, "expected": "a"} for n in range(count)],
        connections=[{"name": "c", "base_url": server.url, "prices": {"bot": {"input": 1000, "output": 1000}}}],
        targets=[{"name": "bot", "kind": "chat", "options": options}],
        evaluators=[MATCH, *({"name": name, "kind": "judge", "options": asking | {"model": name}} for name in judges)],
    )


@pytest.mark.parametrize(("model", "concurrency"), [("bot", 1), ("bot", 10), ("judge", 4)])
def test_a_constant_error_stops_a_run_and_resuming_leaves_none_of_its_errors(tmp_path, model, concurrency):
    broken = {model}

    def reply(request):
        return BROKEN if (asked := request.body["model"]) in broken else {"bot": "a", "judge": YES}[asked]

    with ModelServer(reply) as server:
        workspace = project(tmp_path, server, 30, ["judge"])
        stopped = cli(tmp_path, "run", "start", "suite.json", "--concurrency", concurrency)
        assert (stopped.code, workspace.runs.get(1).status) == (3, "stopped")
        assert f"in a row to '{model}' got the same error" in workspace.runs.get(1).reason
        broken.clear()
        assert workspace.runs.resume(1).targets[0].passed == 30
    assert workspace.verify().ok


def test_adjacent_cases_that_can_never_succeed_do_not_keep_a_run_from_finishing(tmp_path):
    with ModelServer(lambda request: error(400, "Odd input") if int(request.prompt) < 20 else "a") as server:
        workspace = project(tmp_path, server, 22)
        runs = [run_suite(workspace, concurrency=1), workspace.runs.resume(1), workspace.runs.resume(1)]
        runs.append(workspace.runs.resume(1, ResumeOptions(errors=True)))
    seen = [(run.status, run.targets[0].errors) for run in runs]
    assert seen == [("stopped", 7), ("stopped", 14), ("completed", 20), ("completed", 20)]


def test_a_judge_that_falls_back_to_another_format_is_not_failing(tmp_path):
    def reply(request):
        if "response_format" in request.body:
            return Response(400, {"error": {"message": "response_format is not supported"}}, delay=0.1)
        return YES if request.body["model"] == "judge" else "a"

    with ModelServer(reply) as server:
        assert run_suite(project(tmp_path, server, 12, ["judge"]), concurrency=12).passed


@pytest.mark.parametrize(("down", "concurrency"), [(DOWN, 1), (Response(fault="drop"), 4)])
def test_an_outage_is_announced_and_waited_out(tmp_path, down, concurrency):
    notices = []

    def on_progress(run):
        if run.waiting:
            notices.append(run.waiting)
            server.script = ["a"]

    with ModelServer("a", "a", down) as server:
        workspace = project(tmp_path, server, 10)
        run = workspace.runs.start("suite.json", RunOptions(concurrency=concurrency), on_progress=on_progress)
    assert (run.targets[0].passed, run.waiting) == (10, None)
    assert notices[0].startswith(WAITING)


async def test_a_wait_is_shown_in_the_cli_and_the_tui_and_a_stop_ends_it(tmp_path):
    with ModelServer("a", DOWN) as server:
        workspace = project(tmp_path, server, 3)
        process = start_cli(tmp_path, "run", "start", "suite.json", "--concurrency", 1)
        await asyncio.to_thread(until, lambda: len(server.requests) > 1 and workspace.runs.get(1).waiting)
        async with open_tui(workspace) as tui:
            await tui.sees("1 of 1")
            await tui.press("enter")
            await tui.sees(WAITING)
            await tui.press("3")
            await tui.sees("running")
            await tui.press("enter")
            await tui.sees("execute", WAITING)
            workspace.runs.stop(1)
            stopped = finish(process)
    assert (stopped.code, WAITING in stopped.err) == (3, True)
    run = workspace.runs.get(1)
    assert (run.reason, run.scored, run.targets[0].errors) == ("It was told to stop.", 1, 0)


def test_a_run_that_reaches_its_cost_cap_does_not_wait_for_a_server(tmp_path):
    def reply(request):
        if request.prompt == "0":
            return DOWN
        until(lambda: len(server.requests) > 2)
        return "a"

    with ModelServer(reply) as server:
        run = run_suite(project(tmp_path, server, 3), concurrency=2, max_cost=0.001)
    assert (run.status, run.targets[0].errors) == ("stopped", 0)


async def test_a_server_that_stays_away_stops_the_run_after_the_wait(tmp_path):
    server = ModelServer(Response(body={}, headers={"Connection": "close"}))
    async with opened(tmp_path, "http", {"url": server.url}, environ={"EVALTRAIL_OUTAGE_WAIT": "0.5"}) as call:
        with server:
            await call()
        with pytest.raises(AbortRun, match=r"nothing listens.*in a wait of up to 0.5 s"):
            await call()


async def test_one_case_that_a_gateway_fails_among_answers_is_not_waited_for(tmp_path):
    with ModelServer(lambda request: DOWN if request.body["q"] == "x" else {}) as server:
        async with opened(tmp_path, "http", {"url": server.url, "body": {"q": "{question}"}}, timeout=1) as call:
            assert [type(each) for each in await call.together("x", "a")] == [CallFailed, dict]


async def test_a_server_that_has_never_answered_is_not_waited_for(tmp_path):
    with ModelServer(Response(502, "<html>Bad gateway</html>")) as server:
        async with opened(tmp_path, "http", {"url": server.url}, timeout=1) as call:
            with pytest.raises(CallFailed):
                await call()
    async with opened(tmp_path, "http", {"url": server.url}, timeout=1) as call:
        with pytest.raises(AbortRun, match="nothing listens"):
            await call()


def test_the_length_of_the_wait_must_be_a_number(tmp_path):
    (tmp_path / ".env").write_text("EVALTRAIL_OUTAGE_WAIT=2m")
    with ModelServer() as server, pytest.raises(Refused, match="not a number of seconds"):
        run_suite(project(tmp_path, server, 1))
