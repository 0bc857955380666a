"""The table that holds the truth, and the numbered steps that bring an older log up to date."""

import sqlite3

FORMAT = 1
APPLICATION = int.from_bytes(b"evtr")

_STEPS = {
    "0001_events": (
        """create table events (
            position integer primary key,
            stream text not null,
            version integer not null,
            type text not null,
            type_version integer not null,
            operation integer not null,
            permanent text not null,
            content_salt blob,
            content_digest blob,
            trace_salt blob,
            trace_digest blob,
            hash blob not null,
            content text,
            trace text,
            unique (stream, version)
        )""",
        "create index events_by_type on events (type, type_version)",
    ),
}
EVENTS_TABLE = _STEPS["0001_events"][0]


def migrate(connection: sqlite3.Connection) -> None:
    """Runs inside the caller's transaction."""
    # A quarter of a second to import, which only a new or outdated log needs to spend.
    from sqlite_utils import Database, Migrations

    migrations = Migrations("evaltrail")
    for name, statements in _STEPS.items():

        @migrations(name=name)
        def step(database: Database, statements: tuple[str, ...] = statements) -> None:
            for statement in statements:
                database.execute(statement)

    migrations.apply(Database(connection, execute_plugins=False))
    connection.execute(f"pragma application_id = {APPLICATION}")
    connection.execute(f"pragma user_version = {FORMAT}")
