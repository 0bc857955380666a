"""Builds the `Comparison` of two sides, which says whether their difference is beyond chance."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace

import msgspec

from evaltrail.domain.results.slices import ComparedSlice
from evaltrail.domain.results.verdicts import Grounds
from evaltrail.domain.stats.paired import SIGNIFICANCE, Verdict, cases_needed, rate_shift
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.analysis.comparing.case_listing import CaseListing
from evaltrail.engine.analysis.comparing.metrics import MetricComparison, compare_metrics
from evaltrail.engine.analysis.comparing.pairing import pair_cases, shared_outcomes
from evaltrail.engine.analysis.comparing.sides import Side, SideRef, resolve_sides
from evaltrail.engine.analysis.comparing.slices import SliceComparer, SliceSearch
from evaltrail.engine.analysis.comparing.verdict import VerdictInputs
from evaltrail.engine.project.project import Project
from evaltrail.engine.results.verdict_wording import doubt_in_words
from evaltrail.eventstore.log import Log

_GROUNDS = {each.name for each in fields(Grounds)}
_NOT_IN_JSON = "cases", "from_evaluate", "slice_search", "_slicer"


@dataclass(frozen=True)
class Comparison(Grounds):
    """The result of comparing two sides. Counts are of cases, pairs are (first, second), `delta` is second minus first.

    Counts and rates use each run's own scores. The verdict comes from `basis`, which scores both by the same rules.
    """

    targets: tuple[str, str]
    paired: int
    """The number of cases that passed, failed or erred on both sides. The pass rates and p-value cover these."""
    regressed: int
    improved: int
    delta: float | None
    low: float | None
    high: float | None
    p_value: float
    verdict: Verdict
    cases_needed: int | None
    """Roughly how many cases in all would give a clear verdict. It is set only if chance could explain the change."""
    runs: tuple[int, int]
    suites: tuple[str, str]
    pass_rates: tuple[float | None, float | None]
    unpaired: tuple[int, int]
    """For each side, the number of its scored cases that could not be paired with a case of the other side."""
    unscored: int
    """The number of shared cases that the pass rates omit, because no objective applied on one side or both."""
    errors: tuple[int, int]
    """For each side, the number of shared cases that erred."""
    flaky: int
    iterations: tuple[int, int]
    """Each run's number of iterations. Only the iterations that both have are compared."""
    unfinished: tuple[int, int]
    """For each side, the number of trials that its run has yet to score."""
    metrics: dict[str, MetricComparison]
    unpaired_metrics: list[str]
    cases: CaseListing = field(repr=False, compare=False)
    accept_changes: bool = False
    """True if the second run had the first as its baseline, with `--accept-changes`. The verdict here ignores that."""
    lacking_scores: list[str] = field(default_factory=list)
    """The names of the evaluators whose missing score left the result of an output unknown."""
    from_evaluate: bool = False
    """True if the second run has callables that were given to `evaluate`, so that no command can go on with it."""
    decided_runs: list[int] = field(default_factory=list)
    """Those of the two runs that stopped once decided. The intervals and p-values here don't allow for that."""
    slices: list[ComparedSlice] = field(default_factory=list)
    """The slices of the columns that were asked for with `by`, column by column and worst first."""
    slice_search: SliceSearch = field(default_factory=SliceSearch, repr=False)
    _slicer: SliceComparer = field(kw_only=True, repr=False, compare=False)

    @property
    def worse_slices(self) -> list[ComparedSlice]:
        """Return the slices that got worse, among those of all the columns with few values. The worst is first."""
        return self.slice_search.worse

    @property
    def pending(self) -> tuple[int, int]:
        """Count each side's trials that are still to be scored. A run that stopped once decided has none."""
        sides = zip(self.runs, self.unfinished, strict=True)
        first, second = (0 if run in self.decided_runs else count for run, count in sides)
        return first, second

    @property
    def reason(self) -> str | None:
        """Return any reason other than chance for which the verdict is `inconclusive`, or None."""
        return doubt_in_words(self)

    @property
    def regressions(self) -> int:
        """Count the cases that regressed, either as each run scored them or with one side's rules for both."""
        return self.regressed + self.cases.count("would_regress")

    def as_json(self) -> Json:
        """Return the comparison as JSON data, without its cases."""
        shown = {each.name: getattr(self, each.name) for each in fields(self) if each.name not in _NOT_IN_JSON}
        shown |= {"worse_slices": self.worse_slices, "slices_searched": len(self.slice_search.slices)}
        shown |= {"columns_searched": self.slice_search.columns}
        shown = dict(sorted(shown.items(), key=lambda item: item[0] in _GROUNDS))
        return msgspec.json.decode(msgspec.json.encode(shown | {"reason": self.reason}))


