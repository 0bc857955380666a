"""Measures how far a run's evaluators agree with its labels, and corrects the pass rate by the labelled sample."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import groupby

from evaltrail.domain.results.summary import TargetSummary, summarize
from evaltrail.domain.scoring.checks import check_evaluators
from evaltrail.domain.scoring.evaluation import OUTCOMES, worst
from evaltrail.domain.scoring.outcomes import Objectives
from evaltrail.domain.stats.agreement import Confusion, corrected_rate
from evaltrail.domain.suite.checks import group_of
from evaltrail.domain.suite.model import Evaluator
from evaltrail.engine.analysis.reviews import review_wording as wording
from evaltrail.engine.analysis.reviews.sampling import sample_of, sampled_trials
from evaltrail.engine.analysis.reviews.views import Agreement, CorrectedRate, Disagreement, EvaluatorAgreement
from evaltrail.engine.results.trial_view import TrialView, trial_viewer
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import cases, reviews, runs, suites, trials
from evaltrail.eventstore.queries.runs import RunRecord
from evaltrail.eventstore.queries.trials import TrialRecord


def needs_label(trial: TrialView) -> bool:
    """True if the trial counts in a review sample: it has a label, or its call succeeded and it isn't redacted."""
    return bool(trial.label) or not (trial.error or trial.erased == "redacted")


def agreement_of(log: Log, run: RunRecord, target: int | None) -> Agreement:
    started = run.started
    suite = suites.of_run(log, started)
    view, sample = trial_viewer(suite), sample_of(log, started)
    keys = [key for key in reviews.ever_labelled(log, started) if target in (None, key.target)]
    records = trials.by_keys(log, started, keys)
    labelled = [(record, trial) for record in records if (trial := view(record)).label]
    sampled = [view(record) for record in sampled_trials(log, started)]
    by_id, rates = {each.id: each for each in suite.targets}, []
    for index, (id, tally) in enumerate(runs.tallies(log, started).items()):
        if target in (None, index):
            summary = summarize(suite, by_id[id], tally)
            if sample and run.is_completed:
                rates.append(_correct_rate(summary, [trial for trial in sampled if trial.key.target == index]))
            else:
                why = wording.UNFINISHED_RUN if sample else wording.NO_SAMPLE
                rates.append(CorrectedRate(summary.name, summary.pass_rate, why_not=why))
    shown = started.targets if target is None else [started.targets[target]]
    own = [each for each in suite.evaluators if any(map(each.scores, shown))]
    rows = [_agreement_with_labels(each.name, partial(_outcome_and_notes, each), labelled) for each in own]
    if suite.check_groups:
        found = cases.by_ids(log, suite.id, {record.executed.case for record, _ in labelled}, started.position)
        checks = {id: check_evaluators(suite, case.checks) for id, case in found.items()}
        for group in suite.check_groups:
            rows.append(_agreement_with_labels(group.name, partial(_group_outcome, group.id, checks), labelled))
    return Agreement(
        run=started.number,
        labelled=len(labelled),
        picked=len({trial.key for _, trial in labelled} - {trial.key for trial in sampled}),
        outdated=sum(bool(each.label and each.label.outdated and each.label.event.verdict) for each in records),
        outcome=_agreement_with_labels(None, None, labelled),
        evaluators=rows,
        sample=sample,
        rates=rates,
    )


def _outcome_and_notes(evaluator: Evaluator, record: TrialRecord) -> tuple[str, str]:
    """Return one evaluator's outcome for a trial (`skipped` if it didn't apply), and its notes joined as one text."""
    if not (scored := record.scored):
        return "unscored", ""
    lapse = (scored.lapses or {}).get(evaluator.id)
    if lapse == "skipped" or not evaluator.scores(record.executed.target):
        return "skipped", ""
    outcome, _, _ = Objectives(evaluator).apply(scored.metrics.get(evaluator.id, {}), unusable=lapse == "unusable")
    note = "; ".join((scored.notes or {}).get(evaluator.id, {}).values())
    return "error" if lapse == "error" and outcome != "failed" else outcome, note


def _group_outcome(group: str, by_case: Mapping[str, list[Evaluator]], record: TrialRecord) -> tuple[str, str]:
    """Return the worst outcome of a trial's checks in one group, and the notes of the checks that had it."""
    own = (check for check in by_case[record.executed.case] if group_of(check.id) == group)
    results = [_outcome_and_notes(check, record) for check in own]
    outcome = next((each for each in OUTCOMES if any(said == each for said, _ in results)), "skipped")
    return outcome, "; ".join(note for said, note in results if note and said == outcome)


def _labelled_pass(trial: TrialView) -> bool:
    return bool(trial.label and trial.label.verdict == "pass")


def _agreement_with_labels(
    name: str | None,
    result_of: Callable[[TrialRecord], tuple[str, str]] | None,
    labelled: Sequence[tuple[TrialRecord, TrialView]],
) -> EvaluatorAgreement:
    """Compare the labels with one evaluator's or group of checks' outcomes or, without a name, with the trials'."""
    pairs, others, disagreements = [], Counter[str](), []
    for record, trial in labelled:
        said, note = result_of(record) if result_of else (trial.outcome or "unscored", trial.reason)
        if said not in ("passed", "failed"):
            others[said] += 1
            continue
        pairs.append((passed := said == "passed", _labelled_pass(trial)))
        if passed != _labelled_pass(trial):
            disagreements.append(Disagreement(trial, "passed" if passed else "failed", note))
    left_out = others["error"], others["skipped"], others["unscored"]
    return EvaluatorAgreement(name, Confusion.of(pairs), *left_out, disagreements)


def _correct_rate(summary: TargetSummary, sampled: Sequence[TrialView]) -> CorrectedRate:
    """Estimate a target's true pass rate from the sample's labels. A case passes only if every iteration does."""
    name, rate, asked = summary.name, summary.pass_rate, [trial for trial in sampled if needs_label(trial)]
    if waiting := sum(not trial.label for trial in asked):
        return CorrectedRate(name, rate, why_not=wording.unfinished_sample(waiting, len(asked)))
    pairs, redacted = [], 0
    for _, group in groupby(sampled, lambda trial: trial.key.place):
        iterations = list(group)
        if (outcome := worst(trial.outcome or "unscored" for trial in iterations)) == "unscored":
            continue
        if all(trial.label or trial.error for trial in iterations):
            pairs.append((outcome == "passed", all(map(_labelled_pass, iterations))))
        else:
            redacted += 1
    if not pairs:
        return CorrectedRate(name, rate, redacted=redacted, why_not=wording.NOTHING_JUDGED)
    corrected, interval = corrected_rate(summary.passed, summary.cases - summary.unscored, Confusion.of(pairs))
    return CorrectedRate(name, rate, corrected, *interval, len(pairs), redacted)
