"""Computes how often each 95% interval contains the true value. Run it for the table in docs/statistics.md."""

import math
import random
from collections import Counter

from evaltrail.domain.stats.attempts import reliability
from evaltrail.domain.stats.intervals import student, wilson
from evaltrail.domain.stats.paired import bonett_price, mean_shift, share_shift

SIZES = 10, 50, 500


def binomial(count, rate):
    """Return the binomial distribution as (successes, probability) pairs, without the negligible ones."""
    chances = ((k, math.comb(count, k) * rate**k * (1 - rate) ** (count - k)) for k in range(count + 1))
    return [(k, chance) for k, chance in chances if chance > 1e-7]


def contains(interval, truth):
    return interval[0] <= truth <= interval[1]


def wilson_coverage(rate):
    return lambda count, _: sum(chance for k, chance in binomial(count, rate) if contains(wilson(k, count), rate))


def bonett_price_coverage(regress, improve):
    return lambda count, _: sum(
        chance * split
        for changed, chance in binomial(count, regress + improve)
        for fell, split in binomial(changed, regress / (regress + improve))
        if contains(bonett_price(fell, changed - fell, count), improve - regress)
    )


def simulated(interval, values, weights):
    """Return a function that simulates coverage on cases drawn from `values`. It skips samples with no interval."""
    truth = sum(value * weight for value, weight in zip(values, weights, strict=True)) / sum(weights)
    pool = [value for value, weight in zip(values, weights, strict=True) for _ in range(weight)]

    def coverage(count, rounds):
        draw = random.Random(count).choices
        shown = [found for _ in range(rounds) if (found := interval(draw(pool, k=count)))[0] is not None]
        return sum(contains(found, truth) for found in shown) / len(shown)

    return coverage


def over_attempts(figure, k, attempts, chances):
    """Return a function that simulates coverage of pass^k or pass@k. A case's chance to pass is one of `chances`."""
    truth = sum(chance**k if figure == "pass_hat_k" else 1 - (1 - chance) ** k for chance in chances) / len(chances)
    weights = Counter()
    for chance in chances:
        weights.update({(passed, attempts): weight for passed, weight in binomial(attempts, chance)})

    def coverage(count, rounds):
        draw = random.Random(count).choices
        runs = (reliability(Counter(draw(list(weights), weights.values(), k=count))) for _ in range(rounds))
        return sum(contains(getattr(run, f"{figure}_intervals")[k - 1], truth) for run in runs) / rounds

    return coverage


def mean(values):
    centre = sum(values) / len(values)
    return student(centre, math.dist(values, [centre] * len(values)) ** 2 / (len(values) - 1), len(values))


def share(values):
    return wilson(sum(values), len(values))


def bounds(shift):
    return lambda values: ((found := shift(values)).low, found.high)


_SKEWED = [-math.log((step + 0.5) / 1000) for step in range(1000)]
_THIRDS = [step / 3 for step in range(-3, 4)]

RELIABLE = {
    ("Wilson", "a rate of 50%"): wilson_coverage(0.5),
    ("Wilson", "a rate of 90%"): wilson_coverage(0.9),
    ("Wilson", "shares of 3 iterations"): simulated(share, _THIRDS[3:], [1, 1, 2, 6]),
    ("Student", "scores from 1 to 5"): simulated(mean, range(1, 6), [1, 2, 4, 8, 5]),
    ("Bonett–Price", "12% regress, 2% improve"): bonett_price_coverage(0.12, 0.02),
    ("Bonett–Price", "15% regress, 15% improve"): bonett_price_coverage(0.15, 0.15),
    ("Bonett–Price", "shares of 3 iterations"): simulated(bounds(share_shift), _THIRDS, [1, 2, 4, 30, 2, 1, 0]),
    ("Paired Student", "scores that move by up to 2"): simulated(bounds(mean_shift), range(-2, 3), [1, 3, 8, 6, 2]),
    ("Paired Student", "only 1 case in 20 moves"): simulated(bounds(mean_shift), [0, 1], [19, 1]),
}
TOO_NARROW = {
    ("Wilson", "a rate of 99%"): wilson_coverage(0.99),
    ("Student", "skewed values (exponential)"): simulated(mean, _SKEWED, [1] * len(_SKEWED)),
    ("Paired Student", "small moves, and a large one in 20"): simulated(bounds(mean_shift), [-1, 1, 40], [10, 9, 1]),
}
"""The situations in which the interval is known to be too narrow for a small number of cases."""

_MIXED = [0, 0, 0.1, 0.2, 0.3, 0.5, 0.6, 0.8, 0.9, 1]
_FEW_HARD = [0, *[0.97] * 19]
OVER_ATTEMPTS = {
    ("pass^1 of 4 attempts", "every difficulty"): over_attempts("pass_hat_k", 1, 4, _MIXED),
    ("pass^2 of 4", "every difficulty"): over_attempts("pass_hat_k", 2, 4, _MIXED),
    ("pass@3 of 4", "every difficulty"): over_attempts("pass_at_k", 3, 4, _MIXED),
    ("pass^1 of 10", "a chance of 50% each"): over_attempts("pass_hat_k", 1, 10, [0.5]),
    ("pass^5 of 10", "a chance of 50% each"): over_attempts("pass_hat_k", 5, 10, [0.5]),
    ("pass^1 of 10", "97% each, but 1 case in 20 never passes"): over_attempts("pass_hat_k", 1, 10, _FEW_HARD),
    ("pass@2 of 10", "97% each, but 1 case in 20 never passes"): over_attempts("pass_at_k", 2, 10, _FEW_HARD),
}

if __name__ == "__main__":
    for names, coverage in (RELIABLE | OVER_ATTEMPTS | TOO_NARROW).items():
        print("|", " | ".join([*names, *(f"{coverage(count, 10_000):.1%}" for count in SIZES)]), "|")
