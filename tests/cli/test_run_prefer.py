"""`evaltrail run prefer`, and its results in a comparison's reports."""

import signal

import pytest

from support.cli import cli, finish, ok, start_cli
from support.model_server import ModelServer, Response, completion
from support.preferences import CRITERION, SIDES, by_quality, pairs_project, says
from support.projects import until

PREFER = "run", "prefer", *SIDES
ASK = *PREFER, "--criterion", CRITERION
PAIRS = [*[("bad", "good")] * 8, ("good <b>@you</b>", "bad"), ("same", "same"), ("garble", "good")]


@pytest.fixture
def server():
    with ModelServer(by_quality) as running:
        yield running


def test_it_prints_the_verdict_the_biases_and_reasons_and_the_same_as_json(tmp_path, server):
    pairs_project(tmp_path, PAIRS, server)
    printed = ok(tmp_path, *ASK, "--connection", "local", "--model", "small").out
    for line in (
        "Inconclusive: new is ahead (p = 0.0391), but the 1 case with an error could undo that.",
        "For new: 8 won, 1 lost, 1 tied (1 with equal outputs).",
        "Win rate 88.9%, without ties (95% interval 56.5% to 98.0%).",
        "Same answer when swapped: 100% of 9 (",
        "1 case erred in a target or in the judge, and gave no vote.",
        "Won by new (first 3 of 8)",
        "good <b>@you</b> against bad (Response 1 is old.)",
        "The judge: The judge was asked twice",
    ):
        assert line in printed
    found = ok(tmp_path, *ASK, "--json", "-n", 1).json
    wanted = {"wins": 8, "losses": 1, "ties": 1, "errors": 1, "verdict": "inconclusive", "errors_could_undo": True}
    assert (
        found.items() >= (wanted | {"consistency": 1, "prefers_longer": 1, "inputs": ["question"], "calls": 2}).items()
    )
    assert [case["outcome"] for case in found["cases"]] == ["loss", "win", "error", "tie"]
    assert found["cases"][1]["pairs"][0]["answers"][1]["reason"] == "good against bad"
    server.requests.clear()
    assert [each["wins"] for each in ok(tmp_path, *PREFER, "--stored", "--json").json] == [8]
    assert [cli(tmp_path, *words).code for words in (PREFER, (*ASK, "--stored"))] == [2, 2]
    assert not server.requests


def test_stored_results_are_in_the_comparisons_reports_with_users_text_as_text(tmp_path, server):
    workspace = pairs_project(tmp_path, PAIRS[:-1], server)
    workspace.preferences.ask(*SIDES, "It is <i>right</i> for @all.")
    for file in ("c.md", "c.html"):
        ok(tmp_path, "run", "compare", *SIDES[::-1], "-o", file)
    markdown, page = (tmp_path / "c.md").read_text(), (tmp_path / "c.html").read_text()
    assert "**Pairwise judging.** 🔴 Worse: `old` is preferred less often than `new`" in markdown
    assert "- Criterion: `It is <i>right</i> for @all.`" in markdown
    assert "For old: 1 won, 8 lost, 1 tied" in page
    assert "good &lt;b&gt;@you&lt;/b&gt; against bad" in page
    assert "<i>right" not in page


def test_a_cost_limit_exits_with_3_and_ctrl_c_keeps_the_calls_in_flight(tmp_path, server):
    pairs_project(tmp_path, [("bad", "good")] * 6, server)
    limited = cli(tmp_path, *ASK, "--max-cost", "0.05", "--concurrency", 1, "--json")
    assert (limited.code, limited.json["wins"], limited.json["pending"]) == (3, 1, 5)
    server.script = [Response(body=completion(says("1")), delay=1)]
    process = start_cli(tmp_path, *ASK, "--concurrency", 1, "--json")
    until(lambda: len(server.requests) == 4)
    process.send_signal(signal.SIGINT)
    interrupted = finish(process)
    assert (interrupted.code, interrupted.json["wins"]) == (130, 2)
    assert "interrupted by Ctrl+C" in interrupted.err
    server.script = [by_quality]
    assert (ok(tmp_path, *ASK, "--json").json["verdict"], len(server.requests)) == ("better", 12)
