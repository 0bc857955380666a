"""Loads a source with its links, and works out which columns its rows fill."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from itertools import zip_longest
from pathlib import Path

from evaltrail.domain.commands.validation import MAX_CASE_NAME, check_name
from evaltrail.domain.errors import Refused, unknown, within
from evaltrail.domain.suite.model import Column, Source
from evaltrail.domain.text.jsontext import Json, canonical
from evaltrail.engine.editing.editor import Selection
from evaltrail.engine.project.project import Project
from evaltrail.engine.project.specs import FeedSpec, SourceSpec
from evaltrail.engine.sources import field_paths
from evaltrail.engine.sources.column_mappings import ColumnMapping, build_mapping
from evaltrail.engine.sources.formats.reading import Reading, Record, match_field
from evaltrail.engine.sources.links import Link
from evaltrail.engine.sources.row_filter import FedColumn, RowFilter, RowTest, fed_columns
from evaltrail.engine.sources.row_sample import sample_rows
from evaltrail.engine.sources.spool import Row
from evaltrail.engine.sources.table import LoadedTable


class LoadedSource(LoadedTable):
    def __init__(
        self,
        source: Source,
        folder: Path,
        environ: Mapping[str, str] | None = None,
        tested: Sequence[FedColumn | None] = (),
        *,
        lenient: bool = False,
    ) -> None:
        """Read a source's rows, and keep those that it selects. `tested` is what `tested_columns` returns for it.

        If `lenient`, as for an old version from git, no row needs to match or to have the field that holds the checks.
        """
        self.source, self.tested = source, tested
        spec = SourceSpec.parse({"name": source.name, **source.options})
        self._sample, self._seed = spec.sample, spec.seed
        self.checks = spec.checks_field
        """The name of the field that holds the rows' checks, if there is one."""
        self._found_checks = lenient
        self._read_checks: Callable[[Json], list[Json]] | None = None
        if self.checks:
            from evaltrail.engine.sources.row_checks import CheckReader  # The kinds are slow to import.

            self._read_checks = CheckReader(run_code=spec.run_code)
        with ExitStack() as opened:
            # The links come first, since a condition may test a column that one of them feeds.
            self._links: dict[str, Link] = {}
            for name, linked in spec.links.items():
                with _about_link(name):
                    self._links[name] = opened.enter_context(Link(name, linked, folder, environ or {}))
            self._filter = RowFilter([self._test(text, column) for text, column in zip_longest(spec.where, tested)])
            super().__init__(spec, folder, environ or {})
            opened.callback(self.close)
            if not lenient:
                self._check_conditions()
            if self.checks and self.lines and not self._found_checks:
                with within(self.shown):
                    raise unknown("field", self.checks, self.types, field="checks")
            for name, link in self._links.items():
                with _about_link(name):
                    self.warnings += [*link.warnings, *link.check(self)]
            opened.pop_all()
        for link in self._links.values():
            self.enter_context(link)

    @property
    def selection(self) -> Selection | None:
        """The numbers of rows that were read, matched and taken, if the source has conditions or a sample."""
        selects = self._filter.tests or self._sample
        return Selection(self.shown, self.read, self.matched, len(self.lines)) if selects else None

    def _test(self, text: str, column: FedColumn | None) -> RowTest:
        if not column or (column.feeds[0].field and not column.feeds[0].link):
            return RowTest(text, column, None)
        read = self._mapping(column.name, column.feeds[0]).read
        return RowTest(
            text, column, lambda record: read(Row(record.line, self._key_text(record.fields), record.fields))
        )

    def _matches(self, reading: Reading, record: Record) -> bool:
        try:
            return self._filter.matches(record)
        except Refused as error:
            hint = "Leave such rows out with another condition, correct them, or give their column a type and format."
            reading.problem(record.line, error.message, f"{error.hint or ''} {hint}".strip())
            return False

    def _choose(self, rows: Iterable[Row]) -> Iterable[Row]:
        return sample_rows(rows, self._sample, self._seed, lambda: bool(self.key)) if self._sample else rows

    def _check_conditions(self) -> None:
        """Raise Refused if a condition names a field that no row has, or if the table has rows and none matches."""
        if not self.read:
            return
        for test in (test for test in self._filter.tests if not test.found):
            with within(self.shown, "where"):
                raise field_paths.no_such_field(test.field, map(test.visible, self._read_again()))
        if not self.matched:
            raise self._filter.no_match(self.shown, self.read)
        self.warnings += self._filter.warnings(self.shown, self.unit)

    def selects_as(self, tested: Sequence[FedColumn | None]) -> bool:
        """True if the conditions would match the same rows with these columns, so that the table needn't be read again.

        That is also so if the only difference is that this table's rows have created a column since it was read.
        """

        def same(old: FedColumn | None, new: FedColumn | None) -> bool:
            if old == new or not new:
                return old == new
            plain = FedColumn(new.name, (FeedSpec(field=new.name),))
            if (old or plain) != FedColumn(new.name, new.feeds) or new.format:
                return False
            inferred = self._mapping(new.name, new.feeds[0]).type if len(new.feeds) == 1 else None
            return new.type in ("string", "json", inferred)

        return all(map(same, self.tested, tested))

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
        """Return (field or path, column) for each column whose name or `field` setting matches one in this table."""
        exact = {
            column.id: name for column in columns for name in (column.name, column.field) if name and name in self.types
        }
        spare = self.types.keys() - exact.values()
        found = []
        for column in columns:
            name = exact.get(column.id) or match_field(column.field or column.name, spare)
            if column.field and column.field not in self.types and self._may_have(column.field):
                with within(f"Column {column.name!r}"):
                    name = self.field(column.field)
            if name := name or match_field(column.name, spare):
                found.append((name, column))
        return found

    def _may_have(self, path: str) -> bool:
        """True for a path that starts at one of this table's fields. Any other is meant for another table."""
        steps = field_paths.steps_of(path)
        return any(match_field(".".join(steps[:end]), self.types) for end in range(1, len(steps)))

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


