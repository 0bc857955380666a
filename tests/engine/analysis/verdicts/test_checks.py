"""A case's checks count as rules, so editing one never makes a target look better or worse."""

import json
import random
from operator import itemgetter

import pytest

from support.cli import ok
from support.gates import BROKEN, PYTHON_BOT, RIGHT, Repo
from support.model_server import ModelServer, error

SAYS_RIGHT = {"keywords": [RIGHT]}
POLITE = {"judge": "It is polite."}


class Checked(Repo):
    """A project with no evaluators, in which every case has the same checks."""

    def __init__(self, folder, *checks, **suite):
        super().__init__(folder, **{"evaluators": []} | suite)
        self.check(range(20), *checks)

    def check(self, numbers, *checks):
        for number in numbers:
            self.suite["cases"][number]["checks"] = list(checks)

    def judged_by(self, server):
        self.suite |= {"connections": [{"name": "local", "base_url": server.url}]}
        self.suite |= {"judge": {"connection": "local", "model": "small"}}
        return self


def judge(request):
    """Pass all but rude outputs. The model `lenient`, and a condition that asks for anything, pass those too."""
    sent = json.dumps(request.body)
    return json.dumps({"reason": "So it is.", "verdict": "RUDE" not in sent or "lenient" in sent or "Anything" in sent})


def summaries(repo, cause):
    return [each["summary"] for each in repo.ask("history") if each["operation"] in cause["operations"]]


@pytest.fixture
def server():
    with ModelServer(judge) as server:
        yield server


@pytest.mark.parametrize("new_checks", [[], [{"keywords": ["wrong"]}]])
def test_rewriting_or_removing_a_check_does_not_hide_a_regression(tmp_path, new_checks):
    repo = Checked(tmp_path, SAYS_RIGHT)
    repo.run()
    repo.say("wrong", BROKEN)
    repo.check(BROKEN, *new_checks)
    code, verdict, _ = repo.gate()
    assert (code, verdict["verdict"], verdict["same_rules"]["first"]["regressed"]) == (1, "worse", 8)
    assert repo.gate("--accept-changes")[0] == 0


def test_an_easier_check_is_not_a_better_target(tmp_path):
    close = {"levenshtein": RIGHT, "objectives": {"distance": {"at_most": 0}}}
    repo = Checked(tmp_path, close)
    repo.say("righx", BROKEN)
    repo.run()
    repo.check(BROKEN, close | {"objectives": {"distance": {"at_most": 1}}})
    repo.run()
    found = repo.compare()
    assert (found["improved"], found["verdict"]) == (8, "inconclusive")
    [explanation] = repo.ask("run", "explain", 1, 2)
    [cause] = explanation["causes"]
    assert (cause["cause"], cause["effect"], cause["what"]) == ("case_edits", 0.4, "edits to the cases' checks")
    assert summaries(repo, cause) == ["edited 8 cases"]


def test_unedited_checks_are_the_same_rules_even_in_another_project(tmp_path):
    repo = Checked(tmp_path / "main", {"kind": "string_match", "inputs": {"expected": "case.expected"}}, SAYS_RIGHT)
    repo.say("wrong", BROKEN)
    repo.run()
    bundle = repo.as_ci(tmp_path / "ci")
    repo.say(RIGHT, BROKEN)
    _, verdict, _ = repo.gate(baseline=bundle)
    assert (verdict["verdict"], verdict["same_rules"]) == ("better", None)
    assert repo.causes() == {"target": 40}
    metric = repo.compare()["metrics"]["keywords.match"]
    assert (metric["first"], metric["second"], metric["verdict"]) == (0.6, 1, "better")


def test_a_threshold_of_one_case_is_not_applied_to_another_with_the_same_scores(tmp_path):
    def within(edits):
        return {"levenshtein": "righx", "objectives": {"distance": {"at_most": edits}}}

    short = {"name": "short", "kind": "levenshtein", "options": {"expected": ""}}
    repo = Checked(tmp_path, within(1), evaluators=[short | {"objectives": {"distance": {"at_most": 1}}}])
    repo.check(BROKEN, within(0))
    repo.run()
    repo.suite["evaluators"][0]["objectives"]["distance"]["at_most"] = 9
    repo.run()
    assert repo.compare()["same_rules"]["second"]["pass_rates"] == [0.6, 0.6]
    assert repo.causes() == {"objectives": 60}


