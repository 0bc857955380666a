"""Events for human review: labels on a run's outputs, and the random samples drawn for labelling."""

from typing import Literal, TypeAlias

from evaltrail.domain.events.runs import RunEvent, TrialEvent

Verdict: TypeAlias = Literal["pass", "fail"]


class TrialLabelled(TrialEvent, frozen=True):
    """A person labelled an output as pass or fail. Its latest label applies in every run that has the output."""

    event_type = "TrialLabelled"
    content = ("reason",)

    actor: str
    """The person who gave the label. After an undo, this may differ from the operation's actor."""
    verdict: Verdict | None = None
    """The label, `pass` or `fail`, or None if the label was withdrawn."""
    origin: str | None = None
    """If the labelled output was reused from an earlier run, the id of the execution that first produced it."""
    reason: str | None = None


class SampleDrawn(RunEvent, frozen=True):
    """Cases were drawn at random for labelling a run and its rescorings. A later draw only extends the sample."""

    event_type = "SampleDrawn"

    seed: int
    size: int
    places: list[int]
    """The sampled cases' indexes in the run's order of cases, listed in the order in which they were drawn."""
    seed_given: bool | None = None
