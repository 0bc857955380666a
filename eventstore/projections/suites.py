"""Maintains the table of suites, with a snapshot of a suite's settings after each operation that changed them."""

import sqlite3
from collections.abc import Sequence
from itertools import groupby

from evaltrail.domain.events.evolve import evolve
from evaltrail.domain.events.suites import SuiteEvent
from evaltrail.domain.suite.model import Suite
from evaltrail.domain.text.jsontext import dumps, loads
from evaltrail.eventstore.codec import Stored
from evaltrail.eventstore.projections.base import OPEN, Projection


def to_suite(id: str, settings: str, base: str) -> Suite:
    return Suite.from_settings(id, loads(settings), loads(base))


def _apply(db: sqlite3.Connection, batch: Sequence[Stored]) -> None:
    changes = [(position, operation, event) for position, operation, event in batch if isinstance(event, SuiteEvent)]
    for (operation, id), group in groupby(changes, lambda change: (change[1], change[2].stream)):
        (valid_from, _, first), *rest = group
        current = db.execute(
            "select valid_from, operation, settings, base from suites where id = ? and valid_to = ?", (id, OPEN)
        ).fetchone()
        suite = evolve(current and to_suite(id, *current[2:]), first)
        for _, _, event in rest:
            suite = evolve(suite, event)
        if current and current[1] == operation:
            valid_from = current[0]
        elif current:
            db.execute("update suites set valid_to = ? where id = ? and valid_to = ?", (valid_from, id, OPEN))
        db.execute(
            "insert or replace into suites values (?,?,?,?,?,?,?)",
            (valid_from, OPEN, id, operation, suite.name, dumps(suite.settings()), dumps(suite.base)),
        )


PROJECTION = Projection(
    "suites",
    3,
    {
        "suites": """(
            valid_from integer primary key, valid_to integer not null, id text not null, operation integer not null,
            name text not null, settings text not null, base text not null
        )"""
    },
    ("suites_by_id on suites (id, valid_to)", "suites_by_end on suites (valid_to, name)"),
    _apply,
    (SuiteEvent,),
)
