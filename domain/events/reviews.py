"""What people made of a run's outputs, and which of them they were asked about."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from evaltrail.domain.events.runs import RunEvent, TrialEvent

Verdict: TypeAlias = Literal["pass", "fail"]


@dataclass(frozen=True, slots=True)
class TrialLabelled(TrialEvent):
    """A verdict on one execution, and so on every copy of it. The latest counts."""

    event_type = "TrialLabelled"
    content = ("reason",)

    actor: str
    """Whose verdict it is. An undo may bring back somebody else's."""
    verdict: Verdict | None = None
    """None takes the label back."""
    origin: str | None = None
    """Where the execution is a copy: the one that called the target."""
    reason: str | None = None


@dataclass(frozen=True, slots=True)
class SampleDrawn(RunEvent):
    """Cases to label, for this run and its rescorings. A later one has the same seed, and only adds cases."""

    event_type = "SampleDrawn"

    seed: int
    size: int
    places: list[int]
    """The cases' indexes in the run, in the order in which they were drawn."""
    seed_given: bool | None = None
