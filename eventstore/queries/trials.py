"""Queries for a run's trials."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

from evaltrail.domain.events.runs import RunStarted, TrialExecuted, TrialJudged, TrialScored
from evaltrail.domain.history.redacted_cases import ERASED
from evaltrail.domain.scoring.evaluation import OUTCOMES, Outcome
from evaltrail.domain.text.jsontext import Json, dumps
from evaltrail.eventstore.codec import EVENT_WIDTH, event_columns
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.provenance import lender_redacted
from evaltrail.eventstore.queries import cases, labels, runs
from evaltrail.eventstore.queries.labels import LabelRecord
from evaltrail.eventstore.queries.matching import like_pattern

_PAGE = 250
_KEY = "place, target, iteration"
_CASE_NAME = "(select name from cases where id = case_id and valid_from <= ?2 and valid_to > ?2)"
_CASE_MATCHES = f"""exists (select 1 from cases indexed by cases_by_id
    where id = case_id and valid_from <= ?2 and valid_to > ?2
    and (name like ?4 escape '\\' or {cases.VALUES_MATCH.format("?4")}))"""
_MATCHES = "key is not 'inputs_digest' and atom like ?4 escape '\\'"
_JUDGE_MATCHES = f"""exists (
    select 1 from events as last cross join events as judged using (stream), json_tree(judged.content)
    where last.position = scored and json_extract(last.permanent, '$.judges') is not null
    and judged.position > executed and +judged.type = 'TrialJudged' and {_MATCHES})"""


class TrialKey(NamedTuple):
    """Identifies a trial within its run. `place` is its case's index, and `target` is its target's index."""

    place: int
    target: int
    iteration: int


class TrialRecord(NamedTuple):
    key: TrialKey
    case_name: str
    executed: TrialExecuted
    scored: TrialScored | None
    judged: tuple[TrialJudged, ...] = ()
    lender_redacted: bool = False
    """True if the trial's text was erased because it was reused from a case that has been redacted."""
    label: LabelRecord | None = None

    def with_judged(self, events: Sequence[TrialJudged]) -> "TrialRecord":
        """Return a copy that holds the judges' results, with their notes and errors merged into the trial's scores."""
        judged = {event.evaluator: event for event in events if event.execution == self.executed.execution}
        if not judged or not (scored := self.scored):
            return self
        notes = (scored.notes or {}) | {id: event.notes for id, event in judged.items() if event.notes}
        errors = (scored.errors or {}) | {id: event.error for id, event in judged.items() if event.error}
        return self._replace(scored=scored.replace(notes=notes, errors=errors), judged=tuple(judged.values()))


@dataclass(frozen=True)
class TrialSelection:
    run: RunStarted
    target: str | None = None
    outcomes: tuple[Outcome, ...] = ()
    case: str | None = None
    text: str = ""
    """Text to search for in the case's name and values, the output, the error and the notes."""
    failures_first: bool = False
    among: Sequence[str] | None = None
    """The ids of the cases to keep, or None for all."""
    scored_at: Sequence[int] | None = None
    """The positions of the `TrialScored` events of the trials to keep, or None for all."""

    @property
    def order(self) -> str:
        return f"rank, {_KEY}" if self.failures_first else _KEY

    @property
    def is_tallied(self) -> bool:
        """True if no filter but the target is set, so that the run's stored totals give the number of trials."""
        return not (self.outcomes or self.case or self.text) and self.among is None and self.scored_at is None

    def sql(self) -> tuple[str, list[Json]]:
        """Return the SQL `from` and `where` clauses that select these trials, and the values of `?1` to `?4`."""
        # SQLite would walk the primary key and sort, which takes as long for one page as for all.
        index = "indexed by trials_by_rank" if self.failures_first and not self.case and not self.text else ""
        ids = self.among
        if self.case:
            ids = [self.case] if ids is None or self.case in ids else []
        lists = {column: each for column, each in (("case_id", ids), ("scored", self.scored_at)) if each is not None}
        clauses = ["run = ?1", "?3 is not null", "?4 is not null"]
        clauses += [f"{column} in (select value from json_each(?3, '$.{column}'))" for column in lists]
        if self.target:
            clauses.append(f"target = {self.run.targets.index(self.target)}")
        if self.outcomes:
            clauses.append(f"rank in ({', '.join(str(OUTCOMES.index(outcome)) for outcome in self.outcomes)})")
        if self.text:
            clauses.append(
                f"""({_CASE_MATCHES} or exists (
                select 1 from events, json_tree(content) where position in (executed, scored)
                and {_MATCHES}) or {_JUDGE_MATCHES})"""
            )
        parameters = [self.run.number, self.run.position, dumps(lists), like_pattern(self.text)]
        return f"from trials {index} where {' and '.join(clauses)}", parameters


