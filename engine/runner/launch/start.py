"""Starting a run: everything is checked first; then the file, the sources and the run's first event go in together."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from evaltrail.domain.commands.validation import SUITE_FILE_ENDINGS
from evaltrail.domain.errors import Refused
from evaltrail.domain.events.runs import RunStarted
from evaltrail.domain.suite.model import Suite, Target, named
from evaltrail.domain.suite.variants import with_variants
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.calls.run_loop import open_run_loop
from evaltrail.engine.editing.binding import Binder
from evaltrail.engine.editing.editor import Edit
from evaltrail.engine.editing.locations import rebase_path
from evaltrail.engine.export.outputs.adding import check_output
from evaltrail.engine.project.ids import new_id
from evaltrail.engine.project.project import Project
from evaltrail.engine.project.worktree import uncommitted_files
from evaltrail.engine.results.run_view import RunView
from evaltrail.engine.runner.baseline.choosing import fetched, with_baseline
from evaltrail.engine.runner.cost.budget import check_priced
from evaltrail.engine.runner.launch.fingerprints import target_reads, with_code
from evaltrail.engine.runner.launch.first_event import Beginning
from evaltrail.engine.runner.launch.placing import placed_pipelines
from evaltrail.engine.runner.launch.preflight import check_mappings
from evaltrail.engine.runner.launch.supervisor import Supervisor
from evaltrail.engine.runner.launch.variants import grid, varied
from evaltrail.engine.runner.options import RunOptions
from evaltrail.engine.runner.pipeline.reuse import with_earlier_results
from evaltrail.engine.runner.pipeline.trial import TargetPipeline, Trial
from evaltrail.engine.suitefile.document import refuse_table
from evaltrail.engine.suitefile.planning import Plan, plan_file, plan_refresh, retry_if_stale
from evaltrail.eventstore import operation_kinds
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import cases, suites


class ChosenTargets(NamedTuple):
    suite: Suite
    """As the run will see it."""
    targets: list[Target]
    variants: dict[str, dict[str, Json]] | None
    warnings: tuple[str, ...]
    """About the variants' options."""


def start_run(
    project: Project,
    suite: str,
    options: RunOptions,
    message: str | None,
    on_edit: Callable[[Edit], None] | None,
    on_progress: Callable[[RunView], None] | None,
    *,
    force: bool = False,
    planner: Callable[[], AbstractContextManager[Plan]] | None = None,
) -> RunView:
    """`planner` makes the suite itself, and `suite` is then empty."""
    is_file = suite.lower().endswith(SUITE_FILE_ENDINGS)
    file = rebase_path(suite, project.here, project.root) if is_file else None
    options = RunOptions.parse(options.model_dump())
    beginning = Beginning(
        project, operation_kinds.APPLY if is_file or planner else operation_kinds.SOURCE_SYNC, "run start", message
    )
    baseline = fetched(project, options.baseline)
    uncommitted = uncommitted_files(project.root)

    def planning() -> AbstractContextManager[Plan]:
        return plan_run(project, suite, force)

    def attempt() -> RunView:
        def describe(applied: Suite, begun: partial[RunStarted]) -> RunStarted:
            chosen, count = checked_cases(project.log, with_variants(applied, choice.variants), pipelines, options)
            run = begun(
                case_count=count,
                iterations=options.iterations,
                concurrency=options.concurrency,
                timeout=options.timeout,
                cases=chosen or None,
                tags=options.tags or None,
                file=file,
                reads=target_reads(pipelines),
                reuse=options.reuse or None,
                max_cost=options.max_cost,
                variants=choice.variants,
            )
            run = with_code(project, run, pipelines, uncommitted)
            return with_baseline(project.log, run, baseline, accept_changes=options.accept_changes)

        with ExitStack() as held:
            with (planner or planning)() as plan:
                choice = checked_targets(project, plan.suite, options)
                run_loop = held.enter_context(
                    open_run_loop(project, choice.suite, timeout=options.timeout, concurrency=options.concurrency)
                )
                pipelines = held.enter_context(placed_pipelines(project, run_loop, choice.targets, options.cluster))
                edit, started = beginning.begin(plan, pipelines, held, describe)
            edit = replace(edit, warnings=tuple(dict.fromkeys((*edit.warnings, *choice.warnings))))
            if on_edit and (edit.changed or edit.warnings):
                on_edit(edit)
            trials = with_earlier_results(project, started, pipelines, planned_trials(project, started, pipelines))
            return Supervisor(project, started.stream, on_progress).carry_out(run_loop, trials)

    return retry_if_stale(attempt)


def plan_run(project: Project, suite: str, force: bool) -> AbstractContextManager[Plan]:
    """`suite` is a name or a file."""
    if suite.lower().endswith(SUITE_FILE_ENDINGS):
        return plan_file(project, project.here / suite, force=force)
    if not suites.by_name(project.log, suite):
        refuse_table(suite)
    return plan_refresh(project, suites.named(project.log, suite))


def checked_targets(project: Project, suite: Suite, options: RunOptions) -> ChosenTargets:
    chosen = _chosen_targets(suite, options.targets)
    binder = Binder.of(project.root, suite)
    variants = grid(binder, suite, chosen, options.vary) or None
    suite, ids = varied(suite, variants), {*(target.id for target in chosen), *(variants or ())}
    targets = [target for target in suite.targets if target.id in ids]
    check_output(project, suite)
    if options.max_cost is not None:
        check_priced(suite, targets)
    return ChosenTargets(suite, targets, variants, tuple(binder.warnings))


def checked_cases(
    log: Log, suite: Suite, pipelines: Sequence[TargetPipeline], options: RunOptions
) -> tuple[list[str], int]:
    """The ids of the cases chosen, if any are, and how many the run has."""
    chosen = list(dict.fromkeys(cases.named(log, suite.id, name).id for name in options.cases))
    if not (count := len(chosen) or cases.count(log, suite.id)):
        raise Refused(f"The suite {suite.name!r} has no cases.", "Add one, or import a file.")
    check_mappings(suite, pipelines, lambda: cases.every(log, suite.id))
    return chosen, count


def _chosen_targets(suite: Suite, names: Sequence[str]) -> list[Target]:
    if not suite.targets:
        hint = "Add the prompt or function to test with `evaltrail target add`, or under `targets` in a suite file."
        raise Refused(f"The suite {suite.name!r} has no targets.", hint, tui_hint="Add one in Setup.")
    chosen = {named(suite.targets, name, "target").id for name in names}
    return [target for target in suite.targets if not chosen or target.id in chosen]


def planned_trials(project: Project, run: RunStarted, pipelines: Sequence[TargetPipeline]) -> Iterator[Trial]:
    """In the run's order. Read in the calls' thread, through that thread's connection."""
    log = project.log
    chosen = run.cases and cases.by_ids(log, run.suite, run.cases, run.position).values()
    for place, case in enumerate(chosen or cases.every(log, run.suite, run.position)):
        for pipeline in pipelines:
            for iteration in range(1, run.iterations + 1):
                yield Trial(run.stream, new_id(), place, case, pipeline, iteration)
