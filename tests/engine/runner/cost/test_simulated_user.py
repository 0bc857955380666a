"""A simulated user's cost and failures, which are not the target's."""

import pytest

from evaltrail.engine import Refused, RunOptions
from support.cli import ok
from support.gates import words
from support.model_server import ModelServer, completion, error
from support.projects import run_suite, write_suite

USER = {"connection": "local", "model": "player", "goal": "case.goal"}
PRICES = {"bot": {"input": 1000}, "player": {"input": 10_000}}
"""A reply takes 10 input tokens, so the target pays 1 cent for it, and the user 10."""
SAID = {"name": "said", "kind": "string_match", "options": {"expected": "ok"}}


@pytest.fixture
def server():
    with ModelServer(lambda request: completion("ok")) as server:
        yield server


def suite(folder, server, prices=PRICES, system="Help.", **more):
    options = {"connection": "local", "model": "bot", "system": system}
    conversation = {"turns": "case.turns", "user": USER, "max_turns": 3}
    return write_suite(
        folder,
        cases=[{"goal": f"goal {number}", "turns": ["hi"]} for number in range(6)],
        connections=[{"name": "local", "base_url": server.url, "prices": prices}],
        targets=[{"name": "bot", "kind": "chat", "options": options, "conversation": conversation}],
        evaluators=[SAID],
        **more,
    )


def test_its_cost_counts_apart_and_is_estimated_and_not_paid_again(tmp_path, server):
    with suite(tmp_path, server, gate={"metrics": {"cost.total": {"at_most": 0.2}}}) as workspace:
        before = workspace.runs.estimate("suite.json")
        assert [(each.who, each.calls_text) for each in before.forecasts] == [
            ("bot", "6 to 18"),
            ("the user of bot", "6 to 18"),
        ]
        assert before.cost is None
        run = run_suite(workspace)
        [target] = run.targets
        assert (target.usage.cost, target.user_usage.cost) == pytest.approx((0.18, 1.8)) and len(server.requests) == 36
        assert run.passed and run.spent == "$1.98"
        assert "User: 180 tokens in, 90 tokens out, $1.80" in ok(tmp_path, "run", "show").out
        assert workspace.runs.estimate("s").cost == pytest.approx(1.98)
        assert workspace.runs.estimate("s", RunOptions(reuse=True)).calls == 0
        assert run_suite(workspace, reuse=True).targets[0].user_usage is None
        assert workspace.runs.rescore(1).targets[0].user_usage is None


def test_its_model_needs_a_price_and_counts_towards_the_limit(tmp_path, server):
    with suite(tmp_path, server, {"bot": PRICES["bot"]}) as workspace, pytest.raises(Refused, match="'player' has no"):
        run_suite(workspace, max_cost=0.5)
    with suite(tmp_path, server) as workspace:
        run = run_suite(workspace, max_cost=0.5, concurrency=1)
    assert run.status == "stopped" and run.scored < 6


def test_its_failure_is_neither_a_pass_nor_a_worse_target(tmp_path, server):
    with suite(tmp_path, server, gate={"min_pass_rate": 0}) as workspace:
        run_suite(workspace, iterations=2)
    refusal = error(400, "No.")
    down = ModelServer(lambda request: refusal if request.body["model"] == "player" else completion("ok"))
    with down, suite(tmp_path, down, system="Help more.", gate={"min_pass_rate": 0}) as workspace:
        run = run_suite(workspace, baseline="1")
    [target] = run.targets
    assert (target.errors, target.user_errors, run.passed) == (6, 6, False)
    assert run.baseline.verdicts["bot"].verdict == "inconclusive"
    assert "the simulated user failed in 6 cases" in words(ok(tmp_path, "run", "show").out)
    [explained] = ok(tmp_path, "run", "explain", 1, 2, "--json").json
    [cause] = explained["causes"]
    assert cause["cause"] == "unattributed" and cause["commands"] == ["evaltrail run resume 2 --errors"]


def test_a_dry_run_counts_listed_turns_and_the_steps_of_each(tmp_path, server):
    tools = [{"type": "function", "function": {"name": "look", "parameters": {"type": "object"}}}]
    agent = {"model": "bot", "connection": "local", "tools": tools, "tool_results": {"look": "x"}, "max_steps": 4}
    targets = [
        {"name": name, "kind": "chat", "options": options, "conversation": {"turns": "case.turns"}}
        for name, options in (("plain", {"model": "bot", "connection": "local"}), ("agent", agent))
    ]
    cases, connections = [{"turns": ["a", "b"]}, {"turns": ["c"]}], [{"name": "local", "base_url": server.url}]
    with write_suite(tmp_path, cases=cases, targets=targets, connections=connections) as workspace:
        estimate = workspace.runs.estimate("suite.json", RunOptions(iterations=2))
    assert [each.calls_text for each in estimate.forecasts] == ["6", "6 to 24"] and not server.requests
