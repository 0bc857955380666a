"""`run start`: checks everything, commits the suite's changes with the run's first event, and runs the trials."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from evaltrail.domain.commands.validation import SUITE_FILE_ENDINGS, noun
from evaltrail.domain.errors import Refused
from evaltrail.domain.events.runs import RunStarted
from evaltrail.domain.suite.model import Case, Evaluator, Suite, Target, named
from evaltrail.domain.suite.variants import with_variants
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.calls.run_loop import RunLoop, open_run_loop
from evaltrail.engine.calls.workers.signature import has_callables
from evaltrail.engine.editing.binding import Binder
from evaltrail.engine.editing.editor import Edit, Editor
from evaltrail.engine.editing.locations import rebase_path
from evaltrail.engine.export.outputs.adding import check_output
from evaltrail.engine.project.ids import new_id
from evaltrail.engine.project.project import Project
from evaltrail.engine.results.run_view import RunView
from evaltrail.engine.runner.baseline.choosing import resolve_baseline, with_baseline
from evaltrail.engine.runner.baseline.stopping_options import with_stopping
from evaltrail.engine.runner.cost.budget import check_priced
from evaltrail.engine.runner.launch.case_choice import choose_cases
from evaltrail.engine.runner.launch.checks import with_checks
from evaltrail.engine.runner.launch.preflight import attempt_warnings, check_mappings, start_warnings
from evaltrail.engine.runner.launch.run_started import GitState, apply_plan, new_run, record_start
from evaltrail.engine.runner.launch.supervisor import Supervisor
from evaltrail.engine.runner.launch.variants import variant_grid, with_checked_variants
from evaltrail.engine.runner.options import RunOptions
from evaltrail.engine.runner.pipeline.opening import open_pipelines
from evaltrail.engine.runner.pipeline.target_pipeline import TargetPipeline, Trial
from evaltrail.engine.runner.pipeline.writer_process import early_writer
from evaltrail.engine.suitefile.document import refuse_table
from evaltrail.engine.suitefile.planning import Plan, plan_file, plan_refresh, retry_if_stale
from evaltrail.eventstore import operation_kinds
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import cases, suites

if TYPE_CHECKING:
    from evaltrail.engine.calls.callables.host import Host


class ChosenTargets(NamedTuple):
    suite: Suite
    """The suite as the run will see it, with the variants among its targets."""
    targets: list[Target]
    variants: dict[str, dict[str, Json]] | None
    warnings: tuple[str, ...]


def start_run(
    project: Project,
    suite: str,
    options: RunOptions,
    *,
    message: str | None,
    on_edit: Callable[[Edit], None] | None = None,
    on_progress: Callable[[RunView], None] | None = None,
    force: bool = False,
    planner: Callable[[], AbstractContextManager[Plan]] | None = None,
    host: "Host | None" = None,
) -> RunView:
    """Run a suite, given by name or file, to its end. If `planner` is given, it supplies the suite instead."""
    is_file = suite.lower().endswith(SUITE_FILE_ENDINGS)
    file = rebase_path(suite, project.here, project.root) if is_file else None
    options = RunOptions.parse(options.model_dump())
    baseline = resolve_baseline(project, options.baseline)
    actor, git = project.actor, GitState.read(project)

    def attempt() -> RunView:
        with ExitStack() as held:
            with planner() if planner else plan_run(project, suite, force=force) as plan:
                chosen = choose_targets(project, plan.suite, options)
                run_loop = held.enter_context(
                    open_run_loop(
                        project, chosen.suite, timeout=options.timeout, concurrency=options.concurrency, host=host
                    )
                )
                pipelines = held.enter_context(run_pipelines(project, run_loop, chosen.targets, options.cluster))
                writer = early_writer(plan.count_cases(), held)
                # A refusal anywhere in this transaction writes nothing, not even the suite's changes.
                with project.writing() as log:
                    kind = operation_kinds.APPLY if is_file or planner else operation_kinds.SOURCE_SYNC
                    applied, edit = apply_plan(project, plan, Editor(log, kind, actor, message))
                    started, of_cases = planned_run(project, applied, chosen, pipelines, options, git)
                    started = with_checks(log, started.replace(file=file), run_loop, pipelines)
                    started = with_baseline(log, started, baseline, accept_changes=options.accept_changes)
                    started, of_stopping = with_stopping(project, started, options)
                    record_start(project, started, Editor(log, "run start", actor, message), held)
            warnings = [*of_cases, *of_stopping, *start_warnings(pipelines, run_loop.services, options.concurrency)]
            warnings += attempt_warnings(project.log, with_variants(applied, chosen.variants), started)
            edit = replace(edit, warnings=tuple(dict.fromkeys((*edit.warnings, *chosen.warnings, *warnings))))
            if on_edit and (edit.changed or edit.warnings):
                on_edit(edit)
            supervisor = Supervisor(project, started.stream, run_loop, on_progress=on_progress, writer=writer)
            if started.margin:
                return supervisor.run_until_decided(pipelines, partial(planned_trials, project, started, pipelines))
            return supervisor.run(pipelines, planned_trials(project, started, pipelines))

    return retry_if_stale(attempt)


def plan_run(project: Project, suite: str, *, force: bool) -> AbstractContextManager[Plan]:
    """Plan the changes that a suite needs before a run: syncing its sources, and applying its file if one is given."""
    if suite.lower().endswith(SUITE_FILE_ENDINGS):
        return plan_file(project, project.here / suite, force=force)
    if not suites.by_name(project.log, suite):
        refuse_table(suite)
    return plan_refresh(project, suites.named(project.log, suite))


def choose_targets(project: Project, suite: Suite, options: RunOptions) -> ChosenTargets:
    chosen = _named_targets(suite, options.targets)
    binder = Binder.of(project.root, suite)
    variants = variant_grid(binder, suite, chosen, options.vary) or None
    suite, ids = with_checked_variants(suite, variants), {*(target.id for target in chosen), *(variants or ())}
    targets = [target for target in suite.targets if target.id in ids]
    check_output(project, suite)
    if options.max_cost is not None:
        check_priced(suite, targets)
    return ChosenTargets(suite, targets, variants, tuple(binder.warnings))


def run_pipelines(
    project: Project, run_loop: RunLoop, targets: Sequence[Target], cluster: str | None
) -> AbstractContextManager[list[TargetPipeline]]:
    """Open a pipeline for each target. They make their calls on the Dask cluster if one is given, else locally."""
    if cluster is None:
        return nullcontext(run_loop.submit(open_pipelines(targets, run_loop.services)).result())
    _refuse_callables(run_loop.services.suite, targets)
    from evaltrail.engine.runner.cluster.remote import cluster_pipelines

    return cluster_pipelines(project, run_loop, targets, cluster)


def _refuse_callables(suite: Suite, targets: Sequence[Target]) -> None:
    evaluators = (each for each in suite.evaluators if any(each.scores(target.id) for target in targets))
    parts: list[Target | Evaluator] = [*targets, *evaluators]
    for part in parts:
        if has_callables([part]):
            raise Refused(
                f"The {noun(part)} {part.name!r} is a callable given to evaluate(), so no cluster can call it.",
                "Run it without a cluster, or set its `function` to one in a file, such as bot.py:answer.",
                field="cluster",
            )


def planned_run(
    project: Project,
    applied: Suite,
    chosen: ChosenTargets,
    pipelines: Sequence[TargetPipeline],
    options: RunOptions,
    git: GitState,
) -> tuple[RunStarted, tuple[str, ...]]:
    """Choose and check the cases, and return the `RunStarted` event and any warnings. The caller adds any baseline."""
    log, suite = project.log, with_variants(applied, chosen.variants)
    case_ids, warnings = choose_cases(log, suite, chosen.targets, options)
    check_mappings(suite, pipelines, lambda: cases.every(log, suite.id))
    run = new_run(
        project,
        suite,
        pipelines,
        git,
        case_count=len(case_ids) if case_ids else cases.count(log, suite.id),
        iterations=options.iterations,
        concurrency=options.concurrency,
        timeout=options.timeout,
    )
    run = run.replace(
        cases=case_ids,
        tags=options.tags or None,
        reuse=options.reuse or None,
        max_cost=options.max_cost,
        variants=chosen.variants,
    )
    return run, warnings


def _named_targets(suite: Suite, names: Sequence[str]) -> list[Target]:
    if not suite.targets:
        hint = "Add the prompt or function to test with `evaltrail target add`, or under `targets` in a suite file."
        raise Refused(f"The suite {suite.name!r} has no targets.", hint, tui_hint="Add one in Setup.")
    chosen = {named(suite.targets, name, "target").id for name in names}
    return [target for target in suite.targets if not chosen or target.id in chosen]


def planned_cases(log: Log, run: RunStarted) -> Iterable[Case]:
    """Return the run's cases in order, as they were at its position in the log."""
    return cases.chosen(log, run.suite, run.cases, run.position)


def planned_trials(
    project: Project, run: RunStarted, pipelines: Sequence[TargetPipeline], places: Mapping[str, int] | None = None
) -> Iterator[Trial]:
    """Yield the run's trials in order, or only those of the cases in `places`, which maps their ids to their places.

    The log is read lazily, through the connection of the thread that iterates.
    """
    for at, case in enumerate(cases.chosen(project.log, run.suite, places or run.cases, run.position)):
        place = places[case.id] if places else at
        for pipeline in [each.for_case(case) for each in pipelines]:
            for iteration in range(1, run.iterations + 1):
                yield Trial(run.stream, new_id(), place, case, pipeline, iteration)
