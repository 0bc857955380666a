"""Prints one run's summary: each target's metrics and gate, then the first failures."""

import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime

from rich.text import Text

from evaltrail.cli.printing import say, warn
from evaltrail.cli.run.classification import print_classification
from evaltrail.cli.tables import Cell, print_table
from evaltrail.cli.trial_list import trial_title
from evaltrail.domain.results.figures import (
    ATTEMPT_HEADINGS,
    attempt_figures,
    attempts_note,
    cases_in_words,
    duration,
    interval,
    left_out_in_words,
    metric_figures,
    percent,
    spending_of,
)
from evaltrail.domain.text.wording import counted
from evaltrail.domain.values.typed import as_text
from evaltrail.engine import (
    Baseline,
    MetricSummary,
    Ranking,
    Refused,
    RunView,
    TargetSummary,
    TrialFilter,
    TrialView,
    Workspace,
)
from evaltrail.engine.frontend import (
    NUMERIC_COLUMNS,
    against_baseline,
    baseline_remarks,
    ranking_columns,
    ranking_note,
    ranking_title,
    sentence,
    stopping_remarks,
)
from evaltrail.presentation.literal import literal, one_line
from evaltrail.presentation.times import local_time
from evaltrail.presentation.trial_wording import STYLES

_FAILURES = 6
"""How many failed trials a run's summary aims to list. Failing targets share them, but each gets at least one."""
_REASON_WIDTH = 220
_OUTPUT_WIDTH = 66
_NAME_WIDTH = 20
"""The width that an 80-column terminal leaves for a metric's name."""


def print_summary(workspace: Workspace, run: RunView, *, command: str = "evaltrail") -> None:
    """Print a run's summary. Suggested commands start with `command`, which may include `-C DIR`."""
    facts = literal(f" · {' · '.join(_facts(run))}", "not bold")
    say(literal(f"Run {run.run} of {run.suite}", "bold").append_text(facts))
    if run.imported:
        say(f"Imported: {one_line(run.imported.words, _REASON_WIDTH)}", "dim")
    if run.parent:
        say(f"The outputs of run {run.parent}, rescored.", "dim")
    if run.left_out:
        say(f"Left out: {left_out_in_words(run.left_out)}.", STYLES["error"])
    if run.spent:
        say(f"Cost: {run.spent}")
    if run.tags:
        say(", ".join(f"{key}={value}" for key, value in run.tags.items()), "dim")
    for target in run.targets:
        say()
        _print_target(target, run.iterations, judged=run.has_verdict)
    with suppress(Refused):  # the run was deleted while it ran, which hides its trials
        _print_failures(workspace, run, command)
    if ranking := workspace.runs.rank(run):
        _print_ranking(ranking)
    if run.baseline:
        _print_baseline(workspace, run, run.baseline, command)
    say()
    warn(run.warnings)
    _print_verdict(run, command)
    if run.output and run.output.error:
        say(run.output.sentence, f"bold {STYLES['error']}")
        say(f"The run is kept. Try again:  {command} run output {run.run}", "dim")
    elif run.output:
        say(run.output.sentence, "dim")


def _facts(run: RunView) -> Iterator[str]:
    if run.chosen:
        yield run.chosen_in_words
    yield counted(run.trials, "trial") if run.scored == run.trials else f"{run.scored:,} of {run.trials:,} trials"
    if run.until_decided:
        yield f"seed {run.until_decided.seed}"
    if run.iterations > 1:
        yield f"{run.iterations:,} iterations"
    yield local_time(run.started)
    if run.resumed:
        yield "resumed"
    elif run.finished:
        seconds = (datetime.fromisoformat(run.finished) - datetime.fromisoformat(run.started)).total_seconds()
        # These times are in whole seconds.
        if seconds > 1:
            yield f"{seconds:.0f} s" if seconds < 60 else duration(seconds)


def _print_target(target: TargetSummary, iterations: int, *, judged: bool) -> None:
    title = literal(target.name, "bold cyan")
    if target.pass_rate is not None:
        bounds = interval(target.low, target.high, as_percent=True)
        title = Text.assemble(title, (f"  {percent(target.pass_rate)} pass", "bold"), f" (95% interval {bounds})")
    say(title)
    say(cases_in_words(target), indent=2)
    if target.metrics and target.cases:
        print_table(
            ["Metric", "Mean", "95% interval", "Objective", "Scored", "Erred", "Skipped"],
            _metric_rows(target.metrics),
            right=[1, 4, 5, 6],
            whole=[2],
            wrap=True,
            indent=2,
        )
    for name, metric in target.metrics.items():
        if metric.unusable:
            say(f"{name} could not be measured on {counted(metric.unusable, 'output')}, which failed.", indent=2)
    if idle := [name for name, metric in target.metrics.items() if metric.scored and not metric.decides]:
        say(f"Without a threshold, these decide no case: {', '.join(idle)}.", "dim", indent=2)
    if rows := [list[Cell](row.values()) for row in attempt_figures(target)]:
        print_table(list(ATTEMPT_HEADINGS), rows, right=[0, 1, 3], whole=[2, 4], wrap=True, indent=2)
    if judged and (note := attempts_note(target, iterations)):
        say(note, "dim", indent=2)
    for who, spent in spending_of(target).items():
        say(f"{who.capitalize()}: {spent}", indent=2)
    for name, found in target.classification.items():
        print_classification(name, found)
    if judged and target.gate:
        say("✓ The gate holds.", STYLES["passed"], indent=2)
    elif judged and target.gate_failures:
        say(f"✗ The gate fails: {'; '.join(target.gate_failures)}.", STYLES["failed"], indent=2)


