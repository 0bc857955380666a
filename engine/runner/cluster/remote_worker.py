"""The part of a run that lives on one Dask worker: a copy of the project, and an event loop that makes its calls."""

import asyncio
import pickle
import queue
import subprocess
import tempfile
import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from evaltrail.domain.errors import EvaltrailError, Unfinished
from evaltrail.domain.scoring.requests import CallFailed
from evaltrail.domain.suite import paths
from evaltrail.domain.suite.missing import Missing
from evaltrail.domain.suite.model import Suite, Target
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import Value
from evaltrail.engine.calls.run_loop import open_run_loop
from evaltrail.engine.calls.scorers import OpenScorer, ScoreResult
from evaltrail.engine.calls.targets.base import Reply
from evaltrail.engine.project.project import Project
from evaltrail.engine.runner.cluster.packaging import unpack
from evaltrail.engine.runner.pipeline.opening import open_pipelines
from evaltrail.engine.runner.pipeline.target_pipeline import TargetPipeline, uncallable

LEASE_SECONDS = 30
"""A Dask worker that is not polled for this long assumes that the run has died, and deletes its copy of the project."""
_POLL_SECONDS = 1
# This command removes the folder when its stdin closes, as it does however the Dask worker ends.
_CLEANUP_COMMAND = ("/bin/sh", "-c", 'trap "" INT TERM HUP; read _; rm -rf "$0" || { sleep 2; rm -rf "$0"; }')
PACKED = "../project.zip"

Method = Literal["write", "open", "call", "score"]


@dataclass(frozen=True)
class WorkerConfig:
    suite: Suite
    timeout: float
    concurrency: int
    earlier_errors: int


class RemoteCall(NamedTuple):
    id: int
    method: Method
    arguments: tuple[Any, ...]


class RemoteResult(NamedTuple):
    id: int
    value: Any
    error: Exception | None


class OpenedPart(NamedTuple):
    """A worker's description of a target or evaluator that it opened: the paths that it reads, and its digests."""

    reads: dict[str, paths.Path]
    fingerprint: str | None
    recipe: str | None
    """The digest of the target's or evaluator's settings, including URLs from the worker's environment."""
    definitions: str | None
    definition_files: Sequence[str]
    hides_parameters: bool


def _opened_target(pipeline: TargetPipeline) -> OpenedPart:
    caller = pipeline.caller
    code = caller.definitions, caller.definition_files, caller.hides_parameters
    return OpenedPart(caller.reads, caller.fingerprint, pipeline.recipe, *code)


def _opened_evaluator(opened: OpenScorer) -> OpenedPart:
    recipe = opened.recipe if opened.scorer.paid else None
    code = opened.definitions, opened.definition_files, opened.hides_parameters
    return OpenedPart(dict(opened.scorer.reads), opened.fingerprint, recipe, *code)


