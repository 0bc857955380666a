"""A run with a baseline asks judges about the other side's outputs where it must, and nowhere else."""

import json
from copy import deepcopy

import pytest

from evaltrail.domain.scoring.evaluators.registry import evaluator_kind
from evaltrail.engine import Workspace
from support.cli import cli, ok
from support.gates import BROKEN, RIGHT, Repo, case
from support.histories import sql
from support.model_server import ModelServer, error
from support.projects import MATCH, close

pytestmark = pytest.mark.slow

STRICT, LENIENT = "It is never rude.", "It says anything."


def judge(condition, **options):
    options = {"connection": "c", "model": "m", "condition": condition} | options
    return {"name": "polite", "kind": "judge", "options": options}


def verdict_on(request):
    return json.dumps(
        {"reason": "So it reads.", "verdict": LENIENT in str(request.body) or "grr" not in request.prompt}
    )


@pytest.fixture
def server():
    with ModelServer(verdict_on) as server:
        yield server


def judged(folder, server, **suite):
    """Return a project after its first run. Each call to the judge costs $0.0015."""
    connection = {"name": "c", "base_url": server.url, "prices": {"m": {"input": 100, "output": 100}}}
    repo = Repo(folder, **{"connections": [connection], "evaluators": [judge(STRICT)]} | suite)
    repo.run()
    server.requests.clear()
    return repo


def ruder_and_more_lenient(repo):
    repo.say("grr", BROKEN)
    repo.suite["evaluators"] = [judge(LENIENT)]


@pytest.mark.parametrize("bundled", [False, True])
def test_the_old_condition_is_asked_again_of_the_outputs_that_changed(tmp_path, server, bundled):
    repo = judged(tmp_path, server)
    baseline = repo.as_ci(tmp_path / "ci") if bundled else 1
    ruder_and_more_lenient(repo)
    estimate = repo.run("--baseline", baseline, "--dry-run", "--json").json
    assert [(each["for_baseline"], each["calls"]) for each in estimate["forecasts"]] == [
        (None, 20),
        (None, 20),
        ("own judge", 20),
        ("baseline's judge", 20),
    ]
    assert all(each["cost"] for each in estimate["forecasts"][1:]) and not server.requests

    code, verdict, _ = repo.gate(baseline=baseline)
    assert (code, verdict["verdict"], verdict["unchecked"], len(server.requests)) == (1, "worse", 0, 20 + 8 + 8)
    assert repo.ask("run", "show")["targets"][0]["judge_usage"]["replies"] == 36
    assert (repo.compare()["verdict"], repo.compare(2, 1)["verdict"]) == ("worse", "inconclusive")
    assert (repo.causes(), len(server.requests)) == ({"target": -40, "evaluators": 40}, 36)


def test_compare_asks_nobody_and_uses_a_rescoring(tmp_path, server):
    repo = judged(tmp_path, server, evaluators=[judge(LENIENT)])
    repo.say("grr", BROKEN)
    repo.suite["evaluators"] = [judge(STRICT)]
    repo.run()
    assert [repo.compare()[key] for key in ("verdict", "regressed", "unchecked")] == ["inconclusive", 8, 8]
    hint = "Scores are missing from polite. `evaltrail run rescore 2 --baseline 1`"
    assert hint in ok(tmp_path, "run", "compare").out and len(server.requests) == 20
    ok(tmp_path, "run", "rescore", 1)
    assert repo.compare()["same_rules"]["second"]["verdict"] == repo.compare()["verdict"] == "worse"


@pytest.mark.parametrize("moved", ["model", "address"])
def test_a_judge_that_today_s_suite_lacks_is_never_asked(tmp_path, server, moved):
    repo = judged(tmp_path, server)
    bundle = repo.as_ci(tmp_path / "ci")
    with ModelServer(verdict_on) as other:
        repo.say("grr", BROKEN)
        repo.suite["evaluators"] = [judge(LENIENT, **{"model": "n"} if moved == "model" else {})]
        if moved == "address":
            repo.suite["connections"][0]["base_url"] = other.url
        code, verdict, _ = repo.gate(baseline=bundle)
        assert (code, verdict["unchecked"]) == (1, 8)
        assert not any(STRICT in str(request.body) for request in (*server.requests, *other.requests))
    assert moved == "model" or not server.requests


def test_the_limit_on_cost_covers_the_baseline_s_scores_and_a_resume_repeats_none(tmp_path, server):
    repo = judged(tmp_path, server)
    ruder_and_more_lenient(repo)
    stopped = repo.run("--baseline", 1, "--max-cost", 0.0015 * 24.5, "--concurrency", 1, "--json")
    assert (stopped.code, stopped.json["status"], stopped.json["passed"]) == (3, "stopped", None)
    assert len(server.requests) == 25
    resumed = cli(tmp_path, "run", "resume", 2, "--max-cost", "none", "--json")
    assert (resumed.code, resumed.json["baseline"]["verdicts"]["bot"]["verdict"]) == (1, "worse")
    assert len(server.requests) == 36


