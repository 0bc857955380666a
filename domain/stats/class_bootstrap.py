"""Computes 95% intervals for a classifier's accuracy, precision, recall and F1, by a Bayesian bootstrap over cases.

Each resample gives every case a random weight, which all its trials share. A plain bootstrap of a sample without
mistakes finds no spread at all. So a lower bound comes from resamples with one more case that is wrong, and an upper
bound from resamples with one more that is right. For a share of cases, that gives the Clopper-Pearson interval.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from evaltrail.domain.stats.intervals import Interval

RESAMPLES = 2000
_GROUPS = 500
"""More cases than this are dealt at random into this many groups, each of which shares a weight."""
_CLASSES_AT_ONCE = 100
_DIGITS = 4
_Floats: TypeAlias = NDArray[np.float64]
CasePairs: TypeAlias = tuple[tuple[int, int], ...]
"""The (expected, predicted) class numbers of one case's trials. The number -1 is a prediction of no class."""


class ClassIntervals(NamedTuple):
    precision: Interval
    recall: Interval
    f1: Interval


class Intervals(NamedTuple):
    accuracy: Interval
    macro_f1: Interval
    classes: list[ClassIntervals]


class _Resamples:
    def __init__(self, cases: Mapping[CasePairs, int]) -> None:
        # Unlike numpy's newer generators, RandomState promises the same numbers in every release.
        self._random = np.random.RandomState(0)
        # Sorting makes the result independent of the order of the cases.
        each_case = [pairs for pairs, count in sorted(cases.items()) for _ in range(count)]
        self._groups = min(len(each_case), _GROUPS)
        group_of_case = self._random.permutation(len(each_case)) % self._groups
        self._group = np.repeat(group_of_case, [len(pairs) for pairs in each_case])
        self.expected, self.predicted = np.array([pair for pairs in each_case for pair in pairs]).T
        self._weights = self._random.standard_exponential((RESAMPLES, self._groups))
        self._trials_per_case = len(self._group) / len(each_case)

    def counts(self, class_of_trial: NDArray[np.int64], classes: range) -> _Floats:
        """Return the weighted number of trials of each class, with a row for each resample."""
        kept = (class_of_trial >= classes.start) & (class_of_trial < classes.stop)
        cells = self._group[kept] * len(classes) + class_of_trial[kept] - classes.start
        by_group = np.bincount(cells, minlength=self._groups * len(classes)).reshape(self._groups, -1)
        weighted: _Floats = self._weights @ by_group.astype(float)
        return weighted

    def added(self, cases: float, columns: int) -> _Floats:
        """Return the weighted number of trials of some imagined cases, which may be a fraction of one."""
        return self._random.standard_gamma(cases, (RESAMPLES, columns)) * self._trials_per_case


def bootstrap(cases: Mapping[CasePairs, int], classes: int, macro_f1: float) -> Intervals:
    """Return the intervals, given how many cases have each result. Every class must be expected or predicted."""
    resamples = _Resamples(cases)
    expected, predicted = resamples.expected, resamples.predicted
    correct = np.where(expected == predicted, expected, -1)
    one_case = resamples.added(1, 1)
    right, total = (resamples.counts(np.minimum(each, 0), range(1)) for each in (correct, expected))
    [accuracy] = _bounds(*_shares(right, total, one_case))

    by_class: list[ClassIntervals] = []
    f1_sums, resampled_mean = np.zeros((2, RESAMPLES, 1)), 0.0
    for start in range(0, classes, _CLASSES_AT_ONCE):
        chosen = range(start, min(start + _CLASSES_AT_ONCE, classes))
        right, support, given = (resamples.counts(each, chosen) for each in (correct, expected, predicted))
        samples = _shares(right, given, one_case), _shares(right, support, one_case)
        f1 = _f1s(right, support + given, one_case)
        by_class += map(ClassIntervals, *(_bounds(*each) for each in (*samples, f1)))
        # The mean of n classes varies like the sum of √n of them, so √n cases in all widen its interval enough.
        # A class that no case expects gets none, since its F1 can only be 0.
        shared = resamples.added(1 / math.sqrt(classes), len(chosen)) * (support > 0)
        f1_sums += np.sum(_f1s(right, support + given, shared), axis=2, keepdims=True)
        resampled_mean += float(np.sum(2 * right / (support + given))) / (RESAMPLES * classes)
    # A small class's F1 is biased, and unlike noise, that doesn't average out over the classes. Resamples show the
    # bias a second time, so the bound on the other side moves out by twice as much.
    bias = resampled_mean - macro_f1
    lower, upper = f1_sums / classes
    [of_macro_f1] = _bounds(np.maximum(lower - 2 * max(bias, 0), 0), np.minimum(upper - 2 * min(bias, 0), 1))
    return Intervals(accuracy, of_macro_f1, by_class)


def _shares(right: _Floats, total: _Floats, added: _Floats) -> tuple[_Floats, _Floats]:
    """Return the share that is right if the added trials are wrong, and if they are right."""
    return right / (total + added), (right + added) / (total + added)


def _f1s(right: _Floats, both: _Floats, added: _Floats) -> tuple[_Floats, _Floats]:
    """Return F1 if the added trials are wrong, and if they are right. `both` is the support plus the predictions."""
    return 2 * right / (both + added), 2 * (right + added) / (both + 2 * added)


def _bounds(lower: _Floats, upper: _Floats) -> Sequence[Interval]:
    # Rounding drops the last digits, which depend on the order in which the machine sums a matrix product.
    lows, highs = (np.quantile(each, at, axis=0).round(_DIGITS) for each, at in ((lower, 0.025), (upper, 0.975)))
    return list(map(Interval, lows.tolist(), highs.tolist()))
