import math
import random

import pytest

from evaltrail.domain.results.spending import reported_usage
from evaltrail.domain.stats.latencies import Latencies
from evaltrail.engine import Refused, ResumeOptions, RunOptions
from evaltrail.tui.runs.start import start_run
from support.cli import cli, ok
from support.model_server import ModelServer, completion
from support.projects import run_suite, write_suite
from support.tui import open_tui

YES = '{"reason": "It greets.", "verdict": true}'
PRICES = {"m": {"input": 1000, "output": 2000}}  # $0.02 for the server's usual reply
JUDGE = {"name": "polite", "kind": "judge", "options": {"connection": "c", "model": "m", "condition": "It is polite."}}
CHEAP = {"name": "cheap", "kind": "cost", "objectives": {"usd": {"at_most": 0.03}}}


def project(folder, server, count=4, model="m", **suite):
    defaults = {
        "cases": [{"q": f"Hello {n:02}", "ask": n % 2 == 0} for n in range(count)],
        "connections": [{"name": "c", "base_url": server.url, "prices": PRICES}],
        "targets": [{"name": "bot", "kind": "chat", "options": {"connection": "c", "model": model, "prompt": "{q}"}}],
        "evaluators": [],
    }
    return write_suite(folder, **defaults | suite)


def greet(request):
    return YES if "response_format" in request.body else "Hello"


def estimate(workspace, **options):
    return workspace.runs.estimate("suite.json", RunOptions(**options))


@pytest.mark.parametrize("count", [1, 2, 20, 5000])
def test_a_percentile_is_never_below_the_exact_one_nor_two_percent_above(count):
    generator, kept = random.Random(count), Latencies()
    times = [round(generator.lognormvariate(-1, 2), 6) for _ in range(count)]
    for time in times:
        kept.add(time)
    summary = kept.summary()
    for percent, found in ((50, summary.p50), (95, summary.p95), (99, summary.p99), (100, summary.max)):
        exact = sorted(times)[math.ceil(count * percent / 100) - 1]
        assert exact <= found <= exact * 1.02


@pytest.mark.parametrize("odd", [completion("hi", tokens=None), completion("h", tokens=None, finish="length")])
def test_a_total_with_one_reply_of_unknown_cost_says_so_everywhere(tmp_path, odd):
    with ModelServer(odd, "hi") as server:
        workspace = project(tmp_path, server)
        usage = run_suite(workspace).targets[0].usage
    assert (usage.replies, usage.cost, usage.unpriced, usage.cost_at_least) == (4, None, 1, pytest.approx(0.06))
    texts = [ok(tmp_path, "run", "show").out]
    for name in ("r.md", "r.xml", "r.html"):
        workspace.runs.export(1, tmp_path / name)
        texts.append((tmp_path / name).read_text())
    for text in (" ".join(text.split()) for text in texts):
        assert "cost unknown for 1 of 4 replies, $0.06 for the rest" in text
        assert "at least $0.06" in text and "p95" in text


def test_a_trial_of_unknown_cost_is_an_error_and_fails_the_gate(tmp_path):
    gate = {"metrics": {"cost.total": {"at_most": 9}, "latency.p95": {"at_most": 60}}}
    with ModelServer(completion("a", tokens=None), completion("b", tokens=(100, 5)), "c") as server:
        target = run_suite(project(tmp_path, server, 3, evaluators=[CHEAP], gate=gate)).targets[0]
    assert (target.passed, target.failed, target.errors) == (1, 1, 1)
    assert target.gate_failures == ("cost.total is unknown, and should be <= 9",)


def test_the_gate_limits_cost_and_latency_even_where_outputs_are_reused(tmp_path):
    with ModelServer("hi") as server:
        workspace = project(tmp_path, server, gate={"metrics": {"cost.mean": {"at_most": 0.02}}})
        assert run_suite(workspace).passed
        ok(tmp_path, "suite", "gate", "s", "--metric", "cost.total<=0.07", "--metric", "latency.max<=0")
        failures = workspace.runs.start("s", RunOptions(reuse=True)).targets[0].gate_failures
    assert len(server.requests) == 4
    assert failures[0] == "cost.total is 0.08, and should be <= 0.07" and failures[1].startswith("latency.max is")
    assert "latency.p95" in cli(tmp_path, "suite", "gate", "s", "--metric", "latency.p96<=1").err


@pytest.mark.parametrize(
    ("stated", "usage"),
    [
        ({"prompt_tokens": 3, "completion_tokens": 2}, {"input_tokens": 3, "output_tokens": 2}),
        ({"cost": 0}, {"cost": 0}),
        ({"cost": -1, "input_tokens": True, "output_tokens": "2"}, {}),
        ("heavy", {}),
    ],
)
def test_only_counts_and_amounts_are_taken_for_an_applications_usage(stated, usage):
    assert reported_usage({"usage": stated}) == usage