def test_a_redacted_case_keeps_the_result_of_its_checks(tmp_path):
    repo = Checked(tmp_path, {"levenshtein": RIGHT, "objectives": {"distance": {"at_most": 0}}})
    repo.run()
    repo.say("wrong", BROKEN)
    repo.run()
    ok(tmp_path, "redact", "s", "c0", "c1", "c2", "--yes")
    assert (repo.compare()["verdict"], repo.compare()["basis"]["regressed"]) == ("worse", 8)


def test_an_answer_that_follows_the_outputs_new_shape_changes_no_rule(tmp_path):
    repo = Checked(tmp_path, SAYS_RIGHT)
    repo.run()
    repo.say({"answer": RIGHT, "docs": [RIGHT]}, range(20))
    repo.say({"answer": "wrong", "docs": [RIGHT]}, BROKEN)
    repo.suite["targets"][0]["answer"] = "output.answer"
    repo.check([19], SAYS_RIGHT, {"string_length": {"max": 5}})
    repo.run()
    found = repo.compare()
    assert (found["verdict"], [each["regressed"] for each in found["same_rules"].values()]) == ("worse", [8, 8])
    assert repo.causes() == {"case_edits": 0, "target": -40}


CITES = {"keywords": "faq", "inputs": {"actual": "output.source"}}


@pytest.mark.parametrize(
    ("source", "forwards", "backwards"), [("faq", "worse", "inconclusive"), ("none", "inconclusive", "inconclusive")]
)
def test_a_check_that_went_with_its_field_is_not_taken_for_the_next_of_its_kind(tmp_path, source, forwards, backwards):
    repo = Checked(tmp_path, CITES, SAYS_RIGHT, targets=[PYTHON_BOT | {"answer": "output.text"}])
    repo.say({"text": f"{RIGHT}, see the faq", "source": source}, range(20))
    repo.run()
    repo.say({"text": f"{RIGHT}, see the faq"}, range(20))
    repo.check(range(20), SAYS_RIGHT)
    repo.run()
    assert (repo.compare(1, 2)["verdict"], repo.compare(2, 1)["verdict"]) == (forwards, backwards)


def test_checks_that_follow_renamed_fields_are_paired_in_any_order(tmp_path):
    def reading(field, word):
        return {"keywords": word, "inputs": {"actual": f"output.{field}"}}

    repo = Checked(tmp_path, reading("a", "one"), reading("b", "two"))
    repo.say({"a": "one", "b": "two"}, range(20))
    repo.run()
    repo.say({"x": "one", "y": "two"}, range(20))
    repo.check(range(20), reading("y", "two"), reading("x", "one"))
    repo.run()
    assert (repo.compare()["same_rules"], repo.compare()["basis"]["pass_rates"]) == (None, [1, 1])


def test_a_rule_that_only_one_run_has_follows_the_answer_into_a_wrapped_output(tmp_path):
    repo = Checked(tmp_path, SAYS_RIGHT)
    repo.run()
    repo.say({"text": RIGHT}, range(20))
    repo.check(range(20))
    repo.suite["targets"][0]["answer"] = "output.text"
    repo.suite["evaluators"] = [{"name": "says", "kind": "keywords", "options": {"keywords": [RIGHT]}}]
    repo.run()
    assert [each["pass_rates"] for each in repo.compare()["same_rules"].values()] == [[1, 1], [1, 1]]


def test_pointing_the_answer_at_an_easier_field_is_a_changed_rule(tmp_path):
    repo = Checked(tmp_path, SAYS_RIGHT, targets=[PYTHON_BOT | {"answer": "output.answer"}])
    repo.say({"answer": RIGHT, "hint": RIGHT}, range(20))
    repo.say({"answer": "wrong", "hint": RIGHT}, BROKEN)
    repo.run()
    repo.suite["targets"][0]["answer"] = "output.hint"
    repo.run()
    assert repo.compare()["verdict"] == "inconclusive"
    [cause] = repo.ask("run", "explain", 1, 2)[0]["causes"]
    assert (cause["cause"], cause["what"]) == ("evaluators", "the changed `answer` path that the cases' checks read")
    assert summaries(repo, cause) == ["edited target bot"]


