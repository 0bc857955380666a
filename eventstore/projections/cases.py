"""Maintains the table of all revisions of all cases. A revision's values are read from its event, at `valid_from`."""

import sqlite3
from collections.abc import Sequence

from evaltrail.domain.events.cases import CaseBaseRecorded, CaseEvent, CaseRedacted, CaseRemoved, CaseRevised
from evaltrail.domain.text.jsontext import dumps
from evaltrail.eventstore.codec import Stored
from evaltrail.eventstore.projections.base import OPEN, Projection

_VALID_TO = 3


def _apply(db: sqlite3.Connection, batch: Sequence[Stored]) -> None:
    changes = [(position, event) for position, _, event in batch if isinstance(event, CaseEvent)]
    ids = dumps({event.stream for _, event in changes})
    places = dict(db.execute("select id, place from cases where id in (select value from json_each(?))", (ids,)))
    rows: list[list[object]] = []
    unsaved: dict[str, list[object]] = {}
    bases: dict[str, tuple[str, str, int] | None] = {}
    for position, event in changes:
        id = event.stream
        if isinstance(event, CaseBaseRecorded):
            bases[id] = (id, event.suite, position) if event.base else None
        elif isinstance(event, (CaseRevised, CaseRemoved)):
            if id in unsaved:
                unsaved.pop(id)[_VALID_TO] = position
            elif id in places:
                db.execute("update cases set valid_to = ? where id = ? and valid_to = ?", (position, id, OPEN))
            if isinstance(event, CaseRevised):
                place = places.setdefault(id, position)
                unsaved[id] = [event.suite, place, position, OPEN, id, event.source, event.name, event.key]
                rows.append(unsaved[id])
                if event.is_base:
                    bases[id] = id, event.suite, position
    db.executemany("insert or fail into cases values (?,?,?,?,?,?,?,?)", rows)
    db.executemany("delete from case_bases where id = ?", [(id,) for id, row in bases.items() if not row])
    db.executemany("insert or replace into case_bases values (?, ?, ?)", filter(None, bases.values()))
    # A replay sees a redacted case's revisions without their content, and must produce the same rows.
    redacted = [(event.stream,) for _, event in changes if isinstance(event, CaseRedacted)]
    db.executemany("update cases set name = null, key = null where id = ?", redacted)
    db.executemany("delete from case_bases where id = ?", redacted)


PROJECTION = Projection(
    "cases",
    2,
    {
        # `place` is the position at which the case was first added.
        "cases": """(
            suite text not null, place integer not null, valid_from integer not null, valid_to integer not null,
            id text not null, source text, name text, key text,
            primary key (suite, place, valid_from)
        ) without rowid""",
        "case_bases": "(id text primary key, suite text not null, position integer not null) without rowid",
    },
    ("cases_by_id on cases (id)", "cases_by_name on cases (name)"),
    _apply,
    (CaseEvent,),
)
