"""`--until-decided` stops a run once its comparison and its gate are settled, and never sooner."""

import json
from xml.etree import ElementTree

import pytest

from evaltrail import evaluate
from evaltrail.domain.stats.sampling import sample
from support.cli import cli, ok
from support.gates import ANYTHING, CHECK, CHECKS, RIGHT, Repo, case, words
from support.model_server import ModelServer, Response, error
from support.projects import MATCH

CASES = 300
ORDER = [int(name[1:]) for name in sample([f"c{number}" for number in range(CASES)], CASES, 1)]
"""The cases' numbers in the order that the seed 1 gives."""
UNTIL = "--baseline", 1, "--until-decided", "--seed", 1


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("base"), CASES)
    repo.run()
    return repo


@pytest.fixture
def repo(base, tmp_path):
    return base.copy(tmp_path)


def decide(repo, *options):
    """Return the exit code, the run as JSON, and the bot's evidence."""
    result = repo.run(*UNTIL, "--json", *options)
    return result.code, result.json, result.json["until_decided"]["evidence"].get("bot")


def failures(run):
    return "; ".join(run["targets"][0]["gate_failures"])


def cases_run(repo, run="latest"):
    return {int(trial["case"][1:]) for trial in repo.ask("run", "results", run)}


def served(folder, server, **suite):
    connection = {"name": "main", "base_url": server.url, "prices": {"m": {"input": 1000, "output": 0}}}
    bot = {"name": "bot", "kind": "chat", "options": {"connection": "main", "model": "m", "prompt": "{question}"}}
    return Repo(folder, CASES, targets=[bot], connections=[connection], **suite)


def test_an_unchanged_target_is_within_the_margin(repo):
    code, run, evidence = decide(repo)
    assert (code, run["status"], run["decision"], run["passed"]) == (0, "decided", "within_margin", True)
    assert (evidence["cases"], run["scored"], run["until_decided"]["calls_saved"]) == (92, 100, 200)
    assert -0.05 < evidence["low"] < 0 < evidence["high"]
    assert cases_run(repo) == set(ORDER[:100])
    widths = [high - low for _, low, high in run["until_decided"]["intervals"]["bot"]]
    assert widths == sorted(widths, reverse=True) and len(widths) == 10
    summary = words(ok(repo.folder, "run", "show", 2).out)
    assert "not worse than the baseline by 5 points or more, decided after 92 cases" in summary
    assert "Stopping early saved 200 of 300 calls (66%)." in summary and "Passed: the gate holds." in summary


def test_a_worse_target_fails_after_the_same_cases_at_any_concurrency(repo):
    repo.say("wrong", range(0, CASES, 3))
    found = [decide(repo, "--concurrency", concurrency) for concurrency in (1, 25)]
    assert [(code, run["decision"]) for code, run, _ in found] == [(1, "worse")] * 2
    assert found[0][2] == found[1][2] and found[0][2]["high"] < 0
    assert found[0][1]["scored"] == found[0][2]["cases"] < 40


def test_explain_says_that_a_decided_run_stopped_and_not_that_it_is_unfinished(repo):
    decide(repo)
    shown = words(ok(repo.folder, "run", "explain", 1, 2).out)
    assert "Run 2 stopped once it was decided, and left out 200 trials." in shown and "unfinished" not in shown
    assert "decision leaves out 8 cases that ran after it" in words(ok(repo.folder, "run", "show", 2).out)


def test_a_branchs_name_as_the_baseline_gets_a_hint_on_bundles(repo):
    result = cli(repo.folder, "run", "start", "suite.json", "--baseline", "main", "--until-decided")
    assert result.code == 2 and "evaltrail run export RUN -o main.evaltrail" in result.err


def test_a_wider_margin_needs_fewer_cases(repo):
    assert decide(repo, "--margin", "20%")[2]["cases"] < 25


def test_each_run_draws_its_own_order_unless_it_has_a_seed(repo):
    options = "--baseline", 1, "--until-decided", "--margin", 40, "--json"
    first, _ = (repo.run(*options).json["until_decided"]["seed"] for _ in range(2))
    repo.run(*options, "--seed", first)
    assert cases_run(repo, 2) == cases_run(repo, 4) != cases_run(repo, 3)


