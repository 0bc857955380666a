"""Adding to a table in any database that SQLAlchemy reaches, in one transaction."""

from collections.abc import Callable, Sequence
from datetime import datetime
from decimal import Decimal
from hashlib import sha256
from typing import Any

from evaltrail.domain.errors import Refused
from evaltrail.domain.values.typed import Value, as_text, plain, quoted
from evaltrail.engine.export.outputs.columns import check_required, placed, sql_value
from evaltrail.engine.export.reports.rows import Rows, Sort
from evaltrail.engine.project.chunking import chunks
from evaltrail.engine.project.databases import connect_database
from evaltrail.engine.project.extras import requiring_extra
from evaltrail.engine.project.project import Project
from evaltrail.engine.results.cells import RUN_ID

with requiring_extra("sql", "A database other than a SQLite file"):
    import sqlalchemy as sql
    from sqlalchemy.schema import CreateColumn

_TYPES: dict[Sort, Any] = {"value": sql.Text, "integer": sql.BigInteger, "number": sql.Double, "boolean": sql.Integer}


def add(project: Project, variable: str, table: str, names: Sequence[str], rows: Rows | None) -> bool:
    """`names` are the columns that will be filled. With no rows it only tries, and rolls back."""
    with connect_database(variable, project.environ(), project.root) as db:
        _lock(db, table)
        longest = db.dialect.max_identifier_length
        if len(table.encode()) > longest:
            raise Refused(f"The database allows no name longer than {longest} bytes.", "Choose a shorter `table`.")
        sorts: dict[str, Sort] = {each.name: each.sort for each in rows.columns} if rows else {RUN_ID: "value"}
        filled = [_fitted(name, longest) for name in names]
        columns = _columns(db, table, {_fitted(name, longest): sort for name, sort in sorts.items()}, filled)
        whole, ids = sql.Table(table, sql.MetaData(), *columns), columns[list(sorts).index(RUN_ID)]
        there = sql.select(ids).where(sql.cast(ids, sql.String(36)) == (rows.report.run.id if rows else "")).limit(1)
        if not rows:
            db.execute(whole.insert().from_select([ids], sql.select(ids).where(sql.false())))  # tries the privilege
        if db.execute(there).first() or not rows:
            return False
        casts = [_cast(column, sort) for column, sort in zip(columns, sorts.values(), strict=True)]
        keyed = ({each.key: cast(value) for each, cast, value in zip(columns, casts, row, strict=True)} for row in rows)
        for chunk in chunks(keyed):
            db.execute(whole.insert(), chunk)
        db.commit()
        return True


def _lock(db: sql.Connection, table: str) -> None:
    """Until the transaction ends, so that two runs don't both create the table or a column."""
    if db.dialect.name == "postgresql":
        db.exec_driver_sql("set local lock_timeout = '60s'")
        key = int.from_bytes(sha256(table.encode()).digest()[:7])
        db.execute(sql.select(sql.func.pg_advisory_xact_lock(key)))
    elif db.dialect.name == "sqlite":
        db.exec_driver_sql("begin immediate")


def _fitted(name: str, longest: int) -> str:
    """PostgreSQL would cut a long name silently, and two might become one."""
    if len(whole := name.encode()) <= longest:
        return name
    return f"{whole[: longest - 9].decode(errors='ignore')}_{sha256(whole).hexdigest()[:8]}"


def _columns(db: sql.Connection, table: str, sorts: dict[str, Sort], filled: Sequence[str]) -> list[sql.Column[Any]]:
    """The table's column for each name, once the table and all of them exist."""
    inspector = sql.inspect(db)
    old = inspector.get_columns(table) if inspector.has_table(table) else []
    bare = [each for each in old if not any(map(each.get, ("nullable", "default", "identity", "computed")))]
    check_required([each["name"] for each in bare if each.get("autoincrement") is not True], filled)
    places, new = placed([each["name"] for each in old], sorts)
    added = sql.Table(table, sql.MetaData(), *(sql.Column(name, _TYPES[sorts[name]]) for name in new))
    if not old:
        added.create(db)
    for column in added.columns if old else ():
        name, declared = db.dialect.identifier_preparer.format_table(added), CreateColumn(column).compile(db)
        db.exec_driver_sql(f"alter table {name} add {declared}")
    every = [*((each["name"], each["type"]) for each in old), *((each.name, each.type) for each in added.columns)]
    # Parameters are named by these keys, so that no user's name has to serve as one.
    return [sql.Column(*every[place], key=f"c{place}") for place in places]


def _cast(column: sql.Column[Any], sort: Sort) -> Callable[[Value], Value]:
    """To the type that the table's owner gave the column."""

    def cast(value: Value) -> Value:
        if (stored := sql_value(value, sort)) is None:
            return None
        if isinstance(column.type, sql.String):
            return stored if sort == "value" else as_text(value)
        if isinstance(column.type, sql.JSON):
            return stored if isinstance(value, str) else plain(value)
        if isinstance(column.type, sql.DateTime) and isinstance(stored, str):
            return datetime.fromisoformat(stored)
        if isinstance(column.type, sql.Boolean):
            return value
        if isinstance(column.type, sql.Integer):
            # The database would round it.
            if (number := Decimal(stored)) != int(number):
                raise ValueError
            return int(number)
        return stored

    def checked(value: Value) -> Value:
        try:
            return cast(value)
        except (ValueError, ArithmeticError):
            message = f"Its column {column.name!r} is of the type {column.type}, which can't hold {quoted(value)}."
            raise Refused(message, "Change the column's type.") from None

    return checked