def test_a_function_that_states_its_cost_is_limited_and_estimated(tmp_path):
    (tmp_path / "bot.py").write_text("def answer(q):\n    return {'answer': q, 'usage': {'cost': 0.5}}\n")
    bot = {"name": "bot", "kind": "python", "options": {"function": "bot.py:answer"}}
    workspace = write_suite(tmp_path, cases=[{"q": str(n)} for n in range(4)], targets=[bot], evaluators=[])
    assert estimate(workspace).cost is None
    run = run_suite(workspace, max_cost=1, concurrency=1)
    assert (run.status, run.scored, run.targets[0].usage.cost) == ("stopped", 2, 1)
    assert estimate(workspace).cost == 2


def test_a_dry_run_of_a_new_file_writes_and_calls_nothing(tmp_path):
    with ModelServer() as server:
        project(tmp_path, server, evaluators=[JUDGE | {"when": "case.ask"}])
        found = ok(tmp_path, "run", "start", "suite.json", "--dry-run", "--iterations", "3", "--json").json
        assert cli(tmp_path, "run", "start", "suite.json", "--dry-run", "--case", "nobody").code == 2
    assert not server.requests and [file.name for file in tmp_path.iterdir()] == ["suite.json"]
    bot, judge = found["forecasts"]
    assert (bot["calls"], bot["input_tokens"], bot["output_tokens"], bot["basis"]) == (12, 24, 3600, "prompt length")
    assert (judge["calls"], found["calls"]) == (6, 18)
    assert found["cost"] == pytest.approx(7.224 + judge["cost"])


def test_an_estimate_goes_by_earlier_usage_and_leaves_out_what_is_reused(tmp_path):
    with ModelServer(greet) as server:
        workspace = project(tmp_path, server, evaluators=[JUDGE])
        run_suite(workspace)
        project(tmp_path, server, 5, evaluators=[JUDGE])
        before = workspace.history.latest()
        whole, rest = estimate(workspace), estimate(workspace, reuse=True)
    assert (whole.calls, whole.cost) == (10, pytest.approx(0.2))
    assert [(each.calls, each.reused, each.basis) for each in rest.forecasts] == [(1, 4, "earlier run")] * 2
    assert workspace.history.latest() == before and len(server.requests) == 8


def test_a_model_without_a_price_has_no_estimate_and_takes_no_limit(tmp_path):
    with ModelServer() as server:
        workspace = project(tmp_path, server, model="other", evaluators=[JUDGE])
        found = estimate(workspace)
        with pytest.raises(Refused, match="'other' has no price"):
            run_suite(workspace, max_cost=1)
    assert found.cost is None and "unknown for bot" in found.sentence
    assert not server.requests and not (tmp_path / ".evaltrail").exists()


def test_a_limit_stops_targets_and_judges_and_a_higher_one_finishes_the_run(tmp_path):
    with ModelServer(greet) as server:
        workspace = project(tmp_path, server, 20, evaluators=[JUDGE])
        stopped = cli(tmp_path, "run", "start", "suite.json", "--max-cost", "$0.20", "--concurrency", "2")
        assert stopped.code == 3 and 10 <= len(server.requests) <= 13
        for limit in (None, 0.1):
            with pytest.raises(Refused, match="has spent"):
                workspace.runs.resume(1, ResumeOptions(max_cost=limit))
        assert cli(tmp_path, "run", "resume", "1", "--max-cost", "0.4").code == 3
        assert 20 <= len(server.requests) <= 23
        assert workspace.runs.resume(1, ResumeOptions(max_cost=0.8)).spent == "$0.80 (limit $0.80)"
    assert workspace.runs.get(1).passed and len(server.requests) == 40


def test_a_reply_without_usage_stops_a_limited_run_until_the_limit_is_lifted(tmp_path):
    with ModelServer(completion("hi", tokens=None)) as server:
        run = run_suite(project(tmp_path, server), max_cost=1, concurrency=1)
        assert (run.status, len(server.requests), run.spent) == ("stopped", 1, "unknown (limit $1.00)")
        assert ok(tmp_path, "run", "resume", "1", "--max-cost", "none", "--json").json["status"] == "completed"


@pytest.mark.parametrize("text", ["0", "-1", "nan", "inf", "0,5", "five"])
def test_a_limit_that_is_no_amount_is_refused(tmp_path, text):
    refused = cli(tmp_path, "run", "start", "s", "--max-cost", text)
    assert refused.code == 2 and "not an amount" in refused.err


async def test_the_start_form_sets_its_estimate_against_the_limit(tmp_path):
    with ModelServer() as server:
        workspace = project(tmp_path, server)
        workspace.suites.apply("suite.json")
        async with open_tui(workspace) as tui:
            tui.app.run_worker(start_run(tui.app, "s"))
            await tui.sees("4 calls, for about $2.41.")
            next(field for field in tui.app.screen.query("TextField") if field.key == "max_cost").query_one(
                "Input"
            ).focus()
            await tui.press("2")
            await tui.sees("The limit of $2.00")
    assert not server.requests
