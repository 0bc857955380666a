from collections.abc import Callable

from evaltrail.domain.events.preferences import PreferenceAsked
from evaltrail.domain.history.edit_summary import summarize_edit
from evaltrail.domain.history.erased_text import erased_text_name
from evaltrail.domain.text.secrets import marker
from evaltrail.domain.text.wording import counted, listed, runs_in_words
from evaltrail.eventstore import operation_kinds
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import (
    labels,
    preferences,
    prunings,
    redactions,
    reversals,
    reviews,
    runs,
    settings,
    suites,
)
from evaltrail.eventstore.queries.operations import Operation
from evaltrail.eventstore.queries.runs import RunRecord

_RUN_VERBS = {
    operation_kinds.RUN_STOP: "stopped",
    operation_kinds.RUN_RESUME: "resumed",
    operation_kinds.RUN_DELETE: "deleted",
    operation_kinds.RUN_OUTPUT: "tried the output of",
}


def _redaction_summary(log: Log, operation: Operation) -> str:
    return f"redacted {counted(redactions.redacted_between(log, operation.first, operation.last), 'case')}"


def _text_redaction_summary(_: Log, operation: Operation) -> str:
    return f"replaced a text with {marker(erased_text_name(operation.number))} in the whole log"


def _pruning_summary(log: Log, operation: Operation) -> str:
    numbers, outputs = zip(*prunings.pruned_by(log, operation.number), strict=True)
    return f"pruned the traces{' and outputs' if any(outputs) else ''} of {runs_in_words(numbers)}"


def _labelling_summary(log: Log, operation: Operation) -> str:
    counts, run = labels.counts(log, operation.number), runs.existing(log, operation.run).started.number
    if None in counts:
        return f"took back {counted(counts[None], 'label')} in run {run}"
    verdicts = [f"{counts[each]:,} {each}" if len(counts) > 1 else each for each in ("pass", "fail") if each in counts]
    return f"labelled {counted(sum(counts.values()), 'trial')} of run {run}: {listed(verdicts)}"


def _sample_summary(log: Log, operation: Operation) -> str:
    draws = dict(reviews.draws(log, operation.run or ""))
    drawn, run = draws[operation.number], runs.existing(log, operation.run).started.number
    if operation.number > min(draws):
        return f"enlarged the sample of run {run} to {counted(drawn.size, 'case')}"
    return f"drew a sample of {counted(drawn.size, 'case')} from run {run}, with seed {drawn.seed}"


def _judged_sides(log: Log, asked: PreferenceAsked) -> str:
    names = []
    for id, target in ((asked.against_run, asked.against_target), (asked.stream, asked.target)):
        run = runs.existing(log, id).started
        names.append(f"{suites.of_run(log, run).names()[target]} in run {run.number}")
    return " or ".join(names)


def _judging_summary(log: Log, operation: Operation) -> str:
    asked = preferences.asked_by(log, operation.number)
    return f"asked {asked.model} which is better: {_judged_sides(log, asked)}"


def _vote_summary(log: Log, operation: Operation) -> str:
    # The summary doesn't name the winner, since the voter may see it while the sides are still hidden.
    vote = preferences.vote_of(log, operation.first)
    sides = _judged_sides(log, preferences.asked_in_judging(log, vote.judging))
    return f"{'voted' if vote.winner else 'took back a vote'} on which is better: {sides}"


_SUMMARIES_BY_KIND: dict[str, Callable[[Log, Operation], str]] = {
    operation_kinds.REDACT: _redaction_summary,
    operation_kinds.REDACT_TEXT: _text_redaction_summary,
    operation_kinds.RUN_PRUNE: _pruning_summary,
    operation_kinds.SUITE_DETACH: lambda *_: "detached the suite from its file",
    operation_kinds.SUITE_SAVE: lambda *_: "saved the edits to the suite file",
    operation_kinds.REVIEW_SAMPLE: _sample_summary,
    operation_kinds.RUN_PREFER: _judging_summary,
    operation_kinds.VOTE: _vote_summary,
    **dict.fromkeys(operation_kinds.LABELLING, _labelling_summary),
}


def summary_of(log: Log, operation: Operation) -> str:
    """Describe an operation in a few words, such as `stopped run 3`. The fallback is the name of its command."""
    if summarize := _SUMMARIES_BY_KIND.get(operation.kind):
        return summarize(log, operation)
    if operation.reverts is not None:
        edit = reversals.original(log, operation)
        verb = "undid" if operation.kind == operation_kinds.UNDO else "redid"
        return f"{verb} #{edit.number}, which {summary_of(log, edit)}"
    if run := operation.run and runs.by_id(log, operation.run):
        return _run_summary(log, operation, run)
    if operation.suite is None:
        return operation.kind
    counts = operation.added, operation.edited, operation.removed
    if not settings.changed_between(log, operation.first, operation.last):
        return summarize_edit(None, None, *counts)
    before, after = (suites.by_id(log, operation.suite, at) for at in (operation.first, operation.last))
    return summarize_edit(before, after, *counts)


def _run_summary(log: Log, operation: Operation, run: RunRecord) -> str:
    started = run.started
    if operation.number != run.operation:
        return f"{_RUN_VERBS.get(operation.kind, f'{operation.kind}:')} run {started.number}"
    suite = suites.by_id(log, started.suite, started.position)
    if run.copied and suite:
        return f"imported run {started.number} of {suite.name}, which {run.copied.actor} ran"
    names = suites.of_run(log, started).names() if suite else {}
    targets = listed([names.get(id, "a target") for id in started.targets])
    parent = runs.by_id(log, started.parent) if started.parent else None
    did = f"rescored run {parent.started.number} as" if parent else "started"
    return f"{did} run {started.number}: {counted(started.case_count, 'case')} on {targets}"
