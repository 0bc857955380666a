"""Reads the rows of a YAML document, which may have any layout that a JSON document may."""

from collections.abc import Iterator

from evaltrail.domain.errors import Refused, within
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.sources.formats import document_rows
from evaltrail.engine.sources.formats.reading import Format, Reading, Record

MAX_YAML = 20_000_000
"""The size in bytes of the largest YAML file that rows are read from. YAML is parsed whole, and slowly."""


def _read(reading: Reading) -> Iterator[Record]:
    from evaltrail.engine.project.yaml_parsing.yaml_nodes import BadYaml, all_as_written
    from evaltrail.engine.project.yaml_parsing.yaml_tree import parse_yaml

    document_rows.check_size(reading, MAX_YAML)
    try:
        document = parse_yaml("".join(reading.lines()))
    except BadYaml as error:
        raise Refused(f"{reading.shown}, line {error.line}: {error.message}", error.hint) from None
    if document is None:
        return
    with within(reading.shown):
        rows = document_rows.find_rows(reading, document)
        written = document_rows.find_rows(Reading(reading.file, reading.shown, reading.table), all_as_written(document))
    for record in document_rows.records(reading, _with_text_fields(rows, written)):
        if name := reading.checks_field(record.fields):
            # Only the parsed tree knows how each value in a check was written.
            record.fields[name] = rows[record.line - 1][name]
        yield record


def _with_text_fields(rows: list[Json], written: list[Json]) -> list[Json]:
    """In each field that holds text in some row, replace unquoted values such as `3.10` with the text as written."""
    if not all(isinstance(row, dict) for row in rows):
        return rows
    texts = {name for row in rows for name, value in row.items() if _has_text(value)}
    return [
        row | {name: same[name] for name in texts & row.keys() & same.keys() if not _has_maps(row[name])}
        for row, same in zip(rows, written, strict=True)
    ]


def _has_text(value: Json) -> bool:
    return isinstance(value, str) or (isinstance(value, list) and any(isinstance(item, str) for item in value))


def _has_maps(value: Json) -> bool:
    return isinstance(value, dict) or (isinstance(value, list) and any(map(_has_maps, value)))


YAML = Format("YAML", (".yaml", ".yml"), _read, typed=True, options=("rows", "encoding"))
