"""Tells whole runs from partial ones, and rescorings from the runs that made their outputs."""

from evaltrail.domain.results.trend import LeftOut
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import runs
from evaltrail.eventstore.queries.runs import RunRecord


def why_not_whole(log: Log, record: RunRecord) -> LeftOut | None:
    """Return None for a completed run of all the cases that its suite had."""
    if runs.chosen(log, record):
        return "chosen_cases"
    return None if record.is_completed else "incomplete"


def calling_run(log: Log, record: RunRecord) -> RunRecord:
    """Return the run that called the targets: this one or, for a rescoring, the original run if the log has it."""
    while record.started.parent and (parent := runs.by_id(log, record.started.parent)):
        record = parent
    return record
