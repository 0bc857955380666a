"""Opens a run's targets and evaluators, so that whatever can't work is refused before the first call."""

import asyncio
from collections.abc import AsyncIterator, Coroutine, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, TypeVar

from evaltrail.domain.errors import within
from evaltrail.domain.scoring.requests import CallFailed
from evaltrail.domain.suite.model import Target
from evaltrail.domain.suite.paths import Scope
from evaltrail.domain.values.typed import Value
from evaltrail.engine.calls.scorers import OpenScorer, open_scorer
from evaltrail.engine.calls.services import Services
from evaltrail.engine.calls.settings_digests import target_recipe
from evaltrail.engine.calls.targets.base import Caller, Reply
from evaltrail.engine.calls.targets.registry import open_target, target_kind
from evaltrail.engine.runner.pipeline.scoring_process import ScoringProcess
from evaltrail.engine.runner.pipeline.target_pipeline import TargetPipeline

T = TypeVar("T")


async def open_pipelines(targets: Sequence[Target], services: Services) -> list[TargetPipeline]:
    """Open the targets and their evaluators without calling them. Raise Refused for the first that can't work.

    They are opened at the same time, because each may wait for a slow import.
    """
    async with AsyncExitStack() as stack:
        callers = [await stack.enter_async_context(_started(_open_caller(each, services))) for each in targets]
        scorers = [await stack.enter_async_context(_started(_open_scorers(each, services))) for each in targets]
        pipelines = [
            _pipeline(target, await caller, await own_scorers, services)
            for target, caller, own_scorers in zip(targets, callers, scorers, strict=True)
        ]
    # With one call at a time, only scoring that waits for I/O overlaps the next call.
    overlaps = services.concurrency > 1 or any(pipeline.needs_io for pipeline in pipelines)
    if overlaps and any(each.calls_out and not target_kind(each.target.kind).times_itself for each in pipelines):
        services.at_end((process := ScoringProcess()).close)
        for pipeline in pipelines:
            pipeline.scoring_process = process
    return pipelines


class _NeverCalled(Caller):
    """Stands in for the target in a run that rescores, where every trial has its output already."""

    def __init__(self) -> None:
        self.reads = {}

    async def call(self, inputs: dict[str, Value], scope: Scope) -> Reply:
        raise CallFailed("A run that rescores calls no target.")


async def open_scoring_pipelines(targets: Sequence[Target], services: Services) -> list[TargetPipeline]:
    """Open only the evaluators, so that rescoring needs neither the targets' code nor their keys."""
    return [
        TargetPipeline(target, _NeverCalled(), await _open_scorers(target, services), services) for target in targets
    ]


@asynccontextmanager
async def _started(work: Coroutine[Any, Any, T]) -> AsyncIterator[asyncio.Task[T]]:
    """Start a task that ends with the block. Unlike in a task group, its error counts only if the block awaits it."""
    task = asyncio.create_task(work)
    try:
        yield task
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)


async def _open_caller(target: Target, services: Services) -> Caller:
    with within(f"Target {target.name!r}", f"targets.{target.name}"):
        return await open_target(target, services)


def _pipeline(target: Target, caller: Caller, scorers: Sequence[OpenScorer], services: Services) -> TargetPipeline:
    may_reuse = target_kind(target.kind).calls_out and caller.reusable
    recipe = target_recipe(target, caller.fingerprint, services) if may_reuse else None
    return TargetPipeline(target, caller, scorers, services, recipe)


async def _open_scorers(target: Target, services: Services) -> list[OpenScorer]:
    scorers = []
    for evaluator in services.suite.evaluators:
        if evaluator.scores(target.id):
            with within(f"Evaluator {evaluator.name!r} on target {target.name!r}", f"evaluators.{evaluator.name}"):
                scorers.append(await open_scorer(evaluator, target.id, services))
    return scorers
