"""What a column takes from a row: its object, a property, what it links to, their property, or a constant."""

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
    """For a column that doesn't exist yet."""
    read: Callable[[Row], Json]
    typed: bool = True
    """Whether text that it gives is meant as text, rather than for the column to interpret."""


def build_mapping(spec: FeedSpec, name: str, table: LoadedTable, links: Mapping[str, Link]) -> ColumnMapping:
    """`name` is the source's, and so the type of its objects."""
    if spec.object:
        return ColumnMapping("object", lambda row: encode(_object(name, table, row)))
    if spec.link:
        return _linked(links[spec.link], spec.field)
    if spec.field:
        field = _field(table, spec.field)
        return ColumnMapping(final_type(table.types.get(field)), lambda row: row.fields.get(field), table.typed)
    return ColumnMapping(final_type(infer_type(decode(spec.value))), lambda _row: spec.value, typed=False)


def mapping_shape(spec: FeedSpec, source: SourceSpec) -> str:
    """Feeds of different shapes can't share a column's type."""
    many = bool(spec.link and source.links[spec.link].many)
    if spec.object or (spec.link and not spec.field):
        return "objects" if many else "object"
    return "values" if many else "value"


def _linked(link: Link, name: str | None) -> ColumnMapping:
    def objects(row: Row) -> tuple[ObjectRef, ...]:
        return tuple(_object(link.name, link, each) for each in link.of(row))

    if not name and link.many:
        return ColumnMapping("object_set", lambda row: encode(ObjectSet(link.name, objects(row))))
    if not name:
        return ColumnMapping("object", lambda row: encode(next(iter(objects(row)), None)))
    field = _field(link, name)
    type = final_type(link.types.get(field))
    if link.many:
        type = "json" if type == "json" or item_type(type) is not None else f"list[{type}]"
        return ColumnMapping(type, lambda row: [each.fields.get(field) for each in link.of(row)])
    return ColumnMapping(type, lambda row: next((each.fields.get(field) for each in link.of(row)), None), link.typed)


def _field(table: LoadedTable, name: str) -> str:
    with within(field="field"):
        return table.field(name)


def _object(type: str, table: LoadedTable, row: Row) -> ObjectRef:
    return ObjectRef(type, table.key_value(row), row.fields)
