"""Counts a classifier's predictions into a confusion matrix, and computes its figures without their intervals."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from evaltrail.domain.scoring.predictions import NO_LABEL, Prediction, label_key, tidy_label

if TYPE_CHECKING:
    from evaltrail.domain.stats.class_bootstrap import CasePairs

MAX_UNEXPECTED = 100
"""The most classes that are predicted but never expected. Rarer such outputs count as no label."""


@dataclass
class Predictions:
    """All that one `classification` evaluator made of one target's trials."""

    cases: Counter[tuple[Prediction, ...]] = field(default_factory=Counter)
    """How many cases have each sequence of predictions, with one for each iteration."""
    erased: int = 0
    """The number of trials whose labels were redacted or pruned."""


class ConfusionMatrix:
    """A confusion matrix of trials. `labels` is the evaluator's own list, if it has one."""

    def __init__(self, predictions: Predictions, labels: Sequence[str] = ()) -> None:
        self._cases, self.erased = predictions.cases, predictions.erased
        trials: Counter[Prediction] = Counter()
        for case, count in self._cases.items():
            for prediction in case:
                trials[prediction] += count
        self._case_sensitive = any(each.case_sensitive for each in trials)
        self.unlabelled = sum(count for each, count in trials.items() if not each.expected)
        self._names: dict[str, str] = {}
        self.unlisted = self._name_classes(trials, labels)
        """The number of different outputs that count as no label because of MAX_UNEXPECTED."""
        self.cells: Counter[tuple[str, str]] = Counter()
        self.support: Counter[str] = Counter()
        self.predicted: Counter[str] = Counter()
        self.errors: Counter[str] = Counter()
        for prediction, count in trials.items():
            if cell := self.cell_of(prediction):
                self.cells[cell] += count
                self.support[cell[0]] += count
                self.predicted[cell[1]] += count
                self.errors[cell[0]] += count * prediction.erred
        self.classes = list(self._names.values())
        self.seen = [name for name in self.classes if self.support[name] or self.predicted[name]]

    def _name_classes(self, trials: Counter[Prediction], labels: Sequence[str]) -> int:
        """Order the classes, and name each by its commonest spelling. Return how many were too rare to keep."""
        expected: Counter[str] = Counter()
        predicted: Counter[str] = Counter()
        for prediction, count in trials.items():
            if prediction.expected:
                expected[prediction.expected] += count
                predicted[prediction.predicted] += count
        del predicted[NO_LABEL]
        spellings: dict[str, str] = {}
        for label in (*labels, *_commonest_first(expected), *_commonest_first(predicted)):
            spellings.setdefault(self._key(label), label)
        known = dict.fromkeys([*map(self._key, labels), *sorted(map(self._key, expected), key=_natural_order)])
        unexpected: Counter[str] = Counter()
        for label, count in predicted.items():
            if (key := self._key(label)) not in known:
                unexpected[key] += count
        self._names = {key: spellings[key] for key in (*known, *_commonest_first(unexpected)[:MAX_UNEXPECTED])}
        return max(len(unexpected) - MAX_UNEXPECTED, 0)

    def _key(self, label: str) -> str:
        return label_key(label, self._case_sensitive)

    def class_named(self, typed: str) -> str | None:
        """Return the class that a user's text names, in any spelling that the evaluator would accept."""
        return self._names.get(self._key(tidy_label(typed)))

    def cell_of(self, prediction: Prediction) -> tuple[str, str] | None:
        """Return a prediction's row and column, or None if it has no expected label."""
        if not prediction.expected:
            return None
        return self._names[self._key(prediction.expected)], self._names.get(self._key(prediction.predicted), NO_LABEL)

    def numbered_cases(self) -> "Counter[CasePairs]":
        """Count the cases by their trials' cells, in which a class is its index in `seen`."""
        numbers = {name: index for index, name in enumerate(self.seen)} | {NO_LABEL: -1}
        found: Counter[CasePairs] = Counter()
        for case, count in self._cases.items():
            if cells := sorted(
                (numbers[row], numbers[column]) for row, column in filter(None, map(self.cell_of, case))
            ):
                found[tuple(cells)] += count
        return found

    @property
    def accuracy(self) -> float | None:
        return _ratio(sum(self.cells[name, name] for name in self.seen), self.support.total())

    @property
    def macro_f1(self) -> float | None:
        return _ratio(sum(self.of_class("f1", name) or 0 for name in self.seen), len(self.seen))

    def of_class(self, figure: str, name: str, *, at_worst: bool = False) -> float | None:
        """Return a class's `precision`, `recall` or `f1`, or None if it would divide by zero.

        With `at_worst`, the errors in other classes' trials count as predictions of this class.
        """
        right, support, predicted = self.cells[name, name], self.support[name], self.predicted[name]
        predicted += self.errors.total() - self.errors[name] if at_worst else 0
        if figure == "f1":
            return _ratio(2 * right, support + predicted)
        return _ratio(right, predicted if figure == "precision" else support)


def _ratio(part: float, whole: int) -> float | None:
    return part / whole if whole else None


def _commonest_first(counts: Counter[str]) -> list[str]:
    return sorted(counts, key=lambda label: (-counts[label], label))


def _natural_order(key: str) -> tuple[bool, int, str]:
    """Sort whole numbers by their value, and before any text."""
    is_number = key.removeprefix("-").isdecimal()
    return not is_number, int(key) if is_number else 0, key
