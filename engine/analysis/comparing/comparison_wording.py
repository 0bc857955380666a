"""Formats a comparison as plain text, for the TUI, the CLI and exports."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Protocol

from evaltrail.domain.results.figures import DASH, SYMBOLS, number, percent
from evaltrail.domain.stats.paired import SIGNIFICANCE
from evaltrail.domain.text.wording import counted, listed
from evaltrail.engine.results import verdict_wording
from evaltrail.engine.results.verdict_wording import (
    LabelledRates,
    interval_in_words,
    p_figure,
    p_in_words,
    points,
    sentence,
    signed,
)

if TYPE_CHECKING:
    from evaltrail.domain.results.baselines import BaselineVerdict
    from evaltrail.domain.results.verdicts import RateComparison
    from evaltrail.engine.analysis.comparing.case_listing import CaseChange, ComparedCase
    from evaltrail.engine.analysis.comparing.comparison import Comparison
    from evaltrail.engine.analysis.comparing.metrics import MetricComparison
    from evaltrail.engine.analysis.comparing.pairing import Outcomes

CHANGE_WORDS: dict[CaseChange, str] = {
    "regressed": "regressed",
    "would_regress": "regressed under the same rules",
    "improved": "improved",
    "flaky": "flaky",
    "erred": "erred",
    "unchanged": "unchanged",
    "unscored": "unscored",
    "only_first": "only in the first",
    "only_second": "only in the second",
}


class TwoSides(Protocol):
    """A result about two sides, such as a comparison or a pairwise judging."""

    @property
    def runs(self) -> tuple[int, int]: ...
    @property
    def targets(self) -> tuple[str, str]: ...
    @property
    def suites(self) -> tuple[str, str]: ...


def side_names(comparison: TwoSides) -> tuple[str, str]:
    """Return the shortest names that tell the two sides apart."""
    (first, second), (old, new) = comparison.runs, comparison.targets
    if old == new:
        return f"run {first}", f"run {second}"
    return (old, new) if first == second else (f"{old} in run {first}", f"{new} in run {second}")


def title(comparison: TwoSides, *, known_suite: str | None = None) -> str:
    """Return a title that names both sides. It leaves out the suite's name if that is `known_suite`."""
    (first, second), (old, new) = comparison.runs, comparison.targets
    sides = " → ".join(side_names(comparison))
    common = old if old == new else f"run {first}" if first == second else ""
    suites = "" if set(comparison.suites) == {known_suite} else " → ".join(dict.fromkeys(comparison.suites))
    return " · ".join(filter(None, [suites, common, sides]))


def rule_sets(comparison: Comparison) -> list[LabelledRates]:
    """Return the compared pass rates that gave the verdict, then any that differ under the other side's rules."""
    return verdict_wording.rule_sets(comparison, side_names(comparison))


def differs_as_scored(found: Comparison | BaselineVerdict) -> bool:
    """True if each run's own scores give other figures than the verdict used, or the two runs' rules differ."""
    basis, scored = found.basis, (found.paired, found.regressed, found.improved)
    return bool(
        basis and found.paired and (found.same_rules or scored != (basis.paired, basis.regressed, basis.improved))
    )


def verdict_reason(comparison: Comparison) -> str:
    """Return why the verdict is what it is, worded to follow the verdict and a colon, as in "Worse: …"."""
    (first, second), (label, basis) = side_names(comparison), rule_sets(comparison)[0]
    under, p = f"{label}, " if label else "", p_in_words(basis.p_value)
    if comparison.verdict == "worse":
        return f"{under}{second} passes fewer cases than {first}, beyond chance ({p})."
    if comparison.verdict == "better":
        under = "under the rules of both runs, " if label else ""
        return f"{under}{second} passes more cases than {first}, beyond chance ({p})."
    if not comparison.paired and not basis.paired and "unchecked" not in comparison.doubts:
        why = "no case passed or failed on both sides" if comparison.unscored else "they have no scored case in common"
        return f"{why}, so there is no pass rate to compare."
    if comparison.reason:
        return f"{comparison.reason}."
    if not basis.paired:
        return f"{under}no case could be compared."
    if basis.p_value < SIGNIFICANCE:
        return "the cases that were removed, erred or have no score could undo the change."
    if not basis.regressed + basis.improved:
        return f"{under}no case regressed or improved."
    said = f"{under}chance alone could explain the changes ({p})."
    one_sided = (basis.low or 0) > 0 or (basis.high or 0) < 0
    return f"{said} The interval leaves out 0, but the p-value alone decides." if one_sided else said


def _rate_change(rates: RateComparison | Comparison) -> str:
    bounds = interval_in_words(rates.low, rates.high)
    return f"{' → '.join(map(percent, rates.pass_rates))}: {points(rates.delta)} points (95% interval {bounds})"


def _changed_cases(rates: RateComparison | Comparison) -> str:
    return f"Of {counted(rates.paired, 'paired case')}, {rates.regressed:,} regressed and {rates.improved:,} improved."


