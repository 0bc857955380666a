"""The paired statistics' own laws, and how often each interval is right."""

import pytest

from evaltrail.domain.stats.paired import (
    bonett_price,
    cases_needed,
    mcnemar,
    mean_shift,
    rate_shift,
    share_shift,
    verdict_of,
)
from support.interval_coverage import RELIABLE, SIZES, TOO_NARROW, binomial


def test_twelve_regressions_against_two_improvements_in_a_hundred_are_worse():
    shift = rate_shift(12, 2, 100)
    assert (shift.delta, shift.low, shift.high, shift.p_value) == pytest.approx((-0.1, -0.172, -0.024, 0.013), abs=1e-3)
    assert verdict_of(shift.delta, shift.p_value) == "worse"
    assert verdict_of(shift.delta, shift.p_value, "minimize") == "better"


def test_the_p_value_alone_decides_though_the_interval_leaves_out_zero():
    shift = rate_shift(5, 0, 5)
    assert (shift.low, shift.p_value, verdict_of(shift.delta, shift.p_value)) == (-1, 0.0625, "inconclusive")
    assert shift.high < 0


def test_nothing_paired_has_no_difference_and_no_interval():
    assert bonett_price(0, 0, 0) is None
    assert vars(rate_shift(0, 0, 0)) == vars(mean_shift([])) == {"delta": None, "low": None, "high": None, "p_value": 1}


@pytest.mark.parametrize(("count", "p_value"), [(1, 1), (2, 0.5), (6, 1 / 32)])
def test_cases_that_all_move_alike_are_judged_by_their_signs(count, p_value):
    assert mean_shift([(place + 0.1) - place for place in range(count)]).p_value == p_value
    assert vars(mean_shift([0] * count)) == {"delta": 0, "low": None, "high": None, "p_value": 1}


def test_a_boolean_metric_of_whole_cases_is_tested_as_the_pass_rate_is():
    assert share_shift([-1] * 12 + [1.0] * 2 + [0] * 86) == rate_shift(12, 2, 100)


@pytest.mark.parametrize(("regressed", "improved", "paired"), [(3, 0, 3), (3, 1, 20), (6, 10, 100), (2, 0, 30)])
def test_the_cases_said_to_settle_a_verdict_do_so_about_four_times_in_five(regressed, improved, paired):
    needed = cases_needed(regressed, improved, paired)
    power = sum(
        chance * split
        for changed, chance in binomial(needed, (regressed + improved) / paired)
        for fell, split in binomial(changed, regressed / (regressed + improved))
        if mcnemar(fell, changed - fell) < 0.05
    )
    assert 0.78 < power < (0.95 if regressed < paired else 1.01)


def test_an_inconclusive_verdict_needs_more_cases_than_it_has_unless_the_changes_cancel():
    assert cases_needed(4, 4, 50) is cases_needed(0, 0, 0) is None
    for regressed in range(40):
        for improved in range(regressed):
            if mcnemar(regressed, improved) >= 0.05:
                for paired in (regressed + improved, 100, 5000):
                    assert cases_needed(regressed, improved, paired) > paired


@pytest.mark.parametrize("count", SIZES)
@pytest.mark.parametrize("names", RELIABLE, ids=": ".join)
def test_an_interval_holds_the_truth_about_95_times_in_100(names, count):
    coverage = RELIABLE[names](count, 500)
    assert coverage > 0.91
    assert count < 500 or coverage < 0.97 or names == ("Wilson", "shares of 3 iterations")


@pytest.mark.parametrize("names", TOO_NARROW, ids=": ".join)
def test_an_interval_that_is_too_narrow_for_10_cases_recovers_by_500(names):
    assert TOO_NARROW[names](10, 500) < 0.92 < TOO_NARROW[names](500, 500)
