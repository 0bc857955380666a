"""What a run records of the code and the files that it was made with, so that a later run can tell what changed."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from evaltrail.domain.events.runs import RunStarted
from evaltrail.domain.paths import Path
from evaltrail.engine.project import Project
from evaltrail.engine.running.lanes import Lane
from evaltrail.eventstore.queries import operations


def target_reads(lanes: Sequence[Lane]) -> dict[str, dict[str, str]]:
    return {lane.target.id: _as_text(lane.caller.reads) for lane in lanes}


def with_code(project: Project, run: RunStarted, lanes: Sequence[Lane], uncommitted: dict[str, str]) -> RunStarted:
    functions = {lane.target.id: [ready for ready in lane.scorers if ready.fingerprint] for lane in lanes}
    files = {ready.scorer.evaluator.id: list(ready.definition_files) for own in functions.values() for ready in own}
    reads = {
        target: {ready.scorer.evaluator.id: _as_text(ready.scorer.reads) for ready in own}
        for target, own in functions.items()
        if own
    }
    return replace(
        run,
        definitions={lane.target.id: lane.caller.definitions for lane in lanes if lane.caller.definitions} or None,
        evaluator_reads=reads or None,
        evaluator_files=files or None,
        suite_files=operations.suite_files(project.log, run.suite) or None,
        uncommitted=uncommitted or None,
    )


def _as_text(paths: Mapping[str, Path]) -> dict[str, str]:
    return {name: str(path) for name, path in paths.items()}
