"""Adding to a table in a SQLite file, in one transaction."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from evaltrail.domain.errors import Refused
from evaltrail.engine.export.outputs.columns import check_required, placed, sql_value
from evaltrail.engine.export.reports.rows import Rows, Sort
from evaltrail.engine.results.cells import RUN_ID

_TYPES: dict[Sort, str] = {"value": "text", "integer": "integer", "number": "real", "boolean": "integer"}
_PATIENCE = 30


def add(file: Path, table: str, names: Sequence[str], rows: Rows | None) -> bool:
    """`names` are the columns that will be filled. With no rows it only tries, and rolls back."""
    try:
        place = file if rows or file.exists() else ":memory:"
        with closing(sqlite3.connect(place, timeout=_PATIENCE, isolation_level=None)) as db:
            db.execute("begin immediate")
            added = _add(db, table, names, rows)
            db.execute("commit" if added else "rollback")
            return added
    except sqlite3.Error as error:
        raise Refused(f"SQLite says: {error}.") from None


def _add(db: sqlite3.Connection, table: str, filled: Sequence[str], rows: Rows | None) -> bool:
    columns = {each.name: _TYPES[each.sort] for each in rows.columns} if rows else {RUN_ID: "text"}
    query = """select name, "notnull" and dflt_value is null and not (pk and type like 'integer')
        from pragma_table_info(?)"""
    required = dict(db.execute(query, [table]))
    check_required([name for name, needed in required.items() if needed], filled)
    places, new = placed(list(required), columns)
    declared = [f"{_quoted(name)} {columns[name]}" for name in new]
    if not required:
        db.execute(f"create table {_quoted(table)} ({', '.join(declared)})")
    for column in declared if required else ():
        db.execute(f"alter table {_quoted(table)} add column {column}")
    header = [*required, *new]
    names = [_quoted(header[place]) for place in places]
    if not rows:
        db.execute(f"delete from {_quoted(table)} where 0")  # a view or a read-only file refuses this
        return False
    ids = names[list(columns).index(RUN_ID)]
    if db.execute(f"select 1 from {_quoted(table)} where {ids} = ? limit 1", [rows.report.run.id]).fetchone():
        return False
    db.executemany(
        f"insert into {_quoted(table)} ({', '.join(names)}) values ({', '.join('?' * len(names))})",
        ([sql_value(value, column.sort) for value, column in zip(row, rows.columns, strict=True)] for row in rows),
    )
    return True


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
