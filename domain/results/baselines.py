"""How a run stood against its baseline when it completed."""

from dataclasses import dataclass

import msgspec

from evaltrail.domain.results.verdicts import Grounds
from evaltrail.domain.stats.paired import Verdict
from evaltrail.domain.text.jsontext import Json


@dataclass(frozen=True)
class BaselineVerdict(Grounds):
    """Of one target. `delta` is its pass rate less the baseline's, over the paired cases as each run scored them."""

    verdict: Verdict
    paired: int
    regressed: int
    improved: int
    delta: float | None = None
    low: float | None = None
    high: float | None = None
    p_value: float | None = None
    unmet: int = 0
    """How many conditions of the baseline's gate the baseline met and this run did not."""

    @classmethod
    def from_json(cls, stored: Json) -> "BaselineVerdict":
        """Raises ValueError if a field is missing or has the wrong type."""
        return msgspec.convert(stored, cls)

    @property
    def fails(self) -> bool:
        """A comparison of nothing must not pass for one that found nothing."""
        return self.verdict == "worse" or not self.paired or bool(self.doubts)


@dataclass(frozen=True)
class Baseline:
    id: str
    run: int | None
    """Its number in this project. None where it was deleted, or where the run came in a bundle without it."""
    targets: dict[str, str]
    """By the name of each target that is compared, that of its counterpart in the baseline."""
    verdicts: dict[str, BaselineVerdict]
    """By target name. Empty until the run is complete."""
    accept_changes: bool = False
    """True if the run is judged by its own rules and cases alone."""
    passed_over: tuple[int, ...] = ()
    """The newer runs that `latest` skipped because they left out cases which this run has."""
    targets_removed: int = 0
    """How many of the baseline's targets the suite no longer has."""

    @property
    def title(self) -> str:
        return "a run that is not in this project" if self.run is None else f"run {self.run}"