def _about_link(name: str) -> AbstractContextManager[None]:
    return within(f"Link {name!r}", f"links.{name}")


def tested_columns(
    source: Source, columns: Sequence[Column], feeds: Mapping[str, FeedSpec] | None = None
) -> list[FedColumn | None]:
    """Return the column that each of a source's conditions tests. An unbound source's mappings are given as `feeds`."""
    if source.columns is not None:
        feeds = {each.name: FeedSpec.parse(source.columns[each.id]) for each in columns if each.id in source.columns}
    return fed_columns(source.options.get("where", ()), columns, feeds)


class Loader(ExitStack):
    """A cache of loaded sources, so that each is read only once. On exit it deletes their temporary files.

    Its methods take the suite's `columns` and an unbound source's `feeds`, since a condition may name a column.
    """

    def __init__(self, project: Project) -> None:
        super().__init__()
        self._project = project
        self._loaded: defaultdict[str, list[LoadedSource]] = defaultdict(list)

    def cached(
        self, source: Source, columns: Sequence[Column], feeds: Mapping[str, FeedSpec] | None = None
    ) -> LoadedSource | None:
        tested = tested_columns(source, columns, feeds)
        found = next((each for each in self._loaded[_cache_key(source)] if each.selects_as(tested)), None)
        if found:
            found.source = source
        return found

    def __call__(
        self, source: Source, columns: Sequence[Column] = (), feeds: Mapping[str, FeedSpec] | None = None
    ) -> LoadedSource:
        with within(f"Source {source.name!r}", f"sources.{source.name}"):
            return self.read(source, columns, feeds)

    def read(
        self, source: Source, columns: Sequence[Column] = (), feeds: Mapping[str, FeedSpec] | None = None
    ) -> LoadedSource:
        """Load a source, or return it from the cache. Unlike `__call__`, this doesn't name the source in errors."""
        if not (loaded := self.cached(source, columns, feeds)):
            tested = tested_columns(source, columns, feeds)
            loaded = self.enter_context(LoadedSource(source, self._project.root, self._project.environ(), tested))
            self._loaded[_cache_key(source)].append(loaded)
        return loaded


def _cache_key(source: Source) -> str:
    return canonical([source.name, source.options])
