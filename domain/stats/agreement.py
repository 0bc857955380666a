"""Measures how well evaluators agree with labels, and corrects a pass rate for the evaluators' bias."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from evaltrail.domain.stats import sampling
from evaltrail.domain.stats.intervals import Interval, wilson
from evaltrail.domain.stats.paired import bonett_price


@dataclass(frozen=True)
class Confusion:
    both_pass: int = 0
    false_pass: int = 0
    """The number of trials that the evaluator passed but a person labelled as failing."""
    false_fail: int = 0
    both_fail: int = 0

    @classmethod
    def of(cls, pairs: Iterable[tuple[bool, bool]]) -> "Confusion":
        """Build the confusion matrix from one (evaluator says pass, label says pass) pair for each trial."""
        seen = Counter(pairs)
        return cls(seen[True, True], seen[True, False], seen[False, True], seen[False, False])

    @property
    def total(self) -> int:
        return self.agreed + self.false_pass + self.false_fail

    @property
    def agreed(self) -> int:
        return self.both_pass + self.both_fail

    @property
    def kappa(self) -> float | None:
        """Cohen's kappa, or None if it is undefined, as when the evaluator and the labels both always say pass."""
        total, passed, labelled = self.total, self.both_pass + self.false_pass, self.both_pass + self.false_fail
        chance = passed * labelled + (total - passed) * (total - labelled)
        return (total * self.agreed - chance) / (total * total - chance) if chance < total * total else None


def draw(seed: int, size: int, cases: int) -> list[int]:
    """Pick `size` random case indexes, by a hash of `seed` and the index, so that any program can repeat the draw."""
    return sampling.sample(range(cases), size, seed)


def corrected_rate(passed: int, cases: int, sample: Confusion) -> tuple[float, Interval]:
    """Return the pass rate and its interval, corrected by the evaluators' mean error on a labelled sample.

    This is prediction-powered inference. The margins of the rate and of the error are added as if independent. Their
    covariance is never positive, so the interval errs on the wide side.
    """
    if sample.total == cases:
        labelled = sample.both_pass + sample.false_fail
        whole = wilson(labelled, cases)
        assert whole
        return labelled / cases, whole
    rate, bias = passed / cases, (sample.false_fail - sample.false_pass) / sample.total
    of_rate, of_bias = wilson(passed, cases), bonett_price(sample.false_pass, sample.false_fail, sample.total)
    assert of_rate
    assert of_bias
    low = rate + bias - math.hypot(rate - of_rate.low, bias - of_bias.low)
    high = rate + bias + math.hypot(of_rate.high - rate, of_bias.high - bias)
    return _clamp(rate + bias), Interval(_clamp(low), _clamp(high))


def _clamp(number: float) -> float:
    return min(max(number, 0.0), 1.0)
