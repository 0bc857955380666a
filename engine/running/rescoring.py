"""`run rescore`: a new run that scores an earlier one's outputs. No target is opened."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial

from evaltrail.domain.errors import Refused
from evaltrail.domain.events.runs import RunStarted
from evaltrail.domain.figures import left_out_in_words
from evaltrail.domain.jsontext import Json
from evaltrail.domain.suite import Suite, Target, named
from evaltrail.domain.variants import with_variants
from evaltrail.engine.editor import Edit
from evaltrail.engine.outputs.adding import check_output
from evaltrail.engine.project import Project
from evaltrail.engine.running.baselines import fetched, with_baseline
from evaltrail.engine.running.beginning import Beginning
from evaltrail.engine.running.budget import check_priced
from evaltrail.engine.running.carrying_over import carry_over
from evaltrail.engine.running.detached import answer_parent
from evaltrail.engine.running.lanes import open_scoring_lanes
from evaltrail.engine.running.mappings import check_mappings
from evaltrail.engine.running.ownership import is_owned
from evaltrail.engine.running.references import RunRef, find_run
from evaltrail.engine.running.request import RescoreOptions
from evaltrail.engine.running.reusing import borrowing
from evaltrail.engine.running.run_code import with_code
from evaltrail.engine.running.run_view import RunView
from evaltrail.engine.running.starting import planned_trials
from evaltrail.engine.running.supervisor import Supervisor
from evaltrail.engine.running.varying import varied
from evaltrail.engine.running.world import open_world
from evaltrail.engine.suitefile.planning import plan_refresh, replanning
from evaltrail.engine.worktree import uncommitted_files
from evaltrail.eventstore.queries import cases, suites


def rescore_run(
    project: Project,
    run: RunRef,
    options: RescoreOptions,
    message: str | None,
    on_edit: Callable[[Edit], None] | None,
    on_progress: Callable[[RunView], None] | None,
) -> RunView:
    options, parent = RescoreOptions.parse(options.model_dump()), _parent(project, run)
    concurrency, timeout = options.concurrency or parent.concurrency, options.timeout or parent.timeout

    beginning = Beginning(project, "source sync", "run rescore", message)
    baseline = fetched(project, options.baseline)
    uncommitted = uncommitted_files(project.root)

    def attempt() -> RunView:
        def describe(synced: Suite, begun: partial[RunStarted]) -> RunStarted:
            log, suite = project.log, with_variants(synced, parent.variants)
            kept = carry_over(log, parent, suite, lanes)
            if not kept.cases:
                raise Refused(
                    f"Run {parent.number} has no case left to rescore: {left_out_in_words(kept.left_out)}.",
                    "Start a new run. With --reuse it calls a target only where it must.",
                    tui_hint="Start a new run. With Reuse it calls a target only where it must.",
                )
            check_mappings(suite, lanes, lambda: cases.every(log, suite.id))
            run = begun(
                case_count=len(kept.cases),
                iterations=parent.iterations,
                concurrency=concurrency,
                timeout=timeout,
                cases=kept.cases if len(kept.cases) < cases.count(log, suite.id) else None,
                parent=parent.stream,
                tags=((parent.tags or {}) | options.tags) or None,
                file=parent.file,
                reads={lane.target.id: (parent.reads or {})[lane.target.id] for lane in lanes},
                max_cost=options.max_cost,
                reuse=not options.rejudge or None,
                left_out=dict(kept.left_out) or None,
                heirs=kept.heirs or None,
                variants=parent.variants,
            )
            run = with_code(project, run, lanes, uncommitted)
            return with_baseline(log, run, baseline, accept_changes=options.accept_changes)

        with ExitStack() as held:
            with plan_refresh(project, suites.existing(project.log, parent.suite)) as plan:
                suite = varied(plan.suite, parent.variants)
                targets = _targets(suite, parent, options.targets)
                check_output(project, suite)
                if options.max_cost is not None:
                    check_priced(suite, targets, rescoring=True)
                world = held.enter_context(open_world(project, suite, timeout=timeout, concurrency=concurrency))
                lanes = world.submit(open_scoring_lanes(targets, world.services)).result()
                edit, started = beginning.begin(plan, lanes, held, describe)
            if on_edit and (edit.changed or edit.warnings):
                on_edit(edit)
            trials = borrowing(project, started, lanes, planned_trials(project, started, lanes))
            return Supervisor(project, started.stream, on_progress).carry_out(world, trials)

    return replanning(attempt)


def _parent(project: Project, run: RunRef) -> RunStarted:
    record = find_run(project.log, run)
    number = record.started.number
    if record.copied:
        raise Refused(f"Run {number} was imported, so it can't be rescored here.", "Rescore it where it was made.")
    if is_owned(project, record.started.stream):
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


def _carry_out(project: Project, request: Json, began: Callable[[RunView], None]) -> RunView:
    options = RescoreOptions.parse(request["options"])
    return rescore_run(project, request["run"], options, request["message"], None, began)


if __name__ == "__main__":
    answer_parent(_carry_out)
