"""A run's place on one Dask worker: a copy of the project, and a loop that makes the calls that it is handed."""

import asyncio
import pickle
import queue
import subprocess
import tempfile
import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from evaltrail.domain.errors import EvaltrailError, Unfinished
from evaltrail.domain.scoring.requests import CallFailed
from evaltrail.domain.suite import paths
from evaltrail.domain.suite.model import Suite, Target
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import Value
from evaltrail.engine.calls.run_loop import open_run_loop
from evaltrail.engine.calls.scorers import OpenScorer, ScoreResult
from evaltrail.engine.calls.targets.base import Reply
from evaltrail.engine.project.project import Project
from evaltrail.engine.runner.cluster.packaging import unpack
from evaltrail.engine.runner.pipeline.trial import TargetPipeline, open_pipelines

LEASE_SECONDS = 30
"""A station that hears nothing for this long clears itself away: its run's process is gone."""
_POLL_SECONDS = 1
# Removes the folder when its stdin closes, as it does however the Dask worker ends.
_SWEEPER = ("/bin/sh", "-c", 'trap "" INT TERM HUP; read _; rm -rf "$0" || { sleep 2; rm -rf "$0"; }')
PACKED = "../project.zip"

Method = Literal["write", "open", "call", "score"]


@dataclass(frozen=True)
class WorkerConfig:
    suite: Suite
    timeout: float
    concurrency: int


class Step(NamedTuple):
    id: int
    method: Method
    arguments: tuple[Any, ...]


class Answer(NamedTuple):
    id: int
    value: Any
    error: Exception | None


class Opened(NamedTuple):
    """What the starting process must know of a target or an evaluator that it doesn't open itself."""

    reads: dict[str, paths.Path]
    fingerprint: str | None
    recipe: str | None
    """It covers addresses, which come from the worker's variables."""
    definitions: str | None
    definition_files: Sequence[str]


def _opened_target(pipeline: TargetPipeline) -> Opened:
    caller = pipeline.caller
    return Opened(caller.reads, caller.fingerprint, pipeline.recipe, caller.definitions, caller.definition_files)


def _opened_evaluator(ready: OpenScorer) -> Opened:
    recipe = ready.recipe if ready.scorer.paid else None
    return Opened(dict(ready.scorer.reads), ready.fingerprint, recipe, ready.definitions, ready.definition_files)


class RemoteWorker:
    def __init__(self, name: str, terms: WorkerConfig) -> None:
        self._name = name
        self._columns = terms.suite.columns_by_id()
        self._answers: queue.SimpleQueue[Answer] = queue.SimpleQueue()
        self._pipelines: dict[str, TargetPipeline] = {}
        self._heard = threading.Event()
        self._closing = threading.Lock()
        with ExitStack() as held:
            folder = Path(tempfile.mkdtemp(prefix="evaltrail-")).resolve()
            held.enter_context(subprocess.Popen([*_SWEEPER, folder], stdin=subprocess.PIPE, start_new_session=True))
            self._root = folder / "project"
            self._root.mkdir()
            project = Project(self._root, search=False)
            self._world = held.enter_context(
                open_run_loop(project, terms.suite, timeout=terms.timeout, concurrency=terms.concurrency)
            )
            self._held = held.pop_all()
        _stations[name] = self
        threading.Thread(target=self._keep_lease, name="evaltrail lease", daemon=True).start()

    def hand(self, chunk: Sequence[Step]) -> None:
        for step in chunk:
            self._world.submit(self._answer(step))

    def collect(self) -> list[Answer]:
        """Returns as soon as there is one answer."""
        self._heard.set()
        answers = []
        with suppress(queue.Empty):
            answers.append(self._answers.get(timeout=_POLL_SECONDS))
            while True:
                answers.append(self._answers.get_nowait())
        return answers

    def close(self) -> None:
        with self._closing:
            _stations.pop(self._name, None)
            self._heard.set()
            self._held.close()

    def _keep_lease(self) -> None:
        while self._name in _stations and self._heard.wait(LEASE_SECONDS):
            self._heard.clear()
        self.close()

    async def _answer(self, step: Step) -> None:
        try:
            self._answers.put(Answer(step.id, await getattr(self, f"_{step.method}")(*step.arguments), None))
        except (CallFailed, paths.Missing, EvaltrailError) as error:
            self._answers.put(Answer(step.id, None, error))
        except Exception as error:  # such as a full disk; without an answer the run would wait for ever
            said = self._world.services.scrub(f"{type(error).__name__}: {error}")
            self._answers.put(Answer(step.id, None, Unfinished(f"A Dask worker could not go on: {said}.")))

    async def _write(self, name: str, offset: int, data: bytes) -> None:
        file = self._root / name
        file.parent.mkdir(parents=True, exist_ok=True)
        # It came with the project's code otherwise, and a call may be reading it.
        if not file.exists() or file.stat().st_size == offset:
            with file.open("ab") as stream:
                stream.write(data)

    async def _open(self, targets: Sequence[Target]) -> list[list[Opened]]:
        """For each target: itself, then its evaluators."""
        if (packed := self._root / PACKED).exists():
            await asyncio.to_thread(unpack, packed, self._root)
        self._pipelines = {
            pipeline.target.id: pipeline for pipeline in await open_pipelines(targets, self._world.services)
        }
        return [
            [_opened_target(pipeline), *map(_opened_evaluator, pipeline.scorers)]
            for pipeline in self._pipelines.values()
        ]

    async def _call(self, target: str, inputs: dict[str, Value], values: dict[str, Json]) -> Reply:
        return await self._pipelines[target].caller.call(inputs, paths.Scope(self._columns, values))

    async def _score(
        self, target: str, evaluator: str, values: dict[str, Json], output: Value, trace: dict[str, Value]
    ) -> ScoreResult:
        ready = next(each for each in self._pipelines[target].scorers if each.scorer.evaluator.id == evaluator)
        scored = await ready.score(paths.Scope(self._columns, values, output, trace))
        # Only this machine knows its keys.
        made, scrub = scored.evaluation, self._world.services.scrub
        made.notes, made.error = scrub(made.notes), scrub(made.error)
        return scored


_stations: dict[str, RemoteWorker] = {}


def serve(message: bytes) -> bytes:
    """The body of every Dask task. Raises KeyError where the station has been cleared away."""
    from distributed import secede

    name, order, *arguments = pickle.loads(message)
    if order == "begin":
        RemoteWorker(name, *arguments)
        return pickle.dumps(None)
    if order != "hand":
        # It will wait, and the worker may have no other thread.
        secede()  # type: ignore[no-untyped-call]
    return pickle.dumps(getattr(_stations[name], order)(*arguments))
