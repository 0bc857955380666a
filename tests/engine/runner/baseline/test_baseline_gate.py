"""A run must meet each condition of its baseline's gate that the baseline met."""

import pytest

from support.gates import ANYTHING, CHECK, CHECKS, Repo, case
from support.projects import close


def test_a_lowered_floor_still_holds(tmp_path):
    repo = Repo(tmp_path, gate={"min_pass_rate": 0.9})
    repo.run()
    repo.say("wrong", range(3))
    repo.suite["gate"] = {"min_pass_rate": 0.5}
    code, verdict, failures = repo.gate()
    assert (code, verdict["verdict"]) == (1, "inconclusive")
    assert failures == "by the baseline's gate and rules, the pass rate is 85%, and should be at least 90%"
    assert repo.gate("--accept-changes")[0] == 0


def test_neither_easy_cases_nor_new_expectations_lift_a_run_over_it(tmp_path):
    repo = Repo(tmp_path, gate={"min_pass_rate": 0.9})
    repo.run()
    repo.say("wrong", range(3))
    repo.edit([0], expected="wrong")
    repo.suite["cases"] += map(case, range(20, 60))
    assert "the pass rate is 85%" in repo.gate()[2]


def test_harder_cases_may_come_with_a_lower_floor(tmp_path):
    repo = Repo(tmp_path, gate={"min_pass_rate": 0.9})
    repo.run()
    repo.suite["cases"] += [case(number, expected="hard") for number in range(20, 30)]
    repo.suite["gate"] = {"min_pass_rate": 0.6}
    assert repo.gate()[0] == 0


def test_a_condition_that_the_baseline_missed_does_not_bind(tmp_path):
    repo = Repo(tmp_path, gate={"min_pass_rate": 0.9})
    repo.say("wrong", range(3))
    repo.run()
    repo.suite["gate"] = {"min_pass_rate": 0.5}
    assert repo.gate()[0] == 0


def test_a_mean_and_a_latency_limit_hold_after_they_are_dropped(tmp_path):
    limits = {"close.distance": {"at_most": 0.1}, "latency.max": {"at_most": 1}}
    repo = Repo(tmp_path, evaluators=[close(9)], gate={"metrics": limits})
    repo.run()
    repo.say("r", range(2))
    repo.returns = f"(question == 'q0' and __import__('time').sleep(1.2)) or {repo.returns}"
    repo.suite |= {"evaluators": [ANYTHING], "gate": {}}
    failures = repo.gate()[2]
    assert "the mean of close.distance is 0.4" in failures and "latency.max is 1." in failures


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        (lambda repo: repo.suite["cases"][0].pop("must_pass"), "1 must-pass case did not pass"),
        (lambda repo: repo.edit([0], expected="wrong"), "1 must-pass case did not pass"),
        (lambda repo: repo.drop([0]), "1 must-pass case could not be checked"),
    ],
)
def test_a_must_pass_case_still_must(tmp_path, edit, said):
    repo = Repo(tmp_path)
    repo.suite["cases"][0]["must_pass"] = True
    repo.run()
    edit(repo)
    assert "baseline's gate" not in repo.gate()[2]
    repo.say("wrong", [0])
    assert said in repo.gate()[2]


def test_a_stated_floor_takes_unchecked_cases_as_failed_once_the_bot_changes(tmp_path):
    repo = Repo(tmp_path, gate={"min_pass_rate": 0.9})
    repo.run()
    repo.drop(range(3))
    assert repo.gate()[0] == 0
    repo.say("wrong", range(3))
    assert "with the unchecked cases taken as failed, the pass rate is 85%" in repo.gate()[2]


def test_a_mean_that_the_old_code_cannot_score_is_not_taken_as_met(tmp_path):
    repo = Repo(tmp_path, evaluators=[CHECK], gate={"metrics": {"check.match": {"at_least": 0.95}}})
    repo.files["checks.py"] = CHECKS
    repo.run()
    repo.say("wrong", range(3))
    repo.files["checks.py"] = CHECKS.replace("slack=0", "slack=1")
    assert "check.match could not be checked on 3 outputs" in repo.gate()[2]
