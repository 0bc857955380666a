"""Defines the events table, and the numbered migrations that bring an older log up to date."""

import sqlite3
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sqlite_utils import Database

FORMAT = 1
APPLICATION_ID = int.from_bytes(b"evtr")


def as_database(connection: sqlite3.Connection) -> "Database":
    """Wrap a connection for sqlite-utils. Importing that takes 240 ms, so ordinary commands must not call this."""
    from sqlite_utils import Database

    return Database(connection, execute_plugins=False)


def create_events_table(database: "Database") -> None:
    """Create the events table, in a log or in a bundle. Its columns are the fields of `codec.Row`."""
    required = {"stream": str, "version": int, "type": str, "type_version": int, "operation": int, "permanent": str}
    digests = dict.fromkeys(("content_salt", "content_digest", "trace_salt", "trace_digest", "hash"), bytes)
    columns = {"position": int, **required, **digests, "content": str, "trace": str}
    events = database.create_table("events", columns, pk="position", not_null={*required, "hash"})
    events.create_index(["stream", "version"], "events_by_stream", unique=True)


def migrate(connection: sqlite3.Connection) -> None:
    """Apply the migrations that a log lacks, inside the caller's transaction."""
    from sqlite_utils import Migrations

    migrations = Migrations("evaltrail")

    @migrations(name="0001_events")
    def create_events(database: "Database") -> None:
        create_events_table(database)
        database.table("events").create_index(["type", "type_version"], "events_by_type")

    migrations.apply(as_database(connection))
    connection.execute(f"pragma application_id = {APPLICATION_ID}")
    connection.execute(f"pragma user_version = {FORMAT}")
