"""Prints a run's labels, and how well the evaluators agree with them."""

from collections.abc import Sequence

from evaltrail.cli.printing import note, say
from evaltrail.cli.tables import print_table
from evaltrail.domain.values.typed import as_text
from evaltrail.engine import Agreement, EvaluatorAgreement, RunView, TrialView
from evaltrail.engine.frontend import review_wording as wording
from evaltrail.presentation.literal import one_line

_LISTED_DISAGREEMENTS = 10
_CELL_WIDTH = 200


def _headers(run: RunView) -> list[str]:
    return ["Case", *(["Target"] if len(run.targets) > 1 else []), *(["#"] if run.iterations > 1 else [])]


def _names(run: RunView, trial: TrialView) -> list[str]:
    cells = {"Case": trial.case, "Target": trial.target, "#": str(trial.iteration)}
    return [cells[header] for header in _headers(run)]


def print_labels(run: RunView, trials: Sequence[TrialView], *, waiting: bool) -> None:
    if waiting:
        # The outcome is left out, because it would bias the person who labels the trials.
        rows = [[*_names(run, trial), one_line(as_text(trial.output), _CELL_WIDTH)] for trial in trials]
        print_table([*_headers(run), "Output"], rows, wrap=True, empty="No trial waits for a label.")
        return
    rows = [
        [*_names(run, trial), trial.outcome or "pending", label.verdict, label.actor, label.reason or ""]
        for trial in trials
        if (label := trial.label)
    ]
    headers = [*_headers(run), "Outcome", "Label", "By", "Reason"]
    print_table(headers, rows, wrap=True, empty=f"Run {run.run} has no labels.")


def print_agreement(run: RunView, agreement: Agreement, *, full: bool) -> None:
    for sentence in wording.overview(agreement):
        say(sentence)
    for found in wording.shown(agreement) if agreement.labelled else ():
        _print_evaluator(run, found, full)
    for rate in agreement.rates:
        say()
        say(f"The pass rate of {one_line(rate.target)}", "bold")
        say(wording.about_rate(rate), indent=2)
    if not agreement.sample:
        note(f"\n`evaltrail review sample {run.run}` draws cases to label.", "dim")


def _print_evaluator(run: RunView, found: EvaluatorAgreement, full: bool) -> None:
    say()
    say(one_line(wording.title(found)), "bold")
    say(wording.about_evaluator(found), indent=2)
    if found.confusion.total:
        print_table(wording.MATRIX_HEADERS, wording.matrix_rows(found), right=[1, 2], indent=2)
    shown = found.disagreements[: None if full else _LISTED_DISAGREEMENTS]
    rows = [
        [*_names(run, each.trial), each.said, label.verdict, one_line(each.note, _CELL_WIDTH), label.reason or ""]
        for each in shown
        if (label := each.trial.label)
    ]
    if rows:
        say()
        print_table([*_headers(run), "It said", "Label", "Its note", "The label's reason"], rows, wrap=True, indent=2)
    if more := len(found.disagreements) - len(shown):
        say(f"{more:,} more, which --full lists.", "dim", indent=2)
