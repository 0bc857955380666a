"""What the caller of a pairwise judge is told while it works, and when it is interrupted."""

from dataclasses import dataclass

from evaltrail.domain.results.figures import dollars
from evaltrail.engine.analysis.preferences.results import Preference


@dataclass(frozen=True)
class JudgingProgress:
    done: int
    total: int
    """The number of cases that lacked an answer when this call began."""
    errors: int
    """The number of questions to which the judge has given no readable answer."""
    cost: float | None
    """What this call has spent in US dollars, or None if a reply could not be priced."""
    waiting: str | None
    """A sentence about an outage that the calls are waiting out."""

    @property
    def spent(self) -> str:
        return f"cost {dollars(self.cost)}" if self.cost else ""


class JudgingInterrupted(KeyboardInterrupt):
    """Raised when Ctrl+C or SIGTERM ends a judging. The answers are kept, and `preference` has the result so far."""

    def __init__(self, preference: Preference) -> None:
        super().__init__()
        self.preference = preference
