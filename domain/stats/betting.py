"""Tests and bounds for a mean that stay valid however often they are looked at (Waudby-Smith and Ramdas, 2024).

Each test bets a fixed share of its capital on every value against a claimed mean. If the claim is true, the capital
is a nonnegative supermartingale, so it ever reaches 1/α with a chance of at most α (Ville's inequality). The capital is
divided evenly among several shares, because the best one depends on the unknown variance.
"""

import math
from collections.abc import Callable, Mapping
from typing import TypeAlias

ValueCounts: TypeAlias = Mapping[float, int]
"""How often each value was seen. Values are from 0 to 1."""

ABOVE_LEVEL = 0.05
BELOW_LEVEL = 0.025
"""It is half of 5%, because a run that is never decided gets the usual verdict, which can use the other half."""
CONFIDENCE = 1 - ABOVE_LEVEL - BELOW_LEVEL
_SHARES = (0.05, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
_HALVINGS = 30


def shown_above(counts: ValueCounts, mean: float) -> bool:
    return _refutes(counts, mean, ABOVE_LEVEL)


def shown_below(counts: ValueCounts, mean: float) -> bool:
    return _refutes({1 - value: count for value, count in counts.items()}, 1 - mean, BELOW_LEVEL)


def lower_bound(counts: ValueCounts) -> float:
    return _last_true(lambda mean: shown_above(counts, mean))


def upper_bound(counts: ValueCounts) -> float:
    return 1 - _last_true(lambda distance: shown_below(counts, 1 - distance))


def _refutes(counts: ValueCounts, at_most: float, level: float) -> bool:
    """True if the values refute, at this level, that their mean is at most `at_most`."""
    if sum((value - at_most) * count for value, count in counts.items()) <= 0:
        return False  # No bet has gained.
    if at_most <= 0:
        return True
    needed = math.log(len(_SHARES) / level)
    logs = [sum(n * math.log1p(share * (value / at_most - 1)) for value, n in counts.items()) for share in _SHARES]
    # The first condition keeps `exp` from overflowing.
    return max(logs) >= needed or sum(math.exp(each - needed) for each in logs) >= 1


def _last_true(holds: Callable[[float], bool]) -> float:
    """Return the number from 0 to 1 up to which `holds` is true, rounded down."""
    low, high = 0.0, 1.0
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        low, high = (middle, high) if holds(middle) else (low, middle)
    return low
