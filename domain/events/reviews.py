"""Events for human review: labels on a run's outputs, and the random samples drawn for labelling."""

from typing import Literal, TypeAlias

from evaltrail.domain.events.runs import RunEvent, TrialEvent

Verdict: TypeAlias = Literal["pass", "fail"]


class TrialLabelled(TrialEvent, frozen=True):
    """A person's verdict on one execution, which also applies to its copies. The latest label counts."""

    event_type = "TrialLabelled"
    content = ("reason",)

    actor: str
    """The person who gave the verdict. After an undo, this may differ from the operation's actor."""
    verdict: Verdict | None = None
    """The verdict, or None if the label was withdrawn."""
    origin: str | None = None
    """If the labelled execution is a copy, the id of the execution that called the target."""
    reason: str | None = None


class SampleDrawn(RunEvent, frozen=True):
    """The cases drawn for labelling in a run and its rescorings. A later sample keeps the seed and only adds cases."""

    event_type = "SampleDrawn"

    seed: int
    size: int
    places: list[int]
    """The cases' indexes in the run, in the order in which they were drawn."""
    seed_given: bool | None = None
