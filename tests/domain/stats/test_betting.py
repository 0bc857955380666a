"""The betting tests keep their error rates however often they are looked at."""

import math
import random
from collections import Counter

import pytest

from evaltrail.domain.stats.betting import lower_bound, shown_above, shown_below, upper_bound


def test_the_capital_is_the_mean_of_each_shares_product():
    shares = 0.05, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9
    capital = [sum(math.prod([1 + share * (0.5 / 0.475 - 1)] * n) for share in shares) / 9 for n in (91, 92)]
    assert capital[0] < 20 <= capital[1]
    assert [shown_above({0.5: n}, 0.475) for n in (91, 92)] == [False, True]


@pytest.mark.parametrize("counts", [{0.5: 92}, {0: 24, 0.5: 48, 1: 7}, {1: 3}, {0: 40_000, 1: 60_000}])
def test_the_bounds_are_where_the_tests_change_their_answer(counts):
    low, high = lower_bound(counts), upper_bound(counts)
    assert low < sum(value * n for value, n in counts.items()) / sum(counts.values()) <= high
    assert shown_above(counts, low) and not shown_above(counts, low + 1e-6)
    assert not shown_below(counts, high - 1e-6) and (high == 1 or shown_below(counts, high))


def test_no_values_show_nothing():
    assert (lower_bound({}), upper_bound({})) == (0, 1)
    assert not shown_above({0: 500}, 0) and not shown_below({1: 500}, 1)
    assert shown_above({0: 500, 1: 1}, 0) and shown_below({1: 500, 0: 1}, 1)


def test_looking_after_every_value_seldom_shows_what_is_false():
    rng, above, below = random.Random(1), 0, 0
    for _ in range(300):
        counts, ever = Counter(), set()
        for value in rng.choices([0, 0.5, 1], [1, 2, 1], k=80):
            counts[value] += 1
            ever |= {test for test in (shown_above, shown_below) if test(counts, 0.5)}
        above, below = above + (shown_above in ever), below + (shown_below in ever)
    assert 0 < above <= 15 and below <= 7
