"""Any operation in a few words."""

from collections.abc import Callable

from evaltrail.domain.history.edit_summary import summarize_edit
from evaltrail.domain.text.wording import counted, listed, runs_in_words
from evaltrail.eventstore import operation_kinds
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import labels, prunings, redactions, reversals, reviews, runs, settings, suites
from evaltrail.eventstore.queries.operations import Operation
from evaltrail.eventstore.queries.runs import RunRecord

_DONE_TO_RUNS = {
    operation_kinds.RUN_STOP: "stopped",
    operation_kinds.RUN_RESUME: "resumed",
    operation_kinds.RUN_DELETE: "deleted",
    operation_kinds.RUN_OUTPUT: "tried the output of",
}
"""By kind: the verb for what an operation did to one run that was already there."""


def _redacted(log: Log, operation: Operation) -> str:
    return f"redacted {counted(redactions.redacted_between(log, operation.first, operation.last), 'case')}"


def _pruned(log: Log, operation: Operation) -> str:
    numbers, outputs = zip(*prunings.pruned_by(log, operation.number), strict=True)
    return f"pruned the traces{' and outputs' * any(outputs)} of {runs_in_words(numbers)}"


def _run_number(log: Log, operation: Operation) -> int:
    run = runs.by_id(log, operation.run or "")
    assert run
    return run.started.number


def _labelled(log: Log, operation: Operation) -> str:
    counts, run = labels.counts(log, operation.number), _run_number(log, operation)
    if None in counts:
        return f"took back {counted(counts[None], 'label')} in run {run}"
    verdicts = [f"{counts[each]:,} {each}" if len(counts) > 1 else each for each in ("pass", "fail") if each in counts]
    return f"labelled {counted(sum(counts.values()), 'trial')} of run {run}: {listed(verdicts)}"


def _sampled(log: Log, operation: Operation) -> str:
    draws = dict(reviews.draws(log, operation.run or ""))
    drawn, run = draws[operation.number], _run_number(log, operation)
    if operation.number > min(draws):
        return f"enlarged the sample of run {run} to {counted(drawn.size, 'case')}"
    return f"drew a sample of {counted(drawn.size, 'case')} from run {run}, with seed {drawn.seed}"


_WORDING: dict[str, Callable[[Log, Operation], str]] = {
    operation_kinds.REDACT: _redacted,
    operation_kinds.RUN_PRUNE: _pruned,
    operation_kinds.REVIEW_SAMPLE: _sampled,
    **dict.fromkeys(labels.KINDS, _labelled),
}
"""By kind: the summary of an operation that is neither an edit, nor a run's start, nor among those verbs."""


def summary_of(log: Log, operation: Operation) -> str:
    """Where there are no words for an operation, it goes by its kind, which is the command that made it."""
    if wording := _WORDING.get(operation.kind):
        return wording(log, operation)
    if operation.reverts is not None:
        edit = reversals.original(log, operation)
        return f"{'undid' if operation.kind == 'undo' else 'redid'} #{edit.number}, which {summary_of(log, edit)}"
    if run := operation.run and runs.by_id(log, operation.run):
        return _of_run(log, operation, run)
    if operation.suite is None:
        return operation.kind
    counts = operation.added, operation.edited, operation.removed
    if not settings.changed_between(log, operation.first, operation.last):
        return summarize_edit(None, None, *counts)
    before, after = (suites.by_id(log, operation.suite, at) for at in (operation.first, operation.last))
    return summarize_edit(before, after, *counts)


def _of_run(log: Log, operation: Operation, run: RunRecord) -> str:
    started = run.started
    if operation.number != run.operation:
        return f"{_DONE_TO_RUNS.get(operation.kind, f'{operation.kind}:')} run {started.number}"
    suite = suites.by_id(log, started.suite, started.position)
    if run.copied and suite:
        return f"imported run {started.number} of {suite.name}, which {run.copied.actor} ran"
    names = suites.of_run(log, started).names() if suite else {}
    targets = listed([names.get(id, "a target") for id in started.targets])
    parent = runs.by_id(log, started.parent) if started.parent else None
    did = f"rescored run {parent.started.number} as" if parent else "started"
    return f"{did} run {started.number}: {counted(started.case_count, 'case')} on {targets}"
