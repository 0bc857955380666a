"""Computes 95% confidence intervals for one rate or one mean."""

import math
from functools import lru_cache
from typing import NamedTuple

Z = 1.959963984540054


class Interval(NamedTuple):
    low: float
    high: float


def wilson(successes: float, count: int) -> Interval | None:
    if not count:
        return None
    centre = (successes + Z * Z / 2) / (count + Z * Z)
    half = Z * math.sqrt(successes * (count - successes) / count + Z * Z / 4) / (count + Z * Z)
    return Interval(0.0 if successes == 0 else centre - half, 1.0 if successes == count else centre + half)


def share_interval(total: float, squares: float, count: int) -> Interval:
    """Return the interval for the mean of `count` values between 0 and 1, given their sum and their sum of squares.

    It is a score interval. A lower mean is tested with the variance that the values would have if enough 0s joined them
    to give that mean, and a higher one likewise with 1s. For values that are all 0 or 1, this is Wilson's interval.
    """
    if squares == total and (found := wilson(total, count)):
        return found
    rest = count - total
    return Interval(_lowest_mean(total, squares, count), 1 - _lowest_mean(rest, rest - (total - squares), count))


def _lowest_mean(total: float, squares: float, count: int) -> float:
    """Return the smaller root of count * (mean - x)**2 = Z**2 * x * (squares / total - x)."""
    if total <= 0:
        return 0.0
    mean = total / count
    half = total + Z * Z * max(squares / total, mean) / 2
    return total * mean / (half + math.sqrt(max(half * half - (count + Z * Z) * total * mean, 0)))


def student(mean: float, variance: float, count: int) -> Interval | None:
    """Return Student's t interval for a mean, given the sample variance, or None for fewer than two values."""
    if count < 2:
        return None
    half = t_critical(count - 1) * math.sqrt(variance / count)
    return Interval(mean - half, mean + half)


@lru_cache(maxsize=1024)
def t_critical(freedom: int) -> float:
    if freedom > 500:  # the expansion in 1/freedom is good to 1e-7 here, and the series below grows long
        return Z + (Z**3 + Z) / (4 * freedom) + (5 * Z**5 + 16 * Z**3 + 3 * Z) / (96 * freedom**2)
    low, high = Z, 13.0
    while high - low > 1e-10:
        middle = (low + high) / 2
        low, high = (middle, high) if t_within(middle, freedom) < 0.95 else (low, middle)
    return high


def t_within(t: float, freedom: int) -> float:
    """Return P(|T| <= t) for Student's t, using the finite series for whole degrees of freedom."""
    angle = math.atan(abs(t) / math.sqrt(freedom))
    cosine, odd = math.cos(angle), freedom % 2
    term, total = cosine if odd else 1.0, 0.0
    for power in range(odd, freedom - 1, 2):
        total += term
        term *= cosine * cosine * (power + 1) / (power + 2)
    return 2 / math.pi * (angle + math.sin(angle) * total) if odd else math.sin(angle) * total


def t_beyond(t: float, freedom: int) -> float:
    """Return P(|T| > t) for Student's t, which is a two-sided p-value."""
    if (rest := 1 - t_within(t, freedom)) > 1e-4:
        return rest
    # Subtracting from 1 leaves few digits of a small tail, so it is summed itself, as an incomplete beta function.
    half, x = freedom / 2, freedom / (freedom + t * t)
    term, total, index = 1.0, 0.0, 0
    while term > 1e-16:
        total += term
        term *= x * (half + index + 0.5) / (half + index + 1)
        index += 1
    scale = math.lgamma(half + 0.5) - math.lgamma(half + 1) - math.lgamma(0.5)
    return math.exp(scale + half * math.log(x)) * math.sqrt(1 - x) * total