def test_the_usual_verdict_decides_when_the_cases_run_out(repo):
    repo.say("wrong", ORDER[-6:])
    code, run, _ = decide(repo, "--margin", 1)
    assert (code, run["status"], run["decision"]) == (1, "completed", "undecided")
    assert run["baseline"]["verdicts"]["bot"]["verdict"] == "worse" and run["until_decided"]["calls_saved"] == 0
    assert "Every case was run, so the usual verdict decides." in ok(repo.folder, "run", "show", 2).out


def test_slow_failures_are_not_outrun_by_fast_passes(repo):
    repo.say("wrong", range(0, CASES, 4))
    repo.returns = f"(question in ANSWERS and __import__('time').sleep(0.3)) or {repo.returns}"
    assert decide(repo, "--concurrency", 100)[1]["decision"] == "worse"


@pytest.mark.slow
def test_must_pass_cases_come_first_and_are_no_evidence(tmp_path):
    repo = Repo(tmp_path, CASES)
    for number in ORDER[-120:]:
        repo.suite["cases"][number]["must_pass"] = True
    repo.run()
    repo.say("wrong", ORDER[-1:])
    code, run, evidence = decide(repo)
    assert (code, run["decision"], failures(run)) == (1, "within_margin", "1 must-pass case did not pass")
    assert (evidence["paired"], evidence["regressed"], run["scored"]) == (92, 0, 220)
    del repo.suite["cases"][ORDER[-1]]["must_pass"]
    assert failures(decide(repo)[1]) == "by the baseline's gate and rules, 1 must-pass case did not pass"
    repo.drop(ORDER[-1:])
    assert "1 must-pass case could not be checked" in failures(decide(repo)[1])
    assert decide(repo, "--accept-changes")[0] == 0


def test_marking_cases_must_pass_neither_hides_their_regressions_nor_their_improvements(tmp_path):
    repo = Repo(tmp_path, CASES)
    repo.say("wrong", range(90))
    repo.run()
    for each in repo.suite["cases"][:90]:
        each["must_pass"] = True
    repo.say(RIGHT, range(90))
    repo.say("wrong", range(260, CASES))
    assert decide(repo)[1]["decision"] != "worse"
    repo.answers = {}
    repo.say("wrong", range(150))
    repo.edit(range(150), expected="wrong")
    for each in repo.suite["cases"][:150]:
        each["must_pass"] = True
    code, run, evidence = decide(repo)
    assert (code, run["decision"], evidence["must_pass_changed"]) == (1, "undecided", 60)


def test_the_seed_that_is_shown_repeats_a_sample_too(repo):
    options = "--baseline", 1, "--until-decided", "--margin", 40, "--sample", 100, "--json"
    repo.run(*options, "--seed", repo.run(*options).json["until_decided"]["seed"])
    assert cases_run(repo, 2) == cases_run(repo, 3)


@pytest.mark.slow
def test_cases_that_are_redacted_before_they_run_are_no_regressions(repo):
    decide(repo)
    ok(repo.folder, "redact", "s", *(f"c{number}" for number in ORDER[-8:]), "--yes")
    verdict = cli(repo.folder, "run", "resume", 2, "--json").json["baseline"]["verdicts"]["bot"]
    assert (verdict["verdict"], verdict["basis"]["regressed"]) == ("inconclusive", 0)


def test_a_loosened_test_hides_no_drop(repo):
    repo.say("wrong", range(0, CASES, 3))
    repo.suite["evaluators"] = [ANYTHING]
    code, run, evidence = decide(repo)
    assert (code, run["decision"], evidence["rules"]) == (1, "worse", "baseline")
    assert decide(repo, "--accept-changes")[1]["decision"] == "within_margin"


def test_a_harder_test_is_no_drop(repo):
    repo.edit(range(0, CASES, 2), expected="harder")
    assert decide(repo)[1]["decision"] == "within_margin"


