"""What a run with `--until-decided` has shown so far, and what stopping early saved."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import msgspec

from evaltrail.domain.events.runs import Owner
from evaltrail.domain.text.jsontext import Json

Decision: TypeAlias = Literal["worse", "within_margin", "undecided"]


@dataclass(frozen=True)
class Evidence:
    """One target's results on the first `cases` of the random order. Changes are differences of pass rates."""

    cases: int
    settled: bool
    """True if the comparison and the gate are both decided, so that the target needs no more cases."""
    pass_rate_met: bool | None
    """Whether the pass rate is shown to meet the gate's minimum, or None if that is still open."""
    decision: Decision | None = None
    """The result of the comparison, or None if the baseline has no such target."""
    rules: Owner | None = None
    """Whose rules gave the figures, or None if both runs' rules give the same."""
    paired: int = 0
    regressed: int = 0
    improved: int = 0
    unknown: int = 0
    """The number of cases with a missing score or an infrastructure error. The interval allows for any outcome."""
    removed: int = 0
    """The number of cases that passed in the baseline and were removed. `low` takes them all as regressed."""
    must_pass_changed: int = 0
    """The number of `must_pass` cases whose outcome changed, or may have. They can only widen the interval."""
    delta: float | None = None
    low: float | None = None
    high: float | None = None
    unmet: int = 0
    """The number of ways in which the target is shown to fail the baseline's gate."""

    @classmethod
    def from_json(cls, stored: Json) -> "Evidence":
        """Parse stored evidence. Raise ValueError if a field is missing or has the wrong type."""
        return msgspec.convert(stored, cls)


@dataclass(frozen=True)
class EarlyStopping:
    margin: float
    """The drop in the pass rate, in percentage points, that `within_margin` rules out."""
    seed: int
    evidence: dict[str, Evidence]
    """Each target's latest evidence, by name. It is empty until a round ends, and after a resume to the end."""
    intervals: dict[str, list[tuple[int, float, float]]]
    """For each compared target, the number of cases and the interval's two ends after each round."""
    calls_saved: int = 0
    """The number of trials that a decided run left out, each of which is one call to a target."""
    cost_saved: float | None = None
    """What those trials and their judges would have cost at the run's average, or None if it has no known cost."""
    cost_saved_at_least: float | None = None
    """The same for the known part of the cost. It is None unless only a part is known."""
