"""Maintains the table of runs, which holds the log positions of the events that started, ended or changed each run."""

import sqlite3
from collections.abc import Sequence

from evaltrail.domain.events.runs import (
    RunCopied,
    RunDeleted,
    RunEnded,
    RunOutputTried,
    RunResumed,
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
        elif isinstance(event, RunResumed):
            db.execute(
                """update runs set resumed = ?1, retrying = case when ?2 then ?1 else retrying end, ended = null,
                stop_requested = null, output = null where id = ?3""",
                (position, event.errors, event.stream),
            )
        elif type(event) in _COLUMNS:
            db.execute(f"update runs set {_COLUMNS[type(event)]} = ? where id = ?", (position, event.stream))
            if isinstance(event, RunEnded) and event.status == "completed":
                db.execute("update runs set retrying = null where id = ?", (event.stream,))


PROJECTION = Projection(
    "runs",
    4,
    {
        "runs": """(
            number integer primary key, id text not null unique, suite text not null, operation integer not null,
            started integer not null, ended integer, stop_requested integer, deleted integer, output integer,
            copied integer, resumed integer, retrying integer
        )"""
    },
    ("runs_by_suite on runs (suite)",),
    _apply,
    (RunStarted, RunResumed, *_COLUMNS),
)
