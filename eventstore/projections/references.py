"""Maintains the table of executions that rescored runs, labels and review samples need, so that pruning spares them.

A new event type that refers to executions needs a branch in `_apply`.
"""

import sqlite3
from collections.abc import Sequence

from evaltrail.domain.events.reviews import SampleDrawn, TrialLabelled
from evaltrail.domain.events.runs import RunStarted
from evaltrail.domain.text.jsontext import dumps
from evaltrail.eventstore.codec import Stored
from evaltrail.eventstore.projections.base import Projection

# A rescored run refers to its parent's executions so far, and to every execution that the parent refers to.
_INHERIT = """insert or ignore into execution_references
    select runs.id, json_extract(attempt.permanent, '$.execution'), ?1
    from runs cross join trials on trials.run = runs.number cross join events as latest on latest.position = executed
    cross join events as attempt on attempt.stream = latest.stream
    where runs.id = ?2 and +attempt.type = 'TrialExecuted' and +attempt.position < ?3
    union all select run, execution, ?1 from execution_references where referrer = ?2"""
_SAMPLE = """insert or ignore into execution_references
    select ?1, json_extract(permanent, '$.execution'), latest.stream
    from trials cross join events as latest on latest.position = executed
    where run = (select number from runs where id = ?1) and place in (select value from json_each(?2))"""


def _apply(db: sqlite3.Connection, batch: Sequence[Stored]) -> None:
    for position, _, event in batch:
        if isinstance(event, RunStarted) and event.parent:
            db.execute(_INHERIT, (event.stream, event.parent, position))
        elif isinstance(event, TrialLabelled):
            row = event.run, event.execution, event.stream
            db.execute("insert or ignore into execution_references values (?, ?, ?)", row)
        elif isinstance(event, SampleDrawn):
            db.execute(_SAMPLE, (event.stream, dumps(event.places)))


PROJECTION = Projection(
    "references",
    2,
    {
        # `run` made the execution. `referrer` is the run that refers to it or, for a review, its own trial.
        "execution_references": """(
            run text not null, execution text not null, referrer text not null, primary key (run, execution, referrer)
        ) without rowid"""
    },
    ("references_by_referrer on execution_references (referrer)",),
    _apply,
    (RunStarted, TrialLabelled, SampleDrawn),
)
