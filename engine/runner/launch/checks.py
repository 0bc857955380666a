"""Prepares a run for its cases' checks, and refuses one that can't work before the first call."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace

from evaltrail.domain.commands.validation import check_checks
from evaltrail.domain.errors import within
from evaltrail.domain.events.runs import RunStarted
from evaltrail.domain.history.erased_text import refuse_erased_text
from evaltrail.domain.scoring.checks import CheckGroups, check_evaluators
from evaltrail.domain.scoring.code import CONTEXT_PATHS
from evaltrail.domain.suite.conversations import turns_path
from evaltrail.domain.suite.model import Case, CheckGroup
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import quoted
from evaltrail.engine.calls.run_loop import RunLoop
from evaltrail.engine.editing.turn_checks import bind_turn_checks
from evaltrail.engine.runner.cost.budget import check_priced
from evaltrail.engine.runner.pipeline.target_pipeline import TargetPipeline
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import cases

_logger = logging.getLogger("evaltrail.conversations")


def with_checks(log: Log, run: RunStarted, run_loop: RunLoop, pipelines: Sequence[TargetPipeline]) -> RunStarted:
    """Open the checks of a new run's cases, and return its event with what summaries and comparisons need of them."""
    groups = open_checks(checked_cases(log, run, pipelines), run_loop, pipelines)
    suite = run_loop.services.suite = replace(run_loop.services.suite, check_groups=groups)
    if not suite.check_groups:
        return run
    if run.max_cost is not None:
        check_priced(suite, (pipeline.target for pipeline in pipelines), rescoring=bool(run.parent))
    functions: dict[str, dict[str, dict[str, Json]]] = {}
    for pipeline in pipelines:
        for opened in (each for each in pipeline.checks.opened() if each.fingerprint):
            scorer = opened.scorer
            own = functions.setdefault(pipeline.target.id, {}).setdefault(scorer.options.get("function", ""), {})
            own |= {name: str(path) for name, path in scorer.implied.items()}
            if scorer.code.paths:
                functions[pipeline.target.id]["context"] = {name: str(path) for name, path in CONTEXT_PATHS.items()}
    return run.replace(check_groups=list(map(asdict, suite.check_groups)), check_reads=functions or None)


def checked_cases(log: Log, run: RunStarted, pipelines: Sequence[TargetPipeline]) -> Iterable[Case]:
    """Return those of a run's cases that have checks, or may have some among their turns."""
    chosen = set(run.cases or ())
    query = cases.every if any(turns_path(each.target) for each in pipelines) else cases.with_checks
    return (case for case in query(log, run.suite, run.position) if not chosen or case.id in chosen)


def open_checks(
    checked: Iterable[Case], run_loop: RunLoop, pipelines: Sequence[TargetPipeline]
) -> tuple[CheckGroup, ...]:
    """Make the pipelines ready for these cases' checks, and return the checks' groups."""
    suite = run_loop.services.suite
    groups = CheckGroups(suite)
    warnings: list[str] = []
    for case in checked:
        _open(case, pipelines, run_loop, groups)
        for pipeline in pipelines:
            of_turns = bind_turn_checks(suite, pipeline.target, case, warnings)
            _open(replace(case, checks=of_turns), [pipeline], run_loop, groups)
    for warning in warnings:  # A case's own checks got theirs when it was saved.
        _logger.warning(f"On a turn: {warning}")
    return groups.all()


def _open(case: Case, pipelines: Sequence[TargetPipeline], run_loop: RunLoop, groups: CheckGroups) -> None:
    if not case.checks:
        return
    suite = run_loop.services.suite
    # The default judge, a connection or a plug-in may have gone since the case was saved.
    check_checks(suite, case)
    groups.add(checks := check_evaluators(suite, case.checks))
    for check in checks:
        with within(f"Case {quoted(case.name)}, check {check.name!r}"):
            refuse_erased_text([check.options, check.extract, check.transform])
            for pipeline in (each for each in pipelines if not each.checks.is_open(check)):
                run_loop.submit(pipeline.checks.open(check)).result()
