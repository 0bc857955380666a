"""The `classification` checks of marked tests add up to one confusion matrix."""

from evaltrail.engine import EvaluatorSpec
from support.classifying import INTENT, figures
from support.cli import ok

TESTS = """
import pytest

@pytest.mark.evaltrail("labels", min_pass_rate=0)
@pytest.mark.parametrize("said, label", [("a", "a"), ("a", "b"), ("B", "b"), (None, "b"), ("", "b")])
def test_label(said, label, trial):
    trial.output = said.strip()
    assert trial.output
    trial.check("classification", label)
"""


def test_checks_leave_out_tests_that_end_early_and_the_suites_evaluator_counts_them_as_wrong(project):
    project.write({"test_labels.py": TESTS})
    session = project.pytest()
    assert figures(project.run, "classification").confusion == {"a": {"a": 1}, "b": {"a": 1, "b": 1}}
    assert "classification: accuracy 66.7%" in session.text and "Left out: 2 trials without" in session.text

    project.workspace.evaluators.add("labels", EvaluatorSpec.parse(INTENT))
    ok(project.folder, "suite", "gate", "labels", "--metric", "intent.accuracy>=0.5")
    session = project.pytest()
    assert figures(project.run).confusion["b"] == {"a": 1, "b": 1, "": 2}
    assert session.code == 1 and "intent.accuracy is 0.4" in session.verdict
