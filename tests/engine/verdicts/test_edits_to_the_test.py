"""No edit to the test carries a worse bot through the gate, and none gives a verdict on an unchanged bot."""

import pytest

from support.cli import cli
from support.gates import PYTHON_BOT, RIGHT, SAME, Repo, case, close
from support.git import git

CHECKS = "def same(actual, expected, slack=0):\n    return slack > 0 or actual == expected\n"
CHECK = {"name": "check", "kind": "python", "options": {"function": "checks.py:same"}}
ANYTHING = {"name": "any", "kind": "string_length", "options": {"max": 99}}
BROKEN = range(8)


def narrower_when(repo):
    repo.edit(range(20), scored="yes")
    repo.edit(BROKEN, scored="")
    repo.suite["evaluators"][0]["when"] = "case.scored"


def replaced_evaluator(repo):
    repo.suite["evaluators"] = [ANYTHING]


def evaluator_for_another_target(repo):
    repo.suite["targets"].append(PYTHON_BOT | {"name": "other"})
    repo.suite["evaluators"] = [SAME | {"targets": ["other"]}, ANYTHING]


def dropped_objective(repo):
    repo.suite["evaluators"] = [SAME | {"objectives": {"match": "maximize"}}, ANYTHING]


def output_mapped_to_the_expectation(repo):
    repo.suite["evaluators"][0]["inputs"]["actual"] = "case.expected"


def own_expectation_for_the_target(repo):
    repo.edit(range(20), easy=RIGHT)
    repo.edit(BROKEN, easy="wrong")
    repo.suite["evaluators"][0]["per_target"] = {"bot": {"inputs": {"expected": "case.easy"}}}


def lenient_extract(repo):
    repo.suite["evaluators"][0]["extract"] = {"actual": "(r)", "expected": "(r)"}


def renamed_cases(repo):
    for each in repo.suite["cases"]:
        each["name"] += "0" * 3


def renamed_cases_with_new_expectations(repo):
    repo.edit(BROKEN, expected="wrong")
    renamed_cases(repo)


def easier_questions(repo):
    for number in BROKEN:
        repo.edit([number], question=f"easy {number}")


def easier_questions_in_a_renamed_column(repo):
    easier_questions(repo)
    for each in repo.suite["cases"]:
        each["values"] = {"asked": each["values"]["question"], "expected": RIGHT}
    repo.suite["targets"][0]["inputs"] = {"question": "case.asked"}


def replaced_cases(repo):
    repo.drop(BROKEN)
    repo.suite["cases"] += map(case, range(20, 40))


EDITS = [
    narrower_when,
    replaced_evaluator,
    evaluator_for_another_target,
    dropped_objective,
    output_mapped_to_the_expectation,
    own_expectation_for_the_target,
    lenient_extract,
    renamed_cases,
    renamed_cases_with_new_expectations,
    easier_questions,
    easier_questions_in_a_renamed_column,
    replaced_cases,
]


@pytest.fixture(scope="module")
def baselines(tmp_path_factory):
    """Projects after their first run, by the cases that the bot gets wrong."""
    found = {}
    for wrong in (BROKEN, ()):
        found[wrong] = repo = Repo(tmp_path_factory.mktemp("baseline"))
        repo.say("wrong", wrong)
        repo.run()
    return found


@pytest.mark.parametrize("bundled", [False, True])
@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_to_the_test_does_not_hide_a_worse_bot(baselines, tmp_path, edit, bundled):
    repo = baselines[()].copy(tmp_path)
    baseline = repo.as_ci(tmp_path / "ci") if bundled else 1
    repo.say("wrong", BROKEN)
    edit(repo)
    code, verdict, _ = repo.gate(baseline=baseline)
    assert code == 1 and (verdict["verdict"] == "worse" or verdict["unchecked"] == 8)


@pytest.mark.parametrize("edit", [each for each in EDITS if each is not easier_questions_in_a_renamed_column])
@pytest.mark.parametrize("wrong", [BROKEN, ()])
def test_an_edit_to_the_test_alone_gives_no_verdict_and_passes(baselines, tmp_path, edit, wrong):
    repo = baselines[wrong].copy(tmp_path)
    edit(repo)
    code, verdict, _ = repo.gate()
    assert (code, verdict["verdict"], verdict["unchecked"]) == (0, "inconclusive", 0)
    assert repo.compare(2, 1)["verdict"] == "inconclusive"