def test_the_margin_must_hold_under_both_sets_of_rules(tmp_path):
    repo = Repo(tmp_path, CASES, evaluators=[ANYTHING])
    repo.run()
    repo.say("wrong", ORDER[::25])
    repo.suite["evaluators"] = [CHECK]
    repo.files["checks.py"] = CHECKS
    _, run, evidence = decide(repo)
    assert (run["decision"], evidence["rules"], evidence["unknown"]) == ("worse", "run", 0)
    assert evidence["cases"] > 92


def test_removed_cases_count_against_the_margin(repo):
    repo.say("wrong", ORDER[-30:])
    repo.drop(ORDER[-30:])
    code, run, evidence = decide(repo)
    assert (code, run["decision"], evidence["removed"]) == (1, "undecided", 30)


def test_added_and_unscored_cases_are_no_evidence(tmp_path):
    repo = Repo(tmp_path, CASES, evaluators=[MATCH | {"when": "case.scored"}])
    for number, each in enumerate(repo.suite["cases"]):
        each["values"]["scored"] = number < 40
    repo.run()
    repo.suite["cases"] += [case(number, scored=True) for number in range(CASES, 2 * CASES)]
    _, run, evidence = decide(repo)
    assert run["decision"] == "undecided" and evidence["paired"] <= 40


@pytest.mark.slow
def test_outages_are_neither_worse_nor_within_the_margin(tmp_path):
    down = set()
    with ModelServer(
        lambda request: error(503, "down", retry_after="0") if request.prompt in down else RIGHT
    ) as server:
        repo = served(tmp_path, server)
        repo.run()
        down |= {f"q{number}" for number in ORDER[5::10]}
        code, run, evidence = decide(repo)
    assert (code, run["decision"], evidence["regressed"]) == (1, "undecided", 0) and evidence["unknown"] > 20
    assert run["baseline"]["verdicts"]["bot"]["doubts"] == ["outage"]


@pytest.mark.slow
def test_a_stray_page_is_an_error_also_if_it_was_counted_before_it_was_known(tmp_path):
    page = Response(body="<!DOCTYPE html>\n<html><body><form>Sign in</form></body></html>")
    pages = {f"q{number}" for number in ORDER[:3]}
    with ModelServer(lambda request: page if request.body["q"] in pages else {"a": RIGHT}) as server:
        repo = Repo(tmp_path, CASES, evaluators=[ANYTHING | {"options": {"max": 999}}])
        repo.returns = "str(RIGHT)"
        repo.run()
        options = {"url": server.url, "body": {"q": "{question}"}}
        repo.suite["targets"] = [{"name": "bot", "kind": "http", "options": options}]
        repo.suite["evaluators"] = [{"name": "any", "kind": "python", "options": {"function": "ok.py:ok"}}]
        repo.files["ok.py"] = "def ok(actual):\n    return True\n"
        assert decide(repo, "--concurrency", 1, "--margin", 30, "--accept-changes")[2]["regressed"] == 3


def test_it_goes_on_until_the_minimum_pass_rate_is_decided(repo):
    repo.suite["gate"] = {"min_pass_rate": 0.98}
    code, run, evidence = decide(repo)
    assert (code, run["decision"], evidence["pass_rate_met"]) == (0, "within_margin", True)
    assert evidence["cases"] > 200
    repo.suite["cases"] += [case(number, expected="hard") for number in range(CASES, CASES + 100)]
    code, run, _ = decide(repo)
    assert (code, run["decision"]) == (1, "within_margin")
    assert failures(run) == "the pass rate of all the cases is shown to be below 98%"


def test_the_default_gate_never_passes_early(repo):
    repo.suite["gate"] = {}
    repo.say("wrong", ORDER[-1:])
    result = repo.run(*UNTIL, "--json")
    assert (result.code, result.json["decision"]) == (1, "undecided") and "allows no failure" in result.err
    repo.say("wrong", ORDER[:1])
    code, run, _ = decide(repo, "--margin", 20)
    assert (code, run["decision"], failures(run)) == (1, "within_margin", "1 case failed")


