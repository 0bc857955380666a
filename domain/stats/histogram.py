"""Builds a histogram of a numeric metric's values."""

from collections.abc import Mapping
from typing import NamedTuple

BINS = 8


class Histogram(NamedTuple):
    """Counts in bins of equal width, from the least value to the greatest."""

    low: float
    high: float
    counts: tuple[int, ...]


def histogram(counts: Mapping[float, int]) -> Histogram:
    low, high = min(counts), max(counts)
    span, bins = high - low, BINS
    if all(value == int(value) for value in counts):
        # Scores of 1 to 5 get five bins: with eight, three would be gaps that mean nothing.
        span += 1
        bins = int(min(BINS, span))
    filled = [0] * (bins if span else 1)
    for value, count in counts.items():
        filled[min(int((value - low) * bins / span), bins - 1) if span else 0] += count
    return Histogram(low, high, tuple(filled))
