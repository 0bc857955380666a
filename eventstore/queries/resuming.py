"""Queries for resuming a run: how far each trial got, and which errors to retry."""

from collections.abc import Iterator
from typing import NamedTuple, cast

from evaltrail.domain.events.runs import RunStarted, TrialCrossScored, TrialExecuted, TrialJudged
from evaltrail.eventstore.codec import event_columns, to_event
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries.trials import TrialKey

_PAGE = 1000
# Only a trial that failed or erred (`rank < 2`) can hold an evaluator's error.
_ERRED_BEFORE = """coalesce(scored < ?2 and (erred or rank < 2 and exists (
    select 1 from events, json_each(permanent, '$.lapses') where position = scored and atom = 'error')), 0)"""


class TrialProgress(NamedTuple):
    key: TrialKey
    executed: int
    """The position of the trial's `TrialExecuted` event."""
    scored: bool
    to_retry: bool


def trial_progress(log: Log, run: RunStarted, retrying: int) -> Iterator[TrialProgress]:
    """Yield each trial's progress in the run's order. A trial is retried if it erred before the position `retrying`."""
    query = f"""select place, target, iteration, executed, scored, {_ERRED_BEFORE} from trials
        where run = ?1 and (place, target, iteration) > (?3, ?4, ?5) order by place, target, iteration limit {_PAGE}"""
    after = -1, 0, 0
    while rows := log.rows(query, run.number, retrying, *after):
        yield from (TrialProgress(TrialKey(*row[:3]), row[3], bool(row[4]), bool(row[5])) for row in rows)
        after = rows[-1][:3]


def has_errors(log: Log, run: RunStarted) -> bool:
    if log.value(f"select 1 from trials where run = ?1 and {_ERRED_BEFORE}", run.number, log.head()[0] + 1):
        return True
    # Also look for a judge that failed while scoring for the baseline comparison, and has not been retried.
    query = f"""select 1 from (
            select max(position), json_extract(permanent, '$.lapse') as lapse,
                json_extract(permanent, '$.asked') as asked
            from events where type = '{TrialCrossScored.event_type}' and json_extract(permanent, '$.run') = ?
            group by stream, json_extract(permanent, '$.rules', '$.output', '$.evaluator')
        ) where lapse = 'error' and asked"""
    return bool(run.baseline and log.value(query, run.stream))


def failed_calls(log: Log, run: RunStarted) -> int:
    """Count the errors of a run's targets and judges, including those that have been retried since."""
    query = f"""select count(*) from events
        where position > ? and +type in ('TrialExecuted', 'TrialJudged', '{TrialCrossScored.event_type}')
        and json_extract(permanent, '$.run') = ?
        and (json_extract(permanent, '$.erred') or json_extract(permanent, '$.lapse') = 'error')"""
    return int(log.value(query, run.position, run.stream))


class ResumableExecution(NamedTuple):
    executed: TrialExecuted
    judged: tuple[TrialJudged, ...]
    lost_content: bool
    lost_trace: bool


def execution(log: Log, position: int, retrying: int) -> ResumableExecution:
    """Load an execution and its judges' latest results, except judge errors logged before the position `retrying`."""
    query = f"""select content is null and content_digest is not null, trace is null and trace_digest is not null,
        {event_columns(trace=True)} from events where position = ?"""
    with log.reading():
        [(lost_content, lost_trace, *stored)] = log.rows(query, position)
        executed = cast(TrialExecuted, log.traced_event(stored))
    query = f"""select position, {event_columns()} from events
        where stream = ? and +type = 'TrialJudged' and +position > ? order by version"""
    judged = {}
    for at, *stored in log.rows(query, executed.stream, position):
        event = cast(TrialJudged, to_event(*stored))
        if event.lapse != "error" or at > retrying:
            judged[event.evaluator] = event
    return ResumableExecution(executed, tuple(judged.values()), bool(lost_content), bool(lost_trace))


def fingerprint(log: Log, run: RunStarted, target: str) -> str | None:
    """Return the first code fingerprint that a target's trials recorded in a run, or None if none has one."""
    query = """select json_extract(permanent, '$.fingerprint') as code
        from trials cross join events on position = executed
        where run = ? and target = ? and code is not null order by place limit 1"""
    return cast("str | None", log.value(query, run.number, run.targets.index(target)))


def resumed_since(log: Log, run: str, position: int) -> bool:
    query = "select 1 from events where stream = ? and +type = 'RunResumed' and +position > ?"
    return bool(log.rows(query, run, position))


def appended_since(log: Log, operation: int, position: int) -> int:
    return int(log.value("select count(*) from events where position > ? and operation = ?", position, operation))
