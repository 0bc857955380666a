"""Runs one trial without recording it, so that settings can be tried before they are saved."""

from dataclasses import replace

from evaltrail.domain.commands.suite_commands import ConfigurePart
from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.defaults import as_run
from evaltrail.domain.suite.model import Case, Connection, Evaluator, Part, Suite, Target, named
from evaltrail.engine.calls.run_loop import open_run_loop
from evaltrail.engine.calls.workers.signature import function_location
from evaltrail.engine.editing.binding import Binder
from evaltrail.engine.editing.editor import decide_change
from evaltrail.engine.editing.normalizing import rehash_files
from evaltrail.engine.editing.to_spec import SPECS
from evaltrail.engine.project.ids import new_id
from evaltrail.engine.project.project import Project
from evaltrail.engine.project.specs import NamedSpec
from evaltrail.engine.results.trial_view import TrialDetail, detail_trial
from evaltrail.engine.runner.launch.checks import open_checks
from evaltrail.engine.runner.options import RunOptions
from evaltrail.engine.runner.pipeline.opening import open_pipelines
from evaltrail.engine.runner.pipeline.target_pipeline import TargetPipeline, Trial
from evaltrail.eventstore.queries import cases, suites
from evaltrail.eventstore.queries.trials import TrialKey, TrialRecord


def try_one(
    project: Project,
    name: str,
    *,
    target_name: str | None,
    case_name: str | None,
    draft: NamedSpec | None,
    replacing: str | None,
    timeout: float,
) -> TrialDetail:
    RunOptions.parse({"timeout": timeout})  # The timeout has the same limits as in a run.
    log = project.log
    suite, part = suites.named(log, name), None
    if draft:
        suite, part = with_draft(project, suite, draft, replacing)
    target = named(suite.targets, target_name, "target") if target_name else _first_target(suite, part)
    # Only what the trial uses is opened, so that a mistake elsewhere in the suite doesn't prevent it.
    evaluators = (part,) if isinstance(part, Evaluator) else suite.evaluators
    suite = replace(suite, evaluators=tuple(each for each in evaluators if each.scores(target.id)))
    binder = Binder.of(project.root, suite)
    for used in suite.all_parts():
        if used is target or isinstance(used, Evaluator):
            suite = suite.with_part(binder.with_files(used))
    found = [cases.named(log, suite.id, case_name)] if case_name else cases.page(log, suite.id, 0, 1)
    if not found:
        raise Refused(f"The suite {suite.name!r} has no case to try it on.", "Add one first.")
    case = rehash_files(project.root, suite, found[0])
    suite = as_run(suite)
    with open_run_loop(project, suite, timeout=timeout, concurrency=1, can_abort=False) as run_loop:
        chosen = named(suite.targets, target.name, "target")
        pipelines = run_loop.submit(open_pipelines([chosen], run_loop.services)).result()
        if not isinstance(part, Evaluator):  # An evaluator is tried alone.
            suite = replace(suite, check_groups=open_checks([case], run_loop, pipelines))
            pipelines = [pipelines[0].for_case(case)]
        record = run_loop.submit(_trial(pipelines[0], case)).result()
    return detail_trial(suite, replace(case, checks=[]) if isinstance(part, Evaluator) else case, record)


def parameters_of(project: Project, suite: str, function: str, python: str | None) -> dict[str, bool]:
    function_location(function)
    found, timeout = suites.named(project.log, suite), RunOptions.parse({}).timeout
    with open_run_loop(project, found, timeout=timeout, concurrency=1) as run_loop:
        return run_loop.submit(run_loop.services.pool(function, python)).result().signature.required


def with_draft(project: Project, suite: Suite, draft: NamedSpec, replacing: str | None) -> tuple[Suite, Part]:
    section = next(section for section, spec in SPECS.items() if isinstance(draft, spec))
    id = named(suite.parts(section), replacing, section[:-1]).id if replacing else new_id()
    binder = Binder.of(project.root, suite)
    part = binder.with_files(binder.part(id, draft))
    return decide_change(suite, ConfigurePart(part))[0], part


def _first_target(suite: Suite, part: Part | None) -> Target:
    if isinstance(part, Target):
        return part
    for target in suite.targets:
        if isinstance(part, Connection):
            users = [
                target.options,
                target.user,
                *(each.options for each in suite.evaluators if each.scores(target.id)),
            ]
            if any(options.get("connection") == part.name for options in (*users, suite.judge or {})):
                return target
        elif not isinstance(part, Evaluator) or part.scores(target.id):
            return target
    if isinstance(part, Connection):
        raise Refused(f"No target uses the connection {part.name!r} yet.", "Add one first.")
    raise Refused("There is no target to try yet.", "Add one first.")


async def _trial(pipeline: TargetPipeline, case: Case) -> TrialRecord:
    trial = Trial("", new_id(), 0, case, pipeline, 1)
    executed = await pipeline.execute(trial)
    judges = [] if executed.erred else pipeline.judges
    judged = {judge.scorer.evaluator.id: await pipeline.judge(judge, trial, executed) for judge in judges}
    scored = await pipeline.score(trial, executed, {id: made for id, (made, _) in judged.items()})
    record = TrialRecord(TrialKey(0, 0, 1), case.name, executed, scored)
    return record.with_judged([event for _, event in judged.values() if event])