def compare(project: Project, first: SideRef, second: SideRef, by: str | Sequence[str] = ()) -> list[Comparison]:
    with (log := project.log).reading():
        return [with_slices(log, _compare_sides(project, *pair), by) for pair in resolve_sides(log, first, second)]


def with_slices(log: Log, comparison: Comparison, by: str | Sequence[str]) -> Comparison:
    """Return the comparison with the slices of one or more columns."""
    names = [by] if isinstance(by, str) else dict.fromkeys(by)
    return replace(comparison, slices=[each for name in names for each in comparison._slicer.by(log, name)])


def _compare_sides(project: Project, first: Side, second: Side) -> Comparison:
    inputs = VerdictInputs(project, pair_cases(project.log, first, second))
    grounds = inputs.grounds()
    metrics, unpaired_metrics = compare_metrics(project.log, first, second, inputs.matching.pairing)
    remeasured = inputs.scoring.remeasured
    for name, metric in metrics.items():
        if {"biased", "stopped"}.intersection(grounds.doubts):
            metrics[name] = replace(metric, verdict="inconclusive")
        elif metric.verdict != "inconclusive" and any(name.startswith(f"{each}.") for each in remeasured):
            metrics[name] = replace(metric, verdict="changed")
    comparison = replace(build_comparison(inputs, grounds), metrics=metrics, unpaired_metrics=unpaired_metrics)
    return replace(comparison, slice_search=comparison._slicer.search(project.log))


def build_comparison(inputs: VerdictInputs, grounds: Grounds) -> Comparison:
    """Return the comparison of two sides' pass rates, without their metrics and slices."""
    pairing, (first, second), basis = inputs.matching.pairing, inputs.scoring.sides, grounds.basis
    assert basis
    olds, news = pairing.first.outcomes, pairing.second.outcomes
    table: Counter[tuple[str, str]] = Counter()
    for (old, new), count in Counter((olds[a], news[b]) for a, b in pairing.pairs).items():
        table[shared_outcomes(old, new)[:2]] += count
    cases = CaseListing(first, second, pairing, inputs.regressions)
    regressed, improved, kept = cases.count("regressed"), cases.count("improved"), table["passed", "passed"]
    paired = sum(count for outcomes, count in table.items() if "unscored" not in outcomes)
    old_errors, new_errors = (sum(n for outcomes, n in table.items() if outcomes[side] == "error") for side in (0, 1))
    old_missing, new_missing = (
        side.run.case_count * side.run.iterations - sum(n * (len(each) - each.count(None)) for each, n in seen.items())
        for side, seen in ((first, Counter(olds)), (second, Counter(news)))
    )
    by_chance = basis.p_value >= SIGNIFICANCE and not grounds.doubts
    return Comparison(
        targets=(first.target.name, second.target.name),
        paired=paired,
        regressed=regressed,
        improved=improved,
        **vars(rate_shift(regressed, improved, paired)),
        verdict=basis.verdict,
        cases_needed=cases_needed(basis.regressed, basis.improved, basis.paired) if by_chance else None,
        runs=(first.run.number, second.run.number),
        suites=(first.suite.name, second.suite.name),
        pass_rates=((kept + regressed) / paired, (kept + improved) / paired) if paired else (None, None),
        unpaired=(len(pairing.only_first), len(pairing.only_second)),
        unscored=len(pairing.pairs) - paired,
        errors=(old_errors, new_errors),
        flaky=cases.count("flaky"),
        iterations=(first.run.iterations, second.run.iterations),
        unfinished=(old_missing, new_missing),
        metrics={},
        unpaired_metrics=[],
        cases=cases,
        accept_changes=bool(second.run.accept_changes) and second.run.baseline == first.run.stream,
        lacking_scores=sorted(inputs.scoring.lacking),
        from_evaluate=second.from_evaluate,
        decided_runs=sorted({side.run.number for side in (first, second) if side.record.is_decided}),
        _slicer=SliceComparer(inputs, grounds),
        **vars(grounds),
    )
