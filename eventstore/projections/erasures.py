"""Maintains the tables of redacted cases and pruned runs."""

import sqlite3
from collections.abc import Sequence

from evaltrail.domain.events.cases import CaseRedacted
from evaltrail.domain.events.runs import RunPruned
from evaltrail.eventstore.codec import Stored
from evaltrail.eventstore.projections.base import Projection


def _apply(db: sqlite3.Connection, batch: Sequence[Stored]) -> None:
    for position, _, event in batch:
        if isinstance(event, CaseRedacted):
            row = event.stream, event.suite, event.source, position
            db.execute("insert or replace into redactions values (?,?,?,?)", row)
            marks = [(mark, event.stream) for mark in event.marks]
            db.executemany("insert or ignore into redaction_marks values (?, ?)", marks)
        elif isinstance(event, RunPruned):
            db.execute(
                "insert into prunings values (?1, ?2) on conflict (run) do update set outputs = max(outputs, ?2)",
                (event.stream, event.outputs),
            )


PROJECTION = Projection(
    "erasures",
    1,
    {
        "redactions": """(
            case_id text primary key, suite text not null, source text, position integer not null
        ) without rowid""",
        "redaction_marks": "(mark text not null, case_id text not null, primary key (mark, case_id)) without rowid",
        "prunings": "(run text primary key, outputs integer not null) without rowid",
    },
    ("redactions_by_suite on redactions (suite, position)",),
    _apply,
    (CaseRedacted, RunPruned),
)
