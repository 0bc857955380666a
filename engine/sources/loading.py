"""Loads a source with its links, and works out which columns its rows fill."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from evaltrail.domain.commands.validation import MAX_CASE_NAME, check_name
from evaltrail.domain.errors import Refused, unknown, within
from evaltrail.domain.suite.model import Column, Source
from evaltrail.domain.text.jsontext import Json, canonical
from evaltrail.engine.project.project import Project
from evaltrail.engine.project.specs import FeedSpec, SourceSpec
from evaltrail.engine.sources.column_mappings import ColumnMapping, build_mapping
from evaltrail.engine.sources.formats.reading import Reading, Record, match_field
from evaltrail.engine.sources.links import Link
from evaltrail.engine.sources.table import LoadedTable


class LoadedSource(LoadedTable):
    def __init__(
        self, source: Source, folder: Path, environ: Mapping[str, str] | None = None, *, from_git: bool = False
    ) -> None:
        """Read a source's rows. A version `from_git` may be older than the field that holds the checks."""
        self.source = source
        spec = SourceSpec.parse({"name": source.name, **source.options})
        self.checks = spec.checks or None
        """The name of the field that holds the rows' checks, if there is one."""
        self._found_checks = from_git
        self._read_checks: Callable[[Json], list[Json]] | None = None
        if self.checks:
            from evaltrail.engine.sources.row_checks import CheckReader  # The kinds are slow to import.

            self._read_checks = CheckReader()
        super().__init__(spec, folder, environ or {})
        self._links: dict[str, Link] = {}
        try:
            if self.checks and self.lines and not self._found_checks:
                with within(self.shown):
                    raise unknown("field", self.checks, self.types, field="checks")
            for name, linked in spec.links.items():
                with within(f"Link {name!r}", f"links.{name}"):
                    link = self._links[name] = self.enter_context(Link(name, linked, self, folder, environ or {}))
                    self.warnings += [*link.warnings, *link.check(self)]
        except BaseException:
            self.close()
            raise

    def _take_checks(self, reading: Reading, record: Record) -> list[Json] | None:
        # The field goes before a row without a key is hashed, so that editing its checks leaves it the same case.
        if self._read_checks and (name := reading.checks_field(record.fields)):
            self._found_checks = True
            try:
                return self._read_checks(record.fields.pop(name))
            except Refused as error:
                reading.problem(record.line, error.message, error.hint)
        return None

    def matched_fields(self, columns: Sequence[Column]) -> list[tuple[str, Column]]:
        """Return (field name, column) for each column whose name or `field` setting matches a field of this table."""
        exact = {
            column.id: name for column in columns for name in (column.name, column.field) if name and name in self.types
        }
        spare = self.types.keys() - exact.values()
        found = []
        for column in columns:
            name = exact.get(column.id) or match_field(column.field or column.name, spare)
            if name := name or match_field(column.name, spare):
                found.append((name, column))
        return found

    def mappings(self, columns: Sequence[Column]) -> list[tuple[Column, ColumnMapping]]:
        """Return each column that the source fills, with the mapping that gives its values."""
        if (listed := self.source.columns) is None:
            matched = self.matched_fields(columns)
            return [(column, self._mapping(column.name, FeedSpec(field=name))) for name, column in matched]
        with within(f"Source {self.source.name!r}", f"sources.{self.source.name}"):
            return [
                (each, self._mapping(each.name, FeedSpec.parse(listed[each.id])))
                for each in columns
                if each.id in listed
            ]

    def column_types(self, specs: Mapping[str, FeedSpec]) -> dict[str, str]:
        """Map each column name in `specs` to the type that is inferred from the values that its mapping reads."""
        return {name: self._mapping(name, spec).type for name, spec in specs.items()}

    def missing_columns(self, columns: Sequence[Column]) -> dict[str, str]:
        """Return the name and inferred type of each field with no column, or {} if the source lists its mappings."""
        if self.source.columns is not None:
            return {}
        known = {name for name, _ in self.matched_fields(columns)} | {column.name for column in columns}
        missing = [name for name in self.types if name not in known]
        with within(self.shown):
            for name in missing:
                check_name(name, "column", MAX_CASE_NAME)
        return self.column_types({name: FeedSpec(field=name) for name in missing})

    def _mapping(self, column: str, spec: FeedSpec) -> ColumnMapping:
        with within(f"Column {column!r}", f"columns.{column}"):
            return build_mapping(spec, self.source.name, self, self._links)


class Loader(ExitStack):
    """A cache of loaded sources, so that each is read only once. On exit it deletes their temporary files."""

    def __init__(self, project: Project) -> None:
        super().__init__()
        self._project = project
        self._loaded: dict[str, LoadedSource] = {}

    def has(self, source: Source) -> bool:
        return _cache_key(source) in self._loaded

    def __call__(self, source: Source) -> LoadedSource:
        with within(f"Source {source.name!r}", f"sources.{source.name}"):
            return self.read(source)

    def read(self, source: Source) -> LoadedSource:
        """Load a source, or return it from the cache. Unlike `__call__`, this doesn't name the source in errors."""
        if (key := _cache_key(source)) not in self._loaded:
            self._loaded[key] = self.enter_context(LoadedSource(source, self._project.root, self._project.environ()))
        self._loaded[key].source = source
        return self._loaded[key]


def _cache_key(source: Source) -> str:
    return canonical([source.name, source.options])
