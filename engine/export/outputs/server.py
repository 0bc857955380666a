"""Adds a run's trials to a table in any database that SQLAlchemy supports, in one transaction."""

from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from hashlib import sha256
from typing import Any

from evaltrail.domain.errors import Refused
from evaltrail.domain.values.typed import Value, as_text, plain, quoted
from evaltrail.engine.export.outputs.columns import check_required, match_columns, sql_value
from evaltrail.engine.export.reports.rows import ColumnType, Rows
from evaltrail.engine.project.chunking import chunks
from evaltrail.engine.project.databases import connect_database
from evaltrail.engine.project.extras import requiring_extra
from evaltrail.engine.project.project import Project
from evaltrail.engine.results.cells import RUN_ID

with requiring_extra("sql", "A database other than a SQLite file"):
    import sqlalchemy as sql
    from sqlalchemy.schema import CreateColumn

_TYPES: dict[str, Any] = {"value": sql.Text, "integer": sql.BigInteger, "number": sql.Double, "boolean": sql.Integer}


def add(project: Project, variable: str, table: str, names: Sequence[str], rows: Rows | None) -> bool:
    """Insert a run's rows, and return False if already there. If `rows` is None, just test for write access."""
    with connect_database(variable, project.environ(), project.root) as db:
        _lock(db, table)
        longest = db.dialect.max_identifier_length
        if len(table.encode()) > longest:
            raise Refused(f"The database allows no name longer than {longest} bytes.", "Choose a shorter `table`.")
        types: dict[str, ColumnType] = {each.name: each.type for each in rows.columns} if rows else {RUN_ID: "value"}
        filled = [_shorten(name, longest) for name in names]
        columns = _ensure_columns(db, table, {_shorten(name, longest): type for name, type in types.items()}, filled)
        target, ids = sql.Table(table, sql.MetaData(), *columns), columns[list(types).index(RUN_ID)]
        find_run = sql.select(ids).where(sql.cast(ids, sql.String(36)) == (rows.report.run.id if rows else "")).limit(1)
        if not rows:
            db.execute(target.insert().from_select([ids], sql.select(ids).where(sql.false())))  # tries the privilege
        if db.execute(find_run).first() or not rows:
            return False
        for chunk in chunks(rows):
            cells = (zip(row, types.values(), columns, strict=True) for row in chunk)
            records = [{column.key: _convert(value, type, column) for value, type, column in row} for row in cells]
            db.execute(target.insert(), records)
        db.commit()
        return True


def _lock(db: sql.Connection, table: str) -> None:
    """In PostgreSQL or SQLite, take a lock until commit, so that two runs don't both create a table or column."""
    if db.dialect.name == "postgresql":
        db.exec_driver_sql("set local lock_timeout = '60s'")
        key = int.from_bytes(sha256(table.encode()).digest()[:7])
        db.execute(sql.select(sql.func.pg_advisory_xact_lock(key)))
    elif db.dialect.name == "sqlite":
        db.exec_driver_sql("begin immediate")


def _shorten(name: str, longest: int) -> str:
    """Cut a column name that is over `longest` bytes, and end it in a hash so that two cut names don't collide."""
    if len(encoded := name.encode()) <= longest:
        return name
    return f"{encoded[: longest - 9].decode(errors='ignore')}_{sha256(encoded).hexdigest()[:8]}"


def _ensure_columns(
    db: sql.Connection, table: str, types: dict[str, ColumnType], filled: Sequence[str]
) -> list[sql.Column[Any]]:
    """Create the table and any missing columns, and return the table's column for each name in `types`."""
    inspector = sql.inspect(db)
    old = inspector.get_columns(table) if inspector.has_table(table) else []
    required = [each for each in old if not any(map(each.get, ("nullable", "default", "identity", "computed")))]
    check_required([each["name"] for each in required if each.get("autoincrement") is not True], filled)
    indexes, new = match_columns([each["name"] for each in old], types)
    added = sql.Table(table, sql.MetaData(), *(sql.Column(name, _TYPES[types[name]]) for name in new))
    if not old:
        added.create(db)
    for column in added.columns if old else ():
        name, declared = db.dialect.identifier_preparer.format_table(added), CreateColumn(column).compile(db)
        db.exec_driver_sql(f"alter table {name} add {declared}")
    every = [*((each["name"], each["type"]) for each in old), *((each.name, each.type) for each in added.columns)]
    # Parameters are named by these keys, so that no user's name has to serve as one.
    return [sql.Column(*every[index], key=f"c{index}") for index in indexes]


def _convert(value: Value, type: ColumnType, column: sql.Column[Any]) -> Value:
    """Convert a value to the SQL type of an output table's column. Raise Refused if the conversion fails."""
    try:
        if (stored := sql_value(value, type)) is None:
            return None
        if isinstance(column.type, sql.String):
            return stored if type == "value" else as_text(value)
        if isinstance(column.type, sql.JSON):
            return stored if isinstance(value, str) else plain(value)
        if isinstance(column.type, sql.DateTime) and isinstance(stored, str):
            return datetime.fromisoformat(stored)
        if isinstance(column.type, sql.Boolean):
            return value
        if isinstance(column.type, sql.Integer):
            if (number := Decimal(stored)) != int(number):
                raise ValueError("the database would round it")
            return int(number)
        return stored
    except (ValueError, ArithmeticError):
        message = f"Its column {column.name!r} is of the type {column.type}, which can't hold {quoted(value)}."
        raise Refused(message, "Change the column's type.") from None
