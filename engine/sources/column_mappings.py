"""Column mappings, which say how a source's row gives a column its value."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from evaltrail.domain.errors import within
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.column_types import item_type
from evaltrail.domain.values.type_inference import final_type, infer_type
from evaltrail.domain.values.typed import ObjectRef, ObjectSet, decode, encode
from evaltrail.engine.project.specs import FeedSpec, SourceSpec
from evaltrail.engine.sources import field_paths
from evaltrail.engine.sources.links import Link
from evaltrail.engine.sources.spool import Row
from evaltrail.engine.sources.table import LoadedTable


class ColumnMapping(NamedTuple):
    type: str
    """The type to give the column if it has to be created."""
    read: Callable[[Row], Json]
    typed: bool = True
    """If True, a string from `read` stays a string in a `json` column. If False, as for CSV, it is parsed as JSON."""
    path: str | None = None
    """The path into the row that it reads, if it reads one instead of a whole field."""


def build_mapping(spec: FeedSpec, source_name: str, table: LoadedTable, links: Mapping[str, Link]) -> ColumnMapping:
    """Build a column's mapping. It reads the whole row, one field, linked rows, a field of those, or a constant."""
    if spec.object:
        return ColumnMapping("object", lambda row: encode(_to_object(source_name, table, row)))
    if spec.link:
        return _link_mapping(links[spec.link], spec.field)
    if spec.field:
        return _field_mapping(table, spec.field)
    return ColumnMapping(final_type(infer_type(decode(spec.value))), lambda _row: spec.value, typed=False)


def mapping_shape(spec: FeedSpec, source: SourceSpec) -> str:
    """Return what a mapping gives its column for each row: "object", "objects", "value" or "values"."""
    many = bool(spec.link and source.links[spec.link].many)
    if spec.object or (spec.link and not spec.field):
        return "objects" if many else "object"
    return "values" if many else "value"


def _link_mapping(link: Link, field_name: str | None) -> ColumnMapping:
    def objects(row: Row) -> tuple[ObjectRef, ...]:
        return tuple(_to_object(link.name, link, each) for each in link.rows_for(row))

    if not field_name and link.many:
        return ColumnMapping("object_set", lambda row: encode(ObjectSet(link.name, objects(row))))
    if not field_name:
        return ColumnMapping("object", lambda row: encode(next(iter(objects(row)), None)))
    type, read, typed, _ = _field_mapping(link, field_name)

    def values(row: Row) -> list[Json]:
        return [read(each) for each in link.rows_for(row)]

    if link.many:
        type = "json" if type == "json" or item_type(type) is not None else f"list[{type}]"
        return ColumnMapping(type, values)
    return ColumnMapping(type, lambda row: next(iter(values(row)), None), typed)


def _field_mapping(table: LoadedTable, name: str) -> ColumnMapping:
    with within(field="field"):
        field = table.field(name)
    type = final_type(table.type_of(field))
    if not field_paths.is_path(field):
        return ColumnMapping(type, lambda row: row.fields.get(field), table.typed)
    # What a path finds inside a CSV cell was written as JSON, so it has a type.
    typed, path = (table.typed, None) if field in table.types else (True, field)
    return ColumnMapping(type, lambda row: field_paths.read(row.fields, field), typed, path)


def _to_object(type: str, table: LoadedTable, row: Row) -> ObjectRef:
    return ObjectRef(type, table.key_value(row), row.fields)
