"""What the `classification` kind takes for a label, and which labels it takes for the same."""

import pytest

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.predictions import Prediction
from evaltrail.domain.suite.objectives import parse_objective
from support.scoring import result, scope, score, scorer

EXPECTED = {"expected": "case.@label"}


@pytest.mark.parametrize(
    ("output", "expected", "same"),
    [
        ("  Card\u00a0 LOST\n", "card lost", True),
        ("cafe\u0301", "CAFÉ", True),
        (True, "True", True),
        ("false", False, True),
        (3, "3", True),
        ("3.0", 3, True),
        (0.5, "0.5", True),
        (True, 1, False),
        ("007", 7, False),
        ("1.10", "1.1", False),
        ("billing.", "billing", False),
    ],
)
def test_spellings_of_one_label_match(output, expected, same):
    assert score("classification", output, expected=expected).metrics == {"match": same}


@pytest.mark.parametrize("output", [None, "", " \n", ["a"], {"label": "a"}, float("nan"), "a" * 201])
def test_an_output_that_is_no_label_fails_and_keeps_its_expected_label(output):
    evaluation = score("classification", output, expected="a")
    assert (result(evaluation), evaluation.prediction) == ("unusable", Prediction("a", ""))


@pytest.mark.parametrize("expected", [None, " ", ["a", "b"], '["a", "b"]'])
def test_a_case_without_one_expected_label_is_an_error(expected):
    evaluation = score("classification", "a", expected=expected)
    assert (evaluation.outcome, evaluation.prediction.expected) == ("error", None)


def test_a_list_of_labels_gives_the_spelling_and_rules_out_any_other():
    ready = scorer("classification", inputs=EXPECTED, options={"labels": ["Spam", "Ham"]})
    assert ready.evaluate(scope("HAM", label="spam")).prediction == Prediction("Spam", "Ham")
    assert ready.evaluate(scope("eggs", label="spam")).prediction == Prediction("Spam", "")
    misspelled = ready.evaluate(scope("spamm", label="spamm"))
    assert (misspelled.outcome, misspelled.prediction.expected) == ("error", None)
    assert "Did you mean 'Spam'?" in misspelled.error


def test_labels_that_differ_only_in_case_need_case_sensitive():
    with pytest.raises(Refused, match="listed twice"):
        scorer("classification", inputs=EXPECTED, options={"labels": ["Co", "CO"]})
    ready = scorer("classification", inputs=EXPECTED, options={"labels": ["Co", "CO"], "case_sensitive": True})
    assert ready.evaluate(scope("Co", label="CO")).outcome == "failed"


def test_patterns_extract_both_labels_and_a_text_without_one_is_no_label():
    ready = scorer("classification", inputs=EXPECTED, extract={"actual": r"Label: (\w+)", "expected": r"^\w+"})
    assert ready.evaluate(scope("Hm. Label: a", label="a (sure)")).prediction == Prediction("a", "a")
    assert ready.evaluate(scope("a", label="a (sure)")).prediction == Prediction("a", "")


def test_free_text_in_place_of_expected_labels_is_refused_before_the_run():
    ready = scorer("classification", inputs=EXPECTED)
    ready.check_cases(lambda: (("", scope(label=f"text {number}")) for number in range(1000)))
    with pytest.raises(Refused, match="more than 1,000 different labels"):
        ready.check_cases(lambda: (("", scope(label=f"text {number}")) for number in range(1001)))


@pytest.mark.parametrize("name", [">50K", "<=50K", "a=b", "x>"])
def test_a_threshold_can_name_a_class_with_comparison_signs(name):
    assert parse_objective(f"income.recall.{name}>=0.8") == (f"income.recall.{name}", {"at_least": 0.8})