def _select(log: Log, selection: TrialSelection, rest: str, *more: object, trace: bool = False) -> list[TrialRecord]:
    source, parameters = selection.sql()
    # Keys are chosen first, so that skipping to a far page reads no rows.
    query = f"""select {_KEY}, {_CASE_NAME}, {event_columns("first", trace=trace)}, {event_columns("last", trace=trace)}
        from (select run, {_KEY} {source} {rest}) cross join trials using (run, {_KEY})
        cross join events as first on first.position = executed left join events as last on last.position = scored
        order by {selection.order}"""
    records = []
    for place, target, iteration, name, *events in log.rows(query, *parameters, *more):
        executed = cast(TrialExecuted, log.traced_event(events[:EVENT_WIDTH]))
        scored = cast(TrialScored, log.traced_event(events[EVENT_WIDTH:])) if events[EVENT_WIDTH] else None
        lost = bool(executed.lenders and not executed.inputs_digest and lender_redacted(log.db, executed.lenders))
        key = TrialKey(place, target, iteration)
        records.append(TrialRecord(key, name or ERASED, executed, scored, lender_redacted=lost))
    if labels.exist(log):
        found = labels.latest(log, selection.run, [record.executed for record in records])
        records = [each._replace(label=label) if label else each for each, label in zip(records, found, strict=True)]
    return _with_judged(log, records, trace=trace)


def _with_judged(log: Log, records: list[TrialRecord], *, trace: bool) -> list[TrialRecord]:
    if not (streams := [record.scored.stream for record in records if record.scored and record.scored.judges]):
        return records
    query = f"""select {event_columns(trace=trace)} from json_each(?) as wanted cross join events
        on stream = wanted.value where +events.type = 'TrialJudged' order by position"""
    by_stream: dict[str, list[TrialJudged]] = {}
    for row in log.rows(query, dumps(streams)):
        by_stream.setdefault(row[0], []).append(cast(TrialJudged, log.traced_event(row)))
    return [record.with_judged(by_stream.get(record.executed.stream, ())) for record in records]


def count(log: Log, selection: TrialSelection) -> int:
    if selection.is_tallied:
        tallies = runs.tallies(log, selection.run)
        return sum(tally.executed for target, tally in tallies.items() if selection.target in (None, target))
    source, parameters = selection.sql()
    return int(log.value(f"select count(*) {source}", *parameters))


def seconds(log: Log, selection: TrialSelection) -> float:
    source, parameters = selection.sql()
    return float(log.value(f"select total(latency) {source}", *parameters))


def page(log: Log, selection: TrialSelection, offset: int, limit: int) -> list[TrialRecord]:
    order = selection.order
    with log.reading():
        # Read from the nearer end. With `index_of`'s shortcut, that saves 13 ms of the TUI's jump to row 100,000.
        if offset and selection.is_tallied and (rest := count(log, selection) - offset) < offset:
            limit = max(0, min(limit, rest))
            order, offset = order.replace(",", " desc,") + " desc", rest - limit
        return _select(log, selection, f"order by {order} limit ?5 offset ?6", limit, offset)


def keys(log: Log, selection: TrialSelection) -> list[TrialKey]:
    source, parameters = selection.sql()
    return [TrialKey(*row) for row in log.rows(f"select {_KEY} {source} order by {selection.order}", *parameters)]


def by_keys(log: Log, run: RunStarted, wanted: Sequence[TrialKey]) -> list[TrialRecord]:
    parts = ", ".join(f"json_extract(value, '$[{index}]')" for index in range(3))
    among = f"and ({_KEY}) in (select {parts} from json_each(?5))"
    found = {
        record.key: record for record in _select(log, TrialSelection(run), among, dumps([list(key) for key in wanted]))
    }
    return [found[key] for key in wanted if key in found]


def index_of(log: Log, selection: TrialSelection, key: TrialKey) -> int | None:
    """Return a trial's index in the filtered and sorted `selection`, or None if the selection excludes it."""
    source, parameters = TrialSelection(selection.run).sql()
    found = log.rows(f"select {selection.order} {source} and ({_KEY}) = (?5, ?6, ?7)", *parameters, *key)
    if not found:
        return None
    source, parameters = selection.sql()
    at, before, after = (f"{source} and ({selection.order}) {operator} {found[0]}" for operator in "=<>")
    if not log.value(f"select 1 {at}", *parameters):
        return None
    if selection.is_tallied:  # near the end of the list, counting the later trials is faster
        with log.reading():
            if (later := int(log.value(f"select count(*) from (select 1 {after} limit {_PAGE})", *parameters))) < _PAGE:
                return count(log, selection) - 1 - later
    return int(log.value(f"select count(*) {before}", *parameters))


def every(log: Log, selection: TrialSelection) -> Iterator[TrialRecord]:
    after = TrialKey(-1, 0, 0)
    rest = f"and ({_KEY}) > (?5, ?6, ?7) order by {_KEY} limit {_PAGE}"
    while records := _select(log, selection, rest, *after):
        yield from records
        after = records[-1].key


def one(log: Log, run: RunStarted, key: TrialKey) -> TrialRecord | None:
    with log.reading():
        return next(iter(_select(log, TrialSelection(run), f"and ({_KEY}) = (?5, ?6, ?7)", *key, trace=True)), None)


def metric_values(log: Log, run: RunStarted, target: str) -> list[tuple[str, str, float, int]]:
    """Return (id, metric name, value, number of trials) for each distinct numeric value of any evaluator or check."""
    query = """select own.key, metric.key, metric.atom, count(*)
        from trials cross join events on position = scored,
            json_each(permanent, '$.metrics') as own, json_each(own.value) as metric
        where run = ?1 and target = ?2 and metric.type in ('integer', 'real') group by 1, 2, 3"""
    return log.rows(query, run.number, run.targets.index(target))
