"""Queries for review labels, including which label currently applies to an execution."""

from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple, cast

from evaltrail.domain.events.reviews import TrialLabelled
from evaltrail.domain.events.runs import RunStarted, TrialExecuted
from evaltrail.domain.text.jsontext import dumps, same
from evaltrail.eventstore.codec import event_columns, to_event
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.projections.base import NOW
from evaltrail.eventstore.queries import cases, runs, suites


class LabelRecord(NamedTuple):
    event: TrialLabelled
    operation: int
    time: str
    run: int
    """The number of the run in which the label was given."""
    outdated: bool = False
    """True if the case had other values when it was labelled, so that the label no longer counts."""


def exist(log: Log) -> bool:
    return bool(log.value("select 1 from labels limit 1"))


def _select(log: Log, where: str, *parameters: object) -> list[LabelRecord]:
    query = f"""select labels.operation, operations.time, runs.number, {event_columns()} from labels
        cross join events using (position) cross join operations on operations.number = labels.operation
        cross join runs on runs.id = json_extract(permanent, '$.run') where {where}"""
    return [LabelRecord(cast(TrialLabelled, to_event(*row[3:])), *row[:3]) for row in log.rows(query, *parameters)]


def written_by(log: Log, operation: int) -> list[LabelRecord]:
    return _select(log, "labels.operation = ? order by position", operation)


def counts(log: Log, operation: int) -> dict[str | None, int]:
    """Count the "pass" and "fail" labels that an operation wrote. The key None counts removed labels."""
    query = """select json_extract(permanent, '$.verdict'), count(*) from labels cross join events using (position)
        where labels.operation = ? group by 1"""
    return dict(log.rows(query, operation))


def latest(
    log: Log, run: RunStarted, executions: Sequence[TrialExecuted | TrialLabelled], at: int = NOW
) -> list[LabelRecord | None]:
    """Return each execution's latest label or label removal, preferring those made for the same case values."""
    wanted = [each.origin or each.execution for each in executions]
    where = "execution in (select value from json_each(?)) and position <= ? order by position desc"
    by_execution: dict[str, list[LabelRecord]] = {}
    for record in _select(log, where, dumps(wanted), at):
        by_execution.setdefault(record.event.origin or record.event.execution, []).append(record)
    start_of = cache(partial(_start_and_columns, log))

    def fits(label: TrialLabelled, case: str) -> bool:
        if (label.run, label.case) == (run.stream, case):
            return True
        (then, columns_then), (now, columns_now) = start_of(label.run), start_of(run.stream)
        before = cases.by_ids(log, then.suite, [label.case], then.position)[label.case]
        after = cases.by_ids(log, now.suite, [case], now.position)[case]
        return all(same(before.values.get(id), after.values.get(id)) for id in columns_then & columns_now)

    def newest(records: list[LabelRecord], case: str) -> LabelRecord | None:
        fitting = next((record for record in records if fits(record.event, case)), None)
        return fitting or (records[0]._replace(outdated=True) if records else None)

    return [newest(by_execution.get(id, []), each.case) for id, each in zip(wanted, executions, strict=True)]


def _start_and_columns(log: Log, run: str) -> tuple[RunStarted, set[str]]:
    started = runs.existing(log, run).started
    return started, {column.id for column in suites.of_run(log, started).columns}
