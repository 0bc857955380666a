"""A kind's own pydantic validators run, and its unexpected exceptions cost only the trial."""

import pytest

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.evaluators.registry import KINDS
from evaltrail.domain.scoring.requests import AbortRun
from support.extra_kinds import EVALUATORS
from support.scoring import result, scope, score, scorer


@pytest.fixture(autouse=True)
def installed_kinds():
    KINDS.built_in.update(EVALUATORS)
    yield
    for name in EVALUATORS:
        del KINDS.built_in[name]


def conversed(kind, output):
    with pytest.raises(StopIteration) as end:
        next(scorer(kind).converse(scope(output)))
    return end.value.value


@pytest.mark.parametrize(
    ("options", "message", "field"),
    [
        ({"prefix": " "}, "Option 'prefix': it is blank.", "options.prefix"),
        ({"prefix": 7}, "Option 'prefix': 7 is not text. Put it in quotes.", "options.prefix"),
        ({"prefix": "abc", "longest": 2}, "Options 'prefix' and 'longest': the prefix is too long.", "options.prefix"),
        ({"prefix": "crash"}, "Option 'prefix': validation raised KeyError: 'crash'.", "options.prefix"),
    ],
)
def test_a_validator_refuses_a_fixed_option_by_name(options, message, field):
    with pytest.raises(Refused) as refusal:
        scorer("has_label", options=options)
    assert (str(refusal.value), refusal.value.field) == (message, field)


def test_a_validator_transforms_a_fixed_or_mapped_value_exactly_once():
    assert scorer("has_label", options={"prefix": "a"}).evaluate(scope("a: yes")).outcome == "passed"
    assert score("has_label", "a: yes", prefix="a").outcome == "passed"
    assert score("has_label", "a yes", prefix="a").outcome == "failed"


@pytest.mark.parametrize(
    ("output", "values", "outcome", "text"),
    [
        ("a:", {"prefix": " "}, "error", "Can't read 'prefix' from case.prefix: it is blank."),
        ("secret", {"prefix": "a"}, "unusable", "output: it is secret"),
        ("secret", {"prefix": " "}, "error", "Can't read 'prefix' from case.prefix: it is blank."),
        ("abc:", {"prefix": "abc", "longest": 2}, "error", "The values can't be scored: the prefix is too long."),
        ("a: and on", {"prefix": "a", "longest": 5}, "error", "The values can't be scored: the output is too long."),
        ("a:", {"prefix": "crash"}, "error", "The values can't be scored (KeyError: 'crash')."),
    ],
)
def test_a_value_that_a_validator_rejects_in_a_trial_never_passes(output, values, outcome, text):
    evaluation = score("has_label", output, **values)
    assert (result(evaluation), evaluation.error or evaluation.notes["reason"]) == (outcome, text)


@pytest.mark.parametrize(("prefix", "outcome"), [("a", "unusable"), (" ", "error")])
def test_a_model_validator_is_not_shown_an_output_that_is_missing(prefix, outcome):
    check = scorer("has_label", inputs={"actual": "output.text", "prefix": "case.@prefix"})
    assert result(check.evaluate(scope({}, prefix=prefix))) == outcome


@pytest.mark.parametrize("kind", ["lookup", "async_lookup"])
def test_an_unexpected_exception_is_the_trials_error_but_abort_run_is_raised(kind):
    assert conversed(kind, "yes").outcome == "passed"
    assert conversed(kind, "maybe").error == "The values can't be scored (KeyError: 'maybe')."
    with pytest.raises(AbortRun):
        conversed(kind, "abort")


def test_an_empty_cell_gets_a_hint():
    assert score("number_match", 1, expected=None).error.endswith("Fill it in, or skip such cases with `when`.")
