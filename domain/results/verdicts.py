"""Decides whether a target got better or worse between two runs, comparing the same cases under each run's rules.

Unknown outcomes are tried both optimistically and pessimistically. A verdict is `worse` only if it is worse even
optimistically, and `better` only if it is better even pessimistically.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal, NamedTuple, TypeAlias

from evaltrail.domain.scoring.evaluation import Outcome
from evaltrail.domain.stats.betting import shown_below
from evaltrail.domain.stats.paired import Verdict, count_verdict, rate_shift
from evaltrail.domain.stats.selection import CaseSelection

Result: TypeAlias = Outcome | Literal["outage", "unknown"]
"""A trial's outcome under one run's rules, or `outage` (an infrastructure error), or `unknown` (no score exists)."""
CaseResults: TypeAlias = tuple[tuple[Result, ...], tuple[Result, ...]]
"""One case's outcomes on each side of a comparison, with one entry for each iteration that both sides have."""
Doubt: TypeAlias = Literal["biased", "outage", "unchecked", "incomparable", "stopped"]
"""A reason why a verdict can't be trusted, which fails a baseline gate although the verdict is not `worse`."""
TargetChange: TypeAlias = Literal["settings", "code", "values", "unseen", "outputs", "files", "unknown"]
"""Why the target may differ between two compared runs. `unknown` means that git lacks one of the runs' commits."""

_PRECEDENCE: tuple[Result, ...] = "failed", "error", "outage", "unknown", "passed", "unscored"
_WORST_FIRST: tuple[Verdict, ...] = "worse", "inconclusive", "better"


@dataclass(frozen=True)
class RateComparison:
    """Two runs' pass rates under one set of rules, over the cases whose outcome is known in both."""

    verdict: Verdict
    """The verdict. It allows for unknown outcomes, so it can be `inconclusive` despite a small p-value."""
    paired: int
    regressed: int
    improved: int
    delta: float | None
    low: float | None
    high: float | None
    p_value: float
    pass_rates: tuple[float | None, float | None]
    unchecked: int
    """The number of cases that both runs have, but that can't be compared because a score is missing."""


@dataclass(frozen=True)
class SameRules:
    """Two runs compared twice: under the first run's rules, and under the second run's."""

    first: RateComparison
    second: RateComparison


@dataclass(frozen=True, kw_only=True)
class Grounds:
    """The evidence for a verdict between two runs: their pass rates under equal rules, and any reasons for doubt."""

    same_rules: SameRules | None = None
    """The two runs compared under the first's rules and under the second's, or None if their rules are the same."""
    basis: RateComparison | None = None
    """The comparison of pass rates that decided the verdict. It is None for verdicts that older releases stored."""
    doubts: tuple[Doubt, ...] = ()
    unchecked: int = 0
    """How many cases could not be compared, being removed after a pass or lacking a score. 0 if no `target_change`."""
    unchecked_removed: int = 0
    """How many of the `unchecked` cases passed in the first run, and were then removed or given other inputs."""
    target_change: TargetChange | None = None
    """Why the target may differ between the runs. It is worked out only if some cases could not be compared."""
    removed: int = 0
    added: int = 0
    """The number of cases added between the runs. A case whose inputs were edited counts as both removed and added."""
    left_out: int = 0
    """The number of the first run's cases that the second run lacks although nobody removed them."""
    outages: tuple[int, int] = (0, 0)
    """For each of the two runs, how many of their shared cases had an infrastructure error, such as a timeout."""


class CaseShift(NamedTuple):
    passed: tuple[bool, bool] | None
    """Whether the case passed in each of the two runs, or None if it has no known pass or fail in one of them."""
    best: int = 0
    worst: int = 0
    """The case's change if unknown outcomes are taken pessimistically: -1 regressed, 0 unchanged, 1 improved."""
    unchecked: bool = False


def combine_results(results: Iterable[Result]) -> Result:
    """Return the worst of several outcomes, such as those of a trial's evaluators or of a case's iterations."""
    seen = set(results)
    return next((result for result in _PRECEDENCE if result in seen), "unscored")


@lru_cache(maxsize=4096)
def shift_of(results: CaseResults) -> CaseShift:
    """Return whether a case regressed or improved between two runs, ignoring iterations with infrastructure errors."""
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
    """Counts of cases by change (-1 regressed, 0 same, 1 improved), in the best and worst case for unknown outcomes."""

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
    """Compares two runs under one set of rules. `table` maps a case's outcomes in both to the number of such cases."""

    def __init__(self, table: Mapping[CaseResults, int], removed_passing: int) -> None:
        plain = _Bounds.of(table.items(), removed_passing)
        erring = _Bounds.of(((outages_as_errors(each), count) for each, count in table.items()), removed_passing)
        worse, better = _verdict(plain.best) == "worse", _verdict(erring.worst) == "better"
        self.rates = _rates(table, "worse" if worse else "better" if better else "inconclusive")
        self.worse_by_outages = _verdict(erring.best) == "worse"
        self.worse_at_worst = _verdict((plain if self.worse_by_outages else erring).worst) == "worse"
        self.least_change = _least_change(plain.best, erring.worst)
        """The regressed and improved cases that the verdict rests on, with unknown outcomes taken against it."""


def _least_change(best: Counter[int], worst: Counter[int]) -> tuple[int, int]:
    if best[-1] >= best[1]:
        return best[-1], best[1]
    return min(worst[-1], worst[1]), worst[1]


def outages_as_errors(results: CaseResults) -> CaseResults:
    """Turn the second run's `outage` results into `error`. Doing so in the first run would fake an improvement."""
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


def basis_of(deciding: Sequence[RuleSetComparison]) -> RateComparison:
    """Return the pass rates under the rules that give the worst verdict, or else the worst change."""
    return min((each.rates for each in deciding), key=lambda each: (_WORST_FIRST.index(each.verdict), each.delta or 0))


def decide(
    deciding: Sequence[RuleSetComparison], selection: CaseSelection, *, at_worst: bool
) -> tuple[RateComparison, tuple[Doubt, ...]]:
    """Return the comparison with the worst verdict, and any other reasons why the baseline gate must not pass.

    `at_worst` lets cases that could not be compared fail the gate. It is False if the target is known to be unchanged.
    """
    basis = basis_of(deciding)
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


def holds_after_stopping(rates: RateComparison) -> bool:
    """True if a test that is valid after stopping also shows a change, in the direction that these rates have."""
    fewer, more = sorted((rates.regressed, rates.improved))
    return shown_below({0: more, 0.5: rates.paired - more - fewer, 1: fewer}, 0.5)
