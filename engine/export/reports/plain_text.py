"""Plain-text descriptions of a run and its trials, shared by the HTML, Markdown, JUnit and Excel exports."""

from collections.abc import Iterator
from typing import NamedTuple

from evaltrail.domain.results.explaining.explanation import Explanation
from evaltrail.domain.results.explaining.wording import points, sentence
from evaltrail.domain.results.figures import percent, spending_of
from evaltrail.domain.results.summary import TargetSummary
from evaltrail.domain.scoring.evaluation import Outcome
from evaltrail.domain.text.control_characters import visible
from evaltrail.domain.text.wording import counted
from evaltrail.domain.values.typed import Value, as_text
from evaltrail.engine.analysis.comparing.baseline_wording import against_baseline, baseline_remarks, stopping_remarks
from evaltrail.engine.export.reports.report import Entry
from evaltrail.engine.results.run_view import RunView
from evaltrail.engine.results.trial_parts import TrialParts
from evaltrail.engine.results.trial_view import TrialView
from evaltrail.engine.suitefile.check_text import named_checks


class Verdict(NamedTuple):
    outcome: Outcome
    word: str
    sentence: str
    """A sentence on whether the run passed its gate. It contains no text from the user, so it needs no escaping."""


def verdict_on(run: RunView) -> Verdict:
    if not run.has_verdict:
        word = "Still going" if run.status == "running" else "Unfinished"
        scored = f"{run.scored:,} of {counted(run.trials, 'trial')} scored"
        state = "is going" if run.status == "running" else "failed" if run.status == "failed" else f"was {run.status}"
        return Verdict("error", word, f"The run {state}, with {scored}, so the gate has no verdict.")
    if run.passed is None:
        return Verdict("unscored", "Unscored", run.unscored_sentence)
    remarks = "".join(f" {each}" for each in remarks_on(run))
    if run.passed:
        return Verdict("passed", "Passed", f"The gate holds.{remarks}")
    failing = sum(target.gate is False for target in run.targets)
    whose = f" for {failing:,} of {len(run.targets):,} targets" if len(run.targets) > 1 else ""
    return Verdict("failed", "Failed", f"The gate fails{whose}.{remarks}")


def remarks_on(run: RunView) -> list[str]:
    return [*baseline_remarks(run.baseline), *stopping_remarks(run)] if run.baseline else []


def gate_of(run: RunView, target: TargetSummary) -> bool | None:
    """Return whether the target passed the gate, or None if the run is incomplete or the gate had nothing to check."""
    return target.gate if run.has_verdict else None


def baseline_notes(run: RunView) -> Iterator[tuple[str, str]]:
    """Yield (target name, remark) on how each target compares with the baseline, without repeating gate failures."""
    failures = {target.name: target.gate_failures for target in run.targets}
    for name, _, words, notes in against_baseline(run):
        yield from ((name, each) for each in (words, *notes) if each not in failures[name])


def utc_time(stamp: str) -> str:
    return stamp.replace("T", " ")[:19] + " UTC"


def describe_change(explanation: Explanation) -> str:
    """Describe the overall change in pass rate, to head the list of causes. The text needs no escaping."""
    if explanation.share is None or not explanation.causes:
        return sentence(explanation)
    rates = " → ".join(percent(float(rate or 0)) for rate in explanation.rates)
    return f"Over all of each side's cases, the pass rate went {rates}: {points(explanation)[0]} points."


def facts(run: RunView) -> Iterator[tuple[str, str]]:
    """Yield (label, text) pairs for a report's header: the run's start time, size, commit, data, cost and so on."""
    yield "Started", utc_time(run.started)
    if run.chosen:
        yield "Only", run.chosen_in_words
    yield "Trials", f"{run.scored:,} of {run.trials:,}" if run.status == "decided" else f"{run.trials:,}"
    if run.until_decided:
        yield "Seed", str(run.until_decided.seed)
    if run.iterations > 1:
        yield "Iterations", f"{run.iterations:,}"
    if run.baseline:
        yield "Baseline", run.baseline.title + (", with changes accepted" if run.accepts_changes else "")
    if run.commit:
        yield "Commit", run.commit
    if run.data_files:
        yield "Data", ", ".join(run.data_files)
    if run.tags:
        yield "Tags", ", ".join(f"{key}={value}" for key, value in run.tags.items())
    yield from spending(run)


def spending(run: RunView) -> Iterator[tuple[str, str]]:
    """Yield (label, text) pairs for cost, latency and tokens, with each spender's usage apart."""
    if run.spent:
        yield "Cost", run.spent
    by_target = {target.name: spending_of(target) for target in run.targets}
    labels = {"latency": "Latency", "target": "Target usage", "judges": "Judge usage", "user": "Simulated user"}
    for who, label in labels.items():
        named = {name: spent[who] for name, spent in by_target.items() if who in spent}
        if named:
            yield label, "; ".join(f"{name}: {spent}" if len(by_target) > 1 else spent for name, spent in named.items())


def trial_name(run: RunView, trial: TrialView) -> str:
    return f"{trial.case} (iteration {trial.iteration})" if run.iterations > 1 else trial.case


def excerpt(value: Value, limit: int) -> str:
    """Format a value with control characters made visible. Past `limit` characters, it says how many were cut."""
    text = as_text(value, indent=2)
    rest = f"… ({counted(len(text) - limit, 'more character')} left out)" if len(text) > limit else ""
    return visible(text[:limit]) + rest


def one_line(text: str, limit: int) -> str:
    return visible(text[:limit]).replace("\n", "↵") + ("…" if len(text) > limit else "")


def labelled_checks(entry: Entry) -> list[tuple[str, str]]:
    """Return a label and the text of each check of a trial's case. They say what its results' names stand for."""
    return [(f"check {name}", line) for name, line in named_checks(entry.case.checks).items()]


def _labelled_steps(parts: TrialParts) -> Iterator[tuple[str, Value]]:
    yield from ((line.label, line.text) for line in parts.steps)
    if chat := parts.chat:
        for turn in chat.turns:
            yield from ((f"turn {turn.number} {line.label}", line.text) for line in turn.lines())
        yield "ended", chat.ending
        yield from (("not reached", message) for message in chat.unsaid)


def describe_trial(entry: Entry, limit: int, steps: TrialParts | None = None) -> str:
    """Describe a trial in a few labelled lines: why it didn't pass, its output, and its case's values and checks.

    With `steps`, its chat or its tool calls follow, in place of the case's list of turns or of spans.
    """
    trial, values = entry.trial, steps.values if steps else entry.case.values
    parts: list[tuple[str, Value]] = [("reason", trial.reason)] if trial.reason else []
    if not trial.error:
        parts.append(("output", trial.output))
    parts += [(f"case.{name}", value) for name, value in values.items()]
    parts += labelled_checks(entry)
    parts += _labelled_steps(steps) if steps else ()
    lines = (f"{one_line(label, 100)}: {excerpt(value, limit) or '(empty)'}" for label, value in parts)
    return "\n".join(each.replace("\n", "\n  ") for each in lines)
