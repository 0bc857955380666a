"""Whether the difference between two sides is real."""

from collections import Counter
from dataclasses import asdict, dataclass, field

from evaltrail.domain.jsontext import Json
from evaltrail.domain.paired import Verdict, cases_to_settle, rate_shift, verdict_of
from evaltrail.engine.comparing.changes import CaseListing
from evaltrail.engine.comparing.metrics import MetricComparison, compare_metrics
from evaltrail.engine.comparing.pairing import pair_cases, shared
from evaltrail.engine.comparing.sides import Side, SideRef, resolve_sides
from evaltrail.eventstore.log import Log


@dataclass(frozen=True)
class Comparison:
    """Counts are of cases, a pair of values is the first side's and the second's, and `delta` is second minus first."""

    targets: tuple[str, str]
    paired: int
    """The cases that passed, failed or erred on both sides. The pass rates and their test are over these."""
    regressed: int
    improved: int
    delta: float | None
    low: float | None
    high: float | None
    p_value: float
    verdict: Verdict
    cases_needed: int | None
    """Roughly how many in all would settle an inconclusive verdict. None where the changes cancel out."""
    runs: tuple[int, int]
    suites: tuple[str, str]
    pass_rates: tuple[float | None, float | None]
    unpaired: tuple[int, int]
    """Scored on this side only."""
    unscored: int
    """On both sides, but left out because no objective applied on one of them."""
    errors: tuple[int, int]
    """Among the cases on both sides."""
    flaky: int
    iterations: tuple[int, int]
    """Only those that both sides have are compared."""
    unfinished: tuple[int, int]
    """Trials that the run has yet to score."""
    metrics: dict[str, MetricComparison]
    unpaired_metrics: list[str]
    cases: CaseListing = field(repr=False, compare=False)
    """`Workspace.runs.compared_cases` reads them."""

    def as_json(self) -> Json:
        shown = {name: list(value) if isinstance(value, tuple) else value for name, value in vars(self).items()}
        del shown["cases"]
        return shown | {"metrics": {name: asdict(metric) for name, metric in self.metrics.items()}}


def compare(log: Log, first: SideRef, second: SideRef) -> list[Comparison]:
    with log.reading():
        return [compare_sides(log, *pair) for pair in resolve_sides(log, first, second)]


def compare_sides(log: Log, first: Side, second: Side, *, metrics: bool = True) -> Comparison:
    """Without `metrics` it reads no events, and takes a fraction of the time."""
    with log.reading():
        pairing = pair_cases(log, first, second)
        compared, lone = compare_metrics(log, first, second, pairing) if metrics else ({}, [])
    olds, news = pairing.first.outcomes, pairing.second.outcomes
    table: Counter[tuple[str, str]] = Counter()
    for (old, new), count in Counter((olds[a], news[b]) for a, b in pairing.pairs).items():
        table[shared(old, new)[:2]] += count
    cases = CaseListing(first, second, pairing)
    regressed, improved, kept = cases.count("regressed"), cases.count("improved"), table["passed", "passed"]
    paired = sum(count for outcomes, count in table.items() if "unscored" not in outcomes)
    old_errors, new_errors = (sum(n for outcomes, n in table.items() if outcomes[side] == "error") for side in (0, 1))
    old_missing, new_missing = (
        side.run.case_count * side.run.iterations - sum(n * (len(each) - each.count(None)) for each, n in seen.items())
        for side, seen in ((first, Counter(olds)), (second, Counter(news)))
    )
    shift = rate_shift(regressed, improved, paired)
    verdict = verdict_of(shift.delta, shift.p_value)
    return Comparison(
        targets=(first.target.name, second.target.name),
        paired=paired,
        regressed=regressed,
        improved=improved,
        **vars(shift),
        verdict=verdict,
        cases_needed=cases_to_settle(regressed, improved, paired) if verdict == "inconclusive" else None,
        runs=(first.run.number, second.run.number),
        suites=(first.suite.name, second.suite.name),
        pass_rates=((kept + regressed) / paired, (kept + improved) / paired) if paired else (None, None),
        unpaired=(len(pairing.only_first), len(pairing.only_second)),
        unscored=len(pairing.pairs) - paired,
        errors=(old_errors, new_errors),
        flaky=cases.count("flaky"),
        iterations=(first.run.iterations, second.run.iterations),
        unfinished=(old_missing, new_missing),
        metrics=compared,
        unpaired_metrics=lone,
        cases=cases,
    )
