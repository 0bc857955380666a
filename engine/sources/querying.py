"""Reads the rows of a SQL query, on a read-only connection."""

from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from evaltrail.domain.errors import Refused
from evaltrail.domain.values.typed import quoted
from evaltrail.engine.project.databases import connect_database, database_url, reading_sqlite
from evaltrail.engine.sources.formats import native
from evaltrail.engine.sources.formats.reading import Reading, Record


def query_rows(reading: Reading, folder: Path, environ: Mapping[str, str]) -> Generator[Record, None, None]:
    query, variable, file = reading.table.query or "", reading.table.database_env, reading.file
    if variable:
        url = database_url(variable, environ, folder)
        if url.get_backend_name() != "sqlite":
            with connect_database(variable, environ, folder) as connection:
                # Without parameters, a % or a :name in the query stays text.
                connection.execution_options(postgresql_readonly=True, stream_results=True, no_parameters=True)
                with connection.exec_driver_sql(query) as result:
                    yield from _records(reading, [*result.keys()] if result.returns_rows else [], result)
            return
        file = Path(url.database or "")
    with reading_sqlite(file, reading.shown) as sqlite:
        # sqlite-utils' `query` would silently rename columns that share a name, which `_records` must refuse.
        cursor = sqlite.execute(query)
        yield from _records(reading, [column[0] for column in cursor.description or ()], cursor)


def _records(reading: Reading, names: list[str], rows: Iterable[Sequence[object]]) -> Iterator[Record]:
    if not names:
        raise Refused("The query selects nothing.", "Begin it with SELECT.", field="query")
    for name, count in Counter(names).items():
        if count > 1:
            message = f"The query has {count} columns named {quoted(name)}."
            raise Refused(message, "Give each its own name with AS.", field="query")
    reading.header = names
    yield from native.records(reading, (dict(zip(names, row, strict=True)) for row in rows))
