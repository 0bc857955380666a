"""Evaluators against labels: how far they agree, and the pass rate once their bias is taken out."""

import heapq
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256

from evaltrail.domain.stats.intervals import Interval, wilson
from evaltrail.domain.stats.paired import bonett_price


@dataclass(frozen=True)
class Confusion:
    both_pass: int = 0
    false_pass: int = 0
    """The evaluator passed what the label fails."""
    false_fail: int = 0
    both_fail: int = 0

    @classmethod
    def of(cls, pairs: Iterable[tuple[bool, bool]]) -> "Confusion":
        """Each pair is whether the evaluator passed it, then whether the label does."""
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
        """Cohen's. None where chance alone would agree on everything, as when both sides only ever say pass."""
        total, passed, labelled = self.total, self.both_pass + self.false_pass, self.both_pass + self.false_fail
        chance = passed * labelled + (total - passed) * (total - labelled)
        return (total * self.agreed - chance) / (total * total - chance) if chance < total * total else None


def draw(seed: int, size: int, cases: int) -> list[int]:
    """Indexes from 0. A hash orders them, so any language repeats the draw, and a larger one starts with this one."""
    return heapq.nsmallest(size, range(cases), key=lambda place: sha256(f"{seed}:{place}".encode()).digest())


def corrected_rate(passed: int, cases: int, sample: Confusion) -> tuple[float, Interval]:
    """Prediction-powered: the evaluators' rate on all cases, plus their mean error on a random sample of these.

    The two parts' margins add as if they were independent. Their covariance is never positive, so that errs wide.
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
    return _share(rate + bias), Interval(_share(low), _share(high))


def _share(number: float) -> float:
    return min(max(number, 0.0), 1.0)
