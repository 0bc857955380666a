"""Opens pipelines that call their targets and evaluators on the workers of a Dask cluster."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.requests import CallFailed
from evaltrail.domain.scoring.scorer import Scorer
from evaltrail.domain.scoring.settings import Settings
from evaltrail.domain.suite.missing import Missing
from evaltrail.domain.suite.model import Evaluator, Target
from evaltrail.domain.suite.paths import Path, Scope
from evaltrail.domain.values.typed import FileRef, Value, files_in
from evaltrail.engine.calls.run_loop import RunLoop
from evaltrail.engine.calls.scorers import OpenScorer, ScoreResult, check_extra, plugin_fingerprint
from evaltrail.engine.calls.services import Services
from evaltrail.engine.calls.targets.base import Caller, Reply
from evaltrail.engine.calls.targets.registry import open_target, target_kind
from evaltrail.engine.project.extras import requiring_extra
from evaltrail.engine.project.project import Project
from evaltrail.engine.runner.cluster.link import RemoteWorkerLost
from evaltrail.engine.runner.cluster.packaging import pack, runs_code
from evaltrail.engine.runner.cluster.pool import ClusterPool
from evaltrail.engine.runner.cluster.remote_worker import OpenedPart, WorkerConfig
from evaltrail.engine.runner.pipeline.target_pipeline import TargetPipeline


class _RemoteCaller(Caller):
    def __init__(self, target: Target, opened: OpenedPart, pool: ClusterPool) -> None:
        self.reads = opened.reads
        self.fingerprint = opened.fingerprint
        self.definitions = opened.definitions
        self.definition_files = opened.definition_files
        self.hides_parameters = opened.hides_parameters
        self._target = target.id
        self._retry = not target.options.get("isolated")
        self._pool = pool

    async def call(self, inputs: dict[str, Value], scope: Scope) -> Reply:
        step = self._target, inputs, scope.values
        try:
            reply: Reply = await self._pool.ask("call", *step, files=files_in(inputs), retry=self._retry)
        except RemoteWorkerLost:
            raise CallFailed("Its Dask worker was lost, and an isolated call is never repeated.", outage=True) from None
        return reply


@dataclass(frozen=True)
class _RemoteScorer(OpenScorer):
    target: str = field(kw_only=True)
    opened: OpenedPart = field(kw_only=True)
    pool: ClusterPool = field(kw_only=True)

    @property
    def recipe(self) -> str:
        return self.opened.recipe or ""

    async def score(self, scope: Scope) -> ScoreResult:
        step = self.target, self.scorer.evaluator.id, replace(scope, columns={})
        scored: ScoreResult = await self.pool.ask("score", *step, files=_files(self.scorer.paths, scope))
        # The output may hold a secret of another worker, which this one doesn't know.
        return scored.masked(self.services.secrets)


def _files(paths: Iterable[Path], scope: Scope) -> list[FileRef]:
    files = []
    for path in paths:
        with suppress(Missing):  # The evaluator will report the missing value.
            files += files_in(path.read(scope))
    return files


@contextmanager
def cluster_pipelines(
    project: Project, run_loop: RunLoop, targets: Sequence[Target], address: str
) -> Iterator[list[TargetPipeline]]:
    """Yield pipelines that call the targets on a Dask cluster, and clean up its workers on exit. Raises Refused."""
    with requiring_extra("cluster", "Running on a cluster"):
        import distributed  # noqa: F401
    _refuse_fixed_ports(targets)
    services = run_loop.services
    with ExitStack() as held:
        packed = held.enter_context(pack(project)) if runs_code(services.suite, targets) else None
        config = WorkerConfig(services.suite, services.timeout, services.concurrency, services.earlier_errors)
        pool = ClusterPool(address, config, targets, project.root, packed)
        held.callback(lambda: run_loop.submit(pool.close()).result())
        opened = run_loop.submit(pool.open()).result()
        yield [run_loop.submit(_pipeline(*each, pool, services)).result() for each in zip(targets, opened, strict=True)]


def _refuse_fixed_ports(targets: Sequence[Target]) -> None:
    for target in targets:
        is_service = target.kind == "http" or (target.kind == "command" and target.options.get("spans_port"))
        if is_service and target.options.get("spans"):
            raise Refused(
                f"Target {target.name!r} receives spans on one port, which a cluster's workers can't share.",
                "Run it without a cluster, or without `spans`.",
                field="cluster",
            )


async def _pipeline(
    target: Target, opened: Sequence[OpenedPart], pool: ClusterPool, services: Services
) -> TargetPipeline:
    calls_out = target_kind(target.kind).calls_out
    caller = _RemoteCaller(target, opened[0], pool) if calls_out else await open_target(target, services)
    evaluators = [evaluator for evaluator in services.suite.evaluators if evaluator.scores(target.id)]
    scorers = [_scorer(*each, target.id, pool, services) for each in zip(evaluators, opened[1:], strict=True)]
    return TargetPipeline(target, caller, scorers, services, opened[0].recipe)


def _scorer(evaluator: Evaluator, opened: OpenedPart, target: str, pool: ClusterPool, services: Services) -> OpenScorer:
    mapped = Settings.of(evaluator, target, {}).reads
    scorer = Scorer(evaluator, target, {name: path for name, path in opened.reads.items() if name not in mapped})
    if not scorer.needs_io:  # Scoring here takes less time than a round trip to a worker.
        check_extra(evaluator.kind)
        return OpenScorer(scorer, plugin_fingerprint(evaluator.kind), services)
    code = opened.definitions, opened.definition_files, opened.hides_parameters
    return _RemoteScorer(scorer, opened.fingerprint, services, *code, target=target, opened=opened, pool=pool)
