"""Maintains the table of operations: each one's range of log positions, and the suite or run that it changed."""

import sqlite3
from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from evaltrail.domain.events.base import OperationStarted
from evaltrail.domain.events.cases import CaseAdded, CaseEdited, CaseEvent, CaseRemoved
from evaltrail.domain.events.preferences import PairVoted
from evaltrail.domain.events.reviews import TrialLabelled
from evaltrail.domain.events.runs import RunEvent, RunStarted
from evaltrail.domain.events.suites import SuiteEvent
from evaltrail.eventstore.codec import Stored
from evaltrail.eventstore.projections.base import Projection


def _apply(db: sqlite3.Connection, batch: Sequence[Stored]) -> None:
    for number, group in groupby(batch, lambda stored: stored.operation):
        counts: Counter[type] = Counter()
        suite = last = None
        for position, _, event in group:
            if isinstance(event, OperationStarted):
                db.execute(
                    "insert into operations (number, kind, actor, time, reverts, first, last) values (?,?,?,?,?,?,?)",
                    (number, event.kind, event.actor, event.time, event.reverts, position, position),
                )
            elif isinstance(event, (CaseEvent, SuiteEvent)):
                suite, last = event.suite if isinstance(event, CaseEvent) else event.stream, position
                counts[type(event)] += 1
            elif isinstance(event, (RunEvent, TrialLabelled, PairVoted)):
                run = event.stream if isinstance(event, RunEvent) else event.run
                db.execute(
                    """update operations
                    set run = ?1, suite = coalesce(?2, (select suite from operations where run = ?1))
                    where number = ?3 and run is null""",
                    (run, event.suite if isinstance(event, RunStarted) else None, number),
                )
        if suite:
            db.execute(
                """update operations set suite = ?, last = ?, added = added + ?, edited = edited + ?,
                removed = removed + ? where number = ?""",
                (suite, last, counts[CaseAdded], counts[CaseEdited], counts[CaseRemoved], number),
            )


PROJECTION = Projection(
    "operations",
    3,
    {
        # An edit's events are contiguous, from `first` to `last`. For a run, both are its first event.
        "operations": """(
            number integer primary key, kind text not null, actor text not null, time text not null, reverts integer,
            first integer not null, last integer not null, suite text, run text,
            added integer not null default 0, edited integer not null default 0, removed integer not null default 0
        )"""
    },
    (
        "operations_by_suite on operations (suite)",
        "operations_by_run on operations (run) where run is not null",
        "operations_by_reverted on operations (reverts) where reverts is not null",
    ),
    _apply,
    (OperationStarted, SuiteEvent, CaseEvent, RunEvent, TrialLabelled, PairVoted),
)
