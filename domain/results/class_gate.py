"""Checks a gate's thresholds on the figures of `classification` evaluators."""

from collections.abc import Iterator, Mapping

from evaltrail.domain.results.classification import GatedFigure, OverallFigures, StoredFigures, classify
from evaltrail.domain.results.confusion import ConfusionMatrix
from evaltrail.domain.scoring.evaluators.classification import Classifier
from evaltrail.domain.suite.measures import OVERALL_FIGURES, class_figure
from evaltrail.domain.suite.model import Evaluator, Gate, Suite
from evaltrail.domain.suite.objectives import Objective
from evaltrail.domain.text.wording import counted

_WHY_UNKNOWN = {
    "precision": "no output was that class",
    "recall": "no case expects that class",
    "f1": "no case or output has that class",
}


def is_run_figure(evaluator: Evaluator, metric: str) -> bool:
    """True if `metric` is a figure of the evaluator over a whole run, and not the mean of its trials' values."""
    return evaluator.kind == Classifier.kind and (metric in OVERALL_FIGURES or class_figure(metric) is not None)


def thresholds(gate: Gate, evaluator: Evaluator) -> dict[str, Objective]:
    """Return the gate's thresholds on an evaluator's figures over a whole run, by names such as `recall.billing`."""
    return {
        metric: Objective.from_json(stored)
        for key, stored in gate.metrics.items()
        if key.startswith(prefix := f"{evaluator.id}.") and is_run_figure(evaluator, metric := key[len(prefix) :])
    }


def figures_to_store(matrix: ConfusionMatrix, metrics: Mapping[str, Objective]) -> StoredFigures:
    """Return the figures that outlive the labels. `metrics` are the gate's `thresholds` on this evaluator."""
    found = vars(classify(matrix))
    overall = OverallFigures(**{name: found[name] for name in OverallFigures.__dataclass_fields__})
    gated = []
    for figure, typed in filter(None, map(class_figure, metrics)):
        name = matrix.class_named(typed)
        values = (matrix.of_class(figure, name, at_worst=at_worst) if name else None for at_worst in (False, True))
        gated.append(GatedFigure(*values))
    return StoredFigures(overall, matrix.erased, gated)


def class_failures(suite: Suite, evaluator: Evaluator, stored: StoredFigures | None) -> dict[str, list[str]]:
    """Say why each of the gate's thresholds on an evaluator's figures is missed. One that is met has no reasons."""
    gated, failures = iter(stored.gated if stored else ()), {}
    for metric, objective in thresholds(suite.gate, evaluator).items():
        name = f"{evaluator.name}.{metric}"
        if not stored:
            failures[metric] = [f"{name} is unknown until the run is complete"]
        elif of_class := class_figure(metric):
            figure = next(gated, GatedFigure(None, None))
            failures[metric] = [*_gaps(name, stored), *_misses(name, figure, objective, _WHY_UNKNOWN[of_class[0]])]
        else:
            figure = GatedFigure(value := getattr(stored.overall, metric), value)
            failures[metric] = [*_gaps(name, stored), *_misses(name, figure, objective, "no case has a label")]
    return failures


def _gaps(name: str, stored: StoredFigures) -> Iterator[str]:
    if count := stored.overall.unlabelled:
        yield f"{name} leaves out {counted(count, 'trial')} without a usable expected label"
    if stored.erased:
        yield f"{name} leaves out {counted(stored.erased, 'trial')} whose labels were erased"


def _misses(name: str, figure: GatedFigure, objective: Objective, why_unknown: str) -> Iterator[str]:
    if figure.value is None or figure.at_worst is None:
        yield f"{name} is unknown, because {why_unknown}"
    elif not objective.met(figure.value):
        yield f"{name} is {objective.format_miss(figure.value, 4)}, and should be {objective}"
    elif not objective.met(figure.at_worst):
        value = objective.format_miss(figure.at_worst, 4)
        yield f"{name} is {value} if other classes' errors count as that class, and should be {objective}"
