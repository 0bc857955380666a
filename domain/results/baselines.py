"""The result of comparing a completed run with its baseline."""

from dataclasses import dataclass

import msgspec

from evaltrail.domain.results.verdicts import Grounds
from evaltrail.domain.stats.paired import Verdict
from evaltrail.domain.text.jsontext import Json


@dataclass(frozen=True)
class BaselineVerdict(Grounds):
    """A target's verdict against the baseline run. `delta` is the change in its pass rate on the runs' shared cases."""

    verdict: Verdict
    paired: int
    regressed: int
    improved: int
    delta: float | None = None
    low: float | None = None
    high: float | None = None
    p_value: float | None = None
    unmet: int = 0
    """The number of ways in which this run fails the baseline's gate, apart from those that its own gate reports."""

    @classmethod
    def from_json(cls, stored: Json) -> "BaselineVerdict":
        """Parse a stored verdict. Raise ValueError if a field is missing or has the wrong type."""
        return msgspec.convert(stored, cls)

    @property
    def fails(self) -> bool:
        """True if this verdict fails the gate: it is `worse`, it has `doubts` against it, or no case was compared."""
        return self.verdict == "worse" or not self.paired or bool(self.doubts)


@dataclass(frozen=True)
class Baseline:
    id: str
    run: int | None
    """The baseline run's number, or None if it was deleted or was not imported with this run's bundle."""
    targets: dict[str, str]
    """Maps each compared target's name to the name of its counterpart in the baseline."""
    verdicts: dict[str, BaselineVerdict]
    """The verdicts by target name. There are none until the run is complete."""
    accept_changes: bool = False
    """True if `--accept-changes` was given: the baseline's rules and gate are ignored, and so are removed cases."""
    passed_over: tuple[int, ...] = ()
    """The numbers of newer runs that `--baseline latest` skipped, because they lack cases that this run has."""
    targets_removed: int = 0
    """The number of the baseline's targets that the suite no longer has."""
    has_judges: bool = False
    """True if the run has a judge, or a connection through which it could ask one of the baseline's."""

    @property
    def title(self) -> str:
        return "a run that is not in this project" if self.run is None else f"run {self.run}"
