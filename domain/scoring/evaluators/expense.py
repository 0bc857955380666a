"""Evaluator kinds that make a metric of the target's latency or cost, so that it can have an objective."""

from typing import ClassVar

from evaltrail.domain.scoring.evaluators.base import EvaluatorKind, MetricSpec, Score, actual
from evaltrail.domain.scoring.evaluators.parameters import Number


class Latency(EvaluatorKind):
    """How long the target's call took, as `seconds`. Give it an objective, such as seconds<=2."""

    kind = "latency"
    metrics = (MetricSpec("seconds", direction="minimize", low=0),)
    default_inputs: ClassVar = {"actual": "trace.latency"}
    actual: Number = actual("The seconds.")

    def score(self) -> Score:
        return {"seconds": float(self.actual)}, None


class Cost(EvaluatorKind):
    """What the target's call cost, as `usd`. Give it an objective, such as usd<=0.01. An unknown cost is an error."""

    kind = "cost"
    metrics = (MetricSpec("usd", direction="minimize", low=0),)
    default_inputs: ClassVar = {"actual": "trace.cost"}
    actual: Number = actual("The US dollars.")

    def score(self) -> Score:
        return {"usd": float(self.actual)}, None
