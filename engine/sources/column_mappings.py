"""Column mappings, which say how a source's row gives a column its value."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from evaltrail.domain.errors import within
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.column_types import item_type
from evaltrail.domain.values.type_inference import final_type, infer_type
from evaltrail.domain.values.typed import ObjectRef, ObjectSet, decode, encode
from evaltrail.engine.project.specs import FeedSpec, SourceSpec
from evaltrail.engine.sources.links import Link
from evaltrail.engine.sources.spool import Row
from evaltrail.engine.sources.table import LoadedTable


class ColumnMapping(NamedTuple):
    type: str
    """The type to give the column if it has to be created."""
    read: Callable[[Row], Json]
    typed: bool = True
    """If True, a string from `read` stays a string in a `json` column. If False, as for CSV, it is parsed as JSON."""


def build_mapping(spec: FeedSpec, source_name: str, table: LoadedTable, links: Mapping[str, Link]) -> ColumnMapping:
    """Build a column's mapping. It reads the whole row, one field, linked rows, a field of those, or a constant."""
    if spec.object:
        return ColumnMapping("object", lambda row: encode(_to_object(source_name, table, row)))
    if spec.link:
        return _link_mapping(links[spec.link], spec.field)
    if spec.field:
        field = _find_field(table, spec.field)
        return ColumnMapping(final_type(table.types.get(field)), lambda row: row.fields.get(field), table.typed)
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
    field = _find_field(link, field_name)
    type = final_type(link.types.get(field))

    def values(row: Row) -> list[Json]:
        return [each.fields.get(field) for each in link.rows_for(row)]

    if link.many:
        type = "json" if type == "json" or item_type(type) is not None else f"list[{type}]"
        return ColumnMapping(type, values)
    return ColumnMapping(type, lambda row: next(iter(values(row)), None), link.typed)


def _find_field(table: LoadedTable, name: str) -> str:
    with within(field="field"):
        return table.field(name)


def _to_object(type: str, table: LoadedTable, row: Row) -> ObjectRef:
    return ObjectRef(type, table.key_value(row), row.fields)
