"""Calls the `score` method of a plug-in's evaluator kind, and refuses a result that the kind didn't declare."""

import reprlib
from typing import Any

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.evaluators.base import EvaluatorKind, MetricSpec, Score
from evaltrail.domain.suite.objectives import MAX_METRIC, Metric, Objective
from evaltrail.domain.text.wording import listed


def checked_score(evaluator: EvaluatorKind) -> Score:
    """Return the evaluator's score. Raises Refused unless it has the kind's metrics, with their types and ranges."""
    try:
        returned: object = evaluator.score()
    except SystemExit as error:
        raise Refused(f"The {evaluator.kind} plug-in tried to exit, with {error.code!r}.") from None
    try:
        return _read_score(returned, {metric.name: metric for metric in evaluator.metrics or ()})
    except ValueError as error:
        raise Refused(f"The {evaluator.kind} plug-in returned {error}.") from None


def _read_score(returned: object, declared: dict[str, MetricSpec]) -> Score:
    match returned:
        case (dict() as metrics, str() | None as reason):
            pass
        case _:
            raise ValueError(f"{reprlib.repr(returned)}, and not a dict of metrics and a reason or None")
    if undeclared := [repr(name) for name in metrics if name not in declared]:
        raise ValueError(f"{listed(undeclared)}, but the metrics that it declares are: {listed(list(declared))}")
    # A missing boolean would fail nothing, so the trial could pass on the other metrics.
    if missing := [repr(name) for name, metric in declared.items() if metric.always and name not in metrics]:
        raise ValueError(f"no value for {listed(missing)}")
    if not metrics:
        raise ValueError("no metric")
    return {name: _read_metric(metrics[name], metric) for name, metric in declared.items() if name in metrics}, reason


def _read_metric(given: Any, metric: MetricSpec) -> Metric:
    value = given
    if getattr(given, "shape", None) == ():  # It is a NumPy scalar. As text, a float32 of 0.7 stays 0.7.
        value = float(str(given)) if type(given.item()) is float else given.item()
    possible = Objective(at_least=metric.low, at_most=metric.high)
    if metric.boolean:
        if type(value) is bool:
            return value
        wanted = "True or False"
    elif type(value) not in (int, float) or not abs(value) < MAX_METRIC:
        wanted = "a finite number"
    elif possible.met(value):
        return value  # type: ignore[no-any-return]
    else:
        wanted = str(possible)
    raise ValueError(f"{reprlib.repr(value)} for {metric.name!r}, which must be {wanted}")
