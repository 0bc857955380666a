"""Opens a run's pipelines so that their calls are made on this machine or, if one is named, on a cluster."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

from evaltrail.domain.suite.model import Target
from evaltrail.engine.calls.run_loop import RunLoop
from evaltrail.engine.project.project import Project
from evaltrail.engine.runner.pipeline.target_pipeline import TargetPipeline, open_pipelines


def run_pipelines(
    project: Project, run_loop: RunLoop, targets: Sequence[Target], cluster: str | None
) -> AbstractContextManager[list[TargetPipeline]]:
    if cluster is None:
        return nullcontext(run_loop.submit(open_pipelines(targets, run_loop.services)).result())
    from evaltrail.engine.runner.cluster.remote import cluster_pipelines

    return cluster_pipelines(project, run_loop, targets, cluster)
