"""Reads from a source's or an output's settings which files hold its tables."""

from collections.abc import Mapping

from evaltrail.domain.suite.model import Source
from evaltrail.domain.text.jsontext import Json


def table_file(settings: Mapping[str, Json]) -> str | None:
    """Return the path or URL of a table's file or SQLite database, or None if the table is on a database server."""
    file = settings.get("path") or settings.get("database")
    return file if isinstance(file, str) else None


def tables_of(source: Source) -> list[dict[str, Json]]:
    """Return the settings of a source's own table, and then those of each table that it links to."""
    return [source.options, *source.options.get("links", {}).values()]


def source_files(source: Source) -> list[str]:
    return list(filter(None, map(table_file, tables_of(source))))
