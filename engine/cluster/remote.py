"""Lanes whose calls are made on a cluster. All else about a run, its permits and its log included, stays here."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field

from evaltrail.domain.evaluators.settings import Settings
from evaltrail.domain.paths import Missing, Path, Scope
from evaltrail.domain.requests import CallFailed
from evaltrail.domain.scoring import Scorer
from evaltrail.domain.suite import Evaluator, Target
from evaltrail.domain.values import FileRef, Value, files_in
from evaltrail.engine.cluster.crew import Crew
from evaltrail.engine.cluster.link import Gone
from evaltrail.engine.cluster.shipping import pack, runs_code
from evaltrail.engine.cluster.station import Opened, Terms
from evaltrail.engine.extras import needing
from evaltrail.engine.project import Project
from evaltrail.engine.running.lanes import Lane
from evaltrail.engine.running.world import World
from evaltrail.engine.scorers import ReadyScorer, Scored
from evaltrail.engine.services import Services
from evaltrail.engine.targets.base import Caller, Reply
from evaltrail.engine.targets.registry import open_target, target_kind


class _RemoteCaller(Caller):
    def __init__(self, target: Target, opened: Opened, crew: Crew) -> None:
        self.reads = opened.reads
        self.fingerprint = opened.fingerprint
        self.definitions = opened.definitions
        self.definition_files = opened.definition_files
        self._target = target.id
        self._again = not target.options.get("isolated")
        self._crew = crew

    async def call(self, inputs: dict[str, Value], scope: Scope) -> Reply:
        step = self._target, inputs, scope.values
        try:
            reply: Reply = await self._crew.ask("call", *step, files=files_in(inputs), again=self._again)
        except Gone:
            raise CallFailed("Its Dask worker was lost, and an isolated call is never repeated.", outage=True) from None
        return reply


@dataclass(frozen=True)
class _RemoteScorer(ReadyScorer):
    target: str = field(kw_only=True)
    opened: Opened = field(kw_only=True)
    crew: Crew = field(kw_only=True)

    @property
    def recipe(self) -> str:
        return self.opened.recipe or ""

    async def score(self, scope: Scope) -> Scored:
        step = self.target, self.scorer.evaluator.id, scope.values, scope.output, scope.trace
        scored: Scored = await self.crew.ask("score", *step, files=_files(self.scorer.reads.values(), scope))
        return scored


def _files(paths: Iterable[Path], scope: Scope) -> list[FileRef]:
    files = []
    for path in paths:
        with suppress(Missing):  # the evaluator will say so
            files += files_in(path.read(scope))
    return files


@contextmanager
def cluster_lanes(project: Project, world: World, targets: Sequence[Target], address: str) -> Iterator[list[Lane]]:
    """Raises Refused where the cluster can't do the work. Leaving it clears every worker of the run."""
    with needing("cluster", "Running on a cluster"):
        import distributed  # noqa: F401
    services = world.services
    with ExitStack() as held:
        packed = held.enter_context(pack(project)) if runs_code(services.suite, targets) else None
        terms = Terms(services.suite, services.timeout, services.concurrency)
        crew = Crew(address, terms, targets, project.root, packed)
        held.callback(lambda: world.submit(crew.dismiss()).result())
        opened = world.submit(crew.gather()).result()
        yield [world.submit(_lane(*each, crew, services)).result() for each in zip(targets, opened, strict=True)]


async def _lane(target: Target, opened: Sequence[Opened], crew: Crew, services: Services) -> Lane:
    calls_out = target_kind(target.kind).calls_out
    caller = _RemoteCaller(target, opened[0], crew) if calls_out else await open_target(target, services)
    evaluators = [evaluator for evaluator in services.suite.evaluators if evaluator.scores(target.id)]
    scorers = [_scorer(*each, target.id, crew, services) for each in zip(evaluators, opened[1:], strict=True)]
    return Lane(target, caller, scorers, services, opened[0].recipe)


def _scorer(evaluator: Evaluator, opened: Opened, target: str, crew: Crew, services: Services) -> ReadyScorer:
    mapped = Settings.of(evaluator, target, {}).reads
    scorer = Scorer(evaluator, target, {name: path for name, path in opened.reads.items() if name not in mapped})
    if not scorer.needs_world:  # it takes less time than the way to a worker
        return ReadyScorer(scorer, None, services)
    code = opened.definitions, opened.definition_files
    return _RemoteScorer(scorer, opened.fingerprint, services, *code, target=target, opened=opened, crew=crew)
