"""Lists a run's trials for a table, failures first."""

from collections.abc import Sequence
from functools import partial

from rich.text import Text

from evaltrail.domain.values.typed import as_text
from evaltrail.engine import RunView, TrialFilter, TrialKey, TrialView, Workspace
from evaltrail.presentation.literal import one_line
from evaltrail.presentation.trial_wording import case_in_list
from evaltrail.tui.rendering.marks import label_mark, outcome_mark
from evaltrail.tui.rendering.target_names import short_names
from evaltrail.tui.widgets.listing import Cell, Column, Listing, as_line


def trial_listing(
    workspace: Workspace, run: RunView, only: TrialFilter, found: Sequence[TrialKey] | None = None
) -> Listing[TrialView]:
    """Return a listing of the trials that match `only`, or of the search result `found` if it is given."""
    trials, has_targets, has_iterations = workspace.trials, len(run.targets) > 1, run.iterations > 1
    targets = short_names(run, 16)
    columns = [Column("  case", min_width=18)]
    if has_targets:
        columns.append(Column("target", min_width=8))
    if has_iterations:
        columns.append(Column("#", right=True))
    columns.append(Column("reason or output", min_width=12))

    def cells(trial: TrialView) -> list[Cell]:
        summary = trial.reason or Text(one_line(as_text(trial.output), 200), "dim")
        if trial.label:
            summary = Text.assemble(label_mark(trial.label), "  ", as_line(summary))
        name = Text.assemble(outcome_mark(trial.outcome), " ", one_line(case_in_list(trial.case), 40))
        target = [targets[trial.target]] if has_targets else []
        iteration = [str(trial.iteration)] if has_iterations else []
        return [name, *target, *iteration, summary]

    listing = partial(Listing, columns=columns, cells=cells, key=lambda trial: trial.key)
    if found is not None:
        return listing(
            count=found.__len__,
            page=lambda offset, limit: trials.at(run.run, found[offset : offset + limit]),
            index_of=lambda key: found.index(key) if key in found else None,
        )
    empty = "Waiting for the first result…" if run.status == "running" else "The run ended before its first result."
    return listing(
        count=lambda: trials.count(run.run, only),
        page=lambda offset, limit: trials.page(run.run, offset, limit, only),
        index_of=lambda key: trials.index_of(run.run, key, only),
        empty=empty if only == TrialFilter() else "No such trials.\no changes the outcome, t the target.",
    )