def test_a_rewritten_rubric_is_unchecked_until_a_gate_asks_the_old_one(tmp_path, server):
    repo = Checked(tmp_path, POLITE).judged_by(server)
    repo.run()
    repo.say("RUDE", BROKEN)
    repo.check(BROKEN, {"judge": "Anything goes."})
    repo.run()
    found = repo.compare()
    assert (found["verdict"], found["unchecked"], found["lacking_scores"]) == ("inconclusive", 8, ["judge"])
    planned = repo.run("--baseline", 1, "--reuse", "--dry-run", "--json").json
    asked = len(server.requests)
    code, verdict, _ = repo.gate("--reuse")
    assert (code, verdict["verdict"]) == (1, "worse")
    assert len(server.requests) - asked == 16 == sum(each["calls"] for each in planned["forecasts"])
    assert repo.causes(1, 3) == {"case_edits": 40, "target": -40}


def test_another_default_judge_is_a_changed_rule_for_checks_and_evaluators(tmp_path, server):
    kind = {"name": "kind", "kind": "judge", "options": {"condition": "It is kind."}}
    repo = Checked(tmp_path, POLITE, evaluators=[kind]).judged_by(server)
    repo.say("RUDE", BROKEN)
    repo.run()
    repo.suite["judge"]["model"] = "lenient"
    repo.run()
    found = repo.compare()
    assert (found["improved"], found["verdict"], found["metrics"]["judge.match"]["verdict"]) == (
        8,
        "inconclusive",
        "changed",
    )
    [cause] = repo.ask("run", "explain", 1, 2)[0]["causes"]
    assert cause["what"] == "the changed model of evaluator 'kind' and the changed model of the cases' checks"
    assert (cause["effect"], summaries(repo, cause)) == (0.4, ["changed the default judge"])


def test_a_judges_outage_in_the_baseline_is_not_an_improvement(tmp_path):
    with ModelServer(lambda request: error(400, "No.") if "DOWN" in json.dumps(request.body) else judge(request)) as up:
        repo = Checked(tmp_path, POLITE).judged_by(up)
        repo.say("DOWN", range(10, 17))
        repo.run()
        repo.say(RIGHT, range(20))
        repo.run()
    assert (repo.compare()["verdict"], repo.compare()["outages"]) == ("inconclusive", [7, 0])


def test_editing_a_python_checks_code_is_a_changed_rule(tmp_path):
    repo = Checked(tmp_path, {"python": "checks.py:same"})
    repo.files["checks.py"] = "def same(actual, expected):\n    return actual == expected\n"
    repo.say("wrong", BROKEN)
    repo.run()
    repo.files["checks.py"] = "def same(actual, expected):\n    return True\n"
    repo.run()
    assert repo.compare()["verdict"] == "inconclusive"
    [cause] = repo.ask("run", "explain", 1, 2)[0]["causes"]
    assert (cause["effect"], cause["what"]) == (0.4, "the changed code of the cases' checks")


@pytest.mark.parametrize("seed", range(2))
def test_checks_give_the_verdict_and_causes_of_an_evaluator_that_reads_the_same_from_a_column(tmp_path, seed):
    choose = random.Random(seed).choice
    by_column = {"name": "k", "kind": "keywords", "inputs": {"keywords": "case.expected"}}
    by_column["when"] = "case.expected"
    ours, theirs = Checked(tmp_path / "checks"), Checked(tmp_path / "column", evaluators=[by_column])
    for repo in (ours, theirs):
        repo.suite["columns"] = {"expected": "string"}
    for run in (1, 2, 3):
        for number in range(20):
            if run == 1 or choose([True, False]):
                answer = choose(["a", "b", "a b"])
                ours.say(answer, [number])
                theirs.say(answer, [number])
            if run == 1 or choose([True, False]):
                keyword = choose(["a", "b", None])
                ours.check([number], *([{"keywords": keyword}] if keyword else []))
                theirs.edit([number], expected=keyword)
        ours.run()
        theirs.run()
    for pair in ((1, 2), (3, 1)):
        grounds = itemgetter("verdict", "basis", "same_rules", "doubts", "unchecked", "paired")
        assert grounds(ours.compare(*pair)) == grounds(theirs.compare(*pair))
        assert ours.causes(*pair) == theirs.causes(*pair)
