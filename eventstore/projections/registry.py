"""Every projection, in the order in which they apply."""

import sqlite3
from collections.abc import Sequence

from evaltrail.eventstore.codec import Stored
from evaltrail.eventstore.projections import (
    cases,
    erasures,
    labels,
    operations,
    references,
    runs,
    settings,
    suites,
    trials,
)

PROJECTIONS = (
    operations.PROJECTION,
    suites.PROJECTION,
    settings.PROJECTION,
    cases.PROJECTION,
    runs.PROJECTION,
    trials.PROJECTION,
    erasures.PROJECTION,
    references.PROJECTION,
    labels.PROJECTION,
)
TABLES = [table for projection in PROJECTIONS for table in projection.tables]


def project(db: sqlite3.Connection, batch: Sequence[Stored]) -> None:
    kinds = {type(stored.event) for stored in batch}
    for projection in PROJECTIONS:
        if any(issubclass(kind, projection.reads) for kind in kinds):
            projection.apply(db, batch)


def up_to_date(db: sqlite3.Connection) -> bool:
    present = {name for (name,) in db.execute("select name from sqlite_master where type = 'table'")}
    if not present >= {"projections", *TABLES}:
        return False
    # Not by their names, so that this table too is made again if its columns are damaged.
    return set(db.execute("select * from projections")) == {(p.name, p.version) for p in PROJECTIONS}


def recreate(db: sqlite3.Connection) -> None:
    for table in ("projections", *TABLES):
        db.execute(f"drop table if exists main.{table}")
    db.execute("create table projections (name text primary key, version integer not null)")
    for projection in PROJECTIONS:
        db.execute("insert into projections values (?, ?)", (projection.name, projection.version))
        for table, definition in projection.tables.items():
            db.execute(f"create table {table} {definition}")
        for index in projection.indexes:
            db.execute(f"create index {index}")
