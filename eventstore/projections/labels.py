"""Maintains the table of labels given or removed. Trials that share a reused output share its labels."""

import sqlite3
from collections.abc import Sequence

from evaltrail.domain.events.reviews import TrialLabelled
from evaltrail.eventstore.codec import Stored
from evaltrail.eventstore.projections.base import Projection


def _apply(db: sqlite3.Connection, batch: Sequence[Stored]) -> None:
    rows = [
        (event.origin or event.execution, position, operation)
        for position, operation, event in batch
        if isinstance(event, TrialLabelled)
    ]
    db.executemany("insert into labels values (?, ?, ?)", rows)


PROJECTION = Projection(
    "labels",
    1,
    {
        "labels": """(
            execution text not null, position integer not null, operation integer not null,
            primary key (execution, position)
        ) without rowid"""
    },
    ("labels_by_operation on labels (operation)",),
    _apply,
    (TrialLabelled,),
)
