"""Estimates pass^k, the chance that all of k attempts at a case pass, and pass@k, the chance that any of them does."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import accumulate, takewhile
from operator import mul, truediv

from evaltrail.domain.stats.intervals import Interval, share_interval

_NEGLIGIBLE = 1e-18
"""A case's estimate counts as 0 below this. With thousands of attempts, most estimates fall that low at a small k."""


@dataclass(frozen=True)
class Reliability:
    """Each list has an item for each k, from 1 to the fewest attempts of any case."""

    pass_hat_k: list[float] = field(default_factory=list)
    pass_at_k: list[float] = field(default_factory=list)
    pass_hat_k_intervals: list[Interval] = field(default_factory=list)
    pass_at_k_intervals: list[Interval] = field(default_factory=list)


def reliability(cases: Mapping[tuple[int, int], int]) -> Reliability:
    """Return the unbiased estimates. `cases` maps (passed attempts, attempts) to the number of such cases."""
    if not cases:
        return Reliability()
    count = sum(cases.values())
    all_pass = list(_all_of_k(cases))
    all_fail = list(_all_of_k({(made - passed, made): times for (passed, made), times in cases.items()}))
    all_pass_intervals = [share_interval(total, squares, count) for total, squares in all_pass]
    all_fail_intervals = (share_interval(total, squares, count) for total, squares in all_fail[1:])
    # pass@1 is pass^1, and computing it again could change its last digit.
    return Reliability(
        pass_hat_k=[total / count for total, _ in all_pass],
        pass_at_k=[all_pass[0][0] / count, *((count - total) / count for total, _ in all_fail[1:])],
        pass_hat_k_intervals=all_pass_intervals,
        pass_at_k_intervals=[all_pass_intervals[0], *(Interval(1 - high, 1 - low) for low, high in all_fail_intervals)],
    )


def _all_of_k(cases: Mapping[tuple[int, int], int]) -> Iterator[tuple[float, float]]:
    """Yield, for each k, the sum over cases of C(hits, k) / C(attempts, k), and the sum of its squares."""
    most = min(made for _, made in cases)
    totals, squares = [0.0] * most, [0.0] * most
    for (hits, made), times in sorted(cases.items()):
        # Each k multiplies the last ratio by one fraction, so no binomial coefficient is ever formed.
        ratios = accumulate(map(truediv, range(hits, hits - most, -1), range(made, 0, -1)), mul)
        for index, ratio in enumerate(takewhile(_NEGLIGIBLE.__lt__, ratios)):
            totals[index] += times * ratio
            squares[index] += times * ratio * ratio
    yield from zip(totals, squares, strict=True)
