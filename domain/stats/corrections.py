"""Corrects McNemar's test for having been made on many groups of cases."""

import math
from bisect import bisect_right
from collections.abc import Sequence

from evaltrail.domain.stats.paired import mcnemar


def tarone_holm(changes: Sequence[tuple[int, int]]) -> list[float]:
    """Return the adjusted p-value of each (regressed, improved). They bound the family-wise error under any dependence.

    This is Holm's method with Tarone's refinement. A group with few changed cases can't have a small p-value, so it
    can't be a false alarm at that level. Each p-value is multiplied only by the number of tests that could reach it.
    """
    p_values = [mcnemar(*each) for each in changes]
    # The smallest p-value is that of every changed case going the same way. `min` guards against rounding.
    smallest = sorted(min(math.ldexp(2, -sum(each)), p_value) for each, p_value in zip(changes, p_values, strict=True))
    adjusted, highest = [1.0] * len(changes), 0.0
    for step, index in enumerate(sorted(range(len(changes)), key=p_values.__getitem__)):
        remaining = bisect_right(smallest, p_values[index]) - step
        adjusted[index] = highest = max(highest, min(1.0, remaining * p_values[index]))
    return adjusted
