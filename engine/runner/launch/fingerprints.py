"""What a run records of the code and the files that it was made with, so that a later run can tell what changed."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from evaltrail.domain.events.runs import RunStarted
from evaltrail.domain.suite.paths import Path
from evaltrail.engine.project.project import Project
from evaltrail.engine.runner.pipeline.trial import TargetPipeline
from evaltrail.eventstore.queries import operations


def target_reads(pipelines: Sequence[TargetPipeline]) -> dict[str, dict[str, str]]:
    return {pipeline.target.id: _as_text(pipeline.caller.reads) for pipeline in pipelines}


def with_code(
    project: Project, run: RunStarted, pipelines: Sequence[TargetPipeline], uncommitted: dict[str, str]
) -> RunStarted:
    functions = {
        pipeline.target.id: [ready for ready in pipeline.scorers if ready.fingerprint] for pipeline in pipelines
    }
    files = {ready.scorer.evaluator.id: list(ready.definition_files) for own in functions.values() for ready in own}
    reads = {
        target: {ready.scorer.evaluator.id: _as_text(ready.scorer.reads) for ready in own}
        for target, own in functions.items()
        if own
    }
    return replace(
        run,
        definitions={
            pipeline.target.id: pipeline.caller.definitions for pipeline in pipelines if pipeline.caller.definitions
        }
        or None,
        evaluator_reads=reads or None,
        evaluator_files=files or None,
        suite_files=operations.suite_files(project.log, run.suite) or None,
        uncommitted=uncommitted or None,
    )


def _as_text(paths: Mapping[str, Path]) -> dict[str, str]:
    return {name: str(path) for name, path in paths.items()}
