"""Detects selection bias: cases that were chosen for a run by their outcome in an earlier run.

A target that varies passes some of its earlier failures by chance alone, and fails some of its earlier passes.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

from evaltrail.domain.stats.paired import Verdict, count_verdict, log_choose

_BIAS_LEVEL = 0.01
"""The p-value below which a run's cases count as chosen by their earlier outcomes, rather than at random."""


class Counts(NamedTuple):
    """How many cases of a group passed, and how many failed, in the earlier of two compared runs."""

    passed: int = 0
    failed: int = 0


@dataclass(frozen=True)
class CaseSelection:
    kept: Counts
    left_out: Counts
    """The earlier run's passes and failures among the cases that are still in the suite but were not run again."""
    removed: Counts
    named: bool
    """True if the later run was limited to a chosen list of cases."""
    later_is_first: bool

    def biases(self, verdict: Verdict, regressed: int, improved: int) -> bool:
        """True if the later run's choice of cases could by itself explain the regressions or improvements."""
        if self.later_is_first:
            regressed, improved = improved, regressed
        kept, left_out = self.kept, self.left_out
        only_failures = bool(kept.failed and left_out.passed and not kept.passed)
        if self.named and (only_failures or _lopsided(kept, left_out)):
            return True
        if verdict == "inconclusive":
            return False
        # A verdict stands if it would still hold with every missing case against it.
        missing = _sum(left_out, self.removed)
        if improved > regressed:
            return _lopsided(kept, missing) and count_verdict(regressed + missing.passed, improved) != "better"
        flipped = Counts(kept.failed, kept.passed), Counts(missing.failed, missing.passed)
        return _lopsided(*flipped) and count_verdict(regressed, improved + missing.failed) != "worse"


def _sum(one: Counts, other: Counts) -> Counts:
    return Counts(one.passed + other.passed, one.failed + other.failed)


def _lopsided(kept: Counts, missing: Counts) -> bool:
    """True if the rerun cases (`kept`) had passed significantly less often than the rest, by Fisher's exact test."""
    passed, failed = _sum(kept, missing)
    size = sum(kept)
    ways = log_choose(passed + failed, size)
    counts = range(max(0, size - failed), kept.passed + 1)
    return sum(math.exp(log_choose(passed, n) + log_choose(failed, size - n) - ways) for n in counts) < _BIAS_LEVEL
