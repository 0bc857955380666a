"""Finds which of a suite's current cases can be rescored, because an earlier run has outputs for their inputs."""

from collections import Counter, defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import TypeAlias

from evaltrail.domain.events.runs import RunStarted
from evaltrail.domain.suite.model import Suite
from evaltrail.domain.suite.paths import Path, Scope, parse_path
from evaltrail.engine.runner.pipeline.target_pipeline import TargetPipeline, digest_inputs
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import cases, reusable

_Inputs: TypeAlias = tuple[str | None, ...]
"""One case's input digests, with one digest for each target."""


@dataclass
class RescoredCases:
    cases: list[str] = field(default_factory=list)
    heirs: dict[str, str] = field(default_factory=dict)
    """Maps a new case's id to the id of the removed case with the same inputs, whose outputs it takes."""
    left_out: Counter[str] = field(default_factory=Counter)
    """How many of the earlier run's cases can't be rescored, by reason: changed, removed, erased or unfinished."""


def rescored_cases(log: Log, parent: RunStarted, suite: Suite, pipelines: Sequence[TargetPipeline]) -> RescoredCases:
    """Choose the cases to rescore. A case is taken for all targets or none, so that the targets stay comparable."""
    found, columns = RescoredCases(), suite.columns_by_id()
    before, pruned = _earlier_inputs(log, parent, pipelines, found.left_out)
    reads = [
        {name: parse_path(at) for name, at in (parent.reads or {})[pipeline.target.id].items()}
        for pipeline in pipelines
    ]

    stored = {each for inputs in before.values() for each in inputs}

    def digest_now(paths: Mapping[str, Path], scope: Scope) -> str | None:
        lost = any(path.column and path.column not in columns for path in paths.values())
        if lost:
            return ""
        # Older releases left the order of keys out of the digest. No newer digest of a map equals such a one.
        unordered = digest_inputs(paths, scope, in_order=False)
        return unordered if unordered in stored else digest_inputs(paths, scope)

    current: dict[str, _Inputs] = {}
    needs_trace: dict[str, set[str]] = {}
    for case in cases.every(log, suite.id):
        scope = Scope(columns, case.values)
        current[case.id] = tuple(digest_now(paths, scope) for paths in reads)
        if pruned and (targets := {each.target.id for each in pipelines if each.reads_trace_of(case)}):
            needs_trace[case.id] = targets
    # Editing a row that has no key removes its case and adds another, even where only an expectation changed.
    removed: defaultdict[_Inputs, deque[str]] = defaultdict(deque)
    for id, inputs in before.items():
        if id not in current:
            removed[inputs].append(id)
    older = {case.id for case in cases.every(log, suite.id, parent.position)} if removed else set()

    def take(id: str, earlier: str) -> None:
        if needs_trace.get(id, set()) & pruned.get(earlier, set()):
            found.left_out["erased"] += 1
            return
        found.cases.append(id)
        found.heirs |= {id: earlier} if id != earlier else {}

    for id, inputs in current.items():
        if before.get(id) == inputs:
            take(id, id)
        elif id in before:
            found.left_out["changed"] += 1
        elif id not in older and None not in inputs and removed.get(inputs):
            take(id, removed[inputs].popleft())
    found.left_out["removed"] = sum(map(len, removed.values()))
    found.left_out = +found.left_out
    return found


def _earlier_inputs(
    log: Log, parent: RunStarted, pipelines: Sequence[TargetPipeline], left_out: Counter[str]
) -> tuple[dict[str, _Inputs], dict[str, set[str]]]:
    """Return the input digests of each case that has all its outputs in the run `parent`. `left_out` counts others.

    Also return the ids of the targets whose traces were pruned, by case, since a case's own checks may need them.
    """
    by_index = {parent.targets.index(pipeline.target.id): pipeline for pipeline in pipelines}
    usable: dict[str, _Inputs] = {}
    pruned: dict[str, set[str]] = {}
    for id, group in groupby(reusable.stored_outputs(log, parent), lambda held: held.case):
        trials = [held for held in group if held.target in by_index]
        if any(held.erased or (held.traceless and by_index[held.target].reads_trace) for held in trials):
            left_out["erased"] += 1
        elif len(trials) == len(pipelines) * parent.iterations:
            digests = {held.target: held.inputs_digest for held in trials}
            usable[id] = tuple(digests[index] for index in by_index)
            if targets := {by_index[held.target].target.id for held in trials if held.traceless}:
                pruned[id] = targets
    left_out["unfinished"] = parent.case_count - len(usable) - left_out["erased"]
    return usable, pruned
