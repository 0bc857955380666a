"""Which of today's cases an earlier run has outputs for."""

from collections import Counter, defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import TypeAlias

from evaltrail.domain.events.runs import RunStarted
from evaltrail.domain.suite.model import Suite
from evaltrail.domain.suite.paths import Path, Scope, parse_path
from evaltrail.engine.runner.pipeline.trial import TargetPipeline, digest_inputs
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import cases, reusable

_Inputs: TypeAlias = tuple[str | None, ...]
"""A digest for each target."""


@dataclass
class CarriedOver:
    cases: list[str] = field(default_factory=list)
    heirs: dict[str, str] = field(default_factory=dict)
    left_out: Counter[str] = field(default_factory=Counter)
    """The earlier run's other cases: `changed`, `removed`, `erased` or `unfinished`."""


def carry_over(log: Log, parent: RunStarted, suite: Suite, pipelines: Sequence[TargetPipeline]) -> CarriedOver:
    """A case goes in whole or not at all, so that every target is scored on the same cases."""
    found, columns = CarriedOver(), suite.columns_by_id()
    before = _inputs_then(log, parent, pipelines, found.left_out)
    reads = [
        {name: parse_path(at) for name, at in (parent.reads or {})[pipeline.target.id].items()}
        for pipeline in pipelines
    ]

    def now(paths: Mapping[str, Path], scope: Scope) -> str | None:
        lost = any(path.column and path.column not in columns for path in paths.values())
        return "" if lost else digest_inputs(paths, scope)

    standing: dict[str, _Inputs] = {}
    for case in cases.every(log, suite.id):
        scope = Scope(columns, case.values)
        standing[case.id] = tuple(now(paths, scope) for paths in reads)
    # Editing a row that has no key removes its case and adds another, even where only an expectation changed.
    removed: defaultdict[_Inputs, deque[str]] = defaultdict(deque)
    for id, inputs in before.items():
        if id not in standing:
            removed[inputs].append(id)
    older = {case.id for case in cases.every(log, suite.id, parent.position)} if removed else set()
    for id, inputs in standing.items():
        if before.get(id) == inputs:
            found.cases.append(id)
        elif id in before:
            found.left_out["changed"] += 1
        elif id not in older and None not in inputs and removed.get(inputs):
            found.cases.append(id)
            found.heirs[id] = removed[inputs].popleft()
    found.left_out["removed"] = sum(map(len, removed.values()))
    found.left_out = +found.left_out
    return found


def _inputs_then(
    log: Log, parent: RunStarted, pipelines: Sequence[TargetPipeline], left_out: Counter[str]
) -> dict[str, _Inputs]:
    """Of the cases whose trials are all there to be scored."""
    by_index = {parent.targets.index(pipeline.target.id): pipeline for pipeline in pipelines}
    usable: dict[str, _Inputs] = {}
    for id, group in groupby(reusable.stored_outputs(log, parent), lambda held: held.case):
        trials = [held for held in group if held.target in by_index]
        if any(held.erased or (held.traceless and by_index[held.target].reads_trace) for held in trials):
            left_out["erased"] += 1
        elif len(trials) == len(pipelines) * parent.iterations:
            digests = {held.target: held.inputs_digest for held in trials}
            usable[id] = tuple(digests[index] for index in by_index)
    left_out["unfinished"] = parent.case_count - len(usable) - left_out["erased"]
    return usable
