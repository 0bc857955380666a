"""Puts the evidence for a verdict into words, for comparisons and run summaries. It quotes none of the user's data."""

from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

from evaltrail.domain.results.baselines import BaselineVerdict
from evaltrail.domain.results.decisions import Evidence
from evaltrail.domain.results.figures import DASH, number
from evaltrail.domain.results.verdicts import Doubt, Grounds, RateComparison, TargetChange
from evaltrail.domain.text.wording import counted, listed

_TARGET_CHANGES: dict[TargetChange, str] = {
    "settings": "the target's settings changed",
    "code": "the target's code changed",
    "values": "a value that the target's code reads changed",
    "unseen": "the target uses state that can't be seen, and so may have changed",
    "outputs": "the recorded outputs changed",
    "files": "git shows changes outside the test's own files",
    "unknown": "git lacks a commit of these runs, as in a shallow clone, so the target may have changed",
}
_SMALLEST_P = 0.0001
BASELINE_SIDES = "the baseline", "this run"


class LabelledRates(NamedTuple):
    label: str
    """Whose rules gave the rates, such as `under the rules of run 1`. Empty if both sides have the same rules."""
    rates: RateComparison


def rule_sets(grounds: Grounds, names: tuple[str, str]) -> list[LabelledRates]:
    """Return the pass rates compared under each side's rules, starting with the rules that gave the verdict."""
    basis, both = grounds.basis, grounds.same_rules
    if basis is None or both is None:
        return [LabelledRates("", basis)] if basis else []
    if both.first == both.second:
        return [LabelledRates("under the rules of both runs", basis)]
    first, second = (f"under the rules of {name}" for name in names)
    counts = attrgetter("regressed", "improved", "paired")
    if counts(basis) == counts(both.first):
        return [LabelledRates(first, basis), LabelledRates(second, both.second)]
    return [LabelledRates(second, basis), LabelledRates(first, both.first)]


def doubt_in_words(grounds: Grounds) -> str | None:
    """Return a clause that says why a verdict can't be trusted, or None if `grounds` lists no doubts."""
    said: dict[Doubt, str] = {
        "biased": "the cases were chosen by their earlier outcome, and a rerun changes such cases by chance alone",
        "outage": "infrastructure errors could account for the drop",
        "unchecked": f"{counted(grounds.unchecked, 'case')} could not be checked, which could make the verdict worse",
        "incomparable": "no case could be compared with the same inputs and the same rules",
        "stopped": "a run that stops once decided tends to stop after a lucky stretch, which could explain the change",
    }
    return ", and ".join(said[doubt] for doubt in grounds.doubts) or None


def membership_in_words(grounds: Grounds) -> str | None:
    """Return a clause such as `7 cases were removed and 2 were added`, or None if no case was removed or added."""
    changes = [(count, verb) for count, verb in ((grounds.removed, "removed"), (grounds.added, "added")) if count]
    clauses = [
        f"{counted(count, 'case') if not place else f'{count:,}'} {'was' if count == 1 else 'were'} {verb}"
        for place, (count, verb) in enumerate(changes)
    ]
    return " and ".join(clauses) or None


def unchecked_clauses(grounds: Grounds) -> Iterator[str]:
    if grounds.unchecked and grounds.target_change:
        counts = {
            "that passed before being removed or given other inputs": grounds.unchecked_removed,
            "with an output that has no score under one run's rules": grounds.unchecked - grounds.unchecked_removed,
        }
        parts = [f"{counted(count, 'case')} {which}" for which, count in counts.items() if count]
        yield f"unchecked, and taken at their worst because {_TARGET_CHANGES[grounds.target_change]}: {listed(parts)}"


def outage_clauses(grounds: Grounds, names: tuple[str, str], runs: tuple[int | None, int | None]) -> Iterator[str]:
    """Yield a clause for each side that had infrastructure errors. `runs` has each side's run number, if resumable."""
    for side, (count, name, run) in enumerate(zip(grounds.outages, names, runs, strict=True)):
        if count:
            effect = "regressions" if side else "improvements"
            retry = f"; `evaltrail run resume {run} --errors` retries them" if run else ""
            cases = counted(count, "case")
            yield f"{name} had infrastructure errors in {cases}, which are not counted as {effect}{retry}"


def sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:]}."


def points(delta: float | None) -> str:
    """Format a difference of rates in percentage points. A small difference is never rounded to 0."""
    if not delta:
        return signed(delta)
    size = abs(delta) * 100
    return ("+" if delta > 0 else "−") + (f"{size:.1f}" if size >= 0.1 else f"{size:.1g}")


def interval_in_words(low: float | None, high: float | None) -> str:
    return f"{points(low)} to {points(high)}"


def p_figure(p_value: float) -> str:
    if p_value < _SMALLEST_P:
        return f"< {_SMALLEST_P}"
    # A significant p-value must not be rounded up to 0.05.
    return f"{min(p_value, 0.0499) if p_value < 0.05 else p_value:.3g}"


def p_in_words(p_value: float) -> str:
    return f"p {p_figure(p_value)}" if p_value < _SMALLEST_P else f"p = {p_figure(p_value)}"


def verdict_in_words(verdict: BaselineVerdict, *, accepted: bool = False) -> str:
    """Return a clause such as `worse than the baseline (...)`, with the figures behind it."""
    label, rates = baseline_rule_sets(verdict, accepted=accepted)[0] if verdict.basis else ("", verdict)
    if verdict.verdict != "worse" and not verdict.doubts and not verdict.paired:
        return "no case passed or failed both here and in the baseline"
    found = "inconclusive against" if verdict.verdict == "inconclusive" else f"{verdict.verdict} than"
    if doubt := doubt_in_words(verdict):
        return f"{found} the baseline: {doubt}" + (f" ({counts_in_words(rates)})" if rates.paired else "")
    both = "under the rules of both runs" if label and verdict.verdict == "better" and not accepted else label
    return f"{found} the baseline ({figures_in_words(rates)})" + (f", {both}" if label else "")


def baseline_rule_sets(verdict: BaselineVerdict, *, accepted: bool) -> list[LabelledRates]:
    if accepted and verdict.same_rules and verdict.basis:
        return [LabelledRates("under the rules of this run", verdict.basis)]
    return rule_sets(verdict, BASELINE_SIDES)


def counts_in_words(rates: RateComparison | BaselineVerdict | Evidence) -> str:
    return f"{rates.regressed:,} regressed and {rates.improved:,} improved of {counted(rates.paired, 'paired case')}"


def figures_in_words(rates: RateComparison | BaselineVerdict) -> str:
    if not rates.paired or rates.p_value is None:
        return "no case could be compared"
    return f"{counts_in_words(rates)}, {p_in_words(rates.p_value)}"


def signed(x: float | None) -> str:
    return DASH if x is None else f"{'+' if x > 0 else '−' if x < 0 else ''}{number(abs(x))}"
