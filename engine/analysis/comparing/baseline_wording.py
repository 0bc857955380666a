"""Formats the lines about the baseline in a run's summary."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from evaltrail.domain.results.baselines import Baseline, BaselineVerdict
from evaltrail.domain.text.wording import counted, runs_in_words
from evaltrail.engine.analysis.comparing.comparison_wording import differs_as_scored
from evaltrail.engine.results import verdict_wording
from evaltrail.engine.results.decision_wording import decision_in_words, evidence_notes, savings_in_words
from evaltrail.engine.results.run_view import RunView
from evaltrail.engine.results.verdict_wording import BASELINE_SIDES, counts_in_words, figures_in_words, points

_ACCEPTED = "changes to the test are accepted (--accept-changes), so only this run's rules and cases count"


class BaselineLine(NamedTuple):
    target: str
    title: str
    """The target's name, preceded by its name in the baseline if that differs."""
    words: str
    notes: tuple[str, ...] = ()


def _notes(baseline: Baseline, verdict: BaselineVerdict, run: int | None) -> Iterator[str]:
    for label, rates in verdict_wording.baseline_rule_sets(verdict, accepted=baseline.accept_changes)[1:]:
        yield f"{label}: {figures_in_words(rates)}"
    if differs_as_scored(verdict):
        yield f"as each run scored it, the change is {points(verdict.delta)} points: {counts_in_words(verdict)}"
    yield from filter(None, [verdict_wording.membership_in_words(verdict)])
    if verdict.left_out:
        yield f"unpaired, since this run did not have them: {counted(verdict.left_out, 'case')} of the baseline"
    yield from verdict_wording.unchecked_clauses(verdict)
    if run and baseline.has_judges and verdict.unchecked > verdict.unchecked_removed and verdict.doubts:
        yield f"if a judge gave no answer, `evaltrail run resume {run} --errors` asks it again"
    yield from verdict_wording.outage_clauses(verdict, BASELINE_SIDES, (baseline.run if run else None, run))
    if "biased" in verdict.doubts:
        yield "a run of all the cases gives a verdict"
    if _needs_accepting(verdict) and not baseline.accept_changes:
        yield "if the test was meant to change along with the target, --accept-changes judges by the new test alone"


def _needs_accepting(verdict: BaselineVerdict) -> bool:
    """True if `--accept-changes` may help, as the baseline's own rules, cases or gate may be what fails the run."""
    if verdict.verdict == "worse":
        return bool(verdict.same_rules and verdict.same_rules.second.verdict != "worse")
    return bool(verdict.unmet or {"unchecked", "incomparable"} & set(verdict.doubts))


def against_baseline(run: RunView) -> Iterator[BaselineLine]:
    """Yield each target's verdict against the baseline, if it has one yet, or that the baseline lacks the target."""
    if not (baseline := run.baseline):
        return
    for name, cases in ((target.name, target.cases) for target in run.targets):
        if (theirs := baseline.targets.get(name)) is None:
            yield BaselineLine(name, name, "not compared, since the baseline has no such target")
        elif verdict := baseline.verdicts.get(name):
            words = verdict_wording.verdict_in_words(verdict, accepted=baseline.accept_changes)
            notes = tuple(_notes(baseline, verdict, None if run.imported else run.run))
            yield BaselineLine(name, _title(name, theirs), words, notes)
        elif (stopping := run.until_decided) and (evidence := stopping.evidence.get(name)):
            words = decision_in_words(evidence, stopping.margin)
            yield BaselineLine(name, _title(name, theirs), words, tuple(evidence_notes(evidence, cases)))


def _title(name: str, in_baseline: str) -> str:
    return name if in_baseline == name else f"{in_baseline} → {name}"


def stopping_remarks(run: RunView) -> Iterator[str]:
    """Yield what stopping early saved, or why a run that was to stop once decided has the usual verdict."""
    if run.until_decided and run.status == "decided":
        yield savings_in_words(run.until_decided, run.trials)
    elif run.decision:
        yield "Every case was run, so the usual verdict decides."


def baseline_remarks(baseline: Baseline) -> Iterator[str]:
    """Yield remarks on a run's baseline: newer runs not chosen as it, targets since removed, and `--accept-changes`."""
    if baseline.passed_over:
        yield passed_over_in_words(baseline.passed_over)
    if baseline.targets_removed:
        yield f"The baseline has {counted(baseline.targets_removed, 'target')} that the suite no longer has."
    if baseline.accept_changes:
        yield verdict_wording.sentence(_ACCEPTED)


def passed_over_in_words(numbers: Sequence[int]) -> str:
    were = "were passed over because they" if numbers[1:] else "was passed over because it"
    return verdict_wording.sentence(f"{runs_in_words(sorted(numbers))} {were} left out cases that this run has")