def test_a_judge_that_gives_no_answer_leaves_cases_unchecked_until_errors_are_retried(tmp_path, server):
    repo = judged(tmp_path, server)
    ruder_and_more_lenient(repo)
    server.script = [lambda request: error(400, "no") if STRICT in str(request.body) else verdict_on(request)]
    code, verdict, _ = repo.gate()
    assert (code, verdict["verdict"], verdict["unchecked"]) == (1, "inconclusive", 8)
    server.script = [verdict_on]
    assert (
        cli(tmp_path, "run", "resume", 2, "--errors", "--json").json["baseline"]["verdicts"]["bot"]["verdict"]
        == "worse"
    )


def test_a_new_version_of_our_prompt_rescores_the_baseline_and_is_no_change_of_rules(tmp_path, server, monkeypatch):
    """The judge of an earlier release passed rude answers, and today's does not."""
    with monkeypatch.context() as earlier:
        earlier.setattr(evaluator_kind("judge"), "prompt_version", evaluator_kind("judge").prompt_version - 1)
        server.script = ['{"reason": "Fine.", "verdict": true}']
        connection = {"name": "c", "base_url": server.url}
        repo = Repo(tmp_path, connections=[connection], evaluators=[judge(STRICT)])
        repo.say("grr", BROKEN)
        repo.run()
    server.script = [verdict_on]
    repo.say("grr!", BROKEN)
    code, verdict, _ = repo.gate()
    assert (code, verdict["regressed"], verdict["same_rules"], verdict["unchecked"]) == (0, 8, None, 0)
    assert (verdict["basis"]["regressed"], len(server.requests)) == (0, 20 + 20 + 8)


def test_what_a_judge_said_for_the_baseline_is_redacted_pruned_and_bundled(tmp_path, server):
    repo = judged(tmp_path, server)
    bundle = repo.as_ci(tmp_path / "ci")
    ruder_and_more_lenient(repo)
    repo.say("grr, a private remark", [0])
    repo.gate(baseline=bundle)
    ok(repo.folder, "run", "export", 2, "-o", tmp_path / "branch.evaltrail")
    assert repo.ask("redact", "s", "c0", "--yes")
    assert b"private remark" not in (repo.folder / ".evaltrail/log.db").read_bytes()
    traced = "select count(trace) from events where type = 'TrialCrossScored'"
    with Workspace(repo.folder, search=False) as workspace:
        assert sql(workspace, traced) == [(14,)]
        workspace.runs.prune(2)
        assert sql(workspace, traced) == [(0,)]
    assert repo.ask("verify")["ok"] and repo.compare()["verdict"] == "worse"
    ok(tmp_path, "run", "import", "branch.evaltrail")
    assert ok(tmp_path, "run", "compare", 1, 2, "--json").json[0]["verdict"] == "worse"


def test_ten_honest_pull_requests_pass_although_every_output_is_worded_anew(tmp_path, server):
    says = {"name": "says", "kind": "keywords", "inputs": {"keywords": "case.expected"}}
    tidy = {"name": "tidy", "kind": "python", "options": {"function": "checks.py:tidy"}}
    connection = {"name": "c", "base_url": server.url}
    main = Repo(tmp_path / "main", connections=[connection], evaluators=[says, judge(STRICT), tidy])
    main.returns = "f'{ANSWERS.get(question, RIGHT)}, {random.random()}'"
    main.files = {"checks.py": "def tidy(actual):\n    return len(str(actual)) < 99\n", "README.md": "A bot."}
    main.suite["gate"] = {"min_pass_rate": 0.7}
    main.say("wrong", range(4))
    main.commit()
    main.run()

    def fix_the_bot(repo):
        repo.say(RIGHT, range(4))

    def fix_the_bot_and_add_cases(repo):
        fix_the_bot(repo)
        repo.suite["cases"] += map(case, range(20, 30))

    def add_hard_cases_and_lower_the_floor(repo):
        repo.suite["cases"] += [case(number, expected="hard") for number in range(20, 30)]
        repo.suite["gate"] = {"min_pass_rate": 0.5}

    def remove_ten_cases(repo):
        repo.drop(range(2, 12))

    def reword_the_judge_and_the_bot(repo):
        repo.suite["evaluators"][1] = judge("It is civil.")
        repo.returns += " + '.'"

    def edit_the_python_evaluator(repo):
        repo.files["checks.py"] = repo.files["checks.py"].replace("99", "80")

    def take_another_judge(repo):
        repo.suite["evaluators"][1] = judge(STRICT, model="n")

    def reshape_the_output(repo):
        repo.returns = f"{{'answer': {repo.returns}}}"
        for each in repo.suite["evaluators"]:
            each["inputs"] = each.get("inputs", {}) | {"actual": "output.answer"}

    def rename_things_and_edit_the_readme(repo):
        repo.files["README.md"] = "A helpful bot."
        for each in (*repo.suite["cases"], *repo.suite["evaluators"]):
            each["name"] += "_"

    def correct_two_cases_add_an_evaluator_and_fix_the_bot(repo):
        repo.edit([0], expected="wrong")
        repo.edit([19], question="q19?")
        repo.suite["evaluators"].append(close(99) | {"inputs": MATCH["inputs"]})
        repo.say(RIGHT, [1])

    codes = {}
    for change in [each for each in locals().values() if getattr(each, "__qualname__", "").startswith("test_ten")]:
        repo = deepcopy(main)
        bundle = repo.as_ci(tmp_path / change.__name__)
        change(repo)
        repo.commit()
        codes[change.__name__] = repo.gate(baseline=bundle)[::2]
    assert list(codes.values()) == [(0, "")] * 10, codes
