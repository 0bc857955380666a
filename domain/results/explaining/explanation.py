"""The types that describe a change in a pass rate as causes whose effects sum to that change."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from fractions import Fraction
from typing import Literal, TypeAlias, get_args

from evaltrail.domain.history.commits import Commit, newest_first
from evaltrail.domain.scoring.evaluation import Outcome
from evaltrail.domain.text.jsontext import Json

CauseName: TypeAlias = Literal[
    "cases_removed",
    "objectives",
    "evaluators",
    "case_edits",
    "target",
    "variation",
    "unattributed",
    "cases_added",
    "iterations",
]
CAUSES: tuple[CauseName, ...] = get_args(CauseName)


@dataclass(frozen=True)
class CitedOperation:
    operation: int
    time: str
    actor: str
    message: str | None
    summary: str
    commits: tuple[Commit, ...] = ()
    """The git commits behind the file changes that this operation applied to the suite, newest first."""


@dataclass(frozen=True)
class MovedCase:
    """A case's outcome before and after one cause, such as a new target, is applied. None if the case is absent."""

    case: str
    before: Outcome | None
    after: Outcome | None
    what_if: bool = False
    """True if another cause changed the case too, so that `before` or `after` is hypothetical."""


@dataclass(frozen=True)
class Cause:
    cause: CauseName
    share: Fraction
    """This cause's exact part of the change in the pass rate."""
    what: str
    """The cause in words, such as `a looser threshold on close.distance`."""
    case_count: int
    """The number of cases that this cause added, removed or gave another outcome (or may have, if `unattributed`)."""
    operations: tuple[CitedOperation, ...] = ()
    """The operations that made this cause's changes, oldest first."""
    notes: tuple[str, ...] = ()
    """Remarks for the user about this cause, such as an objective's old and new values or how to retry errors."""
    commands: tuple[str, ...] = ()
    """The command lines that the user can run, in order, to find out more about an uncertain cause."""
    _lister: Callable[[int, int | None], list[MovedCase]] = field(default=lambda *_: [], repr=False, compare=False)
    commits_between: tuple[Commit, ...] = ()
    """The git commits between the two runs that no operation in the log accounts for, such as changes to code."""
    effect_under_second: float | None = None
    """The effect of a `target` or `variation` cause under the second run's rules. None if unknown or the same."""

    @property
    def commits(self) -> tuple[Commit, ...]:
        """All git commits behind this cause, newest first: those of its operations, and `commits_between`."""
        applied = (commit for each in reversed(self.operations) for commit in each.commits)
        return newest_first([*self.commits_between, *applied])

    @property
    def effect(self) -> float:
        return float(self.share)

    def cases(self, offset: int = 0, limit: int | None = None) -> list[MovedCase]:
        """List the affected cases, regressions first. Names are read from the log, so the workspace must be open."""
        return self._lister(offset, limit)

    def as_json(self, limit: int | None = None) -> Json:
        return {
            "cause": self.cause,
            "effect": self.effect,
            "operations": [each.operation for each in self.operations],
            "what": self.what,
            "history": [asdict(each) | {"commits": list(map(asdict, each.commits))} for each in self.operations],
            "commits": [asdict(each) for each in self.commits],
            "case_count": self.case_count,
            "cases": [asdict(each) for each in self.cases(0, limit)],
            "effect_under_second": self.effect_under_second,
            "notes": list(self.notes),
            "commands": list(self.commands),
        }


@dataclass(frozen=True)
class Explanation:
    runs: tuple[int, int]
    targets: tuple[str, str]
    rates: tuple[Fraction | None, Fraction | None]
    """Each run's overall pass rate, or None for a run in which no case passed, failed or erred."""
    causes: tuple[Cause, ...]
    """The causes of the change in the pass rate, in `CAUSES` order. Empty if either run has no pass rate."""
    notes: tuple[str, ...] = ()
    """Remarks for the user that concern the two compared runs as a whole, rather than one cause."""

    @property
    def share(self) -> Fraction | None:
        first, second = self.rates
        return None if first is None or second is None else second - first

    @property
    def change(self) -> float | None:
        return None if (share := self.share) is None else float(share)

    def as_json(self, limit: int | None = None) -> Json:
        """Return the explanation as JSON, with at most `limit` cases for each cause."""
        return {
            "targets": list(self.targets),
            "change": self.change,
            "causes": [cause.as_json(limit) for cause in self.causes],
            "runs": list(self.runs),
            "pass_rates": [None if rate is None else float(rate) for rate in self.rates],
            "notes": list(self.notes),
        }
