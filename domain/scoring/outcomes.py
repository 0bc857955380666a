"""Applies an evaluator's objectives to its metrics to give an outcome."""

from collections.abc import Mapping

from evaltrail.domain.errors import Refused, unknown, within
from evaltrail.domain.scoring.evaluation import Outcome
from evaltrail.domain.scoring.evaluators.registry import stored_evaluator_kind
from evaltrail.domain.suite.model import Evaluator
from evaltrail.domain.suite.objectives import Metric, Objective

_TRUE = Objective(equals=True, direction="maximize")


class Objectives:
    """One evaluator's objectives. A metric for which the user set none gets a default objective."""

    def __init__(self, evaluator: Evaluator) -> None:
        self.declared = {metric.name: metric for metric in stored_evaluator_kind(evaluator.kind).metrics or ()}
        self._explicit: dict[str, Objective] = {}
        for name, stored in evaluator.objectives.items():
            with within(field=f"objectives.{name}"):
                self._explicit[name] = Objective.from_json(stored)
        self._deciding = {name: objective for name, objective in self._explicit.items() if objective.decides}

    def check(self) -> None:
        """Refuse objectives that don't suit the metrics which the evaluator's kind declares."""
        for name, objective in self._explicit.items() if self.declared else ():
            field = f"objectives.{name}"
            if name not in self.declared:
                raise unknown("metric", name, self.declared, field=field)
            metric = self.declared[name]
            if objective.decides and metric.boolean != (objective.equals is not None):
                hint = "Use true or false." if metric.boolean else "Use at_least, at_most, maximize or minimize."
                raise Refused(_type_mismatch(name, metric.boolean, objective), hint, field=field)
            possible = Objective(at_least=metric.low, at_most=metric.high)
            for bound in (objective.at_least, objective.at_most):
                if bound is not None and not possible.met(bound):
                    raise Refused(f"The threshold {bound} is outside the range of {name!r} ({possible}).", field=field)

    def of(self, metric: str, *, boolean: bool) -> Objective | None:
        """Return the metric's objective. By default a boolean must be true, and a number has its declared direction."""
        if metric in self._explicit:
            return self._explicit[metric]
        if boolean:
            return _TRUE
        return Objective(direction=self.declared[metric].direction) if metric in self.declared else None

    def apply(self, metrics: Mapping[str, Metric], *, unusable: bool) -> tuple[Outcome, list[str], str | None]:
        """Return the outcome, the metrics that missed, and an error message if an objective could not be applied."""
        if unusable:
            return "failed", list(self._deciding or self.declared), None
        if not metrics:
            return "unscored", [], None
        # A shortcut for the speed goal on 100,000 cases: most evaluators give only `match`.
        if len(metrics) == 1 and not self._explicit and isinstance(match := metrics.get("match"), bool):
            return ("passed", [], None) if match else ("failed", ["match"], None)
        missed, decided, problem = [], False, None
        for name, value in metrics.items():
            if isinstance(value, bool) and name not in self._explicit:
                decided = True
                if not value:
                    missed.append(name)
        for name, objective in self._deciding.items():
            if name not in metrics:
                problem = f"There is an objective for {name!r}, but the metrics are: {', '.join(metrics)}."
            elif (boolean := isinstance(metrics[name], bool)) != (objective.equals is not None):
                problem = _type_mismatch(name, boolean, objective)
            elif objective.met(metrics[name]):
                decided = True
            else:
                missed.append(name)
        if missed or problem:
            return "failed" if missed else "error", missed, problem
        return "passed" if decided else "unscored", [], None

    def describe_misses(self, metrics: Mapping[str, Metric], missed: list[str]) -> str:
        """Say how each missed metric falls short, as in `distance is 3, and should be <= 1`."""
        clauses = []
        for name in missed:
            value = metrics[name]
            objective = self._explicit.get(name, _TRUE)
            shown = str(value).lower() if isinstance(value, int) else objective.format_miss(value)
            clauses.append(f"{name} is {shown}, and should be {objective}")
        return "; ".join(clauses)


def _type_mismatch(name: str, boolean: bool, objective: Objective) -> str:
    return f"Metric {name!r} is a {'boolean' if boolean else 'number'}, so its objective can't be {objective}."
