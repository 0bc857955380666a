"""Each run's state, as positions of the events that set it."""

import sqlite3
from collections.abc import Sequence

from evaltrail.domain.events.runs import (
    RunCopied,
    RunDeleted,
    RunEnded,
    RunOutputTried,
    RunStarted,
    RunStopRequested,
)
from evaltrail.eventstore.codec import Stored
from evaltrail.eventstore.projections.base import Projection

_COLUMNS: dict[type, str] = {
    RunEnded: "ended",
    RunStopRequested: "stop_requested",
    RunDeleted: "deleted",
    RunCopied: "copied",
    RunOutputTried: "output",
}


def _apply(db: sqlite3.Connection, batch: Sequence[Stored]) -> None:
    for position, operation, event in batch:
        if isinstance(event, RunStarted):
            db.execute(
                "insert into runs (number, id, suite, operation, started) values (?,?,?,?,?)",
                (event.number, event.stream, event.suite, operation, position),
            )
        elif type(event) in _COLUMNS:
            db.execute(f"update runs set {_COLUMNS[type(event)]} = ? where id = ?", (position, event.stream))


PROJECTION = Projection(
    "runs",
    3,
    {
        "runs": """(
            number integer primary key, id text not null unique, suite text not null, operation integer not null,
            started integer not null, ended integer, stop_requested integer, deleted integer, output integer,
            copied integer
        )"""
    },
    ("runs_by_suite on runs (suite)",),
    _apply,
)
