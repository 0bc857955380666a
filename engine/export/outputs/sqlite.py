"""Adds a run's trials to a table in a SQLite file, in one transaction."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from sqlite_utils.db import Database, Table, quote_identifier, resolve_casing

from evaltrail.domain.errors import Refused
from evaltrail.engine.export.outputs.columns import check_required, match_columns, sql_value
from evaltrail.engine.export.reports.rows import ColumnType, Rows
from evaltrail.engine.results.cells import RUN_ID

_TYPES: dict[ColumnType, type] = {"value": str, "integer": int, "number": float, "boolean": int}
_LOCK_SECONDS = 30


def add(file: Path, table: str, names: Sequence[str], rows: Rows | None) -> bool:
    """Insert a run's rows, and return False if already there. If `rows` is None, just test for write access."""
    try:
        path = file if rows or file.exists() else ":memory:"
        with closing(sqlite3.connect(path, timeout=_LOCK_SECONDS, isolation_level=None)) as connection:
            db = Database(connection, recursive_triggers=False, execute_plugins=False)
            db.execute("begin immediate")  # `db.atomic()` would not wait for another writer
            added = _add(db, resolve_casing(table, db.table_names() + db.view_names()), names, rows)
            db.execute("commit" if added else "rollback")
            return added
    except sqlite3.Error as error:
        raise Refused(f"SQLite says: {error}.") from None


def _add(db: Database, table: str, filled: Sequence[str], rows: Rows | None) -> bool:
    types = {each.name: _TYPES[each.type] for each in rows.columns} if rows else {RUN_ID: str}
    old = db[table].columns
    required = [each for each in old if each.notnull and each.default_value is None]
    check_required([each.name for each in required if not (each.is_pk and each.type.upper() == "INTEGER")], filled)
    indexes, new = match_columns([each.name for each in old], types)
    if old:
        for name in new:
            Table(db, table).add_column(name, types[name])
    else:
        db.create_table(table, types)
    if not rows:
        db.execute(f"delete from {quote_identifier(table)} where 0")  # a view or a read-only file refuses this
        return False
    header = db[table].columns
    names = [quote_identifier(header[index].name) for index in indexes]
    if db[table].count_where(f"{names[list(types).index(RUN_ID)]} = ?", [rows.report.run.id]):
        return False
    # `insert_all` refuses rows of more than 999 columns, and SQLite allows 2,000.
    db.conn.executemany(
        f"insert into {quote_identifier(table)} ({', '.join(names)}) values ({', '.join('?' * len(names))})",
        ([sql_value(value, column.type) for value, column in zip(row, rows.columns, strict=True)] for row in rows),
    )
    return True
