"""How a run stood against its baseline when it completed."""

from dataclasses import dataclass

from evaltrail.domain.paired import Verdict


@dataclass(frozen=True)
class BaselineVerdict:
    """Of one target. `delta` is its pass rate less the baseline's, over the paired cases."""

    verdict: Verdict
    paired: int
    regressed: int
    improved: int
    delta: float | None = None
    low: float | None = None
    high: float | None = None
    p_value: float | None = None

    @property
    def fails(self) -> bool:
        """A comparison of nothing must not pass for one that found nothing."""
        return self.verdict == "worse" or not self.paired


@dataclass(frozen=True)
class Baseline:
    id: str
    run: int | None
    """Its number in this project. None where it was deleted, or where the run came in a bundle without it."""
    targets: dict[str, str]
    """By the name of each target that is compared, that of its counterpart in the baseline."""
    verdicts: dict[str, BaselineVerdict]
    """By target name. Empty until the run is complete."""

    @property
    def title(self) -> str:
        return "a run that is not in this project" if self.run is None else f"run {self.run}"
