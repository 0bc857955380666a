"""Validates a source's settings before any row is read, and converts them to their stored form."""

from collections.abc import Sequence

from evaltrail.domain.errors import Refused, unknown, within
from evaltrail.domain.suite.conditions import parse_condition
from evaltrail.domain.suite.model import Column, Source, named
from evaltrail.domain.text.wording import listed
from evaltrail.engine.project.databases import check_database
from evaltrail.engine.project.object_storage import check_url
from evaltrail.engine.project.specs import FILE_SETTINGS, LOCATION_SETTINGS, FeedSpec, SourceSpec, TableSpec


def bind_source(id: str, spec: SourceSpec, columns: Sequence[Column]) -> Source:
    mappings = {}
    for name, mapping in (spec.columns or {}).items():
        with within(field=f"columns.{name}"):
            mappings[named(columns, name, "column").id] = mapping.written()
    return Source(id, spec.name, unbound_source(spec).options, None if spec.columns is None else mappings)


def unbound_source(spec: SourceSpec) -> Source:
    """Return a source without its column mappings, so that its rows can be read before the columns exist."""
    spec = spec.parse(spec.model_dump())
    check_table(spec)
    for name, link in spec.links.items():
        with within(f"Link {name!r}", f"links.{name}"):
            check_table(link)
            if not link.on:
                raise Refused("`on` names no fields.", "Give the source's field and the linked rows' one.", field="on")
    if spec.checks and spec.checks.casefold() == (spec.key or "").casefold():
        raise Refused(f"The field {spec.key!r} can't hold both the key and the checks.", field="checks")
    if spec.promptfoo and (spec.checks or spec.rows or not spec.path):
        hint = "promptfoo's tests are a whole file, and their assertions are the checks."
        raise Refused("`promptfoo` needs a `path`, and goes with neither `checks` nor `rows`.", hint, field="promptfoo")
    with within(field="where"):
        for text in spec.where:
            parse_condition(text)
    if spec.seed and not spec.sample:
        raise Refused("A `seed` is for a `sample`.", "Give the sample's size too, or leave it out.", field="seed")
    if spec.columns == {}:
        raise Refused("It fills no column.", "Name a column, or leave `columns` out for every field.", field="columns")
    for name, mapping in (spec.columns or {}).items():
        with within(f"Column {name!r}", f"columns.{name}"):
            _check_mapping(mapping, spec)
    options = {key: value for key, value in spec.written().items() if key not in ("name", "columns")}
    return Source("", spec.name, options)


def check_table(table: TableSpec) -> None:
    places = [name for name in LOCATION_SETTINGS if getattr(table, name)]
    if not places:
        hint = "Give `path` for a file, or `database` or `database_env` with a `query`."
        raise Refused("Nothing says where the rows are.", hint, field="path")
    if places[1:]:
        raise Refused(f"It has {listed([f'`{name}`' for name in places])}.", "Give only one.", field=places[1])
    check_url(table.path or "")
    check_database(table.database, table.database_env)
    if table.path and table.query:
        raise Refused("A `query` needs a database.", "Give a SQLite file as `database`, not `path`.", field="query")
    if not table.path:
        if not (table.query or "").strip():
            raise Refused("A database needs a `query`.", "Such as: select * from orders", field="query")
        if name := next((name for name in FILE_SETTINGS if getattr(table, name)), None):
            raise Refused(f"`{name}` is for a file, not for a database.", "Leave it out.", field=name)


def _check_mapping(mapping: FeedSpec, source: SourceSpec) -> None:
    if mapping.object + bool(mapping.link or mapping.field) + (mapping.value is not None) != 1:
        hint = "Give it one of: `object`, `field`, `link`, `link` with `field`, or `value`."
        raise Refused("It must say what fills it, in one way.", hint)
    if mapping.field and not mapping.link and mapping.field == source.checks:
        raise Refused(f"The field {source.checks!r} holds the checks, so it fills no column.", field="field")
    if mapping.link and mapping.link not in source.links:
        raise unknown("link", mapping.link, source.links, field="link")
