"""`run rescore`: a new run that scores an earlier one's outputs. No target is opened."""

import uuid
from collections.abc import Callable, Sequence
from contextlib import ExitStack

from evaltrail.domain.errors import Refused
from evaltrail.domain.events.runs import RunStarted
from evaltrail.domain.figures import left_out_in_words
from evaltrail.domain.jsontext import Json
from evaltrail.domain.suite import Suite, Target, named
from evaltrail.engine.editor import Edit, Editor
from evaltrail.engine.ids import now
from evaltrail.engine.outputs.adding import check_output
from evaltrail.engine.project import Project
from evaltrail.engine.running.budget import check_priced
from evaltrail.engine.running.carrying_over import carry_over
from evaltrail.engine.running.detached import answer_parent
from evaltrail.engine.running.lanes import Lane, open_scoring_lanes
from evaltrail.engine.running.mappings import check_mappings
from evaltrail.engine.running.ownership import is_owned, owning
from evaltrail.engine.running.references import RunRef, find_run
from evaltrail.engine.running.request import RescoreOptions
from evaltrail.engine.running.reusing import borrowing
from evaltrail.engine.running.run_view import RunView
from evaltrail.engine.running.starting import planned_trials
from evaltrail.engine.running.supervisor import Supervisor
from evaltrail.engine.running.world import open_world
from evaltrail.engine.suitefile.planning import Plan, plan_refresh, replanning
from evaltrail.eventstore.queries import cases, runs, suites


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

    def attempt() -> RunView:
        with ExitStack() as held:
            with plan_refresh(project, suites.existing(project.log, parent.suite)) as plan:
                targets = _targets(plan.suite, parent, options.targets)
                check_output(project, plan.suite)
                if options.max_cost is not None:
                    check_priced(plan.suite, targets, rescoring=True)
                world = held.enter_context(open_world(project, plan.suite, timeout=timeout, concurrency=concurrency))
                lanes = world.submit(open_scoring_lanes(targets, world.services)).result()
                edit, started = _begin(project, parent, options, message, plan, lanes, held)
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
        raise Refused(f"Run {number} is still going.", f"Wait for its end, or use `evaltrail run stop {number}`.")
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


def _begin(
    project: Project,
    parent: RunStarted,
    options: RescoreOptions,
    message: str | None,
    plan: Plan,
    lanes: Sequence[Lane],
    held: ExitStack,
) -> tuple[Edit, RunStarted]:
    actor, commit = project.actor, project.git("rev-parse", "--verify", "--quiet", "HEAD")
    with project.writing() as log:
        editor = Editor(log, "source sync", actor, message)
        suite = plan.carry_out(editor)
        edit = editor.finish()
        kept = carry_over(log, parent, suite, lanes)
        if not kept.cases:
            raise Refused(
                f"Run {parent.number} has no case left to rescore: {left_out_in_words(kept.left_out)}.",
                "Start a new run. With --reuse it calls a target only where it must.",
            )
        check_mappings(suite, lanes, lambda: cases.every(log, suite.id))
        started = RunStarted(
            str(uuid.uuid4()),
            number=runs.next_number(log),
            suite=suite.id,
            position=log.head()[0],
            time=now(),
            targets=[lane.target.id for lane in lanes],
            case_count=len(kept.cases),
            iterations=parent.iterations,
            concurrency=options.concurrency or parent.concurrency,
            timeout=options.timeout or parent.timeout,
            cases=kept.cases if len(kept.cases) < cases.count(log, suite.id) else None,
            commit=commit,
            parent=parent.stream,
            tags=((parent.tags or {}) | options.tags) or None,
            file=parent.file,
            reads={lane.target.id: (parent.reads or {})[lane.target.id] for lane in lanes},
            max_cost=options.max_cost,
            reuse=not options.rejudge or None,
            left_out=dict(kept.left_out) or None,
            heirs=kept.heirs or None,
        )
        Editor(log, "run rescore", actor, message).append([started])
        held.enter_context(owning(project, started.stream))
    return edit, started


def _carry_out(project: Project, request: Json, began: Callable[[RunView], None]) -> RunView:
    options = RescoreOptions.parse(request["options"])
    return rescore_run(project, request["run"], options, request["message"], None, began)


if __name__ == "__main__":
    answer_parent(_carry_out)