def test_a_renamed_target_is_held_against_the_one_that_is_gone(tmp_path):
    steady = {"name": "steady", "kind": "recorded", "inputs": {"output": "case.expected"}}
    repo = Repo(tmp_path, targets=[PYTHON_BOT, steady])
    repo.run()
    repo.say("wrong", BROKEN)
    repo.suite["targets"][0]["name"] = "robot"
    run = repo.run("--baseline", 1, "--json").json
    assert (run["passed"], run["baseline"]["verdicts"]["robot"]["verdict"]) == (False, "worse")
    del repo.suite["targets"][1]
    repo.write()
    assert cli(tmp_path, "run", "start", "suite.json", "--baseline", 1).code == 2


def test_an_output_that_turns_its_evaluator_off_is_unchecked(tmp_path):
    repo = Repo(tmp_path, evaluators=[SAME | {"when": "output"}])
    repo.run()
    repo.say("", BROKEN)
    code, verdict, _ = repo.gate()
    assert (code, verdict["unchecked"], verdict["doubts"]) == (1, 8, ["unchecked"])


def test_a_path_to_another_field_is_a_rule_but_one_that_follows_a_new_shape_is_not(tmp_path):
    repo = Repo(tmp_path)
    repo.run()
    repo.returns = "{'text': ANSWERS.get(question, RIGHT), 'hint': RIGHT}"
    repo.suite["evaluators"][0]["inputs"]["actual"] = "output.text"
    code, verdict, _ = repo.gate()
    assert (code, verdict["same_rules"], verdict["basis"]["paired"], repo.causes()) == (0, None, 20, {"target": 0})
    repo.say("wrong", BROKEN)
    repo.suite["evaluators"][0]["inputs"]["actual"] = "output.hint"
    code, verdict, _ = repo.gate(baseline=2)
    assert (code, verdict["verdict"], verdict["regressed"]) == (1, "worse", 0)


def test_two_targets_of_one_run_are_each_read_by_their_own_paths(tmp_path):
    shaped = PYTHON_BOT | {"name": "shaped", "options": {"function": "bot.py:shaped"}}
    overlay = {"per_target": {"shaped": {"inputs": {"actual": "output.text"}}}}
    repo = Repo(tmp_path, targets=[PYTHON_BOT, shaped], evaluators=[SAME | overlay])
    repo.more_code = "def shaped(question):\n    return {'text': RIGHT}\n"
    repo.say("wrong", BROKEN)
    repo.run()
    compared = repo.compare("1:bot", "1:shaped")
    assert (compared["verdict"], compared["same_rules"]) == ("better", None)


def test_a_gain_that_only_one_run_s_rules_see_is_no_verdict(tmp_path):
    repo = Repo(tmp_path, evaluators=[close(0)])
    repo.say("r", BROKEN)
    repo.run()
    repo.say("righ", BROKEN)
    repo.suite["evaluators"] = [close(1)]
    code, verdict, _ = repo.gate()
    assert [each["verdict"] for each in (verdict, *verdict["same_rules"].values())] == ["inconclusive"] * 2 + ["better"]
    repo.say(RIGHT, BROKEN)
    assert (code, repo.gate()[1]["verdict"]) == (0, "better")


class TestPythonEvaluators:
    def checked(self, folder):
        repo = Repo(folder, evaluators=[CHECK])
        repo.files["checks.py"] = CHECKS
        repo.run()
        return repo

    def test_outputs_that_the_old_code_never_saw_are_unchecked(self, tmp_path):
        repo = self.checked(tmp_path)
        repo.say("wrong", BROKEN)
        repo.files["checks.py"] = CHECKS.replace("slack=0", "slack=1")
        code, verdict, failures = repo.gate()
        assert (code, verdict["verdict"], verdict["unchecked"]) == (1, "inconclusive", 8)
        assert "8 cases could not be checked" in failures
        assert repo.gate("--accept-changes")[0] == 0

    def test_the_same_code_is_called_with_the_old_options_and_expectations(self, tmp_path):
        repo = self.checked(tmp_path)
        repo.say("wrong", BROKEN)
        repo.edit(range(4), expected="wrong")
        repo.suite["evaluators"][0]["options"]["slack"] = 1
        assert [repo.gate()[1][key] for key in ("verdict", "unchecked")] == ["worse", 0]
        assert repo.compare()["same_rules"]["first"]["regressed"] == 8

    def test_a_function_that_only_a_bundle_names_is_never_called(self, tmp_path):
        repo = self.checked(tmp_path)
        bundle = repo.as_ci(tmp_path / "ci")
        repo.files["checks.py"] = f"open('called', 'w')\n{CHECKS}"
        repo.say("wrong", BROKEN)
        repo.suite["evaluators"] = [ANYTHING]
        code, verdict, _ = repo.gate(baseline=bundle)
        assert (code, verdict["unchecked"], (repo.folder / "called").exists()) == (1, 8, False)

    def test_a_bot_and_an_evaluator_in_one_file_are_told_apart(self, tmp_path):
        repo = Repo(tmp_path, evaluators=[CHECK | {"options": {"function": "bot.py:same"}}])
        repo.more_code = CHECKS
        repo.say("wrong", BROKEN)
        repo.run()
        repo.say(RIGHT, BROKEN)
        assert [repo.gate()[1][key] for key in ("verdict", "same_rules")] == ["better", None]
        assert repo.causes() == {"target": 40}
        repo.more_code = CHECKS.replace("slack=0", "slack=-1")
        repo.drop(BROKEN)
        assert repo.gate(baseline=2)[0] == 0


