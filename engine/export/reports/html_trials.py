"""Chooses the trials that an HTML page lists: failures first, and no more than a browser opens quickly."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from evaltrail.domain.results.figures import duration, measured
from evaltrail.domain.scoring.evaluation import OUTCOMES, Outcome
from evaltrail.domain.text.wording import listed
from evaltrail.domain.values.typed import as_text
from evaltrail.engine.export.reports.plain_text import excerpt, labelled_checks, one_line, trial_name
from evaltrail.engine.export.reports.report import Entry, Report

MOST_TRIALS = 3_000
_MOST_CHARACTERS = 15_000_000
_MIN_PER_OUTCOME = 250
_MIN_VALUE_LENGTH, _MAX_VALUE_LENGTH = 2_000, 100_000
OUTCOME_LABELS: dict[Outcome, str] = {"failed": "failed", "error": "erred", "passed": "passed", "unscored": "unscored"}


@dataclass(frozen=True)
class Row:
    outcome: Outcome
    name: str
    target: str
    gist: str
    latency: str
    metrics: list[tuple[str, str, bool]]
    """The name and formatted value of each of the trial's metrics, and whether the metric missed its objective."""
    results: list[tuple[str, str]]
    values: list[tuple[str, str]]


@dataclass(frozen=True)
class Listing:
    rows: dict[Outcome, list[Row]]
    left_out: str | None


def list_trials(report: Report) -> Listing:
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
    return Listing(rows, note if missing else None)


def _shares(counts: dict[Outcome, int]) -> dict[Outcome, int]:
    """Decide how many trials of each outcome the page lists: a minimum of each, then failures before the rest."""
    shares = {outcome: min(count, _MIN_PER_OUTCOME) for outcome, count in counts.items()}
    for outcome, count in counts.items():
        shares[outcome] = min(count, shares[outcome] + MOST_TRIALS - sum(shares.values()))
    return shares


def _rows(report: Report, outcome: Outcome, share: int, budget: int) -> Iterator[Row]:
    room, limit = share * budget, min(max(budget // 4, _MIN_VALUE_LENGTH), _MAX_VALUE_LENGTH)
    for entry in islice(report.entries(outcomes=(outcome,)), share):
        yield (row := _row(report, entry, outcome, limit))
        room -= sum(len(label) + len(text) for label, text in [*row.results, *row.values])
        if room < 0:
            return


def _row(report: Report, entry: Entry, outcome: Outcome, limit: int) -> Row:
    trial = entry.trial
    results = [
        ("error", trial.error) if trial.error else ("output", trial.output),
        *((f"{name} error", text) for name, text in trial.evaluator_errors.items()),
        *trial.notes.items(),
    ]
    return Row(
        outcome=outcome,
        name=trial_name(report.run, trial),
        target=trial.target,
        gist=one_line(trial.reason or as_text(trial.output), 200),
        latency="" if trial.latency is None else duration(trial.latency),
        metrics=[(name, measured(value), name in trial.missed) for name, value in trial.metrics.items()],
        results=[(label, excerpt(value, limit)) for label, value in results],
        values=[(name, excerpt(value, limit)) for name, value in [*entry.case.values.items(), *labelled_checks(entry)]],
    )
