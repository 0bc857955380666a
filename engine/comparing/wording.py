"""What is said of a comparison, on screens, on the command line and in exports. All of it is plain text."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from evaltrail.domain.figures import DASH, SYMBOLS, number, percent
from evaltrail.domain.wording import counted, listed

if TYPE_CHECKING:
    from evaltrail.engine.comparing.changes import CaseChange
    from evaltrail.engine.comparing.comparison import Comparison
    from evaltrail.engine.comparing.metrics import MetricComparison
    from evaltrail.engine.comparing.pairing import Outcomes

CHANGE_WORDS: dict[CaseChange, str] = {
    "regressed": "regressed",
    "improved": "improved",
    "flaky": "flaky",
    "erred": "erred",
    "unchanged": "unchanged",
    "unscored": "unscored",
    "only_first": "only in the first",
    "only_second": "only in the second",
}


def signed(x: float | None) -> str:
    return DASH if x is None else f"{'+' if x > 0 else '−' if x < 0 else ''}{number(abs(x))}"


def points(delta: float | None) -> str:
    """A difference of rates, in percentage points. Only no difference reads 0."""
    if not delta:
        return signed(delta)
    size = abs(delta) * 100
    return ("+" if delta > 0 else "−") + (f"{size:.1f}" if size >= 0.1 else f"{size:.1g}")


def p_figure(p_value: float) -> str:
    if p_value < 0.0001:
        return "< 0.0001"
    # Rounding must not carry it onto the line that decides the verdict.
    return f"{min(p_value, 0.0499) if p_value < 0.05 else p_value:.3g}"


def p_in_words(p_value: float) -> str:
    figure = p_figure(p_value)
    return f"p {figure}" if figure.startswith("<") else f"p = {figure}"


def side_names(comparison: Comparison) -> tuple[str, str]:
    """The least that tells the two apart."""
    (first, second), (old, new) = comparison.runs, comparison.targets
    if old == new:
        return f"run {first}", f"run {second}"
    return (old, new) if first == second else (f"{old} in run {first}", f"{new} in run {second}")


def title(comparison: Comparison) -> str:
    (first, second), (old, new) = comparison.runs, comparison.targets
    sides = " → ".join(side_names(comparison))
    common = old if old == new else f"run {first}" if first == second else ""
    return " · ".join(filter(None, [" → ".join(dict.fromkeys(comparison.suites)), common, sides]))


def headline(comparison: Comparison) -> str:
    first, second = side_names(comparison)
    if not comparison.paired:
        why = "no case passed or failed on both sides" if comparison.unscored else "they have no scored case in common"
        return f"Inconclusive: {why}, so there is no pass rate to compare."
    if comparison.verdict == "inconclusive":
        if not comparison.regressed + comparison.improved:
            return "Inconclusive: no case regressed or improved."
        said = f"Inconclusive: chance alone could explain the changes ({p_in_words(comparison.p_value)})."
        one_sided = (comparison.low or 0) > 0 or (comparison.high or 0) < 0
        return f"{said} The interval leaves out 0, but the p-value alone decides." if one_sided else said
    more = "more" if comparison.verdict == "better" else "fewer"
    p = p_in_words(comparison.p_value)
    return f"{comparison.verdict.capitalize()}: {second} passes {more} cases than {first}, beyond chance ({p})."


def evidence(comparison: Comparison) -> Iterator[str]:
    """The sentences that follow the headline."""
    if not comparison.paired:
        return
    rates = " → ".join(map(percent, comparison.pass_rates))
    bounds = f"{points(comparison.low)} to {points(comparison.high)}"
    yield f"Pass rate {rates}: {points(comparison.delta)} points (95% interval {bounds})."
    changes = f"{comparison.regressed:,} regressed and {comparison.improved:,} improved"
    yield f"Of {counted(comparison.paired, 'paired case')}, {changes}."
    if comparison.cases_needed:
        yield f"If the difference is as it looks, about {comparison.cases_needed:,} cases in all would settle it."
    elif comparison.verdict == "inconclusive":
        yield "There is no difference to settle. More cases would narrow the interval."


def caveats(comparison: Comparison) -> Iterator[str]:
    """All that was left out, or that makes the verdict less than it seems."""
    names = side_names(comparison)

    def by_side(counts: tuple[int, int], noun: str, word: str) -> str:
        return " and ".join(f"{counted(n, noun)} {word} {name}" for n, name in zip(counts, names, strict=True) if n)

    if any(comparison.unfinished):
        yield f"Unfinished: {by_side(comparison.unfinished, 'trial', 'not yet scored in')}."
    if any(comparison.unpaired):
        yield f"Unpaired, and left out: {by_side(comparison.unpaired, 'case', 'only in')}."
    if comparison.unscored:
        yield f"Unscored on one side or both, and left out of the pass rate: {counted(comparison.unscored, 'case')}."
    if any(comparison.errors):
        yield f"Errors, which count as not passed: {by_side(comparison.errors, 'case', 'in')}."
    if len(set(comparison.iterations)) > 1:
        fewer = min(comparison.iterations)
        used = "the first is" if fewer == 1 else f"the first {fewer:,} are"
        yield f"Iterations differ, with {by_side(comparison.iterations, 'iteration', 'in')}: only {used} compared."
    if comparison.flaky:
        yield f"Flaky, with iterations that disagree: {counted(comparison.flaky, 'case')}."
    if comparison.unpaired_metrics:
        yield f"Measured on one side only: {listed(comparison.unpaired_metrics)}."


def metric_figures(metric: MetricComparison) -> dict[str, str]:
    """A row of the metric table, by column. A boolean's change is in points."""
    mean, change = (percent, points) if metric.boolean else (number, signed)
    return {
        "first": mean(metric.first),
        "second": mean(metric.second),
        "change": change(metric.delta),
        "95% interval": DASH if metric.low is None else f"{change(metric.low)} to {change(metric.high)}",
        "p": p_figure(metric.p_value) if metric.paired else DASH,
        "verdict": metric.verdict,
        "cases": f"{metric.paired:,}",
    }


def outcome_marks(outcomes: Outcomes) -> str:
    """A symbol for each iteration."""
    return "".join(SYMBOLS[outcome or "pending"] for outcome in outcomes)