class TestTheBaselinesGate:
    def test_a_lowered_floor_still_holds(self, tmp_path):
        repo = Repo(tmp_path, gate={"min_pass_rate": 0.9})
        repo.run()
        repo.say("wrong", range(3))
        repo.suite["gate"] = {"min_pass_rate": 0.5}
        code, verdict, failures = repo.gate()
        assert (code, verdict["verdict"]) == (1, "inconclusive")
        assert failures == "by the baseline's gate and rules, the pass rate is 85%, and should be at least 90%"
        assert repo.gate("--accept-changes")[0] == 0

    def test_neither_easy_cases_nor_new_expectations_lift_a_run_over_it(self, tmp_path):
        repo = Repo(tmp_path, gate={"min_pass_rate": 0.9})
        repo.run()
        repo.say("wrong", range(3))
        repo.edit([0], expected="wrong")
        repo.suite["cases"] += map(case, range(20, 60))
        assert "the pass rate is 85%" in repo.gate()[2]

    def test_harder_cases_may_come_with_a_lower_floor(self, tmp_path):
        repo = Repo(tmp_path, gate={"min_pass_rate": 0.9})
        repo.run()
        repo.suite["cases"] += [case(number, expected="hard") for number in range(20, 30)]
        repo.suite["gate"] = {"min_pass_rate": 0.6}
        assert repo.gate()[0] == 0

    def test_a_condition_that_the_baseline_missed_does_not_bind(self, tmp_path):
        repo = Repo(tmp_path, gate={"min_pass_rate": 0.9})
        repo.say("wrong", range(3))
        repo.run()
        repo.suite["gate"] = {"min_pass_rate": 0.5}
        assert repo.gate()[0] == 0

    def test_a_mean_and_a_latency_limit_hold_after_they_are_dropped(self, tmp_path):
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
    def test_a_must_pass_case_still_must(self, tmp_path, edit, said):
        repo = Repo(tmp_path)
        repo.suite["cases"][0]["must_pass"] = True
        repo.run()
        edit(repo)
        assert "baseline's gate" not in repo.gate()[2]
        repo.say("wrong", [0])
        assert said in repo.gate()[2]


