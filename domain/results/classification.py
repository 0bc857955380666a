"""The figures of a `classification` evaluator over a whole run, as the API returns them and as a run stores them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import NamedTuple

from evaltrail.domain.results.confusion import ConfusionMatrix
from evaltrail.domain.scoring.predictions import NO_LABEL
from evaltrail.domain.stats.intervals import Interval
from evaltrail.domain.suite.measures import OVERALL_FIGURES
from evaltrail.domain.text.jsontext import Json


@dataclass(frozen=True)
class ClassFigures:
    """One class's figures, with their 95% intervals. A figure is None if it would divide by zero."""

    precision: float | None
    recall: float | None
    f1: float | None
    support: int
    """The number of trials that expect this class."""
    errors: int
    """How many of those trials had an error."""
    precision_interval: Interval | None
    recall_interval: Interval | None
    f1_interval: Interval | None


@dataclass(frozen=True)
class OverallFigures:
    """The figures over all classes, with their 95% intervals. They are None if no trial has an expected label."""

    accuracy: float | None
    macro_f1: float | None
    accuracy_interval: Interval | None
    macro_f1_interval: Interval | None
    trials: int
    """The number of trials that the figures cover."""
    unlabelled: int
    """The number of trials that are left out because they have no expected label that can be used."""


@dataclass(frozen=True)
class Classification(OverallFigures):
    classes: dict[str, ClassFigures]
    confusion: dict[str, dict[str, int]]
    """The number of trials by expected and then predicted class, without zeros. The key "" stands for no label."""
    unlisted: int
    """The number of different outputs that count as no label only because there are too many to be classes."""
    erased: int
    """The number of trials that `classes` and `confusion` lack, because their labels were redacted or pruned."""


class GatedFigure(NamedTuple):
    value: float | None
    at_worst: float | None
    """The value if the errors in other classes' trials had been predictions of this class."""


@dataclass(frozen=True)
class StoredFigures:
    """What a completed run keeps of one evaluator's figures for good. It must hold no label."""

    overall: OverallFigures
    erased: int
    """The number of trials whose labels had been erased before the run completed."""
    gated: list[GatedFigure]
    """The figure of each of the gate's thresholds on one of this evaluator's classes, in the gate's order."""


def classify(matrix: ConfusionMatrix) -> Classification:
    """Return all the figures of a confusion matrix."""
    accuracy = macro_f1 = None
    by_class: dict[str, tuple[Interval, ...]] = {}
    if cases := matrix.numbered_cases():
        from evaltrail.domain.stats.class_bootstrap import bootstrap  # numpy is slow to import.

        accuracy, macro_f1, found = bootstrap(cases, len(matrix.seen), matrix.macro_f1 or 0)
        by_class = dict(zip(matrix.seen, found, strict=True))
    columns = {name: index for index, name in enumerate([*matrix.classes, NO_LABEL])}
    confusion: dict[str, dict[str, int]] = {name: {} for name in matrix.classes if matrix.support[name]}
    for row, column in sorted(matrix.cells, key=lambda cell: columns[cell[1]]):
        confusion[row][column] = matrix.cells[row, column]
    return Classification(
        accuracy=matrix.accuracy,
        macro_f1=matrix.macro_f1,
        accuracy_interval=_around(matrix.accuracy, accuracy),
        macro_f1_interval=_around(matrix.macro_f1, macro_f1),
        trials=matrix.support.total(),
        unlabelled=matrix.unlabelled,
        classes={name: _class_figures(matrix, name, by_class.get(name, (None,) * 3)) for name in matrix.classes},
        confusion=confusion,
        unlisted=matrix.unlisted,
        erased=matrix.erased,
    )


def _class_figures(matrix: ConfusionMatrix, name: str, intervals: tuple[Interval | None, ...]) -> ClassFigures:
    precision, recall, f1 = values = [matrix.of_class(figure, name) for figure in ("precision", "recall", "f1")]
    bounds = map(_around, values, intervals)
    return ClassFigures(precision, recall, f1, matrix.support[name], matrix.errors[name], *bounds)


def _around(value: float | None, interval: Interval | None) -> Interval | None:
    """Return an interval that holds its figure, which rounding or the bias of resampled small classes can prevent."""
    if value is None or interval is None:
        return None
    return Interval(min(interval.low, value), max(interval.high, value))


class Classifications(Mapping[str, Classification]):
    """One target's `Classification` of each such evaluator, by name.

    Reading one takes a pass over the run's trials, so it waits until it is first asked for. Lists of runs and live
    progress use only the names and `overall`, which cost nothing.
    """

    def __init__(
        self,
        overall: Mapping[str, OverallFigures | None] | None = None,
        read: Callable[[], dict[str, Classification]] = dict,
    ) -> None:
        self.overall = dict(overall or {})
        """Each evaluator's accuracy and macro F1 as the run stored them, or None if the run is not complete."""
        self._read = read

    @cached_property
    def _all(self) -> dict[str, Classification]:
        return self._read()

    def __getitem__(self, name: str) -> Classification:
        return self._all[name]

    def __contains__(self, name: object) -> bool:
        return name in self.overall

    def __iter__(self) -> Iterator[str]:
        return iter(self.overall)

    def __len__(self) -> int:
        return len(self.overall)

    def __repr__(self) -> str:
        return repr(dict(self))

    def __reduce__(self) -> tuple[object, ...]:
        return Classifications, (self.overall, dict(self).copy)

    def named_figures(self) -> dict[str, tuple[float, Interval]]:
        """Return a complete run's accuracy and macro F1 with their intervals, under names such as `intent.accuracy`."""
        return {
            f"{name}.{figure}": (value, getattr(overall, f"{figure}_interval"))
            for name, overall in self.overall.items()
            for figure in OVERALL_FIGURES
            if overall and (value := getattr(overall, figure)) is not None
        }

    def as_json(self, *, classes: bool = True) -> Json:
        """Without `classes`, no trial is read, and each evaluator has only its `overall` figures."""
        return {name: each and asdict(each) for name, each in (self if classes else self.overall).items()}
