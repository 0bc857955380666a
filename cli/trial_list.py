"""Prints trials in brief, each as a title or as a row of a table."""

from collections.abc import Iterable

from rich.text import Text

from evaltrail.cli.tables import Cell, print_table
from evaltrail.domain.results.figures import SYMBOLS
from evaltrail.domain.values.typed import as_text
from evaltrail.engine import TrialView
from evaltrail.presentation.literal import one_line
from evaltrail.presentation.trial_wording import (
    STYLES,
)

_CELL_WIDTH = 200


def trial_title(trial: TrialView, *, with_target: bool, with_iteration: bool) -> Text:
    outcome = trial.outcome or "pending"
    target = f" · {one_line(trial.target)}" if with_target else ""
    iteration = f" · iteration {trial.iteration}" if with_iteration else ""
    return Text.assemble((SYMBOLS[outcome], STYLES[outcome]), " ", (one_line(trial.case), "bold"), target, iteration)


def print_trials(trials: Iterable[TrialView], *, with_target: bool, with_iteration: bool) -> None:
    def row(trial: TrialView) -> list[Cell]:
        outcome = trial.outcome or "pending"
        return [
            Text.assemble((outcome, STYLES[outcome]), f" (label: {trial.label.verdict})" if trial.label else ""),
            trial.case,
            *([trial.target] if with_target else []),
            *([str(trial.iteration)] if with_iteration else []),
            one_line(trial.reason or as_text(trial.output), _CELL_WIDTH),
        ]

    optional = [*(["Target"] if with_target else []), *(["#"] if with_iteration else [])]
    print_table(["Outcome", "Case", *optional, "Reason, or output"], map(row, trials), whole=[0], wrap=True)