class TestMissingCases:
    def test_git_tells_an_edit_to_the_test_from_one_that_may_reach_the_target(self, tmp_path):
        repo = Repo(tmp_path / "main")
        repo.files["knowledge.txt"] = "old"
        repo.commit()
        repo.run()
        bundle = repo.as_ci(tmp_path / "ci")
        repo.drop(BROKEN)
        repo.commit()
        assert repo.gate(baseline=bundle)[0] == 0
        repo.files["knowledge.txt"] = "new"
        assert repo.gate(baseline=bundle)[1]["target_change"] == "files"
        repo.commit()
        assert repo.gate(baseline=bundle)[0] == 1
        repo.files["knowledge.txt"] = "old"
        assert repo.gate(baseline=bundle)[0] == 0

    @pytest.mark.parametrize(("file", "code"), [("knowledge.txt", 1), ("pattern.txt", 0)])
    @pytest.mark.parametrize("save", ["commit", "add"])
    def test_a_file_that_the_new_test_names_is_its_own_only_if_it_is_new(self, tmp_path, file, code, save):
        repo = Repo(tmp_path)
        repo.files["knowledge.txt"] = "old"
        repo.commit()
        repo.run()
        repo.drop(BROKEN)
        repo.files[file] = ".+"
        repo.suite["evaluators"].append({"name": "x", "kind": "regex_match", "options": {"pattern": {"$file": file}}})
        repo.write()
        repo.commit() if save == "commit" else git(tmp_path, "add", "--all")
        assert repo.gate()[0] == code

    def test_a_shallow_clone_cannot_show_that_only_the_test_changed(self, tmp_path):
        repo = Repo(tmp_path / "main")
        repo.commit()
        repo.run()
        repo.ask("run", "export", 1, "-o", tmp_path / "main.evaltrail")
        repo.drop(BROKEN)
        repo.commit()
        git(tmp_path, "clone", "--depth", 1, repo.folder.as_uri(), "ci")
        repo.folder = tmp_path / "ci"
        result = repo.run("--baseline", "../main.evaltrail")
        assert (result.code, "shallow clone" in " ".join(result.out.split())) == (1, True)

    @pytest.mark.parametrize(("tracked", "expected"), [(False, (0, 0, 8)), (True, (1, 8, 0))])
    def test_rows_that_leave_a_source_outside_git_are_unpaired(self, tmp_path, tracked, expected):
        repo = Repo(tmp_path, 0, sources=[{"name": "rows", "path": "rows.csv", "key": "question"}])
        repo.files = {"rows.csv": self.rows(range(20)), ".gitignore": "" if tracked else "rows.csv"}
        repo.commit()
        repo.run()
        repo.say("wrong", BROKEN)
        repo.files["rows.csv"] = self.rows(range(8, 20))
        code, verdict, _ = repo.gate()
        assert (code, verdict["removed"], verdict["left_out"]) == expected

    def test_a_row_without_a_key_pairs_by_its_inputs(self, tmp_path):
        repo = Repo(tmp_path, 0, sources=[{"name": "rows", "path": "rows.csv"}])
        repo.files["rows.csv"] = self.rows(range(20))
        repo.run()
        repo.say("wrong", BROKEN)
        repo.files["rows.csv"] = self.rows(range(20)).replace(RIGHT, "wrong", 8)
        assert [repo.gate()[1][key] for key in ("verdict", "paired", "removed")] == ["worse", 20, 0]
        assert repo.causes() == {"target": -40, "case_edits": 40}
        assert repo.ask("run", "explain")[0]["causes"][0]["operations"] == [3]

    def test_cases_that_were_not_chosen_are_unpaired(self, tmp_path):
        repo = Repo(tmp_path)
        repo.run()
        repo.say("wrong", BROKEN)
        code, verdict, _ = repo.gate("--case", "c10", "--case", "c11")
        assert (code, verdict["removed"], verdict["left_out"]) == (0, 0, 18)

    def test_a_rescoring_does_not_lose_the_cases_whose_inputs_were_edited(self, tmp_path):
        repo = Repo(tmp_path)
        repo.run()
        repo.say("wrong", BROKEN)
        repo.run()
        easier_questions(repo)
        repo.write()
        repo.ask("apply", "suite.json")
        assert cli(tmp_path, "run", "rescore", 2, "--baseline", 1).code == 1

    def test_a_recorded_column_is_the_target(self, tmp_path):
        repo = Repo(tmp_path, targets=[{"name": "bot", "kind": "recorded", "inputs": {"output": "case.output"}}])
        repo.edit(range(20), output=RIGHT)
        repo.run()
        repo.drop(BROKEN)
        assert repo.gate()[0] == 0
        repo.edit([10], output="wrong")
        assert [repo.gate()[1][key] for key in ("regressed", "unchecked", "target_change")] == [1, 8, "outputs"]

    def rows(self, numbers):
        return "question,expected\n" + "".join(f"q{number},{RIGHT}\n" for number in numbers)


def test_the_bot_s_own_errors_are_no_outage(tmp_path):
    repo = Repo(tmp_path)
    repo.run()
    repo.returns = "RIGHT if int(question[1:]) > 7 else {}[question]"
    assert [repo.gate()[1][key] for key in ("verdict", "outages")] == ["worse", [0, 0]]


def test_accepting_changes_needs_a_baseline_and_does_not_excuse_a_bot_that_is_worse_by_the_new_rules(tmp_path):
    repo = Repo(tmp_path)
    repo.run()
    assert cli(tmp_path, "run", "start", "suite.json", "--accept-changes").code == 2
    repo.say("wrong", BROKEN)
    repo.suite["evaluators"] = [close(1)]
    assert repo.gate("--accept-changes")[1]["verdict"] == "worse"
