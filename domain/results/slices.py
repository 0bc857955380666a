"""Pass rates and verdicts for slices. A slice is the cases that have one value in one column."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal, TypeAlias

from evaltrail.domain.results.verdicts import CaseResults, Doubt, RateComparison, RuleSetComparison, basis_of, decide
from evaltrail.domain.scoring.evaluation import OUTCOMES, Outcome
from evaltrail.domain.stats.corrections import tarone_holm
from evaltrail.domain.stats.intervals import wilson
from evaltrail.domain.stats.paired import SIGNIFICANCE
from evaltrail.domain.stats.selection import CaseSelection
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import as_text

Rules: TypeAlias = Literal["first", "second"]


@dataclass(frozen=True)
class SliceName:
    column: str
    """The column, or the path into one, by which the cases are grouped."""
    value: Json
    """The value that the slice's cases have, or None for the cases that have none."""
    where: str
    """The condition that chooses the slice's cases, as `--where` takes it."""


@dataclass(frozen=True)
class Slice(SliceName):
    """One target's results on a slice. The figures are those of `TargetSummary`."""

    cases: int
    passed: int
    failed: int
    errors: int
    unscored: int
    pass_rate: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True)
class SliceOrigin(SliceName):
    """Which run's values put the cases of a comparison in a slice."""

    run: int
    """The run that `where` is for. It is the earlier one, whose values can't depend on either run's outcomes."""
    new_column: bool
    """True if the earlier run has no values in the column, so that `run` is the later one."""
    of_outputs: bool
    """True if the column holds a `recorded` target's outputs. The slice then gets no verdict but `inconclusive`."""
    moved: int
    """The number of the slice's cases that no longer have its value in the later run."""
    removed: int
    """The number of cases with this value that were removed or given other inputs. They are not among `cases`."""


@dataclass(frozen=True)
class ComparedSlice(RateComparison, SliceOrigin):
    """How a slice changed between two sides. Both sides are scored by the same rules."""

    cases: int
    """The number of the slice's cases that both sides ran. `paired` counts those with a known outcome on both."""
    adjusted_p_value: float
    """The p-value that decides the verdict. It allows for the other slices tested, and for unknown outcomes."""
    rules: Rules | None
    """The side whose rules give the figures, or None if both sides' rules score this slice alike."""
    doubts: tuple[Doubt, ...]


@dataclass(frozen=True)
class SliceCases:
    """The evidence for one slice's verdict."""

    origin: SliceOrigin
    results: Mapping[tuple[CaseResults, CaseResults], int]
    """How many cases have each pair of results: under the first side's rules, and under the second's."""
    removed_passing: int
    selection: CaseSelection


def summarize_slice(name: SliceName, outcomes: Counter[Outcome]) -> Slice:
    failed, errors, passed, unscored = (outcomes[outcome] for outcome in OUTCOMES)
    judged = passed + failed + errors
    low, high = wilson(passed, judged) or (None, None)
    return Slice(
        **vars(name),
        cases=judged + unscored,
        passed=passed,
        failed=failed,
        errors=errors,
        unscored=unscored,
        pass_rate=passed / judged if judged else None,
        low=low,
        high=high,
    )


def weakest_first(each: Slice) -> tuple[object, ...]:
    """Return the key that sorts slices by pass rate. Of equal rates, the one with more cases behind it comes first."""
    return each.pass_rate is None, each.pass_rate, -each.cases, as_text(each.value)


def worst_first(each: ComparedSlice) -> tuple[object, ...]:
    """Return the key that sorts the slices that got worse first, and then by the change in pass rate."""
    return each.verdict != "worse", each.delta is None, each.delta, -each.cases, as_text(each.value)


@lru_cache(maxsize=4096)
def without_repeats(results: CaseResults) -> CaseResults:
    """Keep one of each kind of iteration, in a fixed order. Verdicts stay the same, and far more cases are alike."""
    distinct = sorted(set(zip(*results, strict=True)))
    return tuple(old for old, _ in distinct), tuple(new for _, new in distinct)


def compare_slices(
    slices: Sequence[SliceCases], *, at_worst: bool = False, biased: bool = False, accept_changes: bool = False
) -> list[ComparedSlice]:
    """Give each slice a verdict as `decide` does for all cases, corrected for the number of tests. Keep their order.

    `at_worst` is as in `decide`, and `biased` says that the whole comparison is. `accept_changes` ignores the first
    side's rules, and the removed cases.
    """
    tests = [_tests(each, accept_changes) for each in slices]
    adjusted = iter(tarone_holm([test.least_change for own in tests for test in own.values()]))
    compared = []
    for each, own in zip(slices, tests, strict=True):
        p_values = {rules: next(adjusted) for rules in own}
        for rules, test in own.items():
            if p_values[rules] >= SIGNIFICANCE:
                test.rates = replace(test.rates, verdict="inconclusive")
        deciding = [*own.values()]
        basis = basis_of(deciding)
        rules = next(rules for rules, test in own.items() if test.rates is basis)
        # A random sample often has only the failures of some small slice. That matters only if the slice has a verdict.
        selection = replace(each.selection, named=False) if basis.verdict == "inconclusive" else each.selection
        basis, doubts = decide(deciding, selection, at_worst=at_worst)
        if biased or each.origin.of_outputs:
            basis, doubts = replace(basis, verdict="inconclusive"), ("biased",)
        compared.append(
            ComparedSlice(
                **vars(each.origin),
                **vars(basis),
                cases=sum(each.results.values()),
                adjusted_p_value=p_values[rules],
                rules=rules,
                doubts=doubts,
            )
        )
    return compared


def _tests(cases: SliceCases, accept_changes: bool) -> dict[Rules | None, RuleSetComparison]:
    """Compare a slice under each side's rules. If they differ, each is a chance of a false alarm, and so a test."""
    tables: tuple[Counter[CaseResults], ...] = Counter(), Counter()
    for results, count in cases.results.items():
        for table, own in zip(tables, results, strict=True):
            table[own] += count
    removed = 0 if accept_changes else cases.removed_passing
    if all(first == second for first, second in cases.results):
        return {None: RuleSetComparison(tables[0], removed)}
    second = RuleSetComparison(tables[1], removed)
    return {"second": second} if accept_changes else {"first": RuleSetComparison(tables[0], removed), "second": second}
