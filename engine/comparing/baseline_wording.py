"""What a run's summary says of its baseline."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from evaltrail.domain.baselines import Baseline, BaselineVerdict
from evaltrail.domain.verdicts import RateComparison
from evaltrail.domain.wording import counted, runs_in_words
from evaltrail.engine.comparing import verdict_wording
from evaltrail.engine.comparing.wording import differs_as_scored, p_in_words, points

if TYPE_CHECKING:
    from evaltrail.engine.running.run_view import RunView

_ACCEPTED = "changes to the test are accepted (--accept-changes), so only this run's rules and cases count"
_NAMES = "the baseline", "this run"


class Against(NamedTuple):
    target: str
    title: str
    """With its counterpart in the baseline, where that has another name."""
    words: str
    notes: tuple[str, ...] = ()
    """Clauses that stand beside the verdict."""


def verdict_in_words(verdict: BaselineVerdict, *, accepted: bool = False) -> str:
    """A clause that holds none of the user's text."""
    label, rates = _rule_sets(verdict, accepted)[0] if verdict.basis else ("", verdict)
    if verdict.verdict != "worse" and not verdict.doubts and not verdict.paired:
        return "no case passed or failed both here and in the baseline"
    found = "inconclusive against" if verdict.verdict == "inconclusive" else f"{verdict.verdict} than"
    if doubt := verdict_wording.doubt_in_words(verdict):
        return f"{found} the baseline: {doubt}" + (f" ({_counts(rates)})" if rates.paired else "")
    both = "under the rules of both runs" if label and verdict.verdict == "better" and not accepted else label
    return f"{found} the baseline ({_figures(rates)})" + (f", {both}" if label else "")


def _rule_sets(verdict: BaselineVerdict, accepted: bool) -> list[verdict_wording.Labelled]:
    if accepted and verdict.same_rules and verdict.basis:
        return [verdict_wording.Labelled("under the rules of this run", verdict.basis)]
    return verdict_wording.rule_sets(verdict, _NAMES)


def _counts(rates: RateComparison | BaselineVerdict) -> str:
    return f"{rates.regressed:,} regressed and {rates.improved:,} improved of {counted(rates.paired, 'paired case')}"


def _figures(rates: RateComparison | BaselineVerdict) -> str:
    if not rates.paired or rates.p_value is None:
        return "no case could be compared"
    return f"{_counts(rates)}, {p_in_words(rates.p_value)}"


def _notes(baseline: Baseline, verdict: BaselineVerdict, run: int | None) -> Iterator[str]:
    for label, rates in _rule_sets(verdict, baseline.accept_changes)[1:]:
        yield f"{label}: {_figures(rates)}"
    if differs_as_scored(verdict):
        yield f"as each run scored it, the change is {points(verdict.delta)} points: {_counts(verdict)}"
    yield from filter(None, [verdict_wording.membership(verdict)])
    if verdict.left_out:
        yield f"unpaired, since this run did not have them: {counted(verdict.left_out, 'case')} of the baseline"
    yield from verdict_wording.unchecked_clauses(verdict)
    if run and verdict.unchecked > verdict.unchecked_removed and verdict.doubts:
        yield f"if a judge gave no answer, `evaltrail run resume {run} --errors` asks it again"
    yield from verdict_wording.outage_clauses(verdict, _NAMES, (baseline.run if run else None, run))
    if "biased" in verdict.doubts:
        yield "a run of all the cases gives a verdict"
    if _needs_accepting(verdict) and not baseline.accept_changes:
        yield "if the test was meant to change along with the target, --accept-changes judges by the new test alone"


def _needs_accepting(verdict: BaselineVerdict) -> bool:
    """Whether it is the baseline's rules, cases or gate that fail the run, and not the run's own."""
    if verdict.verdict == "worse":
        return bool(verdict.same_rules and verdict.same_rules.second.verdict != "worse")
    return bool(verdict.unmet or {"unchecked", "incomparable"} & set(verdict.doubts))


def against_baseline(run: RunView) -> Iterator[Against]:
    """For each target that has a verdict, or never will."""
    if not (baseline := run.baseline):
        return
    for name in (target.name for target in run.targets):
        if (theirs := baseline.targets.get(name)) is None:
            yield Against(name, name, "not compared, since the baseline has no such target")
        elif verdict := baseline.verdicts.get(name):
            words = verdict_in_words(verdict, accepted=baseline.accept_changes)
            notes = tuple(_notes(baseline, verdict, None if run.imported else run.run))
            yield Against(name, name if theirs == name else f"{theirs} → {name}", words, notes)


def baseline_remarks(baseline: Baseline) -> Iterator[str]:
    """Sentences about the baseline as a whole."""
    if baseline.passed_over:
        yield passed_over_in_words(baseline.passed_over)
    if baseline.targets_removed:
        yield f"The baseline has {counted(baseline.targets_removed, 'target')} that the suite no longer has."
    if baseline.accept_changes:
        yield verdict_wording.sentence(_ACCEPTED)


def passed_over_in_words(numbers: Sequence[int]) -> str:
    were = "were passed over because they" if numbers[1:] else "was passed over because it"
    return verdict_wording.sentence(f"{runs_in_words(sorted(numbers))} {were} left out cases that this run has")
