"""Runs in processes that may open only a few files."""

import resource

from support.cli import cli_process
from support.model_server import ModelServer, Response
from support.projects import MATCH, write_suite

COMMAND = {"name": "script", "kind": "command", "options": {"argv": ["sh", "-c", "sleep 0.2; echo ok"]}}


def run(folder, target, *, soft, hard=None, cases=64):
    write_suite(folder, cases=[{"expected": "ok"}] * cases, targets=[target], evaluators=[MATCH])
    limit = soft, hard or resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    arguments = "run", "start", "suite.json", "--concurrency", "64"
    result = cli_process(folder, *arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, limit))
    assert result.code == 0, result.out + result.err
    return result.err


def test_a_low_soft_limit_is_raised(tmp_path):
    assert "lowered" not in run(tmp_path, COMMAND, soft=128)


def test_a_low_hard_limit_slows_commands_down(tmp_path):
    assert "The concurrency is lowered from 64 to " in run(tmp_path, COMMAND, soft=64, hard=128, cases=40)


def test_a_low_hard_limit_slows_requests_down(tmp_path):
    with ModelServer(Response(body="ok", delay=0.1)) as server:
        target = {"name": "api", "kind": "http", "options": {"url": server.url}}
        assert "The concurrency is lowered from 64 to " in run(tmp_path, target, soft=64, hard=64)