def test_the_baselines_minimum_holds_after_it_is_lowered(tmp_path):
    repo = Repo(tmp_path, CASES, gate={"min_pass_rate": 0.99})
    repo.run()
    repo.suite["gate"] = {"min_pass_rate": 0}
    repo.say("wrong", ORDER[100:104])
    code, run, _ = decide(repo)
    assert (code, run["status"]) == (1, "decided")
    assert failures(run) == "by the baseline's gate and rules, the pass rate of all the cases is shown to be below 99%"


@pytest.mark.slow
def test_every_target_must_be_decided(repo):
    repo.more_code = "def poor(question):\n    return 'wrong'\n"
    repo.suite["targets"] += [{"name": "poor", "kind": "python", "options": {"function": "bot.py:poor"}}]
    run = repo.run("--baseline", "1:bot", "--until-decided", "--json")
    decisions = {name: each["decision"] for name, each in run.json["until_decided"]["evidence"].items()}
    assert (run.code, run.json["decision"], decisions) == (1, "worse", {"bot": "within_margin", "poor": "worse"})
    assert [target["gate"] for target in run.json["targets"]] == [True, False]
    code, run, _ = decide(repo)
    assert (code, run["decision"], run["until_decided"]["evidence"]["poor"]["decision"]) == (0, "within_margin", None)


@pytest.mark.slow
def test_a_decided_run_is_no_baseline_until_it_is_resumed_to_the_end(repo):
    repo.say("wrong", ORDER[-6:])
    assert decide(repo)[0] == 0
    passed_over = repo.run("--baseline", "latest", "--case", "c1", "--json").json["baseline"]
    assert (passed_over["run"], passed_over["passed_over"]) == (1, [2])
    refused = cli(repo.folder, "run", "start", "suite.json", "--baseline", 2)
    assert refused.code == 2 and "Run 2 stopped once it was decided" in refused.err
    resumed = cli(repo.folder, "run", "resume", 2, "--json")
    assert (resumed.code, resumed.json["scored"], resumed.json["decision"]) == (1, CASES, "undecided")
    assert repo.run("--baseline", "latest", "--json").json["baseline"]["run"] == 2
    ok(repo.folder, "verify")


@pytest.mark.slow
def test_a_run_that_stopped_before_its_decision_resumes_to_it_and_then_to_the_end(tmp_path):
    with ModelServer(RIGHT) as server:
        repo = served(tmp_path, server)
        repo.run()
        code, run, _ = decide(repo, "--max-cost", 0.45)
        assert (code, run["decision"], run["passed"]) == (3, None, None)
        run = repo.ask("run", "resume", 2, "--max-cost", "none")
        assert (run["decision"], run["scored"], len(server.requests)) == ("within_margin", 100, CASES + 100)
        assert run["until_decided"]["cost_saved"] == pytest.approx(2)
        assert "saved 200 of 300 calls (66%), or about $2.00" in words(ok(repo.folder, "run", "show", 2).out)
        assert cli(repo.folder, "run", "resume", 2, "--max-cost", 1.5).code == 3
        assert repo.ask("run", "resume", 2, "--max-cost", "none")["status"] == "completed"
        assert len(server.requests) == 2 * CASES


@pytest.mark.slow
def test_exports_and_bundles_keep_the_decision(repo, tmp_path_factory):
    repo.say("wrong", range(0, CASES, 3))
    _, run, _ = decide(repo)
    for name in ("a.md", "a.xml", "a.html", "a.xlsx", "a.evaltrail"):
        assert "finish" not in ok(repo.folder, "run", "export", 2, "-o", repo.folder / name).err
    assert "Failed" in (summary := (repo.folder / "a.md").read_text()) and "valid after stopping" in summary
    gate = ElementTree.parse(repo.folder / "a.xml").find(".//testcase[@name='the gate holds for bot']/failure")
    assert gate.get("message").startswith("worse than the baseline, decided after")
    ok(other := tmp_path_factory.mktemp("other"), "run", "import", repo.folder / "a.evaltrail")
    imported = ok(other, "run", "show", 1, "--json").json
    assert [imported[key] for key in ("decision", "until_decided", "passed")] == ["worse", run["until_decided"], False]


