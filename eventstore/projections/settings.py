"""Maintains the table of when each suite setting changed. This projection must run after the `suites` projection."""

import sqlite3
from collections.abc import Sequence

from evaltrail.domain.events.suites import SuiteEvent
from evaltrail.domain.history.blame import changed_places
from evaltrail.domain.text.jsontext import dumps, loads
from evaltrail.eventstore.codec import Stored
from evaltrail.eventstore.projections.base import Projection


def _apply(db: sqlite3.Connection, batch: Sequence[Stored]) -> None:
    changes = {(number, event.stream): position for position, number, event in batch if isinstance(event, SuiteEvent)}
    for (_, suite), position in changes.items():
        valid_from, after = db.execute(
            "select valid_from, settings from suites where id = ? and valid_to > ? order by valid_to limit 1",
            (suite, position),
        ).fetchone()
        before = db.execute("select settings from suites where id = ? and valid_to = ?", (suite, valid_from)).fetchone()
        # An operation's events can come in several batches, and only the settings after the last one count.
        db.execute("delete from settings where revision = ?", (valid_from,))
        places = changed_places(before and loads(before[0]), loads(after))
        db.executemany("insert into settings values (?,?,?)", ((suite, dumps(place), valid_from) for place in places))


PROJECTION = Projection(
    "settings",
    1,
    {
        "settings": """(
            suite text not null, place text not null, revision integer not null, primary key (suite, place, revision)
        ) without rowid"""
    },
    ("settings_by_revision on settings (revision)",),
    _apply,
    (SuiteEvent,),
)
