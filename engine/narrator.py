"""Any operation in a few words."""

from evaltrail.domain.narration import narrate
from evaltrail.domain.wording import counted, listed
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import reversals, runs, suites
from evaltrail.eventstore.queries.operations import Operation

_DONE_TO_RUNS = {"run stop": "stopped", "run delete": "deleted", "run output": "tried the output of"}


def summary_of(log: Log, operation: Operation) -> str:
    if run := operation.run and runs.by_id(log, operation.run):
        started = run.started
        if operation.number != run.operation:
            return f"{_DONE_TO_RUNS[operation.kind]} run {started.number}"
        names = suites.existing(log, started.suite, started.position).names()
        targets = listed([names[id] for id in started.targets])
        return f"started run {started.number}: {counted(started.case_count, 'case')} on {targets}"
    if operation.reverts is not None:
        edit = reversals.original(log, operation)
        return f"{'undid' if operation.kind == 'undo' else 'redid'} #{edit.number}, which {summary_of(log, edit)}"
    if operation.suite is None:
        return operation.kind
    before = suites.by_id(log, operation.suite, operation.first)
    after = suites.existing(log, operation.suite, operation.last)
    return narrate(before, after, operation.added, operation.edited, operation.removed)
