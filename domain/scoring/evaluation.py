"""What one evaluator made of one output, and the outcomes that follow."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from evaltrail.domain.suite.objectives import Metric
from evaltrail.domain.values.typed import Value

Outcome: TypeAlias = Literal["failed", "error", "passed", "unscored"]
OUTCOMES: tuple[Outcome, ...] = ("failed", "error", "passed", "unscored")
"""Worst first: the order in which they prevail, and in which trials are listed."""


@dataclass(slots=True)
class Evaluation:
    outcome: Outcome = "unscored"
    """This evaluator's say alone: `unscored` where it was skipped or no objective applies."""
    metrics: dict[str, Metric] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)
    missed: list[str] = field(default_factory=list)
    """The metrics whose objectives were missed."""
    error: str | None = None
    skipped: bool = False
    unusable: bool = False
    """The output wasn't of the type, or lacked what was asked for. That fails whichever way an objective points."""
    inputs: dict[str, Value] = field(default_factory=dict)
    """The mapped values that it read, after `extract`."""


def worst(outcomes: Iterable[Outcome]) -> Outcome:
    """A trial's outcome from its evaluators', and a case's from its iterations'."""
    seen: Collection[Outcome] = set(outcomes)
    for outcome in OUTCOMES:
        if outcome in seen:
            return outcome
    return "unscored"
