"""Chooses the trials that an HTML page lists: failures first, and no more than a browser opens quickly."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

from evaltrail.domain.results.figures import duration, measured, spent
from evaltrail.domain.results.spending import Spending
from evaltrail.domain.scoring.evaluation import OUTCOMES, Outcome
from evaltrail.domain.text.wording import counted, listed
from evaltrail.domain.values.typed import as_text
from evaltrail.engine.export.reports.html_steps import ShownSteps
from evaltrail.engine.export.reports.plain_text import excerpt, labelled_checks, one_line, trial_name
from evaltrail.engine.export.reports.report import Entry, Report
from evaltrail.engine.results.trial_parts import parts_of
from evaltrail.engine.results.trial_view import TrialDetail
from evaltrail.engine.results.trials import TrialReader
from evaltrail.eventstore.queries.steps import may_have_steps
from evaltrail.eventstore.queries.trials import TrialKey

MOST_TRIALS = 3_000
_MOST_CHARACTERS = 15_000_000
_MIN_PER_OUTCOME = 250
_MIN_VALUE_LENGTH, _MAX_VALUE_LENGTH = 2_000, 100_000
_MIN_STEPS_LENGTH, _MAX_STEPS_LENGTH = 15_000, 1_000_000
OUTCOME_LABELS: dict[Outcome, str] = {"failed": "failed", "error": "erred", "passed": "passed", "unscored": "unscored"}


@dataclass(frozen=True)
class TrialRow:
    key: TrialKey
    outcome: Outcome
    name: str
    target: str
    gist: str
    latency: str
    metrics: list[tuple[str, str, bool]]
    """The name and formatted value of each of the trial's metrics, and whether the metric missed its objective."""
    results: list[tuple[str, str]]
    values: list[tuple[str, str]]
    spent: str
    """In a conversation with a simulated user, what the target and the user each spent."""
    steps: ShownSteps | None = None

    @property
    def size(self) -> int:
        return sum(len(label) + len(text) for label, text in [*self.results, *self.values])


@dataclass(frozen=True)
class TrialListing:
    rows: dict[Outcome, list[TrialRow]]
    left_out: str | None
    steps_left_out: str | None


def list_trials(report: Report) -> TrialListing:
    counts = {outcome: report.count(outcomes=(outcome,)) for outcome in OUTCOMES}
    shares = _shares(counts)
    budget = _MOST_CHARACTERS // (sum(shares.values()) or 1)
    rows = {outcome: list(_rows(report, outcome, share, budget)) for outcome, share in shares.items() if share}
    missing = [
        f"{rest:,} {OUTCOME_LABELS[outcome]}"
        for outcome, count in counts.items()
        if (rest := count - len(rows.get(outcome, ())))
    ]
    note = f"To stay quick, the page leaves out these trials: {listed(missing)}. A .csv or .jsonl export has them all."
    return TrialListing(rows, note if missing else None, _add_steps(report, rows))


def _add_steps(report: Report, rows: dict[Outcome, list[TrialRow]]) -> str | None:
    """Give the rows their steps, failures first, in the room that is left. Return a sentence if some get none."""
    room = _MOST_CHARACTERS - sum(row.size for group in rows.values() for row in group)
    log, run, reader = report.project.log, report.started.number, TrialReader(report.project)
    # A target's `messages` setting takes them from the output, and the stored trace has no sign of that.
    named = {target.name for target in report.suite.targets if target.messages}
    places = [
        (group, at)
        for group in rows.values()
        for at, row in enumerate(group)
        if row.target in named or may_have_steps(log, run, row.key)
    ]
    for done, (group, at) in enumerate(places):
        if room < _MIN_STEPS_LENGTH:
            return (
                f"To stay quick, the page leaves out the steps of its last {counted(len(places) - done, 'trial')}. "
                "`run results --full` shows them."
            )
        share = min(max(room // (len(places) - done), _MIN_STEPS_LENGTH), _MAX_STEPS_LENGTH)
        row = group[at]
        steps = ShownSteps(parts_of(detail := reader.get(run, row.key)), share)
        group[at] = _with_steps(row, detail, steps)
        room -= steps.size + group[at].size - row.size
    return None


def _with_steps(row: TrialRow, detail: TrialDetail, steps: ShownSteps) -> TrialRow:
    """Add the steps to a row, and take from it what they show."""
    parts = steps.parts
    in_steps = detail.case.values.keys() - parts.values.keys()
    in_chat = {check.evaluator for check in detail.checks} - {check.evaluator for check in parts.checks}

    def kept(label: str) -> bool:
        return label.rpartition(".")[0] not in in_chat and label.removesuffix(" error") not in in_chat

    return replace(
        row,
        steps=steps,
        values=[(name, text) for name, text in row.values if name not in in_steps],
        results=[(label, text) for label, text in row.results[parts.result_in_chat :] if kept(label)],
        metrics=[metric for metric in row.metrics if kept(metric[0])],
    )


def _shares(counts: dict[Outcome, int]) -> dict[Outcome, int]:
    """Decide how many trials of each outcome the page lists: a minimum of each, then failures before the rest."""
    shares = {outcome: min(count, _MIN_PER_OUTCOME) for outcome, count in counts.items()}
    for outcome, count in counts.items():
        shares[outcome] = min(count, shares[outcome] + MOST_TRIALS - sum(shares.values()))
    return shares


def _rows(report: Report, outcome: Outcome, share: int, budget: int) -> Iterator[TrialRow]:
    room, limit = share * budget, min(max(budget // 4, _MIN_VALUE_LENGTH), _MAX_VALUE_LENGTH)
    for entry in islice(report.entries(outcomes=(outcome,)), share):
        yield (row := _row(report, entry, outcome, limit))
        room -= row.size
        if room < 0:
            return


def _row(report: Report, entry: Entry, outcome: Outcome, limit: int) -> TrialRow:
    trial = entry.trial
    results = [
        ("simulated user's error" if trial.user_erred else "error", trial.error)
        if trial.error
        else ("output", trial.output),
        *((f"{name} error", text) for name, text in trial.evaluator_errors.items()),
        *trial.notes.items(),
    ]
    usages = {"Target": trial.usage, "Simulated user": trial.user_usage} if trial.user_usage else {}
    return TrialRow(
        key=trial.key,
        spent=" ".join(f"{who}: {spent(used)}." for who, usage in usages.items() if (used := Spending.of(usage))),
        outcome=outcome,
        name=trial_name(report.run, trial),
        target=trial.target,
        gist=one_line(trial.reason or as_text(trial.output), 200),
        latency="" if trial.latency is None else duration(trial.latency),
        metrics=[(name, measured(value), name in trial.missed) for name, value in trial.metrics.items()],
        results=[(label, excerpt(value, limit)) for label, value in results],
        values=[(name, excerpt(value, limit)) for name, value in [*entry.case.values.items(), *labelled_checks(entry)]],
    )