def _metric_rows(metrics: Mapping[str, MetricSummary]) -> Iterator[list[Cell]]:
    """Yield a table row per metric. If a metric's name is too long, group its evaluator's metrics under a heading."""
    crowded = {name.partition(".")[0] for name in metrics if len(name) > _NAME_WIDTH}
    heading = None
    for name, metric in metrics.items():
        evaluator, dot, own = name.partition(".")
        if evaluator not in crowded or not dot:
            yield _metric_row(name, metric)
            continue
        if evaluator != heading:
            heading = evaluator
            yield [evaluator, *[""] * 6]
        yield _metric_row(f"  .{own}", metric)


def _metric_row(name: str, metric: MetricSummary) -> list[Cell]:
    figures = metric_figures(metric)
    erred = Text(figures["erred"], STYLES["error"] if metric.errors else "")
    return [name, *(erred if column == "erred" else figure for column, figure in figures.items())]


def _first_failures(workspace: Workspace, run: RunView, target: TargetSummary, room: int) -> list[TrialView]:
    """Return up to `room` of a target's trials that failed or erred, at most one per case."""

    def first(only: TrialFilter) -> list[TrialView]:
        by_case: dict[str, TrialView] = {}
        for trial in workspace.trials.page(run.id, 0, room * min(run.iterations, 100), only):
            by_case.setdefault(trial.case, trial)
        return list(by_case.values())

    failed = first(TrialFilter(target.name, outcomes=("failed",)))[: room - 1 if target.errors else room]
    seen = {trial.case for trial in failed}
    erred = [trial for trial in first(TrialFilter(target.name, outcomes=("error",))) if trial.case not in seen]
    return [*failed, *erred][:room]


def _print_failures(workspace: Workspace, run: RunView, command: str) -> None:
    failing = [target for target in run.targets if target.failed or target.errors]
    room = max(_FAILURES // (len(failing) or 1), 1)
    trials = [trial for target in failing for trial in _first_failures(workspace, run, target, room)]
    if not trials:
        return
    total = sum(target.failed + target.errors for target in failing)
    say()
    say(f"Failures ({total:,})" if len(trials) == total else f"First failures ({len(trials)} of {total:,})", "bold")
    for trial in trials:
        say(trial_title(trial, with_target=len(run.targets) > 1, with_iteration=run.iterations > 1), indent=2)
        say(one_line(trial.reason, _REASON_WIDTH), indent=4)
        if not trial.error:
            say(f"output: {one_line(as_text(trial.output), _OUTPUT_WIDTH) or '(empty)'}", "dim", indent=4)
    say()
    say(f"Every trial:  {command} run results {run.run}", "dim")
    say(f"One in full:  {command} run results {run.run} --case {shlex.quote(trials[0].case)}", "dim")


def _print_ranking(ranking: Ranking) -> None:
    columns = ranking_columns(ranking)
    say()
    say(ranking_title(ranking), "bold")
    if len(columns) > 1:
        right = [index for index, heading in enumerate(columns) if heading in NUMERIC_COLUMNS]
        whole = [index for index, heading in enumerate(columns) if heading != "Target"]
        print_table(list(columns), zip(*columns.values(), strict=True), right=right, whole=whole, wrap=True, indent=2)
    say(ranking_note(ranking), indent=2)


def _print_baseline(workspace: Workspace, run: RunView, baseline: Baseline, command: str) -> None:
    say()
    from evaltrail.cli.slice_text import print_search  # It loads the code that compares runs, which is slow to import.

    imported = baseline.run and workspace.runs.get(baseline.run).imported
    say(f"Baseline: {baseline.title}{', imported from a bundle' if imported else ''}", "bold")
    for remark in baseline_remarks(baseline):
        say(remark, STYLES["error"], indent=2)
    searches = workspace.slices.against_baseline(run)
    for name, title, words, notes in against_baseline(run):
        say(f"{title}: {words}.", indent=2)
        for note in notes:
            say(sentence(note), indent=4)
        if name in searches and searches[name].worse:
            print_search(searches[name], ("the baseline", "this run"), indent=4)
    for remark in stopping_remarks(run):
        say(remark, indent=2)
    if run.status == "decided" and run.resumable:
        say(f"Run the rest:  {command} run resume {run.run}", "dim", indent=2)
    if baseline.run and (regressed := run.regressions):
        target = max(regressed, key=regressed.__getitem__)
        sides = shlex.join([f"{baseline.run}:{baseline.targets[target]}", f"{run.run}:{target}"])
        say(f"Case by case:  {command} run compare {sides}", "dim", indent=2)
        say(f"Why it moved:  {command} run explain {sides}", "dim", indent=2)


def _print_verdict(run: RunView, command: str) -> None:
    if run.status == "running":
        say(f"The run is still going, so the gate has no verdict yet. {run.waiting or ''}".rstrip(), "bold")
    elif not run.has_verdict:
        reason = run.reason or "Its process is gone."
        say(f"The run did not finish, so the gate has no verdict. {reason}", f"bold {STYLES['error']}")
        if run.resumable:
            limit = "" if run.max_cost is None else " [--max-cost USD]"
            say(f"Go on with it, under the settings that it began with:  {command} run resume {run.run}{limit}", "dim")
    elif run.passed is None:
        say(run.unscored_sentence, "bold")
        say(f"Read the outputs:  {command} run results {run.run}", "dim")
    elif run.passed:
        accepted = ", with changes accepted" if run.accepts_changes else ""
        say(f"Passed: the gate holds{accepted}.", f"bold {STYLES['passed']}")
    else:
        names = ", ".join(target.name for target in run.targets if target.gate is False)
        say(f"Failed: the gate fails for {names}.", f"bold {STYLES['failed']}")
