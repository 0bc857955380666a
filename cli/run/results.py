"""`evaltrail run results`."""

from itertools import islice
from typing import Annotated, cast

import typer

from evaltrail.cli.declarations import limit_option, option
from evaltrail.cli.options import AsJson, Run, Where, open_workspace
from evaltrail.cli.printing import note, print_json_list, say
from evaltrail.cli.trial_detail import print_trial, trial_json
from evaltrail.cli.trial_list import print_trials
from evaltrail.domain.scoring.evaluation import Outcome
from evaltrail.engine import TrialFilter

_LISTED_TRIALS = 50


def results(
    ctx: typer.Context,
    run: Run = "latest",
    target: Annotated[str | None, option("--target NAME", "Include only this target.", completes="target")] = None,
    case: Annotated[str | None, option("--case NAME", "Show this case's trials in full.", completes="case")] = None,
    outcome: Annotated[
        list[str] | None,
        option("--outcome OUTCOME", "Filter by passed, failed, error or unscored.", completes="outcome"),
    ] = None,
    search: Annotated[str, option("--search TEXT", "Search cases' names and values, outputs, errors and notes.")] = "",
    where: Where = None,
    expected: Annotated[str | None, option("--expected CLASS", "Filter by a classification's expected class.")] = None,
    predicted: Annotated[
        str | None, option("--predicted CLASS", "Filter by the predicted class, or '' for no label.")
    ] = None,
    evaluator: Annotated[str | None, option("--evaluator NAME", "The classification that those two refer to.")] = None,
    full: Annotated[bool, option("--full", "Show each trial in full, with its trace.")] = False,
    limit: Annotated[
        int | None, limit_option(f"List N trials; 0 is all. Default: {_LISTED_TRIALS}, or all in JSON.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List a run's trials, failures first, or show some in full."""
    workspace = open_workspace(ctx)
    # The run's id is used from here on, because a new run would change what `latest` means.
    found, trials = workspace.runs.get(run), workspace.trials
    outcomes = cast(tuple[Outcome, ...], tuple(outcome or ()))
    only = TrialFilter(target, case, outcomes, search, tuple(where or ()), expected, predicted, evaluator)
    if as_json:
        every = islice(trials.list(found.id, only), limit or None)
        print_json_list(trial_json(trials.get(found.id, each.key)) if full else each.as_json() for each in every)
        return
    count = trials.count(found.id, only)
    shown = min(count, _LISTED_TRIALS if limit is None else limit or count)
    listed = trials.failures_first(found.id, only, shown)
    if not count:
        note(f"Run {found.run} has no {'such trials' if found.executed else 'trials'}.")
    elif full or case is not None:
        for place, trial in enumerate(listed):
            if place:
                say()
            print_trial(trials.get(found.id, trial.key))
    else:
        print_trials(listed, with_target=len(found.targets) > 1 and target is None, with_iteration=found.iterations > 1)
    if shown < count:
        note(f"{shown:,} of {count:,} trials. --limit 0 shows all, and --case NAME one case in full.", "dim")
