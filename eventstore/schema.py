"""Defines the events table, and the format number of a log."""

import sqlite3
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sqlite_utils import Database

FORMAT = 2
"""The latest format. It differs from the first only in that traces may be packed."""
APPLICATION_ID = int.from_bytes(b"evtr")


def as_database(connection: sqlite3.Connection) -> "Database":
    """Wrap a connection for sqlite-utils, which neither ordinary commands nor creating a log may do.

    Importing it takes a quarter of a second, and a whole second if it finds pandas.
    """
    from sqlite_utils import Database

    return Database(connection, execute_plugins=False)


def create_events_table(connection: sqlite3.Connection) -> None:
    """Create the events table, in a log or in a bundle. Its columns are the fields of `codec.Row`."""
    connection.execute(
        """create table events (
            position integer primary key, stream text not null, version integer not null, type text not null,
            type_version integer not null, operation integer not null, permanent text not null,
            content_salt blob, content_digest blob, trace_salt blob, trace_digest blob, hash blob not null,
            content text, trace text
        )"""
    )
    connection.execute("create unique index events_by_stream on events (stream, version)")


def create(connection: sqlite3.Connection) -> None:
    """Make an empty database a log of the first format, inside the caller's transaction."""
    create_events_table(connection)
    connection.execute("create index events_by_type on events (type, type_version)")
    connection.execute(f"pragma application_id = {APPLICATION_ID}")
    connection.execute("pragma user_version = 1")


def allow_packed_traces(connection: sqlite3.Connection) -> None:
    """Raise the log's format in the transaction that first packs a trace, so that older releases refuse the log."""
    if connection.execute("pragma user_version").fetchone()[0] < 2:
        connection.execute("pragma user_version = 2")
