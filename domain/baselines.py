"""How a run stood against its baseline when it completed."""

from dataclasses import dataclass
from typing import Literal

from evaltrail.domain.wording import counted


@dataclass(frozen=True)
class BaselineVerdict:
    """Of one target. `delta` is its pass rate less the baseline's, over the paired cases."""

    verdict: Literal["better", "worse", "inconclusive"]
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

    @property
    def words(self) -> str:
        """They hold none of the user's text."""
        if not self.paired or self.p_value is None:
            return "no case passed or failed in both it and the baseline"
        found = "inconclusive against" if self.verdict == "inconclusive" else f"{self.verdict} than"
        chance = "p < 0.0001" if self.p_value < 0.0001 else f"p = {self.p_value:.3g}"
        moved = f"{self.regressed:,} regressed and {self.improved:,} improved of {counted(self.paired, 'paired case')}"
        return f"{found} the baseline ({moved}, {chance})"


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
