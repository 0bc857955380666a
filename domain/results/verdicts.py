"""From paired results under each run's rules to one verdict about the target.

A result that is not known gives two bounds. A verdict is `worse` only if it is so at best, and `better` only if it
is so at worst.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal, NamedTuple, TypeAlias

from evaltrail.domain.scoring.evaluation import Outcome
from evaltrail.domain.stats.paired import Verdict, count_verdict, rate_shift
from evaltrail.domain.stats.selection import Selection

Result: TypeAlias = Outcome | Literal["outage", "unknown"]
"""A trial's outcome under one set of rules. An `outage` is an infrastructure error, and `unknown` has no score."""
CaseResults: TypeAlias = tuple[tuple[Result, ...], tuple[Result, ...]]
"""One case's results on the first side and on the second, for each iteration that both sides have."""
Doubt: TypeAlias = Literal["biased", "outage", "unchecked", "incomparable"]
"""A reason why a baseline gate does not pass although the verdict is not `worse`."""
TargetChange: TypeAlias = Literal["settings", "code", "outputs", "files", "unknown"]
"""Why two sides may have different targets. With `unknown`, git lacks one of the runs' commits."""

_PRECEDENCE: tuple[Result, ...] = "failed", "error", "outage", "unknown", "passed", "unscored"
_WORST_FIRST: tuple[Verdict, ...] = "worse", "inconclusive", "better"


@dataclass(frozen=True)
class RateComparison:
    """Both sides' pass rates under one set of rules, over the cases whose outcome is known on both."""

    verdict: Verdict
    """It allows for the cases that are left out, so it can be `inconclusive` beside a small p-value."""
    paired: int
    regressed: int
    improved: int
    delta: float | None
    low: float | None
    high: float | None
    p_value: float
    pass_rates: tuple[float | None, float | None]
    unchecked: int
    """The cases that both sides have, but that these rules could not score on one of them."""


@dataclass(frozen=True)
class SameRules:
    """Both sides compared under the first run's rules, and under the second run's."""

    first: RateComparison
    second: RateComparison


@dataclass(frozen=True, kw_only=True)
class Grounds:
    """What a verdict rests on, apart from the change as scored."""

    same_rules: SameRules | None = None
    """None where the rules are equal."""
    basis: RateComparison | None = None
    """The comparison that gave the verdict. It is None only in a verdict from version 1 of `RunEnded`."""
    doubts: tuple[Doubt, ...] = ()
    unchecked: int = 0
    """The cases that are taken at their worst because the target may have changed."""
    unchecked_removed: int = 0
    """How many of the unchecked cases passed and were then removed."""
    target_change: TargetChange | None = None
    """It is looked for only where some case could not be checked."""
    removed: int = 0
    added: int = 0
    """A case whose inputs were edited counts as both removed and added."""
    left_out: int = 0
    """The first side's cases that the second lacks although nobody removed them."""
    outages: tuple[int, int] = (0, 0)
    """For each side, the paired cases with an infrastructure error."""


class CaseShift(NamedTuple):
    passed: tuple[bool, bool] | None
    """Whether it passed on each side. None if it is left out of the figures."""
    best: int = 0
    worst: int = 0
    """Its change lies between these two: -1 is a regression, and 1 an improvement."""
    unchecked: bool = False


def combined(results: Iterable[Result]) -> Result:
    """A trial's result from its evaluators', and a case's from its iterations'. One failure settles it."""
    seen = set(results)
    return next((result for result in _PRECEDENCE if result in seen), "unscored")


@lru_cache(maxsize=4096)
def shift_of(results: CaseResults) -> CaseShift:
    """An iteration with an outage on either side is left out."""
    kept = [pair for pair in zip(*results, strict=True) if "outage" not in pair]
    old, new = combined(pair[0] for pair in kept), combined(pair[1] for pair in kept)
    if (old, new) == ("passed", "unscored"):
        # An output can turn its evaluators off, through `when` or a function that returns None.
        return CaseShift(None, 0, -1, unchecked=True)
    if "unscored" in (old, new):
        return CaseShift(None)
    was, now = old == "passed", new == "passed"
    if "unknown" not in (old, new):
        return CaseShift((was, now), now - was, now - was)
    return CaseShift(None, (now or new == "unknown") - was, now - (was or old == "unknown"), unchecked=True)


class _Bounds(NamedTuple):
    """Numbers of cases by their change."""

    best: Counter[int]
    worst: Counter[int]

    @classmethod
    def of(cls, table: Iterable[tuple[CaseResults, int]], removed_passing: int) -> "_Bounds":
        bounds = cls(Counter(), Counter({-1: removed_passing}))
        for results, count in table:
            shift = shift_of(results)
            bounds.best[shift.best] += count
            bounds.worst[shift.worst] += count
        return bounds


def _verdict(changes: Counter[int]) -> Verdict:
    return count_verdict(changes[-1], changes[1])


class RuleSetComparison:
    """One set of rules applied to both sides. The table counts the paired cases by their results."""

    def __init__(self, table: Mapping[CaseResults, int], removed_passing: int) -> None:
        plain = _Bounds.of(table.items(), removed_passing)
        erring = _Bounds.of(((_outages_as_errors(each), count) for each, count in table.items()), removed_passing)
        worse, better = _verdict(plain.best) == "worse", _verdict(erring.worst) == "better"
        self.rates = _rates(table, "worse" if worse else "better" if better else "inconclusive")
        self.worse_by_outages = _verdict(erring.best) == "worse"
        self.worse_at_worst = _verdict((plain if self.worse_by_outages else erring).worst) == "worse"


def _outages_as_errors(results: CaseResults) -> CaseResults:
    """Only the second side's, since an outage on the first side must never become an improvement."""
    return results[0], tuple("error" if result == "outage" else result for result in results[1])


def _rates(table: Mapping[CaseResults, int], verdict: Verdict) -> RateComparison:
    passed: Counter[tuple[bool, bool] | None] = Counter()
    for results, count in table.items():
        passed[shift_of(results).passed] += count
    paired = passed.total() - passed[None]
    kept, regressed, improved = passed[True, True], passed[True, False], passed[False, True]
    return RateComparison(
        verdict,
        paired,
        regressed,
        improved,
        **vars(rate_shift(regressed, improved, paired)),
        pass_rates=((kept + regressed) / paired, (kept + improved) / paired) if paired else (None, None),
        unchecked=sum(count for results, count in table.items() if shift_of(results).unchecked),
    )


def decide(
    deciding: Sequence[RuleSetComparison], selection: Selection, *, at_worst: bool
) -> tuple[RateComparison, tuple[Doubt, ...]]:
    """Return the least favourable comparison, with the verdict, and the doubts that keep a gate from passing.

    `at_worst` says whether unchecked cases can fail the gate, which they can't where only the test was edited.
    """
    basis = min((each.rates for each in deciding), key=lambda each: (_WORST_FIRST.index(each.verdict), each.delta or 0))
    if selection.biases(basis.verdict, basis.regressed, basis.improved):
        return replace(basis, verdict="inconclusive"), ("biased",)
    if basis.verdict == "worse":
        return basis, ()
    doubts: list[Doubt] = []
    if any(each.worse_by_outages for each in deciding):
        doubts.append("outage")
    if at_worst and any(each.worse_at_worst for each in deciding):
        doubts.append("unchecked")
    if at_worst and not doubts and not any(each.rates.paired for each in deciding):
        doubts.append("incomparable")
    return basis, tuple(doubts)
