"""Reaches one verdict about a target from paired results under each run's rules.

An unknown result gives a best and a worst case. A verdict is `worse` only if it is worse even in the best case, and
`better` only if it is better even in the worst case.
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
    """Two runs' pass rates under one set of rules, over the cases whose outcome is known in both."""

    verdict: Verdict
    """The verdict allows for cases that were left out, so it can be `inconclusive` despite a small p-value."""
    paired: int
    regressed: int
    improved: int
    delta: float | None
    low: float | None
    high: float | None
    p_value: float
    pass_rates: tuple[float | None, float | None]
    unchecked: int
    """The number of cases that both runs have, but that these rules could not score in one of them."""


@dataclass(frozen=True)
class SameRules:
    """Two runs compared twice: under the first run's rules, and under the second run's."""

    first: RateComparison
    second: RateComparison


@dataclass(frozen=True, kw_only=True)
class Grounds:
    """The evidence behind a verdict, apart from the change in the pass rate as each run scored it."""

    same_rules: SameRules | None = None
    """The comparison under each run's rules, or None if both runs have the same rules."""
    basis: RateComparison | None = None
    """The comparison that gave the verdict. It is None only in a verdict from version 1 of `RunEnded`."""
    doubts: tuple[Doubt, ...] = ()
    unchecked: int = 0
    """The number of cases that count at their worst, because they can't be checked and the target may have changed."""
    unchecked_removed: int = 0
    """The number of unchecked cases that passed and were then removed."""
    target_change: TargetChange | None = None
    """Why the target may have changed. This is determined only if some case could not be checked."""
    removed: int = 0
    added: int = 0
    """The number of added cases. A case whose inputs were edited counts as both removed and added."""
    left_out: int = 0
    """The number of the first run's cases that the second run lacks although nobody removed them."""
    outages: tuple[int, int] = (0, 0)
    """The number of paired cases with an infrastructure error, in each run."""


class CaseShift(NamedTuple):
    passed: tuple[bool, bool] | None
    """Whether the case passed in each run, or None if the case is left out of the figures."""
    best: int = 0
    worst: int = 0
    """The case's change in the worst case, as `best` is in the best: -1 is a regression, and 1 an improvement."""
    unchecked: bool = False


def combine_results(results: Iterable[Result]) -> Result:
    """Combine evaluators' results into a trial's, or iterations' results into a case's. Any failure wins."""
    seen = set(results)
    return next((result for result in _PRECEDENCE if result in seen), "unscored")


@lru_cache(maxsize=4096)
def shift_of(results: CaseResults) -> CaseShift:
    """Return how a case changed between the runs, ignoring iterations that had an outage in either."""
    kept = [pair for pair in zip(*results, strict=True) if "outage" not in pair]
    old, new = combine_results(pair[0] for pair in kept), combine_results(pair[1] for pair in kept)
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
    """Counts of cases by their change (-1, 0 or 1), in the best case and in the worst."""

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
    """Compares two runs under one set of rules. `table` counts the paired cases by their results."""

    def __init__(self, table: Mapping[CaseResults, int], removed_passing: int) -> None:
        plain = _Bounds.of(table.items(), removed_passing)
        erring = _Bounds.of(((_outages_as_errors(each), count) for each, count in table.items()), removed_passing)
        worse, better = _verdict(plain.best) == "worse", _verdict(erring.worst) == "better"
        self.rates = _rates(table, "worse" if worse else "better" if better else "inconclusive")
        self.worse_by_outages = _verdict(erring.best) == "worse"
        self.worse_at_worst = _verdict((plain if self.worse_by_outages else erring).worst) == "worse"


def _outages_as_errors(results: CaseResults) -> CaseResults:
    """Turn the second run's outages into errors. An outage in the first run must never become an improvement."""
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
