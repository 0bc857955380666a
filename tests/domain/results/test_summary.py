import statistics

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaltrail.domain.results.summary import summarize
from evaltrail.domain.results.tally import FinishedTrial, Tally
from evaltrail.domain.stats.intervals import Z, student, t_critical, wilson
from evaltrail.domain.suite.model import Evaluator, Gate, Suite, Target

BOT = Target("t", "bot", "recorded")
EVALUATORS = Evaluator("m", "same", "string_match"), Evaluator("d", "close", "levenshtein")
PASSED = FinishedTrial("passed", False, {"m": {"match": True}}, {})
FAILED = FinishedTrial("failed", False, {"m": {"match": False}}, {})
TARGET_ERRED = FinishedTrial("error", True, {}, {})
EVALUATOR_ERRED = FinishedTrial("error", False, {}, {"m": "error"})
SKIPPED = FinishedTrial("unscored", False, {}, {"m": "skipped"})
HALF_MATCH = {"m.match": {"at_least": 0.5}}


def distance(value):
    return FinishedTrial("unscored", False, {"d": {"distance": value}}, {})


def summary(*cases, rate=None, metrics=None, must_pass=False):
    """Each case is one trial, or a list of its iterations."""
    tally = Tally()
    for case in cases:
        tally.count_case(case if isinstance(case, list) else [case], must_pass)
    suite = Suite("s", "s", targets=(BOT,), evaluators=EVALUATORS, gate=Gate(rate, metrics or {}))
    return summarize(suite, BOT, Tally.from_text(tally.to_text()))


@given(st.integers(1, 10**6), st.floats(0, 1))
def test_wilsons_bounds_are_where_the_score_test_just_rejects(count, share):
    successes = round(share * count)
    low, high = wilson(successes, count)
    assert 0 <= low <= successes / count <= high <= 1 and low < high
    for bound in (low, high):
        assert (successes / count - bound) ** 2 == pytest.approx(Z**2 * bound * (1 - bound) / count, rel=1e-6)


def test_known_intervals():
    assert wilson(90, 100) == pytest.approx((0.8256, 0.9448), abs=1e-4)
    assert wilson(0, 10) == pytest.approx((0, 0.2775), abs=1e-4)
    assert student(10, 4, 4) == pytest.approx((6.818, 13.182), abs=1e-3)
    assert wilson(0, 0) is student(1, 0, 1) is None


@pytest.mark.parametrize(("freedom", "t"), [(1, 12.7062), (2, 4.3027), (5, 2.5706), (30, 2.0423), (1000, 1.9623)])
def test_critical_values_are_those_of_the_t_table(freedom, t):
    assert t_critical(freedom) == pytest.approx(t, abs=1e-4)


@pytest.mark.parametrize(
    ("iterations", "counts"),
    [
        ([PASSED, TARGET_ERRED, FAILED], (0, 1, 0, 0)),
        ([PASSED, EVALUATOR_ERRED], (0, 0, 1, 0)),
        ([SKIPPED, PASSED], (1, 0, 0, 0)),
        ([SKIPPED, SKIPPED], (0, 0, 0, 1)),
    ],
)
def test_a_case_is_as_bad_as_its_worst_iteration(iterations, counts):
    found = summary(iterations)
    assert (found.passed, found.failed, found.errors, found.unscored) == counts


def test_errors_count_against_the_pass_rate_and_stay_out_of_the_mean():
    found = summary(PASSED, FAILED, TARGET_ERRED, EVALUATOR_ERRED, SKIPPED)
    assert (found.cases, found.pass_rate, (found.low, found.high)) == (5, 0.25, wilson(1, 4))
    match = found.metrics["same.match"]
    assert (match.mean, match.scored, match.errors, match.skipped) == (0.5, 2, 2, 1)


def test_a_mean_is_over_cases_each_averaged_first():
    assert summary([distance(0), distance(0), distance(3)], distance(5)).metrics["close.distance"].mean == 3
    assert summary([PASSED, PASSED, PASSED, FAILED], FAILED).metrics["same.match"].mean == 0.375


def test_an_interval_stays_within_what_the_metric_can_be():
    found = summary(distance(0), distance(1)).metrics["close.distance"]
    assert (found.low, found.high, found.decides) == (0, pytest.approx(6.853, abs=1e-3), False)


@given(st.lists(st.integers(-(10**9), 10**9).map(lambda n: 1e9 + n / 1e6), min_size=2))
def test_sums_are_exact_in_any_order(numbers):
    forward, backward = Tally(), Tally()
    for first, last in zip(numbers, reversed(numbers), strict=True):
        forward.count_case([distance(first)], False)
        backward.count_case([distance(last)], False)
    sums = forward.metrics["d"]["distance"]
    assert forward == backward
    assert (sums.mean, sums.variance) == (statistics.mean(numbers), statistics.variance(numbers))


@pytest.mark.parametrize(
    ("cases", "gate", "holds"),
    [
        ([PASSED, SKIPPED], {}, True),
        ([PASSED, FAILED], {}, False),
        ([PASSED, TARGET_ERRED], {}, False),
        ([SKIPPED, distance(9)], {}, None),
        ([SKIPPED], {"rate": 0}, False),
        ([PASSED] * 7 + [FAILED] * 2 + [TARGET_ERRED], {"rate": 0.7}, True),
        ([PASSED, FAILED], {"rate": 0.51}, False),
        ([PASSED, FAILED], {"rate": 0.5, "must_pass": True}, False),
        ([SKIPPED], {"must_pass": True}, False),
        ([PASSED, FAILED], {"metrics": HALF_MATCH}, True),
        ([PASSED, FAILED], {"metrics": HALF_MATCH, "rate": 0.6}, False),
        ([PASSED, FAILED, FAILED], {"metrics": HALF_MATCH}, False),
        ([PASSED, EVALUATOR_ERRED], {"metrics": HALF_MATCH}, False),
        ([[PASSED, TARGET_ERRED]], {"metrics": HALF_MATCH}, False),
        ([SKIPPED], {"metrics": HALF_MATCH}, False),
        ([distance(0.1), distance(0.2)], {"metrics": {"d.distance": {"at_most": 0.15}}}, True),
    ],
)
def test_the_gate(cases, gate, holds):
    found = summary(*cases, **gate)
    assert found.gate is holds
    assert bool(found.gate_failures) == (holds is False)
