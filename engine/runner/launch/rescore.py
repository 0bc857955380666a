"""`run rescore`: starts a new run that scores an earlier run's outputs. No target is opened or called."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING

from evaltrail.domain.errors import Refused
from evaltrail.domain.events.runs import RunStarted
from evaltrail.domain.results.figures import left_out_in_words
from evaltrail.domain.suite.model import Suite, Target, named
from evaltrail.domain.suite.variants import with_variants
from evaltrail.engine.calls.run_loop import open_run_loop
from evaltrail.engine.calls.workers.signature import advising_callers
from evaltrail.engine.editing.editor import Edit, Editor
from evaltrail.engine.export.outputs.adding import check_output
from evaltrail.engine.project.project import Project
from evaltrail.engine.project.run_locks import is_running
from evaltrail.engine.project.run_refs import RunRef, find_run
from evaltrail.engine.results.run_view import RunView
from evaltrail.engine.runner.baseline.choosing import resolve_baseline, with_baseline
from evaltrail.engine.runner.cost.budget import check_priced
from evaltrail.engine.runner.launch.checks import with_checks
from evaltrail.engine.runner.launch.preflight import check_mappings, start_warnings
from evaltrail.engine.runner.launch.rescored_cases import rescored_cases
from evaltrail.engine.runner.launch.run_started import GitState, apply_plan, new_run, record_start
from evaltrail.engine.runner.launch.start import planned_trials
from evaltrail.engine.runner.launch.supervisor import Supervisor
from evaltrail.engine.runner.launch.variants import with_checked_variants
from evaltrail.engine.runner.options import RescoreOptions
from evaltrail.engine.runner.pipeline.opening import open_scoring_pipelines
from evaltrail.engine.runner.pipeline.target_pipeline import TargetPipeline
from evaltrail.engine.suitefile.planning import Plan, plan_refresh, retry_if_stale
from evaltrail.eventstore import operation_kinds
from evaltrail.eventstore.queries import cases, suites

if TYPE_CHECKING:
    from evaltrail.engine.calls.callables.host import Host


def rescore_run(
    project: Project,
    run: RunRef,
    options: RescoreOptions,
    *,
    message: str | None,
    on_edit: Callable[[Edit], None] | None = None,
    on_progress: Callable[[RunView], None] | None = None,
    planner: Callable[[], AbstractContextManager[Plan]] | None = None,
    host: "Host | None" = None,
) -> RunView:
    """Score a run's outputs as a new run. If `planner` is given, it supplies the changes to the run's suite."""
    options, parent = RescoreOptions.parse(options.model_dump()), _parent(project, run)
    concurrency, timeout = options.concurrency or parent.concurrency, options.timeout or parent.timeout
    baseline = resolve_baseline(project, options.baseline)
    actor, git = project.actor, GitState.read(project)

    def planned_run(suite: Suite, pipelines: Sequence[TargetPipeline]) -> RunStarted:
        kept = rescored_cases(project.log, parent, suite, pipelines)
        if not kept.cases:
            raise Refused(
                f"Run {parent.number} has no case left to rescore: {left_out_in_words(kept.left_out)}.",
                "Start a new run. With --reuse it calls a target only where it must.",
                tui_hint="Start a new run. With Reuse it calls a target only where it must.",
            )
        check_mappings(suite, pipelines, lambda: cases.every(project.log, suite.id))
        run = new_run(
            project,
            suite,
            pipelines,
            git,
            case_count=len(kept.cases),
            iterations=parent.iterations,
            concurrency=concurrency,
            timeout=timeout,
        )
        return run.replace(
            cases=kept.cases if len(kept.cases) < cases.count(project.log, suite.id) else None,
            parent=parent.stream,
            tags=((parent.tags or {}) | options.tags) or None,
            file=parent.file,
            reads={id: (parent.reads or {})[id] for id in run.targets},
            max_cost=options.max_cost,
            reuse=not options.rejudge or None,
            left_out=dict(kept.left_out) or None,
            heirs=kept.heirs or None,
            variants=parent.variants,
        )

    def attempt() -> RunView:
        with ExitStack() as held, advising_callers(f"rescore={parent.number}"):
            with planner() if planner else plan_refresh(project, suites.existing(project.log, parent.suite)) as plan:
                suite = with_checked_variants(plan.suite, parent.variants)
                targets = _targets(suite, parent, options.targets)
                check_output(project, suite)
                if options.max_cost is not None:
                    check_priced(suite, targets, rescoring=True)
                run_loop = held.enter_context(
                    open_run_loop(project, suite, timeout=timeout, concurrency=concurrency, host=host)
                )
                pipelines = run_loop.submit(open_scoring_pipelines(targets, run_loop.services)).result()
                with project.writing() as log:
                    kind = operation_kinds.APPLY if planner else operation_kinds.SOURCE_SYNC
                    synced, edit = apply_plan(project, plan, Editor(log, kind, actor, message))
                    started = planned_run(with_variants(synced, parent.variants), pipelines)
                    started = with_checks(log, started, run_loop, pipelines)
                    started = with_baseline(log, started, baseline, accept_changes=options.accept_changes)
                    record_start(project, started, Editor(log, "run rescore", actor, message), held)
            warnings = start_warnings(pipelines, run_loop.services, concurrency)
            edit = replace(edit, warnings=tuple(dict.fromkeys((*edit.warnings, *warnings))))
            if on_edit and (edit.changed or edit.warnings):
                on_edit(edit)
            supervisor = Supervisor(project, started.stream, run_loop, on_progress=on_progress)
            return supervisor.run(pipelines, planned_trials(project, started, pipelines))

    return retry_if_stale(attempt)


def _parent(project: Project, run: RunRef) -> RunStarted:
    record = find_run(project.log, run)
    number = record.started.number
    if record.copied:
        raise Refused(f"Run {number} was imported, so it can't be rescored here.", "Rescore it where it was made.")
    if is_running(project, record.started.stream):
        raise Refused(
            f"Run {number} is still going.",
            f"Wait for its end, or use `evaltrail run stop {number}`.",
            tui_hint="Wait for its end, or press s to stop it.",
        )
    if record.started.reads is None:
        raise Refused(f"Run {number} doesn't say what its targets read, so it can't be rescored.", "Start a new run.")
    return record.started


def _targets(suite: Suite, parent: RunStarted, names: Sequence[str]) -> list[Target]:
    for name in names:
        if named(suite.targets, name, "target").id not in parent.targets:
            raise Refused(f"Run {parent.number} didn't call the target {name!r}.", "Start a new run.", field="targets")
    kept = [target for target in suite.targets if target.id in parent.targets and (not names or target.name in names)]
    if not kept:
        raise Refused(f"The suite no longer has any target of run {parent.number}.", "Start a new run.")
    return kept
