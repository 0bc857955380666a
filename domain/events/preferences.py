"""Events for pairwise judging: which of two sides' outputs a model or a person found better.

A *judging* is one judge, or the project's people, comparing two sides by one criterion. Its events are stored with the
run of one side, and name the other side in fields that start with `against`.
"""

from typing import Literal, TypeAlias

from evaltrail.domain.events.runs import RunEvent, TrialEvent
from evaltrail.domain.text.jsontext import Json

Output: TypeAlias = Literal["own", "against"]
"""One output of a pair: that of the trial which stores the event, or that of the execution `against`."""
Winner: TypeAlias = Output | Literal["tie"]


class PreferenceAsked(RunEvent, frozen=True):
    """A judging began, or its judge was asked to go on with it."""

    event_type = "PreferenceAsked"
    content = ("criterion", "connection", "model", "inputs", "settings_digest")

    judging: str
    target: str
    against_run: str
    against_target: str
    prompt_version: int | None = None
    """The version of the judge's prompt, or None if people vote."""
    criterion: str | None = None
    connection: str | None = None
    model: str | None = None
    inputs: list[str] | None = None
    """The names of the columns that are shown as a case's inputs, if the user chose them."""
    settings_digest: str | None = None
    """A hash of the judge's settings, its prompt's version and the criterion."""


class PairEvent(TrialEvent, frozen=True):
    """An answer about one trial's output and the other side's output for the same case and iteration."""

    judging: str
    against_run: str
    against: str
    """The id of the other side's execution."""
    first: Output
    """The output that was shown first."""
    winner: Winner | None = None
    longer: Output | None = None
    """The output with more characters, if there is one."""


class PairJudged(PairEvent, frozen=True):
    """A judge's answer for one order of a pair. It has no `winner` if the call failed or the reply was unreadable."""

    event_type = "PairJudged"
    content = ("reason", "error", "inputs_digest")
    trace = ("calls",)

    equal: bool | None = None
    """True if the outputs are equal. No model was asked, and this one event stands for both orders."""
    usage: dict[str, Json] | None = None
    origin: str | None = None
    """If the answer was reused, the id of the judging that paid for it."""
    reason: str | None = None
    error: str | None = None
    inputs_digest: str | None = None
    """A hash of the judging's `settings_digest` and of all that the judge was shown, in its order."""
    calls: list[Json] | None = None


class PairVoted(PairEvent, frozen=True):
    """A person voted on a pair, or took a vote back if there is no `winner`. A pair's latest vote counts."""

    event_type = "PairVoted"

    actor: str | None = None
    """The person who voted. After an undo, this may differ from the operation's actor."""