class RemoteWorker:
    def __init__(self, name: str, config: WorkerConfig) -> None:
        self._name = name
        self._columns = config.suite.columns_by_id()
        self._answers: queue.SimpleQueue[RemoteResult] = queue.SimpleQueue()
        self._pipelines: dict[str, TargetPipeline] = {}
        self._heard = threading.Event()
        self._closing = threading.Lock()
        with ExitStack() as held:
            folder = Path(tempfile.mkdtemp(prefix="evaltrail-")).resolve()
            held.enter_context(
                subprocess.Popen([*_CLEANUP_COMMAND, folder], stdin=subprocess.PIPE, start_new_session=True)
            )
            self._root = folder / "project"
            self._root.mkdir()
            project = Project(self._root, search=False)
            self._run_loop = held.enter_context(
                open_run_loop(
                    project,
                    config.suite,
                    timeout=config.timeout,
                    concurrency=config.concurrency,
                    earlier_errors=config.earlier_errors,
                )
            )
            self._held = held.pop_all()
        _workers[name] = self
        threading.Thread(target=self._keep_lease, name="evaltrail lease", daemon=True).start()

    def submit(self, chunk: Sequence[RemoteCall]) -> None:
        for step in chunk:
            self._run_loop.submit(self._answer(step))

    def collect(self) -> list[RemoteResult]:
        """Wait briefly for a call on this worker to finish, and return the results of all that have finished."""
        self._heard.set()
        answers = []
        with suppress(queue.Empty):
            answers.append(self._answers.get(timeout=_POLL_SECONDS))
            while True:
                answers.append(self._answers.get_nowait())
        return answers

    def close(self) -> None:
        with self._closing:
            _workers.pop(self._name, None)
            self._heard.set()
            self._held.close()

    def _keep_lease(self) -> None:
        while self._name in _workers and self._heard.wait(LEASE_SECONDS):
            self._heard.clear()
        self.close()

    async def _answer(self, step: RemoteCall) -> None:
        try:
            self._answers.put(RemoteResult(step.id, await getattr(self, f"_{step.method}")(*step.arguments), None))
        except (CallFailed, Missing, EvaltrailError) as error:
            self._answers.put(RemoteResult(step.id, None, self._masked(error)))
        except Exception as error:  # Without an answer, as after a full disk, the run would wait for ever.
            text = self._run_loop.services.scrub(f"{type(error).__name__}: {error}")
            self._answers.put(RemoteResult(step.id, None, Unfinished(f"A Dask worker could not go on: {text}.")))

    def _masked(self, error: Exception) -> Exception:
        """Mask the secrets in an error's texts here, because only this machine knows its own keys."""
        mask = self._run_loop.services.secrets.mask_message
        error.args = tuple(mask(text) if isinstance(text, str) else text for text in error.args)
        if isinstance(error, CallFailed):
            error.trace = mask(error.trace)
        elif isinstance(error, EvaltrailError):
            error.message, error.hint = mask([error.message, error.hint])
        return error

    async def _write(self, name: str, offset: int, data: bytes) -> None:
        file = self._root / name
        file.parent.mkdir(parents=True, exist_ok=True)
        # A file that came with the project's code is left alone, since a call may be reading it.
        if not file.exists() or file.stat().st_size == offset:
            with file.open("ab") as stream:
                stream.write(data)

    async def _open(self, targets: Sequence[Target]) -> list[list[OpenedPart]]:
        """Open the targets on this worker. Return a list for each, describing the target and then its evaluators."""
        if (packed := self._root / PACKED).exists():
            await asyncio.to_thread(unpack, packed, self._root)
        pipelines = await open_pipelines(targets, self._run_loop.services)
        self._pipelines = {pipeline.target.id: pipeline for pipeline in pipelines}
        return [[_opened_target(pipeline), *map(_opened_evaluator, pipeline.scorers)] for pipeline in pipelines]

    async def _call(self, target: str, inputs: dict[str, Value], values: dict[str, Json]) -> Reply:
        caller = self._pipelines[target].caller
        try:
            reply = await caller.call(inputs, paths.Scope(self._columns, values))
        except (CallFailed, Missing, Unfinished):
            raise
        except Exception as fault:  # As on one machine, this is the trial's error and the run goes on.
            raise CallFailed(uncallable(fault)) from None
        secrets, found = self._run_loop.services.secrets, set[str]()
        secrets.mask([reply.output, reply.trace], found)
        return replace(reply, secrets={name: secrets.values[name] for name in found})

    async def _score(self, target: str, evaluator: str, scope: paths.Scope) -> ScoreResult:
        opened = next(each for each in self._pipelines[target].scorers if each.scorer.evaluator.id == evaluator)
        return await opened.score(replace(scope, columns=self._columns))


_workers: dict[str, RemoteWorker] = {}


def serve(message: bytes) -> bytes:
    """Handle one message from the run's main process, as a Dask task. Raise KeyError if the run was cleaned up."""
    from distributed import secede

    name, command, *arguments = pickle.loads(message)
    if command == "begin":
        RemoteWorker(name, *arguments)
        return pickle.dumps(None)
    if command != "submit":
        # This command will wait, and the Dask worker may have no other thread.
        secede()  # type: ignore[no-untyped-call]
    return pickle.dumps(getattr(_workers[name], command)(*arguments))
