"""The types that describe one case's outcomes over runs, and the rule that sorts those into patterns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple, TypeAlias, get_args

from evaltrail.domain.errors import unknown
from evaltrail.domain.results.figures import SYMBOLS
from evaltrail.domain.scoring.evaluation import Outcome
from evaltrail.domain.text.jsontext import Json

Pattern: TypeAlias = Literal["always-failing", "newly-failing", "flaky"]
PATTERNS: tuple[Pattern, ...] = get_args(Pattern)
STRIP_LENGTH = 10
MIXED = "~"
FAILING: tuple[Outcome, ...] = ("failed", "error")


class CaseOutcome(NamedTuple):
    """A case's outcome on one target in one run, which is the worst of its iterations."""

    run: int
    outcome: Outcome
    mixed: bool = False
    """True if one iteration passed, and another failed or erred."""
    outage: bool = False
    """True if nothing went wrong but infrastructure, such as a timeout or a 503."""

    @property
    def symbol(self) -> str:
        return MIXED if self.mixed else SYMBOLS[self.outcome]


@dataclass(frozen=True)
class CaseHistory:
    """One case's latest outcomes on one target, oldest first."""

    target: str
    outcomes: tuple[CaseOutcome, ...]
    pattern: Pattern | None

    @property
    def strip(self) -> str:
        return "".join(each.symbol for each in self.outcomes)

    def as_json(self) -> Json:
        outcomes = [{"run": each.run, "outcome": each.outcome, "mixed": each.mixed} for each in self.outcomes]
        return {"target": self.target, "pattern": self.pattern, "outcomes": outcomes}


def parse_pattern(text: str) -> Pattern:
    """Read a pattern's name, with a hyphen, a space or an underscore between its words."""
    name = "-".join(text.casefold().replace("_", " ").split())
    if name not in PATTERNS:
        raise unknown("pattern of outcomes", text, PATTERNS)
    return name


def pattern_words(pattern: Pattern | None) -> str:
    return (pattern or "").replace("-", " ")


def pattern_of(outcomes: Sequence[CaseOutcome], unchanged: Callable[[int, int], bool]) -> Pattern | None:
    """Classify a case's outcomes. `unchanged` says if two runs had the same target, rules and case.

    One change of outcome without a recorded cause may be a real break, such as a provider's new model. It takes a
    second one to make a case flaky.
    """
    judged = [each for each in outcomes if each.outcome != "unscored"]
    own = [each for each in judged if not each.outage]
    flips = [(a.run, b.run) for a, b in pairwise(own) if (a.outcome == "passed") != (b.outcome == "passed")]
    if any(each.mixed for each in own) or (len(flips) > 1 and sum(unchanged(*flip) for flip in flips) > 1):
        return "flaky"
    if not judged or judged[-1].outcome == "passed":
        return None
    return "newly-failing" if any(each.outcome == "passed" or each.mixed for each in judged) else "always-failing"
