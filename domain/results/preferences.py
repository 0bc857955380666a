"""The rules that turn answers about pairs of outputs into one vote for each case, and into rates."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from evaltrail.domain.stats.intervals import share_interval

PairOutcome: TypeAlias = Literal["win", "loss", "tie", "error", "pending", "erased"]
"""How the second side did against the first. A pair is `erased` if an output was erased before it was judged."""


def both_orders(one: PairOutcome, other: PairOutcome) -> PairOutcome:
    """Combine a judge's answers for the two orders of a pair. Answers that disagree are a tie."""
    return _lack_of_vote([one, other]) or (one if one == other else "tie")


def case_vote(iterations: Sequence[PairOutcome]) -> PairOutcome:
    """Give a case's one vote to the side that won more of its iterations. Every iteration needs an answer."""
    lead = iterations.count("win") - iterations.count("loss")
    return _lack_of_vote(iterations) or ("win" if lead > 0 else "loss" if lead else "tie")


def _lack_of_vote(outcomes: Sequence[PairOutcome]) -> PairOutcome | None:
    lacks: tuple[PairOutcome, ...] = "error", "erased", "pending"
    return next((each for each in lacks if each in outcomes), None)


@dataclass(frozen=True)
class Share:
    """How often something held, with its 95% interval. Each case counts once, with the mean of its iterations."""

    rate: float | None
    low: float | None
    high: float | None
    cases: int


class ShareCounter:
    def __init__(self) -> None:
        self._total = self._squares = 0.0
        self._cases = 0

    def add_case(self, held: Sequence[bool]) -> None:
        """Count one case's observations. A case that has none is not counted."""
        if held:
            mean = sum(held) / len(held)
            self._total, self._squares, self._cases = self._total + mean, self._squares + mean * mean, self._cases + 1

    def share(self) -> Share:
        if not self._cases:
            return Share(None, None, None, 0)
        return Share(self._total / self._cases, *share_interval(self._total, self._squares, self._cases), self._cases)
