import random
from itertools import product
from math import comb, prod

import pytest

from evaltrail.domain.results.ranking import holm
from evaltrail.domain.stats.corrections import tarone_holm
from evaltrail.domain.stats.paired import mcnemar


def test_groups_too_small_to_be_significant_cost_no_power():
    assert tarone_holm([(6, 0), *[(2, 3)] * 200])[0] == mcnemar(6, 0) == 1 / 32


def test_groups_that_could_have_been_significant_are_corrected_for():
    assert tarone_holm([(6, 0), (5, 5), (3, 3)])[0] == 3 / 32
    assert tarone_holm([(5000, 0), (3, 3)]) == [0, 1]
    assert tarone_holm([]) == []


def test_large_groups_get_holms_correction_and_small_ones_never_more():
    chance = random.Random(1)
    for least, most in ((100, 140), (0, 12)):
        changes = [(chance.randint(least, most), chance.randint(least, most)) for _ in range(30)]
        p_values = [mcnemar(*each) for each in changes]
        assert all(
            p <= ours <= bound for p, ours, bound in zip(p_values, tarone_holm(changes), holm(p_values), strict=True)
        )
        assert not least or tarone_holm(changes) == pytest.approx(holm(p_values))


@pytest.mark.parametrize("changed", [(6, 6, 6), (6, 2, 5), (6, 7, 9), (9, 12, 17)])
def test_the_exact_chance_of_any_false_verdict_is_under_five_percent(changed):
    risk = sum(
        prod(comb(n, k) / 2**n for n, k in zip(changed, split, strict=True))
        for split in product(*(range(n + 1) for n in changed))
        if min(tarone_holm([(k, n - k) for n, k in zip(changed, split, strict=True)])) < 0.05
    )
    assert risk < 0.05
    assert risk > 0 or changed == (6, 6, 6)
