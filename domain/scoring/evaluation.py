"""One evaluator's result for one output, and the outcomes that a trial can have."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from evaltrail.domain.scoring.predictions import Prediction
from evaltrail.domain.suite.objectives import Metric
from evaltrail.domain.values.typed import Value

Outcome: TypeAlias = Literal["failed", "error", "passed", "unscored"]
OUTCOMES: tuple[Outcome, ...] = ("failed", "error", "passed", "unscored")
"""The outcomes, worst first. A worse outcome wins when outcomes are combined, and its trials are listed first."""


@dataclass(slots=True)
class Evaluation:
    outcome: Outcome = "unscored"
    """The outcome by this evaluator alone. It is `unscored` if it was skipped or no objective can pass or fail."""
    metrics: dict[str, Metric] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)
    missed: list[str] = field(default_factory=list)
    """The metrics whose objectives were missed."""
    error: str | None = None
    skipped: bool = False
    unusable: bool = False
    """True if the output had the wrong type or lacked a needed field. The trial then fails, whatever the objectives."""
    inputs: dict[str, Value] = field(default_factory=dict)
    """The value that the evaluator read for each of its inputs, after any `extract` pattern was applied."""
    prediction: Prediction | None = None
    """The expected and the predicted label, if the evaluator is a `classification` and was not skipped."""


def worst(outcomes: Iterable[Outcome]) -> Outcome:
    """Return the worst outcome. This combines evaluators' outcomes into a trial's, and iterations' into a case's."""
    return min(outcomes, key=OUTCOMES.index, default="unscored")
