"""Where a run's calls are made: on this machine, or on a cluster."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

from evaltrail.domain.suite import Target
from evaltrail.engine.project import Project
from evaltrail.engine.running.lanes import Lane, open_lanes
from evaltrail.engine.running.world import World


def placed_lanes(
    project: Project, world: World, targets: Sequence[Target], cluster: str | None
) -> AbstractContextManager[list[Lane]]:
    if cluster is None:
        return nullcontext(world.submit(open_lanes(targets, world.services)).result())
    from evaltrail.engine.cluster.remote import cluster_lanes

    return cluster_lanes(project, world, targets, cluster)