def evidence(comparison: Comparison) -> Iterator[str]:
    """Yield the sentences that follow the verdict and give the figures behind it."""
    found = rule_sets(comparison)
    for label, rates in found:
        if label and rates.paired:
            yield f"{sentence(f'{label}, the pass rate goes {_rate_change(rates)}')} {_changed_cases(rates)}"
        elif label and (rates is not found[0].rates or comparison.doubts):
            yield sentence(f"{label}, no case could be compared")
        elif rates.paired:
            yield f"Pass rate {_rate_change(rates)}."
            yield _changed_cases(rates)
    if differs_as_scored(comparison):
        yield f"As scored, the pass rate went {_rate_change(comparison)}. {_changed_cases(comparison)}"
    basis = found[0].rates
    if comparison.cases_needed:
        yield f"If the difference is as it looks, about {comparison.cases_needed:,} cases in all would settle it."
    elif basis.paired and all(each.regressed == each.improved for _, each in found) and not comparison.doubts:
        in_total = " in the total" if comparison.worse_slices else ""
        yield f"There is no difference{in_total} to settle. More cases would narrow the interval."


def verdict_notes(comparison: Comparison) -> Iterator[str]:
    """Yield the caveats always shown beside a verdict, such as on removed cases, missing scores and outages."""
    names = side_names(comparison)
    if changes := verdict_wording.membership_in_words(comparison):
        edited = comparison.removed > comparison.unpaired[0]
        yield sentence(changes) + (" A case whose inputs were edited counts as both." if edited else "")
    yield from map(sentence, verdict_wording.unchecked_clauses(comparison))
    unscored = max(each.rates.unchecked for each in rule_sets(comparison))
    if unscored and not comparison.unchecked:
        yield f"Left out, with an output that has no score under one run's rules: {counted(unscored, 'case')}."
    if unscored and comparison.lacking_scores:
        (first, second), both = comparison.runs, comparison.same_rules
        gated = both and both.first.unchecked
        command = f"evaltrail run rescore {second} --baseline {first}" if gated else f"evaltrail run rescore {first}"
        if comparison.from_evaluate:
            command = (
                f"evaluate(..., rescore={second}, baseline={first})" if gated else f"evaluate(..., rescore={first})"
            )
        yield (
            f"Scores are missing from {listed(comparison.lacking_scores)}. "
            f"`{command}` gets those that today's suite can give."
        )
    yield from map(sentence, verdict_wording.outage_clauses(comparison, names, comparison.runs))
    for run in comparison.decided_runs:
        yield (
            f"Run {run} stopped once decided, and its gate may pass a drop that is smaller than its margin. "
            "Only the interval in its own summary allows for the early stop."
        )
    if comparison.accept_changes:
        yield f"The gate of run {comparison.runs[1]} judged by its own rules and cases alone (--accept-changes)."


def what_if(comparison: Comparison, case: ComparedCase) -> str | None:
    """Return a sentence for a case whose own outcomes and the verdict disagree on whether it regressed, else None."""
    first, second = side_names(comparison)
    if case.change == "regressed" and not case.regresses_under:
        return "This is no regression for the verdict: the rules or the inputs changed, or the error is an outage."
    if case.change != "would_regress":
        return None
    if case.regresses_under == "first" and case.second and case.second.outcome == "passed":
        return f"What-if: under the rules of {first}, the output of {second} would not pass."
    rules = first if case.regresses_under == "first" else second
    return f"What-if: under the rules of {rules}, the output of {first} would pass and that of {second} would not."


def retry_command(run: int, *, from_evaluate: bool) -> str:
    """Return the command, or the call of `evaluate`, that retries a run's errors."""
    return f"evaluate(..., resume={run}, errors=True)" if from_evaluate else f"evaltrail run resume {run} --errors"


def caveats(comparison: Comparison) -> Iterator[str]:
    """Yield a sentence for each caveat of a comparison, such as unfinished trials, unpaired cases and errors."""
    names = side_names(comparison)

    def by_side(counts: tuple[int, int], noun: str, word: str) -> str:
        return " and ".join(f"{counted(n, noun)} {word} {name}" for n, name in zip(counts, names, strict=True) if n)

    yield from verdict_notes(comparison)
    if any(comparison.pending):
        yield f"Unfinished: {by_side(comparison.pending, 'trial', 'not yet scored in')}."
    if any(comparison.unpaired):
        yield f"Unpaired, and left out: {by_side(comparison.unpaired, 'case', 'only in')}."
    if comparison.unscored:
        yield f"Unscored on one side or both, and left out of the pass rate: {counted(comparison.unscored, 'case')}."
    old, new = (max(errors - outages, 0) for errors, outages in zip(comparison.errors, comparison.outages, strict=True))
    if old or new:
        command = retry_command(comparison.runs[1], from_evaluate=comparison.from_evaluate)
        retry = f" `{command}` retries them." if new > old else ""
        yield f"Errors, which count as not passed: {by_side((old, new), 'case', 'in')}.{retry}"
    if len(set(comparison.iterations)) > 1:
        fewer = min(comparison.iterations)
        used = "the first is" if fewer == 1 else f"the first {fewer:,} are"
        yield f"Iterations differ, with {by_side(comparison.iterations, 'iteration', 'in')}: only {used} compared."
    if comparison.flaky:
        yield f"Flaky, with iterations that disagree: {counted(comparison.flaky, 'case')}."
    if comparison.unpaired_metrics:
        yield f"Measured on one side only: {listed(comparison.unpaired_metrics)}."


def metric_figures(metric: MetricComparison) -> dict[str, str]:
    """Return a metric's table row, by column heading. A boolean metric's change is in percentage points."""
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
    """Return one symbol for each iteration's outcome."""
    return "".join(SYMBOLS[outcome or "pending"] for outcome in outcomes)
