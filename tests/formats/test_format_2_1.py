"""What was stored with transforms, inline code, Jinja and `messages`, a file's part and a promptfoo source."""

import pytest

from evaltrail.engine import Workspace
from support.formats import FORMATS, stored_log

OPEN, REFUND = "open", "How long do I have? #20ebb8"


@pytest.fixture
def stored(tmp_path):
    with stored_log(tmp_path, "2.1") as workspace:
        workspace.rebuild()
        yield workspace


def check_results(workspace, run):
    trials = {(trial.case, trial.target): trial for trial in workspace.trials.list(run)}
    assert {key: (trial.output, list(trial.missed)) for key, trial in trials.items()} == {
        (OPEN, "part"): ("YES", []),
        (OPEN, "messages"): ("Are you open? (3 words)", ["short.match", "loud.match", "string_match.match"]),
        (OPEN, "function"): ("Q: Are you open?", ["string_match.match"]),
        (REFUND, "part"): ("30 DAYS", ["loud.match"]),
        (REFUND, "messages"): ("How long do I have? (5 words)", ["short.match", "loud.match", "javascript.match"]),
        (REFUND, "function"): ("Q: How long do I have?", ["javascript.match"]),
    }
    assert trials[REFUND, "part"].notes["loud.transform"] == 'the transform gave "30 "'
    traces = {target: workspace.trials.get(run, trials[OPEN, target].key).trace for target in ("part", "messages")}
    assert (traces["part"]["original_output"], traces["messages"]["values"]) == ("yes", {"words": 3})
    assert workspace.verify().ok


def test_its_run_keeps_its_results_in_the_log_and_in_its_bundle(stored, tmp_path_factory):
    check_results(stored, "coded@latest")
    with Workspace(tmp_path_factory.mktemp("other"), search=False) as workspace:
        check_results(workspace, workspace.runs.import_bundle(FORMATS / "2.1" / "coded.evaltrail").run)


def test_its_suite_keeps_its_code_and_prompts(stored):
    suite = stored.suites.get("coded")
    part, messages, function = suite.targets
    assert part.options["prompt"] == {"$file": "prompts.txt#2"}
    assert (part.options["syntax"], part.transform) == ("jinja", {"python": "output.upper()"})
    assert messages.options["messages"] == [{"role": "user", "content": "{{ question }} ({{ words }} words)"}]
    assert (function.options["prompt_function"], function.transform) == ("prompts.py:build", None)
    assert suite.evaluators[1].transform == ["text", {"python": "output[:3]"}]
    assert suite.sources[0].model_dump(exclude_defaults=True) == {
        "name": "tests",
        "path": "tests.csv",
        "promptfoo": {},
        "run_code": True,
    }
    assert stored.cases.get("coded", OPEN).checks[0]["transform"] == {"javascript": "output.toLowerCase()"}


def test_a_transform_that_was_stored_still_decides_a_rescoring(stored):
    stored.evaluators.remove("coded", "short")  # The rest of this test needs no Node.js.
    stored.cases.edit("coded", OPEN, checks=[])
    stored.sources.remove("coded", "tests")
    (stored.root / "prompts.txt").write_text("Unused\n---\n{{ question | trim }}")
    trials = stored.trials.list(stored.runs.rescore("coded@latest").run)
    assert {trial.target: trial.outcome for trial in trials} == {
        "part": "passed",
        "messages": "failed",
        "function": "passed",
    }
