"""Finds earlier outputs and judges' scores by the digest of their inputs, so that a run can reuse them.

The log has no index of digests, which would slow every run. A run that reuses builds its own index as it starts, in a
temporary file, from the runs that may have something for it.
"""

import sqlite3
import weakref
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple, cast

from evaltrail.domain.events.runs import RunStarted, TrialExecuted, TrialJudged
from evaltrail.eventstore import sqlite_errors
from evaltrail.eventstore.codec import event_columns
from evaltrail.eventstore.log import Log

_REUSABLE_RUN = "suite = ?1 and started <= ?2 and deleted is null and copied is null"
_DIGEST = "json_extract(content, '$.inputs_digest')"
TRACELESS = (
    """(trace_digest is not null and trace_salt is null or json_extract(permanent, '$.traceless') is not null)"""
)
"""SQL: true if an execution's trace was pruned, in this run or in the run that it was reused from."""


class DigestIndex:
    """A temporary index from a key to a log position. Entries with one key are told apart by case or execution id."""

    def __init__(self, rows: Iterable[tuple[str, str, int]]) -> None:
        # The index is built in one thread and then read in another.
        self._db = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._db.close)
        try:
            self._db.execute("create table found (key, owner, position, primary key (key, owner)) without rowid")
            keep_latest = "on conflict (key, owner) do update set position = max(position, ?3)"
            self._db.executemany(f"insert into found values (?1, ?2, ?3) {keep_latest}", rows)
        except sqlite3.Error as error:
            raise sqlite_errors.translate(error, None) from None

    def position(self, key: str, owner: str) -> int | None:
        query = """select coalesce((select position from found where key = ?1 and owner = ?2),
            (select position from found where key = ?1 order by owner desc limit 1))"""
        return cast("int | None", self._db.execute(query, (key, owner)).fetchone()[0])


def output_key(settings_digest: str, iteration: int, inputs_digest: str, traced: bool) -> str:
    return f"{settings_digest} {iteration} {inputs_digest} {int(traced)}"


def index_outputs(
    log: Log, suite: str, at: int, wanted: Collection[tuple[str, str | None, bool]], iterations: int
) -> DigestIndex:
    """Index reusable outputs of earlier runs, for each (settings hash, fingerprint, needs trace) in `wanted`."""
    # A target's trials share one settings digest, so one trial shows whether its other trials can match.
    probe = f"""select number, target, (
            select json_extract(permanent, '$.recipe') from trials cross join events on position = executed
            where trials.run = number and trials.target = tallies.target limit 1)
        from runs cross join tallies on run = number where {_REUSABLE_RUN}"""
    query = f"""select {_DIGEST}, iteration, case_id, position from trials cross join events on position = executed
        where run = ?1 and target = ?2 and iteration <= ?3 and not erred and content is not null
        and json_extract(permanent, '$.recipe') = ?4 and json_extract(permanent, '$.fingerprint') is ?5
        and not (?6 and {TRACELESS})"""
    return DigestIndex(
        (output_key(settings_digest, iteration, digest, traced), case, position)
        for run, target, stored_digest in log.rows(probe, suite, at)
        for settings_digest, fingerprint, traced in wanted
        if settings_digest == stored_digest
        for digest, iteration, case, position in log.db.execute(
            query, (run, target, iterations, settings_digest, fingerprint, traced)
        )
    )


def index_judgements(log: Log, suite: str, at: int) -> DigestIndex:
    """Index earlier judges' results by the digest of their inputs, and then by the execution that was judged."""
    query = f"""select {_DIGEST}, (
            select coalesce(json_extract(permanent, '$.origin'), json_extract(permanent, '$.execution'))
            from events where stream = judged.stream and version < judged.version and +type = 'TrialExecuted'
            order by version desc limit 1), position
        from events as judged where type = 'TrialJudged' and {_DIGEST} is not null
        and json_extract(permanent, '$.lapse') is not 'error'
        and json_extract(permanent, '$.run') in (select id from runs where {_REUSABLE_RUN})"""
    return DigestIndex(log.db.execute(query, (suite, at)))


def form_positions(log: Log, run: RunStarted, target: str, form: str) -> list[int]:
    """Return the positions of a target's executions in a run whose reply has a form."""
    query = """select position from trials cross join events on position = executed
        where run = ? and target = ? and json_extract(permanent, '$.form') = ?"""
    return [position for (position,) in log.rows(query, run.number, run.targets.index(target), form)]


def has_sent(log: Log, suite: str, recipe: str, form: str) -> bool:
    """True if a target with these settings has sent a reply of a form in any run of the suite."""
    query = """select 1 from trials cross join events on position = executed
        where run in (select number from runs where suite = ? and deleted is null)
        and json_extract(permanent, '$.form') = ? and json_extract(permanent, '$.recipe') = ? limit 1"""
    return bool(log.value(query, suite, form, recipe))


class StoredOutput(NamedTuple):
    case: str
    target: int
    inputs_digest: str | None
    erased: bool
    traceless: bool


def stored_outputs(log: Log, run: RunStarted) -> Iterator[StoredOutput]:
    """Yield, for each trial of a run, the digest of its inputs and whether its output or its trace was erased."""
    query = f"""select case_id, target, {_DIGEST}, content is null, not erred and {TRACELESS}
        from trials cross join events on position = executed where run = ? order by place, target, iteration"""
    return map(StoredOutput._make, log.db.execute(query, (run.number,)))


def index_run(log: Log, run: RunStarted) -> DigestIndex:
    rows = log.db.execute("select case_id, target, iteration, executed from trials where run = ?", (run.number,))
    return DigestIndex(
        (trial_key(case, run.targets[target], iteration), "", at) for case, target, iteration, at in rows
    )


def trial_key(case: str, target: str, iteration: int) -> str:
    return f"{case} {target} {iteration}"


def execution_at(log: Log, position: int) -> tuple[TrialExecuted, bool]:
    """Return the execution at a position, and whether its trace was pruned."""
    query = f"select {TRACELESS}, {event_columns(trace=True)} from events where position = ?"
    with log.reading():
        traceless, *stored = log.rows(query, position)[0]
        return cast(TrialExecuted, log.traced_event(stored)).replace(read_from=position), bool(traceless)


def judgement_at(log: Log, position: int) -> TrialJudged:
    query = f"select {event_columns(trace=True)} from events where position = ?"
    with log.reading():
        return cast(TrialJudged, log.traced_event(log.rows(query, position)[0])).replace(read_from=position)
