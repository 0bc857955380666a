"""Tests and 95% intervals for the difference between two results on the same cases, as second minus first."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from evaltrail.domain.stats.intervals import Interval, Z, student, t_beyond
from evaltrail.domain.suite.objectives import Direction

Verdict: TypeAlias = Literal["better", "worse", "inconclusive"]

SIGNIFICANCE = 0.05
_Z_POWER = 0.8416212335729143
"""The z-score for a statistical power of 80%."""


@dataclass(frozen=True)
class Shift:
    """The mean per-case difference between two sides of a comparison, with its 95% interval and p-value."""

    delta: float | None
    low: float | None
    high: float | None
    p_value: float


def mcnemar(regressed: int, improved: int) -> float:
    """Return McNemar's exact two-sided p-value: how often a fair coin would split the changed cases this unevenly."""
    changed, fewer = regressed + improved, min(regressed, improved)
    if 2 * fewer + 1 >= changed:
        return 1.0
    if changed <= 200:
        return sum(math.comb(changed, heads) for heads in range(fewer + 1)) / (1 << changed - 1)
    # Whole numbers would grow to thousands of digits, so the tail is summed as multiples of its largest term.
    term = total = 1.0
    for heads in range(fewer, 0, -1):
        term *= heads / (changed - heads + 1)
        total += term
        if term < 1e-18:
            break
    return math.exp(log_choose(changed, fewer) - (changed - 1) * math.log(2) + math.log(total))


def log_choose(total: int, chosen: int) -> float:
    """Return the natural logarithm of the number of ways to choose `chosen` of `total` things."""
    return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)


def bonett_price(regressed: int, improved: int, paired: int) -> Interval | None:
    """Return the 95% Bonett-Price interval for the change in a pass rate that is measured twice on the same cases."""
    return _adjusted(improved - regressed, improved + regressed, paired) if paired else None


def _adjusted(total: float, squares: float, paired: int) -> Interval:
    centre = total / (paired + 2)
    half = Z * math.sqrt(((squares + 2) / (paired + 2) - centre * centre) / (paired + 2))
    return Interval(max(centre - half, -1.0), min(centre + half, 1.0))


def rate_shift(regressed: int, improved: int, paired: int) -> Shift:
    low, high = bonett_price(regressed, improved, paired) or (None, None)
    return Shift((improved - regressed) / paired if paired else None, low, high, mcnemar(regressed, improved))


def mean_shift(differences: Sequence[float]) -> Shift:
    """Return the mean of paired differences, with its t interval and p-value. If all are equal, use a sign test."""
    if not (count := len(differences)):
        return Shift(None, None, None, 1.0)
    mean = math.fsum(differences) / count
    spread = math.dist(differences, [mean] * count) / math.sqrt(max(count - 1, 1))
    if spread <= abs(mean) * 1e-9:
        # All differences are equal, so a t interval would have no width even for two cases. Use a sign test instead.
        return Shift(mean, None, None, mcnemar(count, 0) if mean else 1.0)
    low, high = student(mean, spread * spread, count) or (None, None)
    return Shift(mean, low, high, t_beyond(mean / spread * math.sqrt(count), count - 1))


def share_shift(differences: Sequence[float]) -> Shift:
    """Return the mean change in a boolean metric, with interval and p-value. Each case's difference is -1 to 1."""
    count, fell, rose = len(differences), differences.count(-1), differences.count(1)
    if fell + rose + differences.count(0) == count:
        return rate_shift(fell, rose, count)
    low, high = _adjusted(math.fsum(differences), math.fsum(each * each for each in differences), count)
    shift = mean_shift(differences)
    return Shift(shift.delta, low, high, shift.p_value)


def verdict_of(delta: float | None, p_value: float, direction: Direction = "maximize") -> Verdict:
    if not delta or p_value >= SIGNIFICANCE:
        return "inconclusive"
    return "better" if (delta > 0) == (direction == "maximize") else "worse"


def count_verdict(regressed: int, improved: int) -> Verdict:
    return verdict_of(improved - regressed, mcnemar(regressed, improved))


def cases_needed(regressed: int, improved: int, paired: int) -> int | None:
    """Return the number of cases that would give a verdict with 80% power, if cases kept changing at these rates.

    This is Connor's sample size with a continuity correction, rounded up to two digits. It is None if the changes
    cancel out, since no number of cases can show a difference of zero.
    """
    if regressed == improved:
        return None
    changed, gap = (regressed + improved) / paired, abs(improved - regressed) / paired
    needed = ((Z * math.sqrt(changed) + _Z_POWER * math.sqrt(changed - gap * gap)) / gap) ** 2 + 2 / gap
    step: int = 10 ** max(int(math.log10(needed)) - 1, 0)
    return math.ceil(needed / step) * step
