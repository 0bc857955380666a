"""Queries for runs, and for their running totals of outcomes, metrics and usage."""

from typing import Any, NamedTuple

from evaltrail.domain.events.runs import EvidenceCounted, RunCopied, RunEnded, RunOutputTried, RunResumed, RunStarted
from evaltrail.domain.results.tally import Tally
from evaltrail.eventstore.codec import EVENT_WIDTH, event_columns, to_event
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.projections.base import OPEN
from evaltrail.eventstore.queries import cases
from evaltrail.eventstore.queries.suites import IS_COPY


class RunRecord(NamedTuple):
    operation: int
    stop_requested: bool
    deleted: bool
    retrying: int | None
    """The log position at which a retry of the run's errors began, or None. Only earlier errors are retried."""
    started: RunStarted
    ended: RunEnded | None
    output: RunOutputTried | None
    copied: RunCopied | None
    """The record of the run's import, or None if the run was made in this project."""
    resumed: RunResumed | None

    @property
    def is_completed(self) -> bool:
        return bool(self.ended and self.ended.status == "completed")

    @property
    def is_decided(self) -> bool:
        """True if the run stopped early because it was decided, and has not been resumed since."""
        return bool(self.ended and self.ended.status == "decided")


_EVENTS = ("started", "ended", "output", "copied", "resumed")


def _select(log: Log, where: str, *parameters: object) -> list[RunRecord]:
    columns = ", ".join(event_columns(f"{name}_event") for name in _EVENTS)
    joins = " ".join(f"left join events as {name}_event on {name}_event.position = {name}" for name in _EVENTS)
    query = f"select runs.operation, stop_requested, deleted, retrying, {columns} from runs {joins} where {where}"
    records = []
    for operation, stop_requested, deleted, retrying, *stored in log.rows(query, *parameters):
        starts = range(0, len(stored), EVENT_WIDTH)
        events: list[Any] = [stored[start] and to_event(*stored[start : start + EVENT_WIDTH]) for start in starts]
        records.append(RunRecord(operation, bool(stop_requested), bool(deleted), retrying, *events))
    return records


def next_number(log: Log) -> int:
    return int(log.value("select coalesce(max(number), 0) + 1 from runs"))


def by_number(log: Log, number: int) -> RunRecord | None:
    return next(iter(_select(log, "number = ?", number)), None) if abs(number) < 2**63 else None


def by_id(log: Log, id: str) -> RunRecord | None:
    return next(iter(_select(log, "id = ?", id)), None)


def existing(log: Log, id: str | None) -> RunRecord:
    """Return a run that is known to exist, because its id came from the log."""
    [record] = _select(log, "id = ?", id)
    return record


def _shown(suite: str | None) -> str:
    """Return the SQL condition for undeleted runs: of all suites, or of `suite` and imported suites with its name."""
    same_name = f"""suite in (
        select id from suites join (select id as asked, name from suites where id = ? and valid_to = {OPEN})
        using (name) where valid_to = {OPEN} and (id = asked or {IS_COPY}))"""
    return f"deleted is null and {same_name if suite else '? is null'}"


def count(log: Log, suite: str | None) -> int:
    return int(log.value(f"select count(*) from runs where {_shown(suite)}", suite))


def newest_first(
    log: Log, suite: str | None, offset: int = 0, limit: int | None = None, begun_by: int | None = None
) -> list[RunRecord]:
    """List runs that aren't deleted. `begun_by` excludes runs that started after the operation with that number."""
    where = f"{_shown(suite)} and runs.operation <= coalesce(?, runs.operation) order by number desc limit ? offset ?"
    return _select(log, where, suite, begun_by, -1 if limit is None else limit, offset)


def endings(log: Log, suite: str | None, *, imported: bool = False) -> dict[int, int | None]:
    """Map run numbers, newest first, to a log position that changes when the run ends or tries to write its output."""
    where = _shown(suite) + (" and copied is not null" if imported else "")
    query = f"select number, coalesce(output, copied, ended) from runs where {where} order by number desc"
    return dict(log.rows(query, suite))


def tallies(log: Log, run: RunStarted) -> dict[str, Tally]:
    """Return a run's totals of outcomes, metrics and usage for each target, by target id."""
    stored = dict(log.rows("select target, tally from tallies where run = ?", run.number))
    return {
        target: Tally.from_text(stored[index]) if index in stored else Tally()
        for index, target in enumerate(run.targets)
    }


def chosen(log: Log, record: RunRecord) -> tuple[int, int | None] | None:
    """Return how many cases a run was limited to and how many its suite had, or None if it has them all."""
    if not (run := record.started).cases:
        return None
    # A bundle holds only the cases that were chosen, so it can't show that they were all of them.
    total = None if record.copied else cases.count(log, run.suite, run.position)
    return None if total == run.case_count else (run.case_count, total)


def evidence(log: Log, run: RunStarted) -> list[EvidenceCounted]:
    """Return the evidence of each round since the run's start or latest resume, which counts it all again."""
    found: list[EvidenceCounted] = []
    for *_, event in log.stream(run.stream):
        if isinstance(event, RunResumed):
            found.clear()
        elif isinstance(event, EvidenceCounted):
            found.append(event)
    return found


def has_had_verdict(log: Log, run: RunStarted) -> bool:
    """True if the run was ever decided or completed, even if it has been resumed since."""
    endings = (event for *_, event in log.stream(run.stream) if isinstance(event, RunEnded))
    return any(each.status in ("decided", "completed") for each in endings)
