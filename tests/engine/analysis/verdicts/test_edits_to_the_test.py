"""No edit to the test carries a worse bot through the gate, and none gives a verdict on an unchanged bot."""

import pytest

from support.cli import cli
from support.gates import ANYTHING, BROKEN, CHECK, CHECKS, PYTHON_BOT, RIGHT, Repo, case
from support.projects import MATCH, close


def narrower_when(repo):
    repo.edit(range(20), scored="yes")
    repo.edit(BROKEN, scored="")
    repo.suite["evaluators"][0]["when"] = "case.scored"


def replaced_evaluator(repo):
    repo.suite["evaluators"] = [ANYTHING]


def evaluator_for_another_target(repo):
    repo.suite["targets"].append(PYTHON_BOT | {"name": "other"})
    repo.suite["evaluators"] = [MATCH | {"targets": ["other"]}, ANYTHING]


def dropped_objective(repo):
    repo.suite["evaluators"] = [MATCH | {"objectives": {"match": "maximize"}}, ANYTHING]


def output_mapped_to_the_expectation(repo):
    repo.suite["evaluators"][0]["inputs"]["actual"] = "case.expected"


def own_expectation_for_the_target(repo):
    repo.edit(range(20), easy=RIGHT)
    repo.edit(BROKEN, easy="wrong")
    repo.suite["evaluators"][0]["per_target"] = {"bot": {"inputs": {"expected": "case.easy"}}}


def lenient_extract(repo):
    repo.suite["evaluators"][0]["extract"] = {"actual": "(r)", "expected": "(r)"}


def recorded_target_on_the_edited_expectation(repo):
    repo.edit(BROKEN, expected="wrong")
    repo.suite["targets"].append({"name": "gold", "kind": "recorded", "inputs": {"output": "case.expected"}})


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
        each["values"] = {"asked": each["values"]["question"], "expected": RIGHT, "note": "new"}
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
    recorded_target_on_the_edited_expectation,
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
    robot = repo.suite["targets"].pop(0)
    assert "has 1 target that the suite no longer has" in repo.run("--baseline", 1).out
    repo.suite["targets"] = [robot]
    repo.write()
    assert cli(tmp_path, "run", "start", "suite.json", "--baseline", 1).code == 2


def test_an_output_that_turns_its_evaluator_off_is_unchecked(tmp_path):
    repo = Repo(tmp_path, evaluators=[MATCH | {"when": "output"}])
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


def test_an_extract_that_comes_with_a_new_shape_is_a_rule_unless_the_new_field_replaces_it(tmp_path):
    repo = Repo(tmp_path, evaluators=[MATCH | {"extract": {"actual": "Answer: (.*)"}}])
    repo.returns = "'Answer: ' + ANSWERS.get(question, RIGHT)"
    repo.run()
    repo.returns = "{'text': ANSWERS.get(question, RIGHT)}"
    repo.suite["evaluators"] = [MATCH | {"inputs": MATCH["inputs"] | {"actual": "output.text"}}]
    assert [repo.gate()[1][key] for key in ("verdict", "same_rules")] == ["inconclusive", None]
    repo.returns = "{'reply': ANSWERS.get(question, RIGHT)}"
    repo.say("not right", BROKEN)
    repo.suite["evaluators"][0] |= {
        "inputs": MATCH["inputs"] | {"actual": "output.reply"},
        "extract": {"actual": RIGHT},
    }
    assert repo.gate(baseline=2)[1]["verdict"] == "worse"


def test_columns_that_are_renamed_and_reordered_still_pair(tmp_path):
    repo = Repo(tmp_path, targets=[PYTHON_BOT | {"inputs": {"question": "case.question"}}])
    repo.run()
    bundle = repo.as_ci(tmp_path / "ci")
    for each in repo.suite["cases"]:
        each["values"] = {"wanted": RIGHT, "asked": each["values"]["question"]}
    repo.suite["targets"][0]["inputs"], repo.suite["evaluators"][0]["inputs"] = (
        {"question": "case.asked"},
        {"expected": "case.wanted"},
    )
    code, verdict, _ = repo.gate(baseline=bundle)
    assert (code, verdict["removed"], verdict["same_rules"]) == (0, 0, None)


def test_an_expectation_beside_the_input_in_one_column_is_a_rule(tmp_path):
    rows = [{"name": f"c{n}", "values": {"row": {"q": f"q{n}", "e": RIGHT}}} for n in range(20)]
    bot, same = PYTHON_BOT | {"inputs": {"question": "case.row.q"}}, MATCH | {"inputs": {"expected": "case.row.e"}}
    repo = Repo(tmp_path, columns={"row": "json"}, targets=[bot], evaluators=[same])
    repo.suite["cases"] = rows
    repo.run()
    repo.say("wrong", BROKEN)
    for number in BROKEN:
        repo.edit([number], row={"q": f"q{number}", "e": "wrong"})
    assert (repo.gate()[1]["verdict"], repo.causes()) == ("worse", {"target": -40, "case_edits": 40})


def test_an_evaluator_that_reads_a_recorded_column_reads_the_output(tmp_path):
    bot = {"name": "bot", "kind": "recorded", "inputs": {"output": "case.out"}}
    repo = Repo(tmp_path, targets=[bot], evaluators=[MATCH | {"inputs": MATCH["inputs"] | {"actual": "case.out"}}])
    repo.edit(range(20), out=RIGHT)
    repo.run()
    repo.edit(BROKEN, out="wrong")
    assert [repo.gate()[1][key] for key in ("verdict", "same_rules")] == ["worse", None]
    for number in BROKEN:
        repo.edit([number], out=RIGHT, question=f"easy {number}")
    assert [repo.gate(baseline=2)[1][key] for key in ("verdict", "removed")] == ["inconclusive", 8]


def test_two_targets_of_one_run_are_each_read_by_their_own_paths(tmp_path):
    shaped = PYTHON_BOT | {"name": "shaped", "options": {"function": "bot.py:shaped"}}
    overlay = {"per_target": {"shaped": {"inputs": {"actual": "output.text"}}}}
    repo = Repo(tmp_path, targets=[PYTHON_BOT, shaped], evaluators=[MATCH | overlay])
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
