import pytest

from evaltrail.domain.scoring.outcomes import Objectives
from evaltrail.domain.scoring.requests import CallFailed, CallFunction
from evaltrail.domain.scoring.scorer import Scorer, metric_names
from evaltrail.domain.suite.paths import Path
from support.scoring import evaluator, scope, scorer

OPTIONS = {"function": "checks.py:grade"}


def answered(answer, **settings):
    conversation = scorer("python", options=OPTIONS, **settings).converse(scope("hi"))
    next(conversation)
    with pytest.raises(StopIteration) as end:
        conversation.throw(answer) if isinstance(answer, Exception) else conversation.send(answer)
    return end.value.value


def test_a_function_gets_exactly_its_inputs_and_extra_options():
    made = evaluator("python", options=OPTIONS | {"limit": 3}, inputs={"score": "case.@a", "kind": "case.@b"})
    check = Scorer(made, "bot", {"actual": Path("output"), "limit": Path("case", "a")})
    arguments = {"actual": "hi", "score": 1, "kind": None, "limit": 3}
    assert next(check.converse(scope("hi", a=1, b=None))) == CallFunction("checks.py:grade", None, arguments)
    assert (check.needs_io, check.paid, metric_names(made)) == (True, False, None)
    assert next(scorer("python", options=OPTIONS).converse(scope("hi"))).arguments == {}


@pytest.mark.parametrize(
    ("returned", "outcome", "metrics"),
    [
        (True, "passed", {"match": True}),
        (False, "failed", {"match": False}),
        (0, "unscored", {"score": 0}),
        (
            {"polite": True, "short": False, "words": 9, "why": "long"},
            "failed",
            {"polite": True, "short": False, "words": 9},
        ),
    ],
)
def test_bools_and_numbers_become_metrics(returned, outcome, metrics):
    evaluation = answered(returned)
    assert (evaluation.outcome, evaluation.metrics) == (outcome, metrics)


def test_texts_become_valid_notes_of_bounded_length():
    note = answered({"ok": True, "why": "\ud800" + "x" * 9000}).notes["why"]
    assert (note[0], len(note)) == ("\ufffd", 4000)


def test_none_skips_the_case():
    evaluation = answered(None, objectives={"match": True})
    assert (evaluation.skipped, evaluation.outcome, evaluation.error) == (True, "unscored", None)


@pytest.mark.parametrize(
    "returned",
    [
        "true",
        [True],
        {},
        {"why": "x"},
        float("nan"),
        {"ok": True, "n": float("inf")},
        10**400,
        {"": 1},
        CallFailed("x"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_no_metric_or_an_impossible_one_is_an_error(returned):
    evaluation = answered(returned)
    assert (evaluation.outcome, evaluation.metrics, bool(evaluation.error)) == ("error", {}, True)


@pytest.mark.parametrize("objectives", [{"scor": {"at_least": 1}}, {"score": True}, {"ok": {"at_least": 1}}])
def test_an_objective_that_cannot_be_applied_never_passes(objectives):
    metrics = {"ok": True, "score": 1}
    evaluation = answered(metrics, objectives=objectives)
    assert evaluation.outcome == "error"
    assert repr(*objectives) in evaluation.error
    assert Objectives(evaluator("python", objectives=objectives)).apply(metrics, unusable=False)[:2] == ("error", [])
