"""Formats trial outcomes, run statuses and gate results. A colour always comes with a symbol."""

from rich.text import Text

from evaltrail.domain.results.figures import DASH, SYMBOLS, percent
from evaltrail.engine import Label, RunView
from evaltrail.presentation.trial_wording import STYLES

_STATUSES = {
    "running": ("▶", "cyan"),
    "completed": ("●", ""),
    "decided": ("◐", ""),
    "stopped": ("■", "yellow"),
    "interrupted": ("!", "yellow"),
    "failed": ("✗", "red"),
}


def outcome_mark(outcome: str | None, words: str = "") -> Text:
    """Return the coloured symbol of an outcome, followed by `words`. None means that the trial isn't scored yet."""
    outcome = outcome or "pending"
    return Text.assemble((f"{SYMBOLS[outcome]} {words}".rstrip(), STYLES[outcome]))


def label_mark(label: Label | None) -> Text:
    # A label's mark differs from an outcome's, since both appear side by side.
    return Text.assemble((f"◆ labelled {label.verdict}", "magenta")) if label else Text()


def status(run: RunView) -> Text:
    symbol, style = _STATUSES[run.status]
    return Text.assemble((f"{symbol} {run.status}", style))


def pass_rate(run: RunView) -> float | None:
    """Return the pass rate over all of a run's targets, or None if nothing has passed, failed or erred."""
    judged = sum(target.passed + target.failed + target.errors for target in run.targets)
    return sum(target.passed for target in run.targets) / judged if judged else None


def result(run: RunView) -> Text:
    """Return a run's pass rate, marked with the gate's result if the run has one."""
    rates = [target.pass_rate for target in run.targets if target.pass_rate is not None]
    words = percent(pass_rate(run)) if rates else "unscored" if run.status == "completed" else DASH
    words += f" of {run.chosen[0]:,} chosen" if run.chosen and rates else ""
    if run.passed is None:
        return outcome_mark("pending" if run.status == "running" else "unscored", words)
    return outcome_mark("passed" if run.passed else "failed", words)


def chosen(run: RunView) -> Text:
    """Return the size of a run of only some cases, so that its pass rate isn't taken for the suite's."""
    return Text.assemble((run.chosen_in_words, "yellow"))


def gate(run: RunView) -> Text:
    if run.passed is not None:
        accepted = ", changes accepted" if run.accepts_changes else ""
        outcome, words = ("passed", "gate holds") if run.passed else ("failed", "gate fails")
        return outcome_mark(outcome, words + accepted)
    if run.status == "running":
        return outcome_mark("pending", "gate undecided")
    return Text(run.why_unscored if run.status == "completed" else "no verdict")


def with_math_signs(objective: str) -> str:
    return objective.replace(">=", "≥").replace("<=", "≤")
