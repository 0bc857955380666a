"""Lists the projections in the order in which they are applied, and manages their tables."""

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
from evaltrail.eventstore.schema import as_database

PROJECTIONS = [
    module.PROJECTION for module in (operations, suites, settings, cases, runs, trials, erasures, references, labels)
]
TABLES = [table for projection in PROJECTIONS for table in projection.tables]


def project(db: sqlite3.Connection, batch: Sequence[Stored]) -> None:
    kinds = {type(stored.event) for stored in batch}
    for projection in PROJECTIONS:
        if any(issubclass(kind, projection.reads) for kind in kinds):
            projection.apply(db, batch)


def up_to_date(db: sqlite3.Connection) -> bool:
    # Every command runs this check, so it can't afford to import sqlite-utils.
    present = {name for (name,) in db.execute("select name from sqlite_master where type = 'table'")}
    if not present >= {"projections", *TABLES}:
        return False
    # With `select *`, damaged columns count as a mismatch, and this table is recreated too.
    return set(db.execute("select * from projections")) == {(p.name, p.version) for p in PROJECTIONS}


def recreate(db: sqlite3.Connection) -> None:
    """Replace the projections' tables with empty ones."""
    for table in as_database(db).tables:
        if table.name in ("projections", *TABLES):
            table.drop()
    create(db)


def create(db: sqlite3.Connection) -> None:
    """Create the projections' tables in a log that has none, and record the projections' versions."""
    db.execute("create table projections (name text primary key, version integer not null)")
    db.executemany("insert into projections values (?, ?)", [(each.name, each.version) for each in PROJECTIONS])
    create_tables(db)


def create_tables(db: sqlite3.Connection) -> None:
    for projection in PROJECTIONS:
        for table, definition in projection.tables.items():
            db.execute(f"create table {table} {definition}")
        for index in projection.indexes:
            db.execute(f"create index {index}")
