"""Implements `run prune`, which erases old runs' traces, and optionally their outputs, to save space."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path

from evaltrail.domain.errors import Refused
from evaltrail.domain.events.runs import RunPruned
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.wording import byte_size, counted, runs_in_words
from evaltrail.engine.editing.editor import Editor
from evaltrail.engine.erasure.vacuum import vacuum_log
from evaltrail.engine.project.project import Project
from evaltrail.engine.project.revisions import parse_time_bound
from evaltrail.engine.project.run_locks import is_running
from evaltrail.engine.project.run_refs import RunRef, find_run
from evaltrail.eventstore import erasing, operation_kinds
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import prunings, runs, suites
from evaltrail.eventstore.queries.runs import RunRecord
from evaltrail.eventstore.trace_repacking import keeping_other_traces


@dataclass(frozen=True)
class RunSelection:
    """The runs to prune. A run must meet every condition that is given."""

    runs: Sequence[RunRef]
    suite: str | None
    keep: int | None
    before: str | datetime | None


@dataclass(frozen=True)
class Pruning:
    operation: int | None
    """The number of the operation that pruned the runs, or None in a dry run or if there was nothing to prune."""
    runs: list[int]
    outputs: bool
    erased: int
    """The number of bytes of text that were erased, or that would be erased in a dry run."""
    freed: int | None
    """The number of bytes by which the log's files shrank, or None in a dry run or if the vacuum didn't finish."""
    spared: int
    """The number of executions that were not erased because a retained run, a label or a review sample needs them."""
    live: list[int]
    """The numbers of the runs that were skipped because they are still running."""
    unfinished: str | None
    """A message that says why erased text is still in the log's files, or None."""

    def as_json(self) -> Json:
        return asdict(self)

    def sentences(self) -> Iterator[str]:
        what = f"{'traces, outputs, errors and notes' if self.outputs else 'traces'} of {runs_in_words(self.runs)}"
        if not self.runs:
            yield "There is nothing to prune."
        elif not self.operation:
            yield f"Would erase the {what}: {byte_size(self.erased)}."
        else:
            yield f"Erased the {what}: {byte_size(self.erased)} (operation {self.operation})."
        if self.freed:
            yield f"The log is {byte_size(self.freed)} smaller."
        if self.spared:
            yield f"Spared: {counted(self.spared, 'execution')} that a kept run or a label refers to."
        if self.live:
            yield f"Passed over, since still going: {runs_in_words(self.live)}."


def prune(project: Project, choice: RunSelection, *, outputs: bool, message: str | None, dry_run: bool) -> Pruning:
    if not (choice.runs or choice.suite or choice.before) and choice.keep is None:
        raise Refused("Say which runs to prune.", "Give their numbers, --keep N, --before TIME or --suite NAME.")
    if choice.keep is not None and choice.keep < 0:
        raise Refused(f"{choice.keep} runs can't be kept.", "Give 0 or more.", field="keep")
    actor, size = project.actor, _size(project.file)
    with project.writing(dry_run=dry_run or not project.file.exists(), finish_vacuum=False) as log:
        editor = Editor(log, operation_kinds.RUN_PRUNE, actor, message)
        chosen = {run.started.stream: run.started.number for run in _chosen(log, choice)}
        live = sorted(chosen.pop(id) for id in list(chosen) if is_running(project, id))
        numbers, erased, spared = [], 0, 0
        with keeping_other_traces(log):
            for id, number in sorted(chosen.items(), key=lambda item: item[1]):
                event = RunPruned(id, outputs, prunings.referred_to(log, id, chosen, outputs=outputs) or None)
                spared += len(event.spared or ())
                if run_bytes := erasing.prunable_bytes(log, event):
                    numbers.append(number)
                    erased += run_bytes
                    if not dry_run:
                        editor.append([event])
                        erasing.erase_run(log, event)
    unfinished = None if dry_run else vacuum_log(project)
    freed = None if dry_run or unfinished else max(0, size - _size(project.file))
    return Pruning(editor.operation, numbers, outputs, erased, freed, spared, live, unfinished)


def _chosen(log: Log, choice: RunSelection) -> Iterator[RunRecord]:
    named = {find_run(log, run, deleted=True).started.stream for run in choice.runs}
    suite = choice.suite and suites.name_of(log, suites.id_for_runs(log, choice.suite))
    before = parse_time_bound(choice.before, starts=True)
    newer: Counter[str | None] = Counter()
    for id in prunings.run_ids(log):
        run = runs.existing(log, id)
        # Runs are grouped by suite name, not id, so that imported runs count with the local suite's runs.
        name = suites.name_of(log, run.started.suite)
        kept = not run.deleted and newer[name] < (choice.keep or 0)
        newer[name] += not run.deleted
        recent = before is not None and run.started.time >= before
        if not (kept or recent) and (not suite or name == suite) and (not named or id in named):
            yield run


def _size(log: Path) -> int:
    return sum(file.stat().st_size for file in (log, Path(f"{log}-wal")) if file.exists())
