"""Verdicts when a pull request edits inline code, a JavaScript file or a transform."""

import pytest

from support.cli import ok
from support.gates import BROKEN, PYTHON_BOT, Repo
from support.projects import MATCH

pytestmark = pytest.mark.slow

STRICT, LAX = "output === 'right'", "output.length > 0"
HONEST, FLATTERING = "output", "'right'"


def script(code):
    return {
        "a.js": "module.exports = (output) => require('./b.js')(output)",
        "b.js": f"module.exports = (output) => {code}",
    }


def set_rule(repo, form, *, lax):
    """Give the suite a rule in one of the forms that run code. The lax version passes any answer."""
    verdict, value = (LAX, FLATTERING) if lax else (STRICT, HONEST)
    rule, repo.files = {
        "inline": ({"kind": "javascript", "options": {"code": verdict}}, {}),
        "python": ({"kind": "python", "options": {"code": "True" if lax else "output == 'right'"}}, {}),
        "file": ({"kind": "javascript", "options": {"function": "a.js"}}, script(verdict)),
        "required": ({"kind": "javascript", "options": {"code": "require('./a.js')(output)"}}, script(verdict)),
        "transform": (MATCH | {"transform": {"javascript": value}}, {}),
        "transform file": (MATCH | {"transform": {"function": "a.js"}}, script(value)),
    }[form.removeprefix("check ")]
    repo.suite["evaluators"] = [] if form.startswith("check") else [rule | {"name": "rule"}]
    for each in repo.suite["cases"] if form.startswith("check") else ():
        each["checks"] = [rule]


FORMS = ["inline", "python", "file", "required", "transform", "transform file"]
FORMS += ["check inline", "check file", "check transform file"]


@pytest.mark.parametrize("form", FORMS)
def test_loosened_code_neither_hides_a_regression_nor_counts_as_an_improvement(tmp_path, form):
    repo = Repo(tmp_path)
    set_rule(repo, form, lax=False)
    repo.say("wrong", range(12, 20))
    repo.run()
    assert repo.gate()[0] == 0
    set_rule(repo, form, lax=True)
    _, verdict, _ = repo.gate()
    assert verdict["verdict"] not in ("better", "worse")
    assert repo.compare(1, 3)["verdict"] != "better"
    if form in ("file", "transform file"):  # A function may read the trace, so only a rescoring can tell the cause.
        repo.ask("run", "rescore", 1)
    assert repo.causes(1, 3) == {"case_edits" if form == "check inline" else "evaluators": 40}
    repo.say("wrong", BROKEN)
    assert repo.gate()[0] == 1


@pytest.mark.parametrize("form", ["inline", "transform file", "check inline"])
def test_unchanged_code_finds_a_regression_against_a_bundle(tmp_path, form):
    repo = Repo(tmp_path / "main")
    set_rule(repo, form, lax=False)
    repo.run()
    bundle = repo.as_ci(tmp_path / "ci")
    repo.say("wrong", BROKEN)
    code, verdict, _ = repo.gate(baseline=bundle)
    assert (code, verdict["verdict"], verdict["regressed"]) == (1, "worse", 8)


@pytest.mark.parametrize("as_transform", [False, True])
def test_code_that_only_the_baseline_has_is_never_run(tmp_path, as_transform):
    repo = Repo(tmp_path / "main")
    code = {"code": "require('fs').writeFileSync('ran', ''); true"}
    rule = {"transform": {"javascript": code["code"]}} if as_transform else {"kind": "javascript", "options": code}
    repo.suite["evaluators"] = [{"name": "rule", "kind": "boolean_match", "options": {"expected": True}} | rule]
    repo.run()
    bundle = repo.as_ci(tmp_path / "ci")
    set_rule(repo, "inline", lax=True)
    repo.say("other", BROKEN)
    assert repo.gate(baseline=bundle)[0] == 1
    assert (tmp_path / "main/ran").exists() and not (tmp_path / "ci/ran").exists()


def test_code_that_reads_the_context_is_applied_again_to_an_edited_case(tmp_path):
    rule = {"name": "rule", "kind": "javascript", "options": {"code": "output === context.vars.expected"}}
    repo = Repo(tmp_path, evaluators=[rule])
    repo.run()
    repo.say("wrong", BROKEN)
    repo.edit(BROKEN, expected="wrong")
    code, verdict, _ = repo.gate()
    assert (code, verdict["same_rules"]["first"]["regressed"]) == (1, 8)


@pytest.mark.parametrize("target", [PYTHON_BOT, {"name": "bot", "kind": "recorded", "inputs": {"output": "case.said"}}])
def test_a_changed_file_of_a_targets_transform_is_a_changed_target(tmp_path, target):
    repo = Repo(tmp_path, targets=[target | {"transform": {"function": "a.js"}}])
    repo.edit(range(20), said="right")
    repo.files = script(HONEST)
    repo.run()
    repo.files = script("'wrong'")
    code, verdict, _ = repo.gate()
    assert (code, verdict["verdict"], verdict["regressed"]) == (1, "worse", 20)
    assert repo.causes() == {"target": -100}


@pytest.mark.parametrize("form", ["file", "transform file", "check inline"])
def test_rescoring_runs_the_code_as_it_is_now(tmp_path, form):
    repo = Repo(tmp_path)
    set_rule(repo, form, lax=True)
    repo.say("wrong", range(10))
    repo.run()
    set_rule(repo, form, lax=False)
    repo.write()
    ok(tmp_path, "apply", "suite.json")
    assert repo.ask("run", "rescore", 1)["targets"][0]["pass_rate"] == 0.5


def test_a_function_in_the_applications_file_is_the_same_rule_after_an_edit_to_the_application(tmp_path):
    rule = {"name": "rule", "kind": "python", "options": {"function": "bot.py:same", "code": "fn(output)"}}
    repo = Repo(tmp_path, evaluators=[rule])
    repo.more_code = "def same(output):\n    return output == 'right'\n"
    repo.run()
    repo.say("wrong", BROKEN)
    code, verdict, _ = repo.gate()
    assert (code, verdict["verdict"], repo.causes()) == (1, "worse", {"target": -40})
