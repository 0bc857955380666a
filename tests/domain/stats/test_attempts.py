from collections import Counter
from itertools import combinations
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaltrail.domain.stats.attempts import reliability
from evaltrail.domain.stats.intervals import wilson
from support.interval_coverage import OVER_ATTEMPTS


@given(st.lists(st.lists(st.booleans(), min_size=1, max_size=6), min_size=1, max_size=6))
def test_the_estimates_are_the_shares_among_all_sets_of_k_attempts(cases):
    found = reliability(Counter((sum(case), len(case)) for case in cases))
    ks = range(1, min(map(len, cases)) + 1)
    for figure, passes in (("pass_hat_k", all), ("pass_at_k", any)):
        values, intervals = getattr(found, figure), getattr(found, f"{figure}_intervals")
        assert values == pytest.approx([fmean(fmean(map(passes, combinations(c, k))) for c in cases) for k in ks])
        for value, (low, high) in zip(values, intervals, strict=True):
            assert 0 <= low <= value <= high <= 1 and high - low > 0.2


def test_with_k_at_the_number_of_attempts_the_figures_are_plain_rates():
    found = reliability({(3, 3): 4, (1, 3): 5, (0, 3): 1})
    assert (found.pass_hat_k[2], found.pass_hat_k_intervals[2]) == (0.4, wilson(4, 10))
    assert (found.pass_at_k[2], found.pass_at_k_intervals[2]) == (0.9, pytest.approx(wilson(9, 10)))


def test_ten_thousand_attempts_overflow_nothing():
    found = reliability({(9_999, 10_000): 1, (1, 10_000): 1})
    assert len(found.pass_hat_k) == 10_000
    assert (found.pass_hat_k[4_999], found.pass_at_k[4_999]) == pytest.approx((0.25, 0.75))
    assert (found.pass_hat_k[-1], found.pass_at_k[-1]) == (0, 1)


@pytest.mark.parametrize("count", [10, 50])
@pytest.mark.parametrize("names", OVER_ATTEMPTS, ids=": ".join)
def test_an_interval_holds_the_truth_about_95_times_in_100(names, count):
    assert OVER_ATTEMPTS[names](count, 300) > (0.89 if count == 10 else 0.92)
