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
    """The git commits that made this cause's changes, if `actor` only applied them from files. Newest first."""


@dataclass(frozen=True)
class MovedCase:
    """A case's outcome before and after one cause. An outcome is None if the case didn't exist at that point."""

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
    """A phrase for the cause that can follow "from", such as `a looser threshold on 'close'`."""
    case_count: int
    """The number of cases that this cause added, removed or gave another outcome."""
    operations: tuple[CitedOperation, ...] = ()
    """The operations that made this cause's changes, oldest first."""
    notes: tuple[str, ...] = ()
    """Sentences that say why the cause has no operation, or why the stored data can't tell more."""
    commands: tuple[str, ...] = ()
    """The commands that would resolve an uncertain cause, in the order in which to run them."""
    _lister: Callable[[int, int | None], list[MovedCase]] = field(default=lambda *_: [], repr=False, compare=False)
    commits_between: tuple[Commit, ...] = ()
    """The git commits between the runs that no operation applied: changes to code, or since an imported run."""
    effect_under_second: float | None = None
    """The effect of the target or of variation under the second run's rules, if it is known and is different."""

    @property
    def commits(self) -> tuple[Commit, ...]:
        """The commits of this cause's operations, and those between the runs, newest first."""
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
    """Each run's overall pass rate, or None for a run in which nothing was judged."""
    causes: tuple[Cause, ...]
    """The causes in the order of `CAUSES`, omitting any that changed neither a case's outcome nor a setting."""
    notes: tuple[str, ...] = ()
    """Remarks about the two runs as a whole."""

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
