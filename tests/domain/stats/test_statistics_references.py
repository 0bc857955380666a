"""Our statistics against scipy's. It is slow to import, so only these tests do."""

import random

import pytest

from evaltrail.domain.stats.intervals import t_beyond, t_critical, wilson
from evaltrail.domain.stats.paired import mcnemar, mean_shift


def test_mcnemars_p_is_that_of_scipys_binomial_test_from_one_changed_case_to_a_hundred_thousand():
    from scipy.stats import binomtest

    small = [(regressed, improved) for regressed in range(12) for improved in range(12)]
    large = [(209, 152), (90, 110), (90, 111), (0, 900), (50_000, 49_998), (50_310, 49_690), (47_000, 53_000)]
    for regressed, improved in small + large:
        expected = binomtest(regressed, regressed + improved).pvalue if regressed + improved else 1
        assert mcnemar(regressed, improved) == pytest.approx(expected, rel=1e-8, abs=0)
    assert mcnemar(0, 100_000) == 0


def test_wilsons_interval_is_scipys():
    from scipy.stats import binomtest

    for passed, count in [(0, 10), (10, 10), (9, 10), (1, 1), (515, 1319), (99_999, 100_000)]:
        expected = binomtest(passed, count).proportion_ci(method="wilson")
        assert wilson(passed, count) == pytest.approx(tuple(expected), abs=1e-12)


@pytest.mark.parametrize("freedom", [1, 2, 9, 50, 501, 99_999])
def test_students_distribution_is_scipys_far_into_its_tail(freedom):
    from scipy.stats import t

    assert t_critical(freedom) == pytest.approx(t.ppf(0.975, freedom), abs=1e-6)
    for value in (0, 0.3, -2, 3.8, 4, 12, 30, 1e6):
        assert t_beyond(value, freedom) == pytest.approx(2 * t.sf(abs(value), freedom), rel=1e-6, abs=1e-300)


@pytest.mark.parametrize("count", [2, 10, 50, 500])
def test_a_numeric_metrics_interval_and_p_are_those_of_scipys_paired_test(count):
    from scipy.stats import ttest_rel

    draw = random.Random(count)
    first = [draw.gauss(100, 30) for _ in range(count)]
    second = [value + draw.gauss(0.5, 1) for value in first]
    shift, expected = mean_shift([b - a for a, b in zip(first, second, strict=True)]), ttest_rel(second, first)
    assert (shift.low, shift.high) == pytest.approx(tuple(expected.confidence_interval()), abs=1e-7)
    assert shift.p_value == pytest.approx(expected.pvalue, rel=1e-6, abs=0)