def test_a_lucky_stretch_before_stopping_is_not_better(tmp_path):
    repo = Repo(tmp_path, CASES)
    repo.say("wrong", ORDER[:6] + ORDER[6::2])
    repo.run()
    repo.say(RIGHT, ORDER[:6])
    assert decide(repo)[1]["decision"] == "within_margin"
    found = repo.compare()
    assert (found["verdict"], found["doubts"], found["decided_runs"]) == ("inconclusive", ["stopped"], [2])
    assert found["p_value"] < 0.05 and found["metrics"]["same.match"]["verdict"] == "inconclusive"


@pytest.mark.parametrize(
    ("options", "gate", "said"),
    [
        (["--until-decided"], {}, "only be decided against a baseline"),
        (["--baseline", 1, "--margin", 3], {}, "A margin is only for a run that stops once decided"),
        ([*UNTIL, "--margin", 0], {}, "between 0 and 100"),
        ([*UNTIL, "--margin", "nan"], {}, "between 0 and 100"),
        (UNTIL, {"metrics": {"latency.p95": {"at_most": 1}}}, "threshold on latency.p95, which needs every case"),
        ([*UNTIL, "--dry-run"], {"metrics": {"same.match": {"at_least": 0.5}}}, "threshold on same.match"),
    ],
)
def test_what_cannot_be_decided_early_is_refused_before_any_call(repo, options, gate, said):
    repo.suite["gate"] = gate
    repo.write()
    result = cli(repo.folder, "run", "start", "suite.json", *options)
    assert result.code == 2 and said in words(result.err)
    assert len(repo.ask("run", "list")) == 1


def test_a_baseline_with_a_threshold_and_a_biased_choice_of_cases_are_refused(tmp_path):
    repo = Repo(tmp_path, gate={"metrics": {"same.match": {"at_least": 0.5}}})
    repo.say("wrong", range(5))
    repo.run()
    repo.suite["gate"] = {"min_pass_rate": 0}
    repo.write()
    start = "run", "start", "suite.json", *UNTIL
    assert "The baseline's gate has a threshold on same.match" in words(cli(tmp_path, *start).err)
    assert "did worse in the baseline" in words(cli(tmp_path, *start, "--accept-changes", "--failed-in", 1).err)


def test_a_baseline_from_a_bundle_gives_the_same_order(repo, tmp_path_factory):
    bundle = repo.as_ci(tmp_path_factory.mktemp("ci"))
    assert repo.run("--baseline", bundle, *UNTIL[2:], "--json").json["decision"] == "within_margin"
    assert cases_run(repo) == set(ORDER[:100])


def test_evaluate_stops_once_decided(tmp_path):
    cases = [{"question": f"q{number}", "expected": RIGHT} for number in range(CASES)]
    same = {"cases": cases, "evaluators": [MATCH], "min_pass_rate": 0, "folder": tmp_path}
    first = evaluate("s", target=lambda question: RIGHT, **same)
    run = evaluate("s", target=lambda question: "wrong", baseline=first, until_decided=True, margin=2, **same)
    assert (run.decision, run.passed, run.scored, run.until_decided.margin) == ("worse", False, 10, 2)
    assert "worse than the baseline, decided after" in str(run)


@pytest.mark.slow
def test_gsm8k_is_decided_on_a_small_share_of_its_cases(public_data, tmp_path):
    for name in ("suite.yaml", "solutions.jsonl"):
        (tmp_path / name).write_bytes((public_data / "gsm8k" / name).read_bytes())
    cli(tmp_path, "run", "start", "suite.yaml", "--target", "175b-verification")
    options = "--target", "6b-verification", "--baseline", "1:175b-verification", "--until-decided", "--seed", 1
    run = json.loads(cli(tmp_path, "run", "start", "gsm8k", *options, "--json").out)
    assert run["decision"] == "worse" and run["scored"] < 1319 / 5
    cli(tmp_path, "run", "resume", 2)
    [whole] = ok(tmp_path, "run", "compare", 2, "--json").json
    assert (whole["regressed"], whole["improved"]) == (306, 79)
