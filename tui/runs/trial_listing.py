"""A run's trials as a table, failures first."""

from collections.abc import Sequence

from rich.text import Text

from evaltrail.domain.values.typed import as_text
from evaltrail.engine import RunView, TrialFilter, TrialKey, TrialView, Workspace
from evaltrail.presentation.literal import one_line
from evaltrail.tui.rendering.marks import label_mark, marked
from evaltrail.tui.rendering.target_names import short_names
from evaltrail.tui.widgets.listing import Cell, Column, Listing, as_line


def trial_listing(
    workspace: Workspace, run: RunView, only: TrialFilter, found: Sequence[TrialKey] | None = None
) -> Listing[TrialView]:
    """With `found`, the result of a search, it lists just those."""
    trials, several, repeated = workspace.trials, len(run.targets) > 1, run.iterations > 1
    targets = short_names(run, 20)
    columns = [
        Column("  case", least=18),
        *[Column("target", least=8)] * several,
        *[Column("#", right=True)] * repeated,
        Column("reason or output", least=12),
    ]

    def cells(trial: TrialView) -> list[Cell]:
        said = trial.reason or Text(one_line(as_text(trial.output), 200), "dim")
        if trial.label:
            said = Text.assemble(label_mark(trial.label), "  ", as_line(said))
        name = Text.assemble(marked(trial.outcome), " ", one_line(trial.case, 40))
        return [name, *[targets[trial.target]] * several, *[str(trial.iteration)] * repeated, said]

    def key(trial: TrialView) -> TrialKey:
        return trial.key

    if found is not None:
        keys = found
        return Listing(
            columns,
            cells,
            key,
            keys.__len__,
            lambda offset, limit: trials.at(run.run, keys[offset : offset + limit]),
            lambda wanted: keys.index(wanted) if wanted in keys else None,
        )
    empty = "Waiting for the first result…" if run.status == "running" else "The run ended before its first result."
    return Listing(
        columns,
        cells,
        key,
        lambda: trials.count(run.run, only),
        lambda offset, limit: trials.page(run.run, offset, limit, only),
        lambda wanted: trials.index_of(run.run, wanted, only),
        empty if only == TrialFilter() else "No such trials.\no changes the outcome, t the target.",
    )
